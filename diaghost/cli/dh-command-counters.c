/* A table of a process's counters that keeps itself up to date. It is a recording like any other, in a
 * folder that is removed afterwards. */

#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"
#include "diaghost/export/dh-output.h"

#include <glib-unix.h>
#include <glib/gstdio.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MAX_ROWS 5000
#define KEEP_SECONDS 3600
#define CLEAR_SCREEN "\033[H\033[2J"

extern const DhCommand dh_command_counters;

typedef struct
{
  int pid;
  char *selection;
  double interval;
  double duration;
  char *output;
  gboolean as_json;

  DhHost *host;
  char *session;
  gboolean is_due;
  int should_end; /* atomic */
} Watch;

static GVariant *
make_query (const Watch *self)
{
  return g_variant_new_parsed (
      "{'session': <%s>, 'table': <'counters'>, 'limit': <%x>, 'sort': <{'column': <'id'>}>}", self->session,
      (gint64) MAX_ROWS);
}

/* A meter writes what it counts in braces, as in "{request}". */
static char *
describe_unit (const char *unit, const char *kind)
{
  g_autofree char *bare = g_strstrip (g_strdelimit (g_strdup (unit), "{}", ' '));

  return g_strchug (g_strconcat (bare, g_str_equal (kind, "counter") ? " per interval" : "", NULL));
}

static void
add_row (DhGrid *grid, JsonObject *row)
{
  static const char *const figures[] = { "last", "min", "avg", "max" };
  const char *tags = json_object_get_string_member (row, "tags");
  const char *unit = json_object_get_string_member (row, "unit");
  gboolean is_known_unit =
      g_str_equal (unit, "bytes") || g_str_equal (unit, "By") || g_str_equal (unit, "count");
  g_autofree char *shown_unit =
      describe_unit (is_known_unit ? "" : unit, json_object_get_string_member (row, "kind"));

  dh_grid_add (grid, DH_STYLE_PLAIN, "  %s%s%s%s", json_object_get_string_member (row, "name"),
               *tags != '\0' ? " [" : "", tags, *tags != '\0' ? "]" : "");
  for (guint i = 0; i < G_N_ELEMENTS (figures); i++)
    {
      double value = json_object_get_double_member (row, figures[i]);
      DhStyle style = i == 0 ? DH_STYLE_BOLD : DH_STYLE_PLAIN;

      if (is_known_unit)
        dh_grid_add_quantity (grid, style, value, *unit == 'c' ? "count" : "bytes");
      else
        dh_grid_add (grid, style, fabs (value) >= 1000 ? "%.0f" : "%.4g", value);
    }
  dh_grid_add (grid, DH_STYLE_DIM, "%s", shown_unit);
}

static void
print_counters (JsonArray *rows, guint max_lines)
{
  g_autoptr (DhGrid) grid = dh_grid_new ("lrrrrl");
  guint n_rows = json_array_get_length (rows), n_lines = 0, i;
  const char *provider = NULL;

  dh_grid_add_headings (grid, "Counter", "Last", "Minimum", "Average", "Maximum", "Unit");
  for (i = 0; i < n_rows && n_lines < max_lines; i++, n_lines++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);

      if (g_strcmp0 (provider, json_object_get_string_member (row, "provider")) != 0)
        {
          provider = json_object_get_string_member (row, "provider");
          for (guint column = 0; column < 6; column++)
            dh_grid_add (grid, DH_STYLE_GOOD, "%s", column == 0 ? provider : "");
          n_lines++;
        }
      add_row (grid, row);
    }
  dh_grid_print (grid, stdout);
  if (i < n_rows)
    dh_print (stdout, DH_STYLE_DIM, "%u more do not fit; choose fewer with --counters\n", n_rows - i);
}

static gboolean
show (const Watch *self, gboolean is_last, GError **error)
{
  g_autoptr (JsonObject) result = dh_cli_call (self->host, "table/rows", make_query (self), error);
  gboolean is_terminal = isatty (STDOUT_FILENO);
  struct winsize size = { 0 };

  if (result == NULL)
    return FALSE;
  if (is_terminal && !is_last)
    ioctl (STDOUT_FILENO, TIOCGWINSZ, &size);
  if (self->interval > 0)
    fputs (is_terminal ? CLEAR_SCREEN : "\n", stdout);
  print_counters (json_object_get_array_member (result, "rows"),
                  size.ws_row > 6 ? size.ws_row - 5U : G_MAXUINT);
  if (is_terminal && !is_last)
    dh_print (stdout, DH_STYLE_DIM, "Every %g s; Ctrl+C ends.\n", self->interval);
  fflush (stdout);
  return TRUE;
}

static gboolean
on_tick (gpointer data)
{
  ((Watch *) data)->is_due = TRUE;
  return G_SOURCE_CONTINUE;
}

static gboolean
on_signal (gpointer data)
{
  g_atomic_int_set (&((Watch *) data)->should_end, TRUE);
  return G_SOURCE_CONTINUE;
}

/* The program's own output goes to stderr, since stdout is the table's. */
static void
on_notification (GBytes *message, gpointer data)
{
  g_autoptr (JsonNode) node = dh_json_parse_own (message);
  JsonObject *object = json_node_get_object (node);
  const char *method = json_object_get_string_member_with_default (object, "method", "");

  if (g_str_equal (method, "session/output"))
    fputs (json_object_get_string_member (json_object_get_object_member (object, "params"), "text"), stderr);
  if (g_str_equal (method, "session/didStop"))
    {
      on_signal (data);
      g_main_context_wakeup (NULL);
    }
}

static void
follow (Watch *self)
{
  guint sources[] = { g_unix_signal_add (SIGINT, on_signal, self),
                      g_unix_signal_add (SIGTERM, on_signal, self),
                      g_timeout_add ((guint) (self->interval * 1000), on_tick, self) };

  /* Nobody may be reading any more, as after `| head`. */
  while (!g_atomic_int_get (&self->should_end) && !ferror (stdout))
    {
      g_main_context_iteration (NULL, TRUE);
      if (self->is_due && !self->as_json)
        show (self, FALSE, NULL);
      self->is_due = FALSE;
    }
  for (guint i = 0; i < G_N_ELEMENTS (sources); i++)
    g_source_remove (sources[i]);
}

static GVariant *
make_target (const Watch *self, char **command)
{
  g_autoptr (GVariantBuilder) args = g_variant_builder_new (G_VARIANT_TYPE ("av"));
  g_autofree char *cwd = g_get_current_dir ();

  if (self->pid != 0)
    return g_variant_new_parsed ("{'attach': <{'pid': <%x>}>}", (gint64) self->pid);
  for (char **arg = command + 1; *arg != NULL; arg++)
    g_variant_builder_add (args, "v", g_variant_new_take_string (g_utf8_make_valid (*arg, -1)));
  return g_variant_new_parsed ("{'launch': <{'program': <%@s>, 'cwd': <%@s>, 'args': <%@av>}>}",
                               g_variant_new_take_string (g_utf8_make_valid (*command, -1)),
                               g_variant_new_take_string (g_utf8_make_valid (cwd, -1)),
                               g_variant_builder_end (args));
}

static JsonObject *
start (const Watch *self, char **command, GError **error)
{
  g_autoptr (GVariantDict) params = g_variant_dict_new (NULL);
  g_autoptr (GVariantDict) options = g_variant_dict_new (NULL);

  g_variant_dict_insert (options, "counterIntervalMs", "d", self->interval * 1000);
  if (self->selection != NULL)
    g_variant_dict_insert (options, "counters", "s", self->selection);
  if (self->output == NULL)
    g_variant_dict_insert (options, "keepSeconds", "x", (gint64) KEEP_SECONDS);

  g_variant_dict_insert_value (params, "target", make_target (self, command));
  g_variant_dict_insert_value (params, "tools", g_variant_new_parsed ("[<'counters'>]"));
  g_variant_dict_insert_value (params, "options", g_variant_dict_end (options));
  if (self->duration > 0)
    g_variant_dict_insert (params, "durationMs", "d", ceil (self->duration * 1000));
  return dh_cli_call (self->host, "session/start", g_variant_dict_end (params), error);
}

static gboolean
call (const Watch *self, const char *method, GVariant *params, GError **error)
{
  g_autoptr (GBytes) result = dh_cli_call_text (self->host, method, params, error);

  return result != NULL;
}

static gboolean
save_values (const Watch *self, GError **error)
{
  g_autofree char *path = g_canonicalize_filename (self->output, NULL);

  if (!call (self, "counters/export",
             g_variant_new_parsed ("{'session': <%s>, 'path': <%s>, 'format': <%s>}", self->session, path,
                                   g_str_has_suffix (path, ".csv") ? "csv" : "json"),
             error))
    return FALSE;
  dh_print (stderr, DH_STYLE_PLAIN, "Saved %s\n", self->output);
  return TRUE;
}

static int
conclude (const Watch *self, JsonObject *summary)
{
  JsonArray *diagnostics = json_object_get_array_member (summary, "diagnostics");
  g_autoptr (GError) error = NULL;
  int status = DH_EXIT_DONE;

  if (self->as_json)
    status = dh_cli_print_call (self->host, "table/rows", make_query (self));
  else if (!show (self, TRUE, &error))
    return dh_cli_fail (error);
  for (guint i = 0; i < json_array_get_length (diagnostics); i++)
    dh_print (stderr, DH_STYLE_WARM, "%s\n",
              json_object_get_string_member (json_array_get_object_element (diagnostics, i), "message"));
  return self->output == NULL || save_values (self, &error) ? status : dh_cli_fail (error);
}

static int
record (Watch *self, char **command, GError **error)
{
  DhDispatcher *listener = dh_host_connect (self->host, on_notification, self, FALSE);
  g_autoptr (JsonObject) started = start (self, command, error);
  g_autoptr (JsonObject) summary = NULL;
  int status = DH_EXIT_ERROR;

  if (started != NULL)
    {
      self->session = g_strdup (json_object_get_string_member (started, "session"));
      follow (self);
      summary = dh_cli_call (self->host, "session/stop",
                             g_variant_new_parsed ("{'session': <%s>}", self->session), error);
      if (summary != NULL)
        status = conclude (self, summary);
      call (self, "session/close", g_variant_new_parsed ("{'session': <%s>}", self->session), NULL);
      call (self, "session/delete",
            g_variant_new_parsed ("{'path': <%s>}", json_object_get_string_member (started, "path")), NULL);
    }
  dh_host_disconnect (self->host, listener);
  return status;
}

static int
watch_process (Watch *self, char **command)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *folder = g_dir_make_tmp ("diaghost-counters-XXXXXX", &error);
  int status;

  if (folder == NULL)
    return dh_cli_fail (error);
  self->host = dh_host_new ();
  dh_host_set_workspace (self->host, &(DhWorkspace){ .sessions_dir = folder, .trusted = TRUE });
  status = record (self, command, &error);
  g_rmdir (folder);
  return error != NULL ? dh_cli_fail (error) : status;
}

static int
show_saved (Watch *self, const char *path)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) summary = NULL;

  self->interval = 0;
  self->host = dh_cli_host_new ();
  if ((summary = dh_cli_open (self->host, path, &error)) == NULL)
    return dh_cli_fail (error);
  self->session = g_strdup (json_object_get_string_member (summary, "session"));
  return conclude (self, summary);
}

static gboolean
is_saved (const char *path)
{
  g_autofree char *manifest = g_build_filename (path, "session.json", NULL);

  return g_file_test (manifest, G_FILE_TEST_EXISTS) || strstr (path, ".nettrace") != NULL;
}

/* Before the values are collected, since they are kept nowhere else. */
static gboolean
check_output (const char *path, GError **error)
{
  g_autofree char *absolute = path != NULL ? g_canonicalize_filename (path, NULL) : NULL;
  g_autoptr (DhOutput) trial = NULL;

  if (absolute != NULL && !g_utf8_validate (absolute, -1, NULL))
    return dh_fail (error, DH_ERROR_INVALID_PARAMS, "The output's path is not UTF-8; choose another");
  return absolute == NULL || (trial = dh_output_open (absolute, FALSE, NULL, error)) != NULL;
}

static int
run_parsed (Watch *self, int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  if ((self->pid != 0) == (argc > 1))
    return dh_cli_fail_usage (&dh_command_counters,
                              "Give one of --pid PID, a program, and a session or trace");
  if (!(self->interval >= 0.1 && self->interval <= 86400))
    return dh_cli_fail_usage (&dh_command_counters, "Give an --interval from 0.1 seconds to a day");
  if (!check_output (self->output, &error))
    return dh_cli_fail (error);
  if (!(self->duration >= 0))
    return dh_cli_fail_usage (&dh_command_counters, "Give a --duration above 0");
  return argc == 2 && is_saved (argv[1]) ? show_saved (self, argv[1]) : watch_process (self, argv + 1);
}

static int
run (int argc, char **argv)
{
  Watch self = { .interval = 1 };
  const GOptionEntry entries[] = {
    { "pid", 'p', 0, G_OPTION_ARG_INT, &self.pid, "Follow a running process", "PID" },
    { "counters", 'c', 0, G_OPTION_ARG_STRING, &self.selection,
      "Like 'System.Runtime[cpu-usage;working-set], MyApp'", "CHOICE" },
    { "interval", 'i', 0, G_OPTION_ARG_DOUBLE, &self.interval, "Time between values (1)", "SECONDS" },
    { "duration", 'd', 0, G_OPTION_ARG_DOUBLE, &self.duration, "Stop after this long", "SECONDS" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &self.output,
      "Save every value: as CSV if FILE ends in .csv, else as JSON", "FILE" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &self.as_json, "Print only the final table, as JSON" },
    { NULL },
  };
  gboolean options_follow = argc > 1 && is_saved (argv[1]);
  int status = dh_cli_parse (&dh_command_counters, entries, !options_follow, &argc, &argv)
                   ? run_parsed (&self, argc, argv)
                   : DH_EXIT_ERROR;

  g_clear_pointer (&self.host, dh_host_free);
  g_free (self.session);
  g_free (self.selection);
  g_free (self.output);
  return status;
}

const DhCommand dh_command_counters = {
  .name = "counters",
  .arguments = "(--pid PID | [--] PROGRAM ARGS... | PATH)",
  .summary = "Watch a process's counters, or show or export those of a session",
  .run = run,
};
