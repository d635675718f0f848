/* Steering a running recording from a script. */

#include "diaghost/cli/dh-record-options.h"
#include "diaghost/cli/dh-terminal.h"
#include "diaghost/collect/dh-control.h"

extern const DhCommand dh_command_stop, dh_command_snapshot, dh_command_control;

/* Calls a method on the session at `path`, with `params` (floating, or NULL) beside its handle. */
static JsonObject *
call_on_session (const char *path, const char *method, GVariant *params, GError **error)
{
  g_autoptr (GVariant) given = params != NULL ? g_variant_ref_sink (params) : NULL;
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (JsonObject) summary = dh_cli_open (host, path, error);
  GVariantDict dict;

  if (summary == NULL)
    return NULL;
  g_variant_dict_init (&dict, given);
  g_variant_dict_insert (&dict, "session", "s", json_object_get_string_member (summary, "session"));
  return dh_cli_call (host, method, g_variant_dict_end (&dict), error);
}

static int
run_stop (int argc, char **argv)
{
  gboolean as_json = FALSE;
  const GOptionEntry entries[] = { { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the summary as JSON" },
                                   { NULL } };
  g_autoptr (JsonObject) summary = NULL;
  g_autoptr (GError) error = NULL;

  if (!dh_cli_parse (&dh_command_stop, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc != 2)
    return dh_cli_fail_usage (&dh_command_stop, "Give the folder of one session");
  if ((summary = call_on_session (argv[1], "session/stop", NULL, &error)) == NULL)
    return dh_cli_fail (error);

  if (as_json)
    dh_print_json_object (stdout, summary);
  else
    dh_cli_print_summary (stdout, summary);
  return DH_EXIT_DONE;
}

static JsonObject *
save_copy (const char *folder, const char *output, GError **error)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *time = g_date_time_format (now, "%H%M%S.%f");
  g_autofree char *absolute = g_canonicalize_filename (folder, NULL);
  g_autofree char *path = output != NULL ? g_canonicalize_filename (output, NULL)
                                         : g_strdup_printf ("%s-at-%.10s", absolute, time);
  g_autoptr (GVariant) committed = dh_control_call (absolute, "commit", NULL, NULL, error);

  if (committed == NULL)
    return NULL;
  return call_on_session (absolute, "session/save",
                          g_variant_new_parsed ("{'path': <%^ay>, 'include': <[<'sources'>]>}", path), error);
}

static int
run_snapshot (int argc, char **argv)
{
  g_autofree char *output = NULL;
  gboolean as_json = FALSE, of_heap = FALSE;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Save the copy as DIR, not beside the session",
      "DIR" },
    { "heap", 0, 0, G_OPTION_ARG_NONE, &of_heap, "Add a heap snapshot to the session instead" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the result as JSON" },
    { NULL },
  };
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;

  if (!dh_cli_parse (&dh_command_snapshot, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc != 2)
    return dh_cli_fail_usage (&dh_command_snapshot, "Give the folder of one running session");

  result = of_heap ? call_on_session (argv[1], "heap/snapshot", NULL, &error)
                   : save_copy (argv[1], output, &error);
  if (result == NULL)
    return dh_cli_fail (error);
  if (as_json || of_heap)
    dh_print_json_object (stdout, result);
  else
    dh_print (stdout, DH_STYLE_PLAIN, "%s\n", json_object_get_string_member (result, "path"));
  return DH_EXIT_DONE;
}

static int
run_control (int argc, char **argv)
{
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;
  g_autofree char *command = NULL;

  if (!dh_cli_parse (&dh_command_control, NULL, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc < 3)
    return dh_cli_fail_usage (&dh_command_control,
                              "Give a running session's folder and a command, such as pause");

  command = g_utf8_make_valid (argv[2], -1);
  result = call_on_session (argv[1], "session/command",
                            g_variant_new_parsed ("{'command': <%s>, 'params': <%@a{sv}>}", command,
                                                  dh_parse_assignments (argv + 3)),
                            &error);
  if (result == NULL)
    return dh_cli_fail (error);
  dh_print_json_object (stdout, result);
  return DH_EXIT_DONE;
}

const DhCommand dh_command_stop = {
  .name = "stop",
  .arguments = "DIR",
  .summary = "Stop a running recording, and print its summary",
  .run = run_stop,
};

const DhCommand dh_command_snapshot = {
  .name = "snapshot",
  .arguments = "DIR",
  .summary = "Save what a running recording has so far, or snapshot its heap",
  .run = run_snapshot,
};

const DhCommand dh_command_control = {
  .name = "control",
  .arguments = "DIR COMMAND [NAME=VALUE...]",
  .summary = "Send a running recording a command, such as pause or resume",
  .run = run_control,
};
