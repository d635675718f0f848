#include "diaghost/collect/dh-recorder.h"

#include "base/dh-error.h"
#include "diaghost/collect/dh-recording-private.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/model/dh-builder-private.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>

#define SAMPLES_PER_BATCH 25
#define MAX_HOLD_NS (2000 * DH_MS)
#define COMMIT_PATIENCE_NS (5000 * DH_MS)
#define INTERRUPT_GRACE_SECONDS 2
#define TERMINATE_GRACE_SECONDS 5

/* Saving */

static gint64
find_settled_ns (DhRecording *self)
{
  gint64 settled_ns = G_MAXINT64;

  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->get_settled_ns != NULL)
      settled_ns = MIN (settled_ns, each->instrument->get_settled_ns (each->state));
  return MAX (settled_ns, dh_monotonic_ns () - MAX_HOLD_NS);
}

static gboolean
take_samples (gpointer user_data)
{
  DhRecording *self = user_data;

  dh_sample_sink_take (self->sink, find_settled_ns (self));
  return G_SOURCE_CONTINUE;
}

/* cpu if it was asked for; else the first metric that has ever had samples, which `keepSeconds` may drop. */
static void
choose_default_metric (DhRecording *self)
{
  GPtrArray *metrics = self->builder->tables[DH_ROLE_METRIC];
  gboolean wants_cpu = (self->request->tools & DH_TOOL_CPU) != 0;

  for (guint i = 0; i < metrics->len && metrics->pdata[i] != self->default_metric; i++)
    {
      const DhTable *metric = metrics->pdata[i];

      if (g_str_equal (metric->spec.name, "cpu") ? wants_cpu : !wants_cpu && dh_table_count (metric) > 0)
        {
          self->default_metric = metric;
          dh_builder_set_default_metric (self->builder, metric->spec.name);
          break;
        }
    }
}

static void
bring_builder_up_to_date (DhRecording *self)
{
  gsize dropped_bytes = atomic_exchange (&self->dropped_output_bytes, 0);

  choose_default_metric (self);
  if (self->is_running && self->keep_ns > 0)
    dh_builder_drop_before (self->builder, dh_recording_get_elapsed_ns (self) - self->keep_ns);
  if (self->is_running)
    dh_builder_extend_duration (self->builder, dh_recording_get_elapsed_ns (self));
  if (dropped_bytes > 0)
    dh_builder_count_loss (
        self->builder, "droppedOutput", dropped_bytes,
        "bytes of the program's output were not forwarded, because the client did not read them");
  dh_native_frames_name (self->frames);
}

static gboolean
commit (DhRecording *self, GError **error)
{
  take_samples (self);
  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->tick != NULL)
      each->instrument->tick (each->state);
  bring_builder_up_to_date (self);
  if (!dh_session_writer_commit (self->writer, error))
    return FALSE;

  self->failing_since_ns = 0;
  dh_peers_announce (self->peers, "changed", NULL);
  return TRUE;
}

/* What cannot be saved stays in memory, which is bearable for a moment only. */
static gboolean
on_commit_due (gpointer user_data)
{
  DhRecording *self = user_data;
  g_autoptr (GError) error = NULL;

  if (commit (self, &error))
    return G_SOURCE_CONTINUE;
  if (self->failing_since_ns == 0)
    self->failing_since_ns = dh_monotonic_ns ();
  else if (dh_monotonic_ns () - self->failing_since_ns > COMMIT_PATIENCE_NS)
    dh_recording_request_stop (self, error);
  return G_SOURCE_CONTINUE;
}

/* Commands */

static GVariant *
run_instrument_command (DhRecording *self, const char *name, GVariant *params, GError **error)
{
  g_autoptr (GString) known = g_string_new ("pause, resume, commit");

  DH_FOR_EACH_INSTRUMENT (each, self)
    for (const DhInstrumentCommand *command = each->instrument->commands;
         command != NULL && command->name != NULL; command++)
      {
        if (g_str_equal (command->name, name))
          return command->run (each->state, params, error);
        g_string_append_printf (known, ", %s", command->name);
      }

  dh_fail (error, DH_ERROR_UNSUPPORTED,
           "This recording of a %s program has no command '%s': it has %s, and other tools add more",
           self->runtime, name, known->str);
  return NULL;
}

static GVariant *
run_command (gpointer user_data, const char *name, GVariant *params, GError **error)
{
  DhRecording *self = user_data;
  gboolean is_pause = g_str_equal (name, "pause");
  GVariant *result;

  if (!self->is_running)
    {
      dh_fail (error, DH_ERROR_NOT_RECORDING, "The recording is starting or ending: '%s' needs one that runs",
               name);
      return NULL;
    }

  if (is_pause || g_str_equal (name, "resume"))
    {
      dh_recording_set_paused (self, is_pause, dh_monotonic_ns ());
      result = g_variant_new_parsed ("{'paused': <%b>}", is_pause);
    }
  else if (g_str_equal (name, "commit"))
    return commit (self, error) ? g_variant_new ("a{sv}", NULL) : NULL;
  else
    result = run_instrument_command (self, name, params, error);

  commit (self, NULL);
  return result;
}

/* Reasons to stop */

static void
on_stop (gpointer user_data)
{
  dh_recording_stop_for (user_data, "requested");
}

static void
on_spawner_gone (gpointer user_data)
{
  DhRecording *self = user_data;

  if (!self->request->detached)
    on_stop (self);
}

static gboolean
on_signal (gpointer user_data)
{
  on_stop (user_data);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_interrupt (gpointer user_data)
{
  DhRecording *self = user_data;

  self->was_interrupted = self->request->inherits_streams;
  return on_signal (self);
}

static gboolean
on_time_up (gpointer user_data)
{
  dh_recording_stop_for (user_data, "duration");
  return G_SOURCE_REMOVE;
}

static gboolean
on_program_exited (int fd, GIOCondition condition, gpointer user_data)
{
  dh_recording_stop_for (user_data, "exited");
  return G_SOURCE_REMOVE;
}

static void
do_nothing (int signal_number)
{
}

static void
handle_signal (int signal_number, GSourceFunc func, DhRecording *self)
{
  struct sigaction action;

  /* Not SIG_IGN, which the program would inherit. */
  if (sigaction (signal_number, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
    return;
  if (func != NULL)
    g_unix_signal_add (signal_number, func, self);
  else
    signal (signal_number, do_nothing);
}

/* Ending */

static gboolean
is_all_over (gpointer target)
{
  return !dh_target_has_survivors (target);
}

/* Returns whether the program died of our signal. */
static gboolean
end_program (DhRecording *self)
{
  int exit_code;

  /* Ctrl+C has reached the program too, which may be putting its affairs in order. */
  if (self->was_interrupted)
    dh_run_until (is_all_over, self->target, INTERRUPT_GRACE_SECONDS);
  if (!dh_target_is_alive (self->target))
    return FALSE;

  dh_target_signal (self->target, SIGTERM);
  dh_target_signal (self->target, SIGCONT);
  dh_run_until (is_all_over, self->target, TERMINATE_GRACE_SECONDS);
  dh_target_signal (self->target, SIGKILL);
  dh_run_until (is_all_over, self->target, TERMINATE_GRACE_SECONDS);

  exit_code = dh_target_get_exit_code (self->target);
  return exit_code == 128 + SIGTERM || exit_code == 128 + SIGKILL;
}

static void
stop_collecting (DhRecording *self)
{
  dh_sampler_stop (self->sampler);
  dh_builder_extend_duration (self->builder, dh_recording_get_elapsed_ns (self));
  self->is_running = FALSE;
  dh_peers_announce (self->peers, "stopping", NULL);

  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->stop != NULL)
      each->instrument->stop (each->state);
  dh_sample_sink_finish (self->sink);
}

static void
finish_folder (DhRecording *self, int exit_code, DhSaveCountersFunc save_counters)
{
  JsonObject *manifest = dh_session_writer_get_manifest (self->writer);
  g_autoptr (GError) error = NULL;

  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->finish != NULL)
      each->instrument->finish (each->state);
  g_clear_pointer (&self->output, dh_output_drain_free);

  bring_builder_up_to_date (self);
  dh_native_frames_finish (self->frames);
  dh_recording_diagnose_options (self);
  if (self->failure != NULL)
    dh_builder_diagnose (self->builder, "recordingFailed", NULL, "%s", self->failure->message);
  if (exit_code >= 0)
    json_object_set_int_member (manifest, "exitCode", exit_code);
  if (!dh_session_writer_finish (self->writer, &error) ||
      ((self->request->tools & DH_TOOL_COUNTERS) && !save_counters (self->request->folder, &error)))
    dh_recording_request_stop (self, error);
}

static void
announce_end (DhRecording *self, int exit_code, gboolean was_signalled)
{
  g_autofree char *message = self->failure != NULL ? g_utf8_make_valid (self->failure->message, -1) : NULL;
  GVariantDict body;

  g_variant_dict_init (&body, NULL);
  g_variant_dict_insert (&body, "reason", "s", message != NULL ? "failed" : self->stop_reason);
  g_variant_dict_insert (&body, "exitCode", "i", exit_code);
  g_variant_dict_insert (&body, "wasSignalled", "b", was_signalled);
  if (message != NULL)
    g_variant_dict_insert (&body, "message", "s", message);
  dh_peers_announce (self->peers, "stopped", g_variant_dict_end (&body));
}

/* The whole life */

static void
record (DhRecording *self, DhSaveCountersFunc save_counters)
{
  guint committer = g_timeout_add (self->commit_interval_ms, on_commit_due, self);
  guint taker = g_timeout_add (CLAMP (SAMPLES_PER_BATCH * 1000 / self->request->frequency_hz, 25, 500),
                               take_samples, self);
  gboolean was_signalled;
  int exit_code;

  g_unix_fd_add (dh_target_get_exit_fd (self->target), G_IO_IN, on_program_exited, self);
  if (self->request->duration_ms > 0)
    g_timeout_add (self->request->duration_ms, on_time_up, self);

  self->is_running = TRUE;
  while (self->stop_reason == NULL)
    g_main_context_iteration (NULL, TRUE);

  stop_collecting (self);
  was_signalled = self->request->launch != NULL && end_program (self);
  exit_code = dh_target_get_exit_code (self->target);
  g_source_remove (taker);
  g_source_remove (committer);
  finish_folder (self, exit_code, save_counters);
  dh_recording_release (self);
  announce_end (self, exit_code, was_signalled);
}

int
dh_recorder_run (int channel_fd, DhSaveCountersFunc save_counters)
{
  static const DhPeersFuncs funcs = { run_command, on_stop, on_spawner_gone };
  g_autoptr (GError) error = NULL;
  g_autoptr (DhChannel) channel = dh_channel_new_for_fd (channel_fd);
  g_autoptr (DhMessage) start = channel != NULL ? dh_channel_receive (channel, NULL, NULL) : NULL;
  DhRecording *self;

  if (start == NULL)
    return 1;

  fcntl (channel_fd, F_SETFD, FD_CLOEXEC);
  dh_target_raise_file_limit ();
  self = dh_recording_new (dh_record_request_new_for_variant (start->body));
  self->peers = dh_peers_new (g_steal_pointer (&channel), &funcs, self);
  handle_signal (SIGINT, on_interrupt, self);
  handle_signal (SIGTERM, on_signal, self);
  handle_signal (SIGHUP, on_signal, self);
  handle_signal (SIGQUIT, NULL, self);
  handle_signal (SIGXFSZ, NULL, self);

  if (dh_recording_begin (self, &error))
    {
      /* A host opens the folder at once, and should find the facts of the run there. */
      choose_default_metric (self);
      dh_session_writer_commit (self->writer, NULL);
      dh_peers_announce (self->peers, "started",
                         g_variant_new_parsed ("{'folder': <%^ay>, 'pid': <%i>}", self->request->folder,
                                               dh_recording_get_pid (self)));
      if (self->output != NULL)
        dh_output_drain_start (self->output);
      record (self, save_counters);
    }
  else
    dh_peers_announce_error (self->peers, error);

  dh_recording_free (self);
  return error != NULL;
}
