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
static const DhCommand init_command, push_command, query_command, prune_command;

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

static GVariant *
text_or_null (const char *text)
{
  return text != NULL ? g_variant_new_string (text) : g_variant_new_maybe (G_VARIANT_TYPE_VARIANT, NULL);
}

/* Returns the Summary of the saved session. */
static JsonObject *
save_answer (DhHost *host, GVariant *question, const char *output, GError **error)
{
  g_autoptr (JsonObject) answer = dh_cli_call (host, "fleet/open", question, error);
  g_autoptr (JsonObject) saved = NULL;
  g_autofree char *folder = NULL;

  if (answer == NULL)
    return NULL;
  folder = output != NULL ? g_canonicalize_filename (output, NULL)
                          : dh_session_folder_create (dh_host_get_sessions_dir (host), "fleet", error);
  if (folder == NULL)
    return NULL;
  saved = dh_cli_call (host, "session/save",
                       g_variant_new_parsed ("{'session': <%s>, 'path': <%^ay>}",
                                             json_object_get_string_member (answer, "session"), folder),
                       error);
  return saved != NULL ? dh_cli_open (host, folder, error) : NULL;
}

static int
run_query (int argc, char **argv)
{
  g_autofree char *url = NULL, *since = NULL, *until = NULL, *output = NULL;
  g_auto (GStrv) tags = NULL;
  gboolean as_json = FALSE;
  const GOptionEntry entries[] = {
    URL_ENTRY (&url),
    { "since", 0, 0, G_OPTION_ARG_STRING, &since, "From this time, or this long ago (1h)", "TIME" },
    { "until", 0, 0, G_OPTION_ARG_STRING, &until, "Up to this time", "TIME" },
    { "tag", 0, 0, G_OPTION_ARG_STRING_ARRAY, &tags, "Only slices with this tag; repeatable", "KEY=VALUE" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Make DIR the session folder", "DIR" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the summary as JSON" },
    { NULL },
  };
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (JsonObject) summary = NULL;
  g_autoptr (GError) error = NULL;
  GVariant *wanted;

  if (!parse_options_alone (&query_command, entries, argc, argv))
    return DH_EXIT_ERROR;
  if ((wanted = dh_parse_pairs (tags, "--tag", &error)) == NULL)
    return dh_cli_fail (error);

  summary = save_answer (host,
                         g_variant_new_parsed ("{'url': %v, 'since': %v, 'until': %v, 'tags': %v}",
                                               text_or_null (url), text_or_null (since), text_or_null (until),
                                               wanted),
                         output, &error);
  if (summary == NULL)
    return dh_cli_fail (error);
  dh_print_saved_summary (stdout, summary, as_json);
  return DH_EXIT_DONE;
}

static const DhCommand init_command = { "fleet init", "", "Create the tables, once", run_init };
static const DhCommand push_command = { "fleet push", "DIR", "Store the slices that the fleet lacks",
                                        run_push };
static const DhCommand query_command = { "fleet query", "", "Merge slices by tags and time into a session",
                                         run_query };
static const DhCommand prune_command = { "fleet prune", "", "Drop the slices that have expired", run_prune };

static int
run (int argc, char **argv)
{
  const DhCommand *const commands[] = { &init_command, &push_command, &query_command, &prune_command };

  for (guint i = 0; i < G_N_ELEMENTS (commands) && argc > 1; i++)
    if (g_str_equal (commands[i]->name + strlen ("fleet "), argv[1]))
      return commands[i]->run (argc - 1, argv + 1);
  if (!dh_cli_parse (&dh_command_fleet, NULL, TRUE, &argc, &argv))
    return DH_EXIT_ERROR;
  return dh_cli_fail_usage (&dh_command_fleet, "Give one of init, push, query and prune");
}

const DhCommand dh_command_fleet = {
  .name = "fleet",
  .arguments = "init | push DIR | query | prune",
  .summary = "Keep the slices of many machines in ClickHouse, and query them",
  .run = run,
};
