#include "base/dh-quantity.h"
#include "diaghost/cli/dh-record-options.h"
#include "diaghost/cli/dh-selection.h"
#include "diaghost/cli/dh-terminal.h"
#include "diaghost/fleet/dh-spool.h"
#include "diaghost/session/dh-session-folder.h"

#define URL_ENTRY(url)                                                                                       \
  {                                                                                                          \
    "url", 0, 0, G_OPTION_ARG_STRING, url, "The servers, with commas between (DIAGHOST_FLEET_URL)", "URL"    \
  }

extern const DhCommand dh_command_fleet;
static const DhCommand init_command, push_command, tags_command, query_command, prune_command;

static gboolean
parse_options_alone (const DhCommand *command, const GOptionEntry *entries, int argc, char **argv)
{
  return dh_cli_parse (command, entries, FALSE, &argc, &argv) &&
         (argc == 1 || !dh_cli_fail_usage (command, "This command takes only options"));
}

static int
run_init (int argc, char **argv)
{
  g_autofree char *url = NULL, *cluster = NULL;
  const GOptionEntry entries[] = {
    URL_ENTRY (&url),
    { "cluster", 0, 0, G_OPTION_ARG_STRING, &cluster, "Spread the tables over this cluster's shards",
      "NAME" },
    { NULL },
  };
  g_autoptr (DhClickHouse) server = NULL;
  g_autoptr (GError) error = NULL;

  if (!parse_options_alone (&init_command, entries, argc, argv))
    return DH_EXIT_ERROR;
  server = dh_clickhouse_new (url, NULL, &error);
  return server != NULL && dh_fleet_init (server, cluster, &error) ? DH_EXIT_DONE : dh_cli_fail (error);
}

static int
run_prune (int argc, char **argv)
{
  g_autofree char *url = NULL;
  g_autoptr (DhClickHouse) server = NULL;
  g_autoptr (GError) error = NULL;

  if (!parse_options_alone (&prune_command, (GOptionEntry[]){ URL_ENTRY (&url), { NULL } }, argc, argv))
    return DH_EXIT_ERROR;
  server = dh_clickhouse_new (url, NULL, &error);
  return server != NULL && dh_fleet_prune (server, &error) ? DH_EXIT_DONE : dh_cli_fail (error);
}

static void
say (const char *message, gpointer user_data)
{
  dh_print (stderr, DH_STYLE_PLAIN, "%s\n", message);
}

static int
run_push (int argc, char **argv)
{
  g_autofree char *url = NULL, *max_age = NULL;
  gboolean again = FALSE;
  const GOptionEntry entries[] = {
    URL_ENTRY (&url),
    { "max-age", 0, 0, G_OPTION_ARG_STRING, &max_age, "How long the fleet keeps them (7d)", "DURATION" },
    { "again", 0, 0, G_OPTION_ARG_NONE, &again, "Also those that were pushed before, as to a new fleet" },
    { NULL },
  };
  DhSpoolSetup setup = { .say = say };
  g_autoptr (GError) error = NULL;
  guint n_pushed;

  if (!dh_cli_parse (&push_command, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc != 2 || !g_file_test (argv[1], G_FILE_TEST_IS_DIR))
    return dh_cli_fail_usage (&push_command, "Give the folder in which watch wrote its slices");

  g_autofree char *dir = g_canonicalize_filename (argv[1], NULL);

  setup.urls = url;
  setup.dir = dir;
  if (!dh_parse_duration (max_age != NULL ? max_age : "7d", &setup.max_age_ms, &error) ||
      !dh_spool_flush (&setup, again, &n_pushed, &error))
    return dh_cli_fail (error);
  dh_print (stdout, DH_STYLE_PLAIN, "Pushed %u slice%s\n", n_pushed, n_pushed == 1 ? "" : "s");
  return DH_EXIT_DONE;
}

/* The options that choose slices. */
typedef struct
{
  char *url, *since, *until;
  GStrv tags;
  gboolean as_json;
} Choice;

#define CHOICE_ENTRIES(choice)                                                                                \
  URL_ENTRY (&(choice).url), { "since",                                                                       \
                               0,                                                                             \
                               0,                                                                             \
                               G_OPTION_ARG_STRING,                                                           \
                               &(choice).since,                                                               \
                               "From this time, or this long ago (1h)",                                       \
                               "TIME" },                                                                      \
      { "until", 0, 0, G_OPTION_ARG_STRING, &(choice).until, "Up to this time", "TIME" },                     \
      { "tag",      0, 0, G_OPTION_ARG_STRING_ARRAY, &(choice).tags, "Only slices with this tag; repeatable", \
        "KEY=VALUE" },                                                                                        \
  {                                                                                                           \
    "json", 0, 0, G_OPTION_ARG_NONE, &(choice).as_json, "Print the protocol's result"                         \
  }

static void
choice_clear (Choice *self)
{
  g_free (self->url);
  g_free (self->since);
  g_free (self->until);
  g_strfreev (self->tags);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Choice, choice_clear)

static GVariant *
text_or_null (const char *text)
{
  return text != NULL ? g_variant_new_string (text) : g_variant_new_maybe (G_VARIANT_TYPE_VARIANT, NULL);
}

/* Floating. */
static GVariant *
make_params (const Choice *choice, GError **error)
{
  GVariant *tags = dh_parse_pairs (choice->tags, "--tag", error);

  if (tags == NULL)
    return NULL;
  return g_variant_new_parsed ("{'url': %v, 'since': %v, 'until': %v, 'tags': %v}",
                               text_or_null (choice->url), text_or_null (choice->since),
                               text_or_null (choice->until), tags);
}

static void
add_tag (JsonArray *tags, guint index, JsonNode *node, gpointer grid)
{
  JsonObject *tag = json_node_get_object (node);

  dh_grid_add_quantity (grid, DH_STYLE_PLAIN, json_object_get_double_member (tag, "slices"), "count");
  dh_grid_add (grid, DH_STYLE_PLAIN, "%s=%s", json_object_get_string_member (tag, "key"),
               json_object_get_string_member (tag, "value"));
}

static int
run_tags (int argc, char **argv)
{
  g_auto (Choice) choice = { 0 };
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (DhGrid) grid = dh_grid_new ("rl");
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;
  GVariant *params;

  if (!parse_options_alone (&tags_command, (GOptionEntry[]){ CHOICE_ENTRIES (choice), { NULL } }, argc, argv))
    return DH_EXIT_ERROR;
  if ((params = make_params (&choice, &error)) == NULL)
    return dh_cli_fail (error);
  if (choice.as_json)
    return dh_cli_print_call (host, "fleet/tags", params);
  if ((result = dh_cli_call (host, "fleet/tags", params, &error)) == NULL)
    return dh_cli_fail (error);

  if (json_array_get_length (json_object_get_array_member (result, "tags")) == 0)
    {
      dh_print (stdout, DH_STYLE_PLAIN, "No slice of the fleet has that time range and those tags\n");
      return DH_EXIT_DONE;
    }
  dh_grid_add_headings (grid, "Slices", "Tag");
  json_array_foreach_element (json_object_get_array_member (result, "tags"), add_tag, grid);
  dh_grid_print (grid, stdout);
  return DH_EXIT_DONE;
}

/* The session is named after the tags that chose it. Returns its Summary. */
static JsonObject *
save_answer (DhHost *host, const char *session, const char *folder, GStrv tags, GError **error)
{
  g_autofree char *name = tags != NULL ? g_strjoinv (" ", tags) : g_strdup ("fleet");
  g_autoptr (JsonObject) saved =
      dh_cli_call (host, "session/save",
                   g_variant_new_parsed ("{'session': <%s>, 'path': <%^ay>}", session, folder), error);
  g_autoptr (JsonObject) named = NULL;

  if (saved != NULL)
    named = dh_cli_call (host, "session/update",
                         g_variant_new_parsed ("{'name': <%s>, 'path': <%^ay>}", name, folder), error);
  return named != NULL ? dh_cli_open (host, folder, error) : NULL;
}

static int
run_query (int argc, char **argv)
{
  g_auto (Choice) choice = { 0 };
  g_autofree char *output = NULL, *folder = NULL;
  const GOptionEntry entries[] = {
    CHOICE_ENTRIES (choice),
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Make DIR the session folder", "DIR" },
    { NULL },
  };
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (JsonObject) answer = NULL, summary = NULL;
  g_autoptr (GError) error = NULL;
  GVariant *params;

  if (!parse_options_alone (&query_command, entries, argc, argv))
    return DH_EXIT_ERROR;
  if ((params = make_params (&choice, &error)) == NULL ||
      (answer = dh_cli_call (host, "fleet/open", params, &error)) == NULL)
    return dh_cli_fail (error);

  folder = output != NULL ? g_canonicalize_filename (output, NULL)
                          : dh_session_folder_create (dh_host_get_sessions_dir (host), "fleet", &error);
  if (folder == NULL || (summary = save_answer (host, json_object_get_string_member (answer, "session"),
                                                folder, choice.tags, &error)) == NULL)
    return dh_cli_fail (error);
  dh_print_saved_summary (stdout, summary, choice.as_json);
  return DH_EXIT_DONE;
}

static const DhCommand init_command = { "fleet init", "", "Create the tables, once", run_init };
static const DhCommand push_command = { "fleet push", "DIR", "Store the slices that the fleet lacks",
                                        run_push };
static const DhCommand tags_command = { "fleet tags", "", "List the tags that slices have", run_tags };
static const DhCommand query_command = { "fleet query", "", "Merge slices by tags and time into a session",
                                         run_query };
static const DhCommand prune_command = { "fleet prune", "", "Drop the slices that have expired", run_prune };

static int
run (int argc, char **argv)
{
  const DhCommand *const commands[] = { &init_command, &push_command, &tags_command, &query_command,
                                        &prune_command };

  for (guint i = 0; i < G_N_ELEMENTS (commands) && argc > 1; i++)
    if (g_str_equal (commands[i]->name + strlen ("fleet "), argv[1]))
      return commands[i]->run (argc - 1, argv + 1);
  if (!dh_cli_parse (&dh_command_fleet, NULL, TRUE, &argc, &argv))
    return DH_EXIT_ERROR;
  return dh_cli_fail_usage (&dh_command_fleet,
                            "Give one of init, push, tags, query and prune, each of which has a --help");
}

const DhCommand dh_command_fleet = {
  .name = "fleet",
  .arguments = "init | push DIR | tags | query | prune",
  .summary = "Keep the slices of many machines in ClickHouse, and query them",
  .run = run,
};
