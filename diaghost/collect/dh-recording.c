#include "diaghost/collect/dh-recording-private.h"

#include "diaghost/collect/linux/dh-proc.h"

#define POLL_MS 4

/* What was asked for */

DhTools
dh_recording_get_tools (DhRecording *self)
{
  return self->request->tools;
}

guint
dh_recording_get_frequency_hz (DhRecording *self)
{
  return self->request->frequency_hz;
}

gboolean
dh_recording_is_launch (DhRecording *self)
{
  return self->request->launch != NULL;
}

const DhProgram *
dh_recording_get_program (DhRecording *self)
{
  return &self->program;
}

const char *
dh_recording_get_runtime (DhRecording *self)
{
  return self->runtime;
}

const char *
dh_recording_get_workspace (DhRecording *self)
{
  return self->request->workspace;
}

void
dh_recording_serve (DhRecording *self, DhTools tools)
{
  self->served |= tools & self->request->tools;
}

DhTools
dh_recording_get_served (DhRecording *self)
{
  return self->served;
}

DhSamplerKind
dh_recording_get_sampler (DhRecording *self)
{
  return self->writer == NULL || self->sampled != 0 ? self->sampler_kind : DH_SAMPLER_NONE;
}

/* Where the data goes */

DhBuilder *
dh_recording_get_builder (DhRecording *self)
{
  return self->builder;
}

const char *
dh_recording_get_folder (DhRecording *self)
{
  return self->request->folder;
}

const char *
dh_recording_get_scratch_dir (DhRecording *self)
{
  if (self->scratch == NULL)
    self->scratch = dh_scratch_new ();
  return self->scratch->path;
}

gint64
dh_recording_get_origin_ns (DhRecording *self)
{
  return self->origin_ns;
}

gint64
dh_recording_get_origin_unix_us (DhRecording *self)
{
  return self->origin_unix_us;
}

gint64
dh_recording_get_elapsed_ns (DhRecording *self)
{
  return dh_monotonic_ns () - self->origin_ns;
}

DhNativeFrames *
dh_recording_get_frames (DhRecording *self)
{
  return self->frames;
}

/* The program */

int
dh_recording_get_pid (DhRecording *self)
{
  return self->target != NULL ? dh_target_get_pid (self->target) : 0;
}

gboolean
dh_recording_is_program_alive (DhRecording *self)
{
  return self->target != NULL && dh_target_is_alive (self->target);
}

GArray *
dh_recording_dup_pids (DhRecording *self)
{
  return dh_processes_dup_pids (self->processes);
}

/* Control */

void
dh_recording_set_paused (DhRecording *self, gboolean paused, gint64 monotonic_ns)
{
  gint64 time_ns = monotonic_ns - self->origin_ns;

  if (!dh_pauses_set (self->pauses, paused, time_ns))
    return;
  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->pause != NULL)
      each->instrument->pause (each->state, paused, time_ns);
}

gboolean
dh_recording_was_paused_at (DhRecording *self, gint64 time_ns)
{
  return dh_pauses_contain (self->pauses, time_ns);
}

static gboolean
keep_waking (gpointer unused)
{
  return G_SOURCE_CONTINUE;
}

gboolean
dh_run_until (gboolean (*is_done) (gpointer data), gpointer data, guint seconds)
{
  gint64 deadline_us = g_get_monotonic_time () + seconds * G_TIME_SPAN_SECOND;
  guint waker = g_timeout_add (POLL_MS, keep_waking, NULL);
  gboolean done;

  while (!(done = is_done (data)) && g_get_monotonic_time () < deadline_us)
    g_main_context_iteration (NULL, TRUE);
  g_source_remove (waker);
  return done;
}

void
dh_recording_stop_for (DhRecording *self, const char *reason)
{
  if (self->stop_reason == NULL)
    self->stop_reason = reason;
  g_main_context_wakeup (NULL);
}

void
dh_recording_request_stop (DhRecording *self, const GError *error)
{
  if (error != NULL && self->failure == NULL)
    self->failure = g_error_copy (error);
  dh_recording_stop_for (self, "requested");
}

/* Life */

DhRecording *
dh_recording_new (DhRecordRequest *request)
{
  DhRecording *self = g_new0 (DhRecording, 1);

  self->request = request;
  self->options = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  self->instruments = g_array_sized_new (TRUE, TRUE, sizeof (DhActiveInstrument), 1);
  self->pauses = dh_pauses_new ();
  return self;
}

void
dh_recording_release (DhRecording *self)
{
  g_clear_pointer (&self->sink, dh_sample_sink_free);
  g_clear_pointer (&self->sampler, dh_sampler_free);
  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->free != NULL)
      each->instrument->free (each->state);
  g_array_set_size (self->instruments, 0);

  g_clear_pointer (&self->processes, dh_processes_free);
  g_clear_pointer (&self->target, dh_target_free);
  g_clear_pointer (&self->output, dh_output_drain_free);
  g_clear_pointer (&self->frames, dh_native_frames_free);
  g_clear_pointer (&self->writer, dh_session_writer_free);
  self->builder = NULL;
  g_clear_pointer (&self->scratch, dh_scratch_free);
}

void
dh_recording_free (DhRecording *self)
{
  dh_recording_release (self);
  g_clear_pointer (&self->peers, dh_peers_free);
  g_array_unref (self->instruments);
  g_free ((char *) self->program.executable);
  g_strfreev ((GStrv) self->program.argv);
  g_free (self->program_name);
  g_hash_table_unref (self->options);
  g_array_unref (self->pauses);
  g_clear_error (&self->bad_option);
  g_clear_error (&self->failure);
  dh_record_request_free (self->request);
  g_free (self);
}
