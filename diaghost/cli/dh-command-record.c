/* `record` stays with its program; `start` leaves a detached recording behind; `recorder` is the process that
 * does the work for both. */

#include "diaghost/cli/dh-record-options.h"
#include "diaghost/cli/dh-terminal.h"
#include "diaghost/collect/dh-recorder-link.h"
#include "diaghost/collect/dh-recorder.h"
#include "diaghost/export/dh-export-counters.h"

#include <glib-unix.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_OWN_FAILURE 125

extern const DhCommand dh_command_record, dh_command_start, dh_command_recorder;

typedef struct
{
  DhRecorderLink *link;
  DhEnding *ending;
} Wait;

static gboolean
parse_target (DhRecordRequest *request, int pid, int argc, char **argv, const char *launch_profile,
              GError **error)
{
  if ((pid != 0) == (argc > 1))
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "%s: give either --pid PID or a program with its arguments",
                    pid != 0 ? "There are two things to record" : "There is nothing to record");

  request->pid = pid;
  return pid != 0 || dh_record_request_launch (request,
                                               &(DhLaunchRequest){ .program = argv[1],
                                                                   .args = (const char *const *) argv + 2,
                                                                   .launch_profile = launch_profile },
                                               NULL, error);
}

/* Returns NULL when it has printed an error. */
static DhRecordRequest *
read_request (const DhCommand *command, DhHost *host, int argc, char **argv, gboolean *out_json)
{
  g_autoptr (DhRecordRequest) request = dh_record_request_new ();
  g_auto (DhRecordOptions) options = { .frequency_hz = DH_DEFAULT_FREQUENCY_HZ };
  g_autofree char *output = NULL, *launch_profile = NULL, *duration = NULL;
  g_autoptr (GError) error = NULL;
  int pid = 0;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Make DIR the session folder", "DIR" },
    { "pid", 'p', 0, G_OPTION_ARG_INT, &pid, "Attach to a running process, which runs on afterwards", "PID" },
    { "duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration, "Stop after this long, such as 30 or 5m",
      "DURATION" },
    DH_RECORD_OPTION_ENTRIES (&options, "Samples a second (1000)"),
    { "launch-profile", 0, 0, G_OPTION_ARG_FILENAME, &launch_profile, "Start a .NET project with it",
      "NAME" },
    { "json", 0, 0, G_OPTION_ARG_NONE, out_json, "Print the result as JSON" },
    { NULL },
  };

  if (!dh_cli_parse (command, entries, TRUE, &argc, &argv))
    return NULL;

  request->folder = output != NULL ? g_canonicalize_filename (output, NULL) : NULL;
  request->detached = command == &dh_command_start;
  request->inherits_streams = !request->detached;
  if (dh_record_options_apply (&options, host, request, &error) &&
      (duration == NULL ||
       dh_parse_recording_length ("--duration", duration, 1, &request->duration_ms, &error)) &&
      parse_target (request, pid, argc, argv, launch_profile, &error))
    return g_steal_pointer (&request);
  dh_cli_fail (error);
  return NULL;
}

/* Returns NULL when it has printed an error. */
static DhRecorderLink *
spawn (const DhRecordRequest *request)
{
  g_autoptr (GError) error = NULL;
  DhRecorderLink *link = dh_recorder_spawn (request, NULL, &error);

  if (link == NULL)
    dh_cli_fail (error);
  return link;
}

static gboolean
on_signal (gpointer user_data)
{
  Wait *wait = user_data;

  dh_recorder_link_stop (wait->link);
  return G_SOURCE_CONTINUE;
}

static void
catch_signal (Wait *wait, int signal_number, gboolean if_ignored)
{
  struct sigaction action;

  if (sigaction (signal_number, NULL, &action) == 0 && (action.sa_handler == SIG_IGN) == if_ignored)
    g_unix_signal_add (signal_number, on_signal, wait);
}

static gpointer
follow (gpointer user_data)
{
  Wait *wait = user_data;
  DhEnding *ending = dh_recorder_link_follow (wait->link, NULL, NULL, NULL);

  /* So that nothing of ours outlives the command, and `time` counts all of it. */
  g_subprocess_wait (wait->link->process, NULL, NULL);
  g_atomic_pointer_set (&wait->ending, ending);
  g_main_context_wakeup (NULL);
  return NULL;
}

static void
wait_for_end (Wait *wait)
{
  GThread *thread = g_thread_new ("follow", follow, wait);

  while (g_atomic_pointer_get (&wait->ending) == NULL)
    g_main_context_iteration (NULL, TRUE);
  g_thread_join (thread);
}

/* A signal may come as soon as the program runs. One that is ignored is caught only after the spawn, since
 * the program is to ignore it too; under nohup, never. */
static void
record_until_told (const DhRecordRequest *request, gboolean is_quiet, Wait *wait)
{
  catch_signal (wait, SIGINT, FALSE);
  catch_signal (wait, SIGTERM, FALSE);
  catch_signal (wait, SIGHUP, FALSE);
  if ((wait->link = spawn (request)) != NULL)
    {
      catch_signal (wait, SIGINT, TRUE);
      catch_signal (wait, SIGTERM, TRUE);
      signal (SIGQUIT, SIG_IGN); /* Ctrl+\ is meant for the program */
      if (request->launch == NULL && !is_quiet)
        dh_print (stderr, DH_STYLE_DIM, "Recording process %d; Ctrl+C stops.\n", wait->link->pid);
      wait_for_end (wait);
    }
  while (g_source_remove_by_user_data (wait))
    continue;
}

static int
run_record (int argc, char **argv)
{
  g_autoptr (DhHost) host = dh_cli_host_new ();
  gboolean as_json = FALSE;
  g_autoptr (DhRecordRequest) request = read_request (&dh_command_record, host, argc, argv, &as_json);
  g_autoptr (DhRecorderLink) link = NULL;
  g_autoptr (DhEnding) ending = NULL;
  g_autoptr (JsonObject) summary = NULL;
  g_autoptr (GError) error = NULL;
  Wait wait = { 0 };

  if (request != NULL)
    record_until_told (request, as_json || !isatty (STDERR_FILENO), &wait);
  link = wait.link;
  if ((ending = wait.ending) == NULL)
    return EXIT_OWN_FAILURE;

  if ((summary = dh_cli_open (host, link->folder, ending->message == NULL ? &error : NULL)) != NULL)
    dh_print_saved_summary (stderr, summary, as_json);
  if (ending->message != NULL)
    dh_fail (&error, DH_ERROR_FAILED, "%s", ending->message);
  if (error != NULL)
    {
      dh_cli_fail (error);
      return EXIT_OWN_FAILURE;
    }

  /* To die of our own signal is no status of the program's. */
  return ending->was_signalled ? DH_EXIT_DONE : MAX (ending->exit_code, DH_EXIT_DONE);
}

static int
run_start (int argc, char **argv)
{
  g_autoptr (DhHost) host = dh_cli_host_new ();
  gboolean as_json = FALSE;
  g_autoptr (DhRecordRequest) request = read_request (&dh_command_start, host, argc, argv, &as_json);
  g_autoptr (DhRecorderLink) link = request != NULL ? spawn (request) : NULL;
  g_autoptr (JsonObject) result = json_object_new ();

  if (link == NULL)
    return DH_EXIT_ERROR;
  if (!as_json)
    {
      dh_print (stdout, DH_STYLE_PLAIN, "%s\n", link->folder);
      return DH_EXIT_DONE;
    }

  json_object_set_string_member (result, "path", link->folder);
  json_object_set_int_member (result, "pid", link->pid);
  dh_print_json_object (stdout, result);
  return DH_EXIT_DONE;
}

static int
run_recorder (int argc, char **argv)
{
  gint64 fd;

  if (argc != 2 || !g_ascii_string_to_signed (argv[1], 10, 0, G_MAXINT, &fd, NULL))
    return dh_cli_fail_usage (&dh_command_recorder, "Only diaghost itself runs this command");
  return dh_recorder_run (fd, dh_counters_save);
}

const DhCommand dh_command_record = {
  .name = "record",
  .arguments = "(--pid PID | [--] PROGRAM ARGS...)",
  .summary = "Profile a program until it ends, or until Ctrl+C",
  .run = run_record,
};

const DhCommand dh_command_start = {
  .name = "start",
  .arguments = "(--pid PID | [--] PROGRAM ARGS...)",
  .summary = "Start a recording in the background, and print its folder",
  .run = run_start,
};

const DhCommand dh_command_recorder = { .name = "recorder", .arguments = "FD", .run = run_recorder };
