#include "diaghost/cli/dh-cli.h"

#include <glib-unix.h>
#include <unistd.h>

#include "diaghost/cli/dh-terminal.h"

/* Work that ends sooner shows no progress. */
#define PROGRESS_DELAY_US (200 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  DhHost *host;
  const char *method;
  GVariant *params;
  DhProgress progress;
  gint64 next_progress_us;
  gboolean shows_progress;
  GError *error;
  int done;
} Invocation;

gboolean
dh_cli_parse (const DhCommand *command, const GOptionEntry *entries, gboolean stop_at_argument, int *argc,
              char ***argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (command->arguments);
  g_autofree char *name = g_strconcat ("diaghost ", command->name, NULL);
  g_autoptr (GError) error = NULL;

  g_set_prgname (name);
  g_option_context_set_summary (context, command->summary);
  g_option_context_set_strict_posix (context, stop_at_argument);
  if (entries != NULL)
    g_option_context_add_main_entries (context, entries, NULL);
  if (!g_option_context_parse (context, argc, argv, &error))
    {
      dh_cli_fail_usage (command, "%s", error->message);
      return FALSE;
    }
  if (*argc > 1 && g_str_equal ((*argv)[1], "--"))
    {
      (*argv)[1] = (*argv)[0];
      ++*argv;
      --*argc;
    }
  return TRUE;
}

int
dh_cli_fail (const GError *error)
{
  g_auto (GStrv) lines = g_strsplit (error->message, "\n", -1);

  for (gsize i = 0; lines[i] != NULL; i++)
    dh_print (stderr, DH_STYLE_PLAIN, "%s%s\n", i == 0 ? "diaghost: " : "  ", lines[i]);
  return DH_EXIT_ERROR;
}

int
dh_cli_fail_usage (const DhCommand *command, const char *format, ...)
{
  g_autofree char *cause = NULL;
  va_list args;

  va_start (args, format);
  cause = g_strdup_vprintf (format, args);
  va_end (args);
  dh_print (stderr, DH_STYLE_PLAIN, "diaghost: %s; see 'diaghost %s --help'\n", cause, command->name);
  return DH_EXIT_ERROR;
}

/* Programs are often run in a build folder, beside their sources: a prefix map from the repository to itself
 * lets a recording keep their text. NULL outside a repository. */
static char *
map_repository_around (const char *folder)
{
  g_autofree char *parent = g_path_get_dirname (folder);
  g_autofree char *git = g_build_filename (folder, ".git", NULL);

  if (g_str_equal (folder, parent) || g_str_equal (folder, g_get_home_dir ()))
    return NULL;
  return g_file_test (git, G_FILE_TEST_EXISTS) ? g_strconcat (folder, "=", folder, NULL)
                                               : map_repository_around (parent);
}

DhHost *
dh_cli_host_new (void)
{
  g_autofree char *root = g_get_current_dir ();
  g_autofree char *map = map_repository_around (root);
  DhHost *host = dh_host_new ();

  dh_host_set_workspace (
      host, &(DhWorkspace){ .root = root, .prefix_maps = (const char *[]){ map, NULL }, .trusted = TRUE });
  return host;
}

static void
show_progress (gpointer data, const char *message, double fraction)
{
  Invocation *self = data;
  gint64 now = g_get_monotonic_time ();

  if (now < self->next_progress_us)
    return;
  self->next_progress_us = now + PROGRESS_DELAY_US / 2;
  self->shows_progress = TRUE;
  fputs ("\r\033[K", stderr);
  dh_print (stderr, DH_STYLE_DIM, "%.60s…", message);
  if (fraction >= 0)
    dh_print (stderr, DH_STYLE_DIM, " %.0f%%", 100 * fraction);
}

static gpointer
invoke (gpointer data)
{
  Invocation *self = data;
  GBytes *result = dh_host_invoke (self->host, self->method, self->params, &self->progress, &self->error);

  g_atomic_int_set (&self->done, TRUE);
  g_main_context_wakeup (NULL);
  return result;
}

static gboolean
interrupt (gpointer cancellable)
{
  /* A second Ctrl+C ends work that does not listen. */
  if (g_cancellable_is_cancelled (cancellable))
    _exit (128 + SIGINT);
  g_cancellable_cancel (cancellable);
  return G_SOURCE_CONTINUE;
}

GBytes *
dh_cli_call_text (DhHost *host, const char *method, GVariant *params, GError **error)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  Invocation self = { host,
                      method,
                      params,
                      { cancellable, isatty (STDERR_FILENO) ? show_progress : NULL, &self },
                      g_get_monotonic_time () + PROGRESS_DELAY_US };
  guint watch = g_unix_signal_add (SIGINT, interrupt, cancellable);
  GThread *worker = g_thread_new ("call", invoke, &self);
  GBytes *result;

  while (!g_atomic_int_get (&self.done))
    g_main_context_iteration (NULL, TRUE);
  result = g_thread_join (worker);
  g_source_remove (watch);
  if (self.shows_progress)
    fputs ("\r\033[K", stderr);
  if (result == NULL)
    g_propagate_error (error, self.error);
  return result;
}

JsonObject *
dh_cli_call (DhHost *host, const char *method, GVariant *params, GError **error)
{
  g_autoptr (GBytes) text = dh_cli_call_text (host, method, params, error);
  g_autoptr (JsonNode) root = text != NULL ? dh_json_parse_own (text) : NULL;

  if (root == NULL)
    return NULL;
  return JSON_NODE_HOLDS_OBJECT (root) ? json_node_dup_object (root) : json_object_new ();
}

int
dh_cli_print_call (DhHost *host, const char *method, GVariant *params)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GBytes) text = dh_cli_call_text (host, method, params, &error);

  if (text == NULL)
    return dh_cli_fail (error);
  fwrite (g_bytes_get_data (text, NULL), 1, g_bytes_get_size (text), stdout);
  putchar ('\n');
  return DH_EXIT_DONE;
}

JsonObject *
dh_cli_open (DhHost *host, const char *path, GError **error)
{
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  GVariantDict params;

  g_variant_dict_init (&params, NULL);
  g_variant_dict_insert (&params, "path", "^ay", absolute);
  return dh_cli_call (host, "session/open", g_variant_dict_end (&params), error);
}

gboolean
dh_cli_has_table (JsonObject *summary, const char *name)
{
  JsonArray *tables = json_object_get_array_member (summary, "tables");

  for (guint i = 0; i < json_array_get_length (tables); i++)
    if (g_str_equal (json_array_get_string_element (tables, i), name))
      return TRUE;
  return FALSE;
}
