#include "base/dh-quantity.h"
#include "diaghost/cli/dh-record-options.h"
#include "diaghost/cli/dh-terminal.h"
#include "diaghost/fleet/dh-spool.h"
#include "diaghost/session/dh-session-folder.h"
#include "diaghost/watch/dh-watch.h"

#include <glib-unix.h>
#include <signal.h>

#define DEFAULT_FREQUENCY_HZ 19 /* a prime, so that nothing periodic keeps in step */
#define MIN_SLICE_MS 200

extern const DhCommand dh_command_watch;

typedef struct
{
  DhRecordOptions record;
  char *output, *slice, *max_age, *max_size, *cool_down, *profile_duration, *profile_tools, *duration;
  GStrv pids, texts, triggers;
  gboolean pushes;
} Options;

static void
options_clear (Options *self)
{
  char *texts[] = { self->output,        self->slice,     self->max_age,
                    self->max_size,      self->cool_down, self->profile_duration,
                    self->profile_tools, self->duration };

  dh_record_options_clear (&self->record);
  for (guint i = 0; i < G_N_ELEMENTS (texts); i++)
    g_free (texts[i]);
  g_strfreev (self->pids);
  g_strfreev (self->texts);
  g_strfreev (self->triggers);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, options_clear)

static gboolean
parse_options (Options *self, int *argc, char ***argv)
{
  const GOptionEntry entries[] = {
    { "pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &self->pids, "Follow this process, and its restarts",
      "PID" },
    { "match", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &self->texts,
      "Follow those with TEXT in their command line", "TEXT" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &self->output, "Write the slices in DIR (.diaghost/sessions)",
      "DIR" },
    { "slice", 0, 0, G_OPTION_ARG_FILENAME, &self->slice, "The length of a slice (5m)", "DURATION" },
    { "max-age", 0, 0, G_OPTION_ARG_FILENAME, &self->max_age, "Delete slices older than this (7d)",
      "DURATION" },
    { "max-size", 0, 0, G_OPTION_ARG_FILENAME, &self->max_size, "Delete the oldest slices beyond this (2GB)",
      "SIZE" },
    { "duration", 'd', 0, G_OPTION_ARG_FILENAME, &self->duration, "Stop after this long", "DURATION" },
    DH_RECORD_OPTION_ENTRIES (&self->record, "Samples a second (19)"),
    { "trigger", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->triggers,
      "Keep a detailed profile on 'cpu>80', 'memory>2GB', 'exceptions>20' or 'span>500ms'; with ':heap' "
      "after it, "
      "a heap snapshot",
      "LIMIT" },
    { "cool-down", 0, 0, G_OPTION_ARG_FILENAME, &self->cool_down,
      "Rest a trigger this long after it fires (10m)", "DURATION" },
    { "trigger-duration", 0, 0, G_OPTION_ARG_FILENAME, &self->profile_duration,
      "The length of a detailed profile (30s)", "DURATION" },
    { "trigger-tools", 0, 0, G_OPTION_ARG_FILENAME, &self->profile_tools,
      "What it records (cpu,wall,counters)", "A,B" },
    { "push", 0, 0, G_OPTION_ARG_NONE, &self->pushes,
      "Also store slices in the fleet at DIAGHOST_FLEET_URL" },
    { NULL },
  };

  return dh_cli_parse (&dh_command_watch, entries, FALSE, argc, argv);
}

static gboolean
choose_processes (const Options *options, char **names, DhProcessPicker *picker, GError **error)
{
  gint64 pid;

  if (*names == NULL && options->pids == NULL && options->texts == NULL)
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "There is nothing to watch: give a NAME, --pid or --match");

  for (; *names != NULL; names++)
    if (**names == '\0')
      return dh_fail (error, DH_ERROR_INVALID_PARAMS, "A process's name cannot be empty: give one");
    else
      dh_process_picker_add_name (picker, *names);
  for (char **text = options->texts; text != NULL && *text != NULL; text++)
    if (**text == '\0')
      return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                      "An empty --match would follow every process: give a text");
    else
      dh_process_picker_add_text (picker, *text);
  for (char **text = options->pids; text != NULL && *text != NULL; text++)
    if (!g_ascii_string_to_signed (*text, 10, 1, G_MAXINT, &pid, NULL))
      return dh_fail (error, DH_ERROR_INVALID_PARAMS, "'%s' is not a process id: `diaghost ps` lists them",
                      *text);
    else if (!dh_process_picker_add_pid (picker, pid, error))
      return FALSE;
  return TRUE;
}

static gboolean
choose_limits (const Options *options, DhWatchSetup *setup, GError **error)
{
  g_auto (GStrv) tools = g_strsplit (options->profile_tools ?: "cpu,wall,counters", ",", -1);

  for (char **text = options->triggers; text != NULL && *text != NULL; text++)
    {
      DhTrigger *trigger = dh_trigger_parse (*text, error);

      if (trigger == NULL)
        return FALSE;
      g_ptr_array_add (setup->triggers, trigger);
    }
  return dh_tools_parse ((const char *const *) tools, &setup->profile_tools, error) &&
         dh_parse_recording_length ("--slice", options->slice ?: "5m", MIN_SLICE_MS, &setup->slice_ms,
                                    error) &&
         dh_parse_recording_length ("--trigger-duration", options->profile_duration ?: "30s", MIN_SLICE_MS,
                                    &setup->profile_ms, error) &&
         dh_parse_duration (options->max_age ?: "7d", &setup->max_age_ms, error) &&
         dh_parse_size (options->max_size ?: "2GB", &setup->max_bytes, error) &&
         dh_parse_duration (options->cool_down ?: "10m", &setup->cool_down_ms, error);
}

static void
say (const char *message, gpointer user_data)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *time = g_date_time_format (now, "%F %T");

  dh_print (stderr, DH_STYLE_PLAIN, "%s %s\n", time, message);
}

static void
push (const char *folder, gpointer spool)
{
  dh_spool_add (spool, folder);
}

static gboolean
quit (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_CONTINUE;
}

static void
watch_until_told (const DhWatchSetup *setup, gint64 duration_ms)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  guint sources[] = { g_unix_signal_add (SIGINT, quit, loop), g_unix_signal_add (SIGTERM, quit, loop),
                      duration_ms > 0 ? g_timeout_add (duration_ms, quit, loop) : 0 };
  DhWatch *watch = dh_watch_new (setup);

  g_main_loop_run (loop);
  dh_watch_free (watch);
  for (guint i = 0; i < G_N_ELEMENTS (sources); i++)
    g_clear_handle_id (&sources[i], g_source_remove);
}

static int
run (int argc, char **argv)
{
  g_auto (Options) options = { .record.frequency_hz = DEFAULT_FREQUENCY_HZ };
  g_autoptr (DhHost) host = dh_cli_host_new ();
  g_autoptr (DhRecordRequest) pattern = dh_record_request_new ();
  g_autoptr (DhProcessPicker) picker = dh_process_picker_new ();
  g_autoptr (GPtrArray) triggers = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_trigger_free);
  DhWatchSetup setup = { .pattern = pattern, .picker = picker, .triggers = triggers, .say = say };
  g_autoptr (GError) error = NULL;
  gint64 duration_ms = 0;

  if (!parse_options (&options, &argc, &argv))
    return DH_EXIT_ERROR;
  if (!dh_record_options_apply (&options.record, host, pattern, &error) ||
      !choose_processes (&options, argv + 1, picker, &error) || !choose_limits (&options, &setup, &error) ||
      (options.duration != NULL &&
       !dh_parse_recording_length ("--duration", options.duration, MIN_SLICE_MS, &duration_ms, &error)))
    return dh_cli_fail (error);

  if (options.output != NULL)
    {
      g_free (pattern->sessions_dir);
      pattern->sessions_dir = g_canonicalize_filename (options.output, NULL);
    }
  if (!dh_make_private_dir (pattern->sessions_dir, &error))
    return dh_cli_fail (error);

  const DhSpoolSetup spool_setup = { .dir = pattern->sessions_dir,
                                     .max_age_ms = setup.max_age_ms,
                                     .say = say };
  g_autoptr (DhSpool) spool = options.pushes ? dh_spool_new (&spool_setup, &error) : NULL;

  if (error != NULL)
    return dh_cli_fail (error);
  setup.finished = spool != NULL ? push : NULL;
  setup.user_data = spool;
  watch_until_told (&setup, duration_ms);
  return DH_EXIT_DONE;
}

const DhCommand dh_command_watch = {
  .name = "watch",
  .arguments = "[NAME...]",
  .summary = "Record processes all the time at a low rate, in slices",
  .run = run,
};
