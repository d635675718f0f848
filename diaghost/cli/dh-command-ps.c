#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"

#include <unistd.h>

#define TERMINAL_COMMAND_CHARS 100

extern const DhCommand dh_command_ps;

static void
add_process (JsonArray *processes, guint index, JsonNode *node, gpointer grid)
{
  JsonObject *process = json_node_get_object (node);
  const char *runtime = json_object_get_string_member (process, "runtime");
  const char *command_line = json_object_get_string_member (process, "commandLine");
  g_autofree char *shown = NULL;

  if (isatty (STDOUT_FILENO) && g_utf8_strlen (command_line, -1) > TERMINAL_COMMAND_CHARS)
    shown = g_utf8_substring (command_line, 0, TERMINAL_COMMAND_CHARS - 1);

  dh_grid_add (grid, DH_STYLE_PLAIN, "%" G_GINT64_FORMAT, json_object_get_int_member (process, "pid"));
  dh_grid_add (grid, g_str_equal (runtime, "native") ? DH_STYLE_DIM : DH_STYLE_GOOD, "%s", runtime);
  dh_grid_add (grid, DH_STYLE_BOLD, "%s", json_object_get_string_member (process, "name"));
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s%s", shown != NULL ? shown : command_line, shown != NULL ? "…" : "");
}

static int
run (int argc, char **argv)
{
  gboolean as_json = FALSE;
  const GOptionEntry entries[] = { { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the result as JSON" },
                                   { NULL } };
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (DhGrid) grid = dh_grid_new ("rlll");
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;
  g_autofree char *query = NULL;
  GVariant *params;

  if (!dh_cli_parse (&dh_command_ps, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc > 2)
    return dh_cli_fail_usage (&dh_command_ps, "Give one name or id to look for");

  query = g_utf8_make_valid (argc > 1 ? argv[1] : "", -1);
  params = g_variant_new_parsed ("{'query': <%s>, 'limit': <int64 100000>}", query);
  if (as_json)
    return dh_cli_print_call (host, "process/list", params);
  if ((result = dh_cli_call (host, "process/list", params, &error)) == NULL)
    return dh_cli_fail (error);

  dh_grid_add_headings (grid, "PID", "Runtime", "Name", "Command line");
  json_array_foreach_element (json_object_get_array_member (result, "processes"), add_process, grid);
  dh_grid_print (grid, stdout);
  return DH_EXIT_DONE;
}

const DhCommand dh_command_ps = {
  .name = "ps",
  .arguments = "[NAME | PID]",
  .summary = "List the processes that can be attached to, the newest first",
  .run = run,
};
