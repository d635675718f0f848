#include "base/dh-quantity.h"
#include "diaghost/cli/dh-selection.h"
#include "diaghost/cli/dh-terminal.h"

extern const DhCommand dh_command_list;

static void
append_tag (JsonObject *tags, const char *key, JsonNode *value, gpointer text)
{
  g_string_append_printf (text, "%s%s=%s", ((GString *) text)->len > 0 ? " " : "", key,
                          json_node_get_string (value));
}

static void
add_session (DhGrid *grid, JsonObject *session, const char *root)
{
  const char *started_at = json_object_get_string_member (session, "startedAt"),
             *path = json_object_get_string_member (session, "path");
  gint64 start_us = started_at != NULL ? dh_parse_iso_time (started_at) : -1;
  g_autoptr (GDateTime) start =
      start_us >= 0 ? g_date_time_new_from_unix_local (start_us / G_USEC_PER_SEC) : NULL;
  g_autofree char *when = start != NULL ? g_date_time_format (start, "%F %T") : g_strdup ("-");
  g_autoptr (GString) tags = g_string_new (NULL);

  json_object_foreach_member (json_object_get_object_member (session, "tags"), append_tag, tags);
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s", when);
  dh_grid_add_quantity (grid, DH_STYLE_PLAIN, json_object_get_double_member (session, "durationMs"),
                        "milliseconds");
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (session, "name"));
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (session, "state"));
  dh_grid_add (grid, DH_STYLE_DIM, "%s", dh_cli_shorten_path (path, root));
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s", tags->str);
}

static int
run (int argc, char **argv)
{
  g_auto (GStrv) tag_options = NULL;
  g_autofree char *search = NULL;
  gboolean json = FALSE;
  int limit = 200;
  const GOptionEntry entries[] = {
    { "tag", 0, 0, G_OPTION_ARG_STRING_ARRAY, &tag_options, "Only sessions with this tag; repeatable",
      "KEY=VALUE" },
    { "search", 0, 0, G_OPTION_ARG_STRING, &search,
      "Only sessions whose name, notes, tags or target have this text", "TEXT" },
    { "limit", 'n', 0, G_OPTION_ARG_INT, &limit, "How many, the newest first (default: 200)", "N" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the protocol's result" },
    { NULL },
  };
  g_autoptr (DhHost) host = dh_host_new ();
  g_autoptr (DhGrid) grid = dh_grid_new ("lrllll");
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;
  GVariant *tags, *params;
  JsonArray *sessions;

  if (!dh_cli_parse (&dh_command_list, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc > 2)
    return dh_cli_fail_usage (&dh_command_list, "list takes one folder at most");
  tags = dh_parse_pairs (tag_options, "--tag", &error);
  if (tags == NULL)
    return dh_cli_fail (error);
  dh_host_set_workspace (host, &(DhWorkspace){ .root = ".", .sessions_dir = argc > 1 ? argv[1] : NULL });
  params = g_variant_new_parsed ("{'tags': %v, 'search': <%ms>, 'limit': <%i>}", tags, search, limit);
  if (json)
    return dh_cli_print_call (host, "session/list", params);
  result = dh_cli_call (host, "session/list", params, &error);
  if (result == NULL)
    return dh_cli_fail (error);

  sessions = json_object_get_array_member (result, "sessions");
  if (json_object_get_int_member (result, "count") == 0)
    {
      dh_print (stdout, DH_STYLE_PLAIN, "No sessions in %s; 'diaghost record PROGRAM' makes one\n",
                dh_host_get_sessions_dir (host));
      return DH_EXIT_DONE;
    }
  dh_grid_add_headings (grid, "Started", "Duration", "Name", "State", "Path", "Tags");
  for (guint i = 0; i < json_array_get_length (sessions); i++)
    add_session (grid, json_array_get_object_element (sessions, i), dh_host_get_root (host));
  dh_grid_print (grid, stdout);
  dh_cli_print_rest (json_array_get_length (sessions), json_object_get_int_member (result, "count"));
  return DH_EXIT_DONE;
}

const DhCommand dh_command_list = { "list", "[FOLDER]",
                                    "List the saved sessions of this workspace, or those in a folder", run };
