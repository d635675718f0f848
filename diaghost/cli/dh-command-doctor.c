#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"

extern const DhCommand dh_command_doctor;

static void
add_check (JsonArray *checks, guint index, JsonNode *node, gpointer grid)
{
  JsonObject *check = json_node_get_object (node);
  gboolean works = json_object_get_boolean_member (check, "works");

  dh_grid_add (grid, DH_STYLE_BOLD, "%s", json_object_get_string_member (check, "title"));
  dh_grid_add (grid, works ? DH_STYLE_GOOD : DH_STYLE_WARM, "%s", works ? "yes" : "no");
  dh_grid_add (grid, works ? DH_STYLE_DIM : DH_STYLE_PLAIN, "%s",
               json_object_get_string_member (check, "detail"));
}

static int
run (int argc, char **argv)
{
  gboolean as_json = FALSE;
  int pid = 0;
  const GOptionEntry entries[] = {
    { "pid", 'p', 0, G_OPTION_ARG_INT, &pid, "Check attaching to this process", "PID" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the result as JSON" },
    { NULL },
  };
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (DhGrid) grid = dh_grid_new ("lll");
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;
  GVariant *params;

  if (!dh_cli_parse (&dh_command_doctor, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc > 1)
    return dh_cli_fail_usage (&dh_command_doctor, "This command takes no arguments");

  params = pid != 0 ? g_variant_new_parsed ("{'pid': <%x>}", (gint64) pid) : NULL;
  if (as_json)
    return dh_cli_print_call (host, "host/doctor", params);
  if ((result = dh_cli_call (host, "host/doctor", params, &error)) == NULL)
    return dh_cli_fail (error);

  json_array_foreach_element (json_object_get_array_member (result, "checks"), add_check, grid);
  dh_grid_print (grid, stdout);
  return DH_EXIT_DONE;
}

const DhCommand dh_command_doctor = {
  .name = "doctor",
  .arguments = "",
  .summary = "Say what recording can do on this machine, and how to get more",
  .run = run,
};
