/* diaghost heap: takes snapshots and dumps, and looks into them. */

#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"

#define DEFAULT_ROWS 25
#define MAX_INDENT 40

typedef struct
{
  gboolean json;
  gboolean outgoing;
  int pid;
  int offset;
  int limit;
  int buffer_mb;
  int max_buffer_mb;
  char *snapshot;
  char *baseline;
  char *search;
  char *sort;
  char *object;
} Options;

typedef struct
{
  const char *name;
  const char *method;
  const char *table;    /* for table/rows */
  const char *argument; /* the parameter that the word after the path sets */
  gboolean is_live;
  void (*print) (JsonObject *result);
} Action;

extern const DhCommand dh_command_heap;

static const char *
get_text (JsonObject *object, const char *member)
{
  return dh_manifest_get_text (object, member, "");
}

static double
get_number (JsonObject *object, const char *member)
{
  return dh_manifest_get_number (object, member, 0);
}

typedef enum
{
  TEXT,
  COUNT,
  BYTES,
  NESTED, /* text, indented by the row's depth */
} Show;

typedef struct
{
  const char *member;
  const char *heading;
  Show show;
} Column;

static void
add_cell (DhGrid *grid, JsonObject *row, const Column *column)
{
  const char *text;

  if (!json_object_has_member (row, column->member) && g_str_equal (column->member, "value"))
    dh_grid_add (grid, DH_STYLE_DIM, "%s", get_text (row, "preview"));
  else if (!json_object_has_member (row, column->member) || json_object_get_null_member (row, column->member))
    dh_grid_add (grid, DH_STYLE_PLAIN, "%s", "");
  else if (column->show == COUNT || column->show == BYTES)
    dh_grid_add_quantity (grid, DH_STYLE_PLAIN, get_number (row, column->member),
                          column->show == BYTES ? "bytes" : "count");
  else
    {
      int indent = column->show == NESTED ? 2 * MIN (get_number (row, "depth"), MAX_INDENT) : 0;
      gboolean is_root = column->show == NESTED && !g_str_equal (get_text (row, "kind"), "object");

      text = get_text (row, column->member);
      dh_grid_add (grid, is_root ? DH_STYLE_BOLD : DH_STYLE_PLAIN, "%*s%s", indent, "", text);
    }
}

static void
print_rows (JsonObject *result, const char *member, const Column *columns)
{
  JsonArray *rows = json_object_get_array_member (result, member);
  g_autoptr (GString) alignments = g_string_new (NULL);
  g_autoptr (DhGrid) grid = NULL;

  for (const Column *column = columns; column->member != NULL; column++)
    g_string_append_c (alignments, column->show == COUNT || column->show == BYTES ? 'r' : 'l');
  grid = dh_grid_new (alignments->str);
  for (const Column *column = columns; column->member != NULL; column++)
    dh_grid_add (grid, DH_STYLE_BOLD, "%s", column->heading);
  for (guint i = 0; i < json_array_get_length (rows); i++)
    for (const Column *column = columns; column->member != NULL; column++)
      add_cell (grid, json_array_get_object_element (rows, i), column);
  dh_grid_print (grid, stdout);

  if (get_number (result, "count") > json_array_get_length (rows))
    dh_print (stdout, DH_STYLE_DIM, "%.0f in all; see more with --limit and --offset\n",
              get_number (result, "count"));
}

#define PRINT_ROWS(result, member, ...) print_rows (result, member, (const Column[]){ __VA_ARGS__, { NULL } })

static void
print_taken (JsonObject *result)
{
  g_autofree char *objects = dh_format_quantity (get_number (result, "objects"), "count");
  g_autofree char *bytes = dh_format_quantity (get_number (result, "bytes"), "bytes");
  g_autofree char *pause = dh_format_quantity (get_number (result, "pauseMs") * 1e6, "nanoseconds");

  dh_print (stdout, DH_STYLE_PLAIN, "%s objects, %s; the program was held for %s\n", objects, bytes, pause);
}

static void
print_saved (JsonObject *result)
{
  if (json_object_has_member (result, "objects"))
    print_taken (result);
  dh_print (stdout, DH_STYLE_PLAIN, "Saved %s\n", get_text (result, "path"));
}

static void
print_counts (JsonObject *result)
{
  print_taken (result);
  PRINT_ROWS (result, "rows", { "count", "Count", COUNT }, { "bytes", "Size", BYTES }, { "type", "Type" });
}

static void
print_list (JsonObject *result)
{
  PRINT_ROWS (result, "snapshots", { "snapshot", "Snapshot" }, { "objects", "Objects", COUNT },
              { "bytes", "Size", BYTES }, { "path", "File" });
}

static void
print_types (JsonObject *result)
{
  if (*get_text (result, "baseline") == '\0')
    PRINT_ROWS (result, "rows", { "count", "Count", COUNT }, { "bytes", "Size", BYTES },
                { "retainedBytes", "Retained", BYTES }, { "id", "Id" }, { "type", "Type" });
  else
    {
      dh_print (stdout, DH_STYLE_DIM, "Snapshot %s against %s\n", get_text (result, "snapshot"),
                get_text (result, "baseline"));
      PRINT_ROWS (result, "rows", { "growthBytes", "Growth", BYTES }, { "countDelta", "Added", COUNT },
                  { "count", "Count", COUNT }, { "bytes", "Size", BYTES },
                  { "retainedBytes", "Retained", BYTES }, { "id", "Id" }, { "type", "Type" });
    }
}

static void
print_inspections (JsonObject *result)
{
  JsonArray *rows = json_object_get_array_member (result, "rows");

  if (json_array_get_length (rows) == 0)
    dh_print (stdout, DH_STYLE_GOOD, "None of the usual faults was found.\n");
  for (guint i = 0; i < json_array_get_length (rows); i++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);
      g_autofree char *cost = dh_format_quantity (get_number (row, "bytes"), "bytes");

      dh_print (stdout, DH_STYLE_BOLD, "%s (%s)\n", get_text (row, "type"), cost);
      dh_print (stdout, DH_STYLE_PLAIN, "  %s\n", get_text (row, "evidence"));
    }
}

static void
print_statics (JsonObject *result)
{
  PRINT_ROWS (result, "rows", { "class", "Class" }, { "name", "Field" }, { "object", "Object" },
              { "value", "Value" });
}

static void
print_paths (JsonObject *result)
{
  PRINT_ROWS (result, "rows", { "count", "Count", COUNT }, { "bytes", "Size", BYTES },
              { "name", "Held by", NESTED });
}

static void
print_dominators (JsonObject *result)
{
  PRINT_ROWS (result, "rows", { "retainedBytes", "Retained", BYTES }, { "count", "Count", COUNT },
              { "name", "Holder", NESTED });
}

static void
print_instances (JsonObject *result)
{
  PRINT_ROWS (result, "rows", { "object", "Object" }, { "bytes", "Size", BYTES },
              { "retainedBytes", "Retained", BYTES }, { "value", "Value" });
}

static void
print_object (JsonObject *result)
{
  dh_print (stdout, DH_STYLE_BOLD, "%s %s: %.0f bytes, retains %.0f\n", get_text (result, "name"),
            get_text (result, "object"), get_number (result, "bytes"), get_number (result, "retainedBytes"));
  if (json_object_has_member (result, "value"))
    dh_print (stdout, DH_STYLE_PLAIN, "%s\n", get_text (result, "value"));
  else
    PRINT_ROWS (result, "fields", { "name", "Field" }, { "type", "Type" }, { "object", "Object" },
                { "value", "Value" });
}

static void
print_references (JsonObject *result)
{
  PRINT_ROWS (result, "rows", { "object", "Object" }, { "name", "Type" }, { "field", "Field" },
              { "value", "Value" });
}

static const Action actions[] = {
  { "snapshot", "heap/snapshot", NULL, NULL, TRUE, print_saved },
  { "dump", "heap/dump", NULL, NULL, TRUE, print_saved },
  { "counts", "heap/liveCounts", NULL, NULL, TRUE, print_counts },
  { "list", "heap/list", NULL, NULL, FALSE, print_list },
  { "types", "table/rows", "heapTypes", NULL, FALSE, print_types },
  { "inspections", "table/rows", "heapInspections", NULL, FALSE, print_inspections },
  { "statics", "table/rows", "heapStatics", NULL, FALSE, print_statics },
  { "paths", "heap/pathsToRoots", NULL, "type", FALSE, print_paths },
  { "dominators", "heap/treemap", NULL, NULL, FALSE, print_dominators },
  { "instances", "heap/instances", NULL, "type", FALSE, print_instances },
  { "object", "heap/object", NULL, "object", FALSE, print_object },
  { "references", "heap/references", NULL, "object", FALSE, print_references },
};

static void
insert_text (GVariantDict *params, const char *key, const char *text)
{
  g_autofree char *valid = text != NULL ? g_utf8_make_valid (text, -1) : NULL;

  if (valid != NULL)
    g_variant_dict_insert (params, key, "s", valid);
}

static void
insert_number (GVariantDict *params, const char *key, int number)
{
  if (number != 0)
    g_variant_dict_insert (params, key, "x", (gint64) number);
}

static GVariant *
make_params (const Action *action, const Options *options, const char *session, const char *argument)
{
  GVariantDict params;

  g_variant_dict_init (&params, NULL);
  insert_text (&params, "session", session);
  insert_text (&params, "table", action->table);
  insert_text (&params, action->argument, argument);
  insert_text (&params, "object", options->object);
  insert_text (&params, "snapshot", options->snapshot);
  insert_text (&params, "baseline", options->baseline);
  insert_text (&params, "search", options->search);
  insert_text (&params, "direction", options->outgoing ? "outgoing" : NULL);
  insert_number (&params, "offset", options->offset);
  insert_number (&params, "limit", options->limit != 0 || options->json ? options->limit : DEFAULT_ROWS);
  insert_number (&params, "parts", options->limit != 0 ? options->limit : 100);
  insert_number (&params, "bufferMb", options->buffer_mb);
  insert_number (&params, "maxBufferMb", options->max_buffer_mb);
  if (options->sort != NULL && g_utf8_validate (options->sort, -1, NULL))
    g_variant_dict_insert_value (
        &params, "sort", g_variant_new_parsed ("{'column': <%s>, 'descending': <true>}", options->sort));
  return g_variant_dict_end (&params);
}

static int
print_result (DhHost *host, const Action *action, GVariant *params)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) result = dh_cli_call (host, action->method, params, &error);

  if (result == NULL)
    return dh_cli_fail (error);
  action->print (result);
  dh_cli_print_notes (result);
  return DH_EXIT_DONE;
}

/* A recording of its own that lasts only for the one action. */
static JsonObject *
attach (DhHost *host, int pid, GError **error)
{
  return dh_cli_call (
      host, "session/start",
      g_variant_new_parsed ("{'target': <{'attach': <{'pid': <%x>}>}>, 'tools': <[<'memory'>]>,"
                            " 'options': <{'snapshotAtEnd': <false>}>}",
                            (gint64) pid),
      error);
}

/* `table/rows` would only say that there is no such table. */
static gboolean
require_heap (JsonObject *session, const Action *action, GError **error)
{
  const char *needed = action->print == print_statics ? "dump" : "snapshot";

  return dh_cli_has_table (session, action->table) ||
         dh_fail (error, DH_ERROR_NOT_FOUND,
                  "The session has no heap %s; take one with `diaghost heap %s` while a .NET program is "
                  "being recorded",
                  needed, needed);
}

static int
perform (const Action *action, const Options *options, const char *path, const char *argument)
{
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) session =
      path != NULL ? dh_cli_open (host, path, &error) : attach (host, options->pid, &error);
  GVariant *params;
  int status;

  if (session == NULL || (action->table != NULL && !require_heap (session, action, &error)))
    return dh_cli_fail (error);
  params = make_params (action, options, get_text (session, "session"), argument);
  status =
      options->json ? dh_cli_print_call (host, action->method, params) : print_result (host, action, params);

  if (path == NULL && (status != DH_EXIT_DONE || action->print != print_saved))
    {
      g_autoptr (JsonObject) closed =
          dh_cli_call (host, "session/close",
                       g_variant_new_parsed ("{'session': <%s>}", get_text (session, "session")), NULL);
      g_autoptr (JsonObject) deleted = dh_cli_call (
          host, "session/delete", g_variant_new_parsed ("{'path': <%s>}", get_text (session, "path")), NULL);
    }
  return status;
}

static int
dispatch (const Options *options, int argc, char **argv)
{
  const Action *action = NULL;
  int n_wanted;

  for (guint i = 0; i < G_N_ELEMENTS (actions) && argc > 1; i++)
    if (g_str_equal (actions[i].name, argv[1]))
      action = &actions[i];
  if (action == NULL)
    return dh_cli_fail_usage (&dh_command_heap, "Give an action, such as `snapshot` or `types`");
  if (options->pid != 0 && !action->is_live)
    return dh_cli_fail_usage (&dh_command_heap, "--pid goes with snapshot, dump and counts");

  n_wanted = (options->pid == 0) + (action->argument != NULL && options->object == NULL);
  if (argc - 2 != n_wanted)
    return dh_cli_fail_usage (
        &dh_command_heap, "`heap %s` takes %s%s%s", action->name,
        action->is_live ? "a session that is being recorded, or --pid" : "a session or a heap file",
        action->argument != NULL ? " and the " : "", action->argument != NULL ? action->argument : "");
  return perform (action, options, options->pid == 0 ? argv[2] : NULL, n_wanted == 2 ? argv[3] : NULL);
}

static int
run (int argc, char **argv)
{
  static Options options;
  const GOptionEntry entries[] = {
    { "pid", 'p', 0, G_OPTION_ARG_INT, &options.pid, "Attach to this process for the one action", "PID" },
    { "snapshot", 0, 0, G_OPTION_ARG_STRING, &options.snapshot, "A snapshot's number, or dump", "ID" },
    { "baseline", 0, 0, G_OPTION_ARG_STRING, &options.baseline, "What types are compared with, or none",
      "ID" },
    { "object", 0, 0, G_OPTION_ARG_STRING, &options.object, "The paths of one object, not of a type",
      "ADDRESS" },
    { "outgoing", 0, 0, G_OPTION_ARG_NONE, &options.outgoing, "The references from an object, not to it" },
    { "search", 0, 0, G_OPTION_ARG_STRING, &options.search, "Only rows with this text", "TEXT" },
    { "sort", 0, 0, G_OPTION_ARG_STRING, &options.sort, "Sort types by count, bytes or retainedBytes",
      "COLUMN" },
    { "offset", 0, 0, G_OPTION_ARG_INT, &options.offset, "Skip this many rows", "N" },
    { "limit", 0, 0, G_OPTION_ARG_INT, &options.limit, "Show this many rows", "N" },
    { "buffer-mb", 0, 0, G_OPTION_ARG_INT, &options.buffer_mb, "The runtime's buffer at first (1024)", "MB" },
    { "max-buffer-mb", 0, 0, G_OPTION_ARG_INT, &options.max_buffer_mb, "The most it may grow to (16384)",
      "MB" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Print the method's result" },
    { NULL },
  };

  return dh_cli_parse (&dh_command_heap, entries, FALSE, &argc, &argv) ? dispatch (&options, argc, argv)
                                                                       : DH_EXIT_ERROR;
}

const DhCommand dh_command_heap = {
  "heap",
  "snapshot|dump|counts (SESSION | --pid PID)\n"
  "    list|types|dominators|inspections|statics PATH\n"
  "    paths|instances PATH TYPE\n"
  "    object|references PATH ADDRESS",
  "Find .NET memory leaks with heap snapshots and dumps",
  run,
};
