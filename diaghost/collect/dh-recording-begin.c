/* The steps from a request to a program that runs and is sampled. */

#include "diaghost/collect/dh-recording-private.h"

#include "base/dh-error.h"
#include "base/dh-quantity.h"
#include "diaghost/collect/dh-process-list.h"
#include "diaghost/collect/dh-run-facts.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/session/dh-session-folder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_COMMIT_INTERVAL_MS 200
#define SAMPLED_TOOLS (DH_TOOL_CPU | DH_TOOL_WALL)

static const char *const sampler_names[] = {
  [DH_SAMPLER_NONE] = "none",
  [DH_SAMPLER_PERF] = "perf",
  [DH_SAMPLER_PTRACE] = "ptrace",
};

static DhProcessInfo *
describe_launch (const DhRecordRequest *request)
{
  const DhLaunch *launch = request->launch;
  DhProcessInfo *info = g_new0 (DhProcessInfo, 1);

  info->name = g_filename_display_basename (request->project != NULL ? request->project : launch->program);
  info->executable = realpath (launch->program, NULL) ?: g_strdup (launch->program);
  info->argv = g_strdupv (launch->argv);
  return info;
}

static gboolean
identify_program (DhRecording *self, GError **error)
{
  const DhRecordRequest *request = self->request;
  g_autoptr (DhProcessInfo) info = request->launch != NULL
                                       ? describe_launch (request)
                                       : dh_process_info_require (dh_proc_find_process (request->pid), error);

  if (info == NULL ||
      (request->launch == NULL && (self->target = dh_target_attach (info->pid, error)) == NULL))
    return FALSE;

  self->program_name = request->project != NULL ? g_strdup (info->name) : dh_process_info_dup_title (info);
  self->program.pid = info->pid;
  self->program.executable = g_steal_pointer (&info->executable);
  self->program.argv = (const char *const *) g_steal_pointer (&info->argv);
  return TRUE;
}

static gboolean
choose_runtime (DhRecording *self, GError **error)
{
  g_autoptr (GString) known = g_string_new ("native");
  const char *wanted = dh_recording_get_option (self, "runtime");

  self->runtime = wanted != NULL ? wanted : dh_instruments_find_runtime (&self->program);
  if (g_str_equal (self->runtime, "native"))
    return TRUE;

  for (const DhInstrument *const *each = dh_instruments (); *each != NULL; each++)
    if (g_strcmp0 ((*each)->runtime, self->runtime) == 0)
      return TRUE;
    else if ((*each)->runtime != NULL)
      g_string_append_printf (known, ", %s", (*each)->runtime);
  return dh_fail (error, DH_ERROR_INVALID_PARAMS, "There is no runtime '%s': choose among %s", wanted,
                  known->str);
}

static gboolean
choose_sampler (DhRecording *self, char **out_refusal, GError **error)
{
  const char *wanted = dh_recording_get_option (self, "sampler");

  for (guint kind = 0; kind < G_N_ELEMENTS (sampler_names); kind++)
    if (g_str_equal (sampler_names[kind], wanted != NULL ? wanted : "perf"))
      {
        self->sampler_kind = dh_sampler_probe (self->program.pid, kind, out_refusal);
        return TRUE;
      }
  return dh_fail (error, DH_ERROR_INVALID_PARAMS, "There is no sampler '%s': choose perf, ptrace or none",
                  wanted);
}

static gboolean
create_instruments (DhRecording *self, GError **error)
{
  for (const DhInstrument *const *each = dh_instruments (); *each != NULL; each++)
    {
      g_autoptr (GError) refusal = NULL;
      DhActiveInstrument active = { *each, (*each)->create (self, &refusal) };

      if (active.state != NULL)
        g_array_append_val (self->instruments, active);
      else if (refusal != NULL)
        {
          g_propagate_error (error, g_steal_pointer (&refusal));
          return FALSE;
        }
    }
  return TRUE;
}

static gboolean
assign_tools (DhRecording *self, GError **error)
{
  DhRecordRequest *request = self->request;
  g_autofree char *refusal = NULL;
  g_autofree char *names = NULL;
  DhTools unserved;

  if (!choose_runtime (self, error) || !choose_sampler (self, &refusal, error) ||
      !create_instruments (self, error))
    return FALSE;

  if (self->sampler_kind != DH_SAMPLER_NONE)
    self->sampled = request->tools & SAMPLED_TOOLS & ~self->served;
  request->tools &= self->served | self->sampled | ~request->optional_tools;

  /* The lanes of thread states take "running" from CPU samples. */
  if (self->sampler_kind != DH_SAMPLER_NONE && (request->tools & DH_TOOL_CONTENTION))
    self->sampled |= DH_TOOL_CPU & ~self->served;
  unserved = request->tools & ~(self->served | self->sampled);
  if (unserved == 0)
    return TRUE;
  if ((unserved & ~SAMPLED_TOOLS) == 0)
    return dh_fail (error, DH_ERROR_PERMISSION, "%s", refusal);

  names = dh_tools_to_string (unserved & ~SAMPLED_TOOLS);
  return dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL, "Cannot record %s for %s %s program: leave it out%s",
                  names, request->launch != NULL ? "a" : "an attached", self->runtime,
                  request->launch != NULL ? "" : ", or launch the program, which allows more tools");
}

static gboolean
open_folder (DhRecording *self, GError **error)
{
  DhRecordRequest *request = self->request;
  const char *name = request->name != NULL ? request->name : self->program_name;
  g_autoptr (DhSourceMap) sources =
      dh_source_map_new (request->workspace, (const char *const *) request->prefix_maps);
  g_autoptr (JsonObject) manifest = dh_record_request_to_manifest (request, name, self->program.pid);
  g_autofree char *started_at = NULL;

  self->origin_ns = dh_monotonic_ns ();
  self->origin_unix_us = g_get_real_time ();
  started_at = dh_format_moment (self->origin_unix_us);
  json_object_set_string_member (manifest, "startedAt", started_at);
  json_object_set_string_member (manifest, "runtime", self->runtime);

  if (request->folder == NULL &&
      (request->folder = dh_session_folder_create (request->sessions_dir, name, error)) == NULL)
    return FALSE;
  if (access (request->folder, W_OK) != 0 && errno != ENOENT)
    return dh_fail_errno (error, "write to %s", request->folder);
  if ((self->writer = dh_session_writer_create (request->folder, manifest, sources, error)) == NULL)
    return FALSE;

  self->builder = dh_session_writer_get_builder (self->writer);
  self->frames = dh_native_frames_new (self->builder, TRUE);
  return dh_peers_accept (self->peers, request->folder, error);
}

static void
announce_output (const char *stream, const char *text, gpointer user_data)
{
  DhRecording *self = user_data;

  if (!dh_peers_announce (self->peers, "output",
                          g_variant_new_parsed ("{'stream': <%s>, 'text': <%s>}", stream, text)))
    self->dropped_output_bytes += strlen (text);
}

static gboolean
prepare_program (DhRecording *self, GError **error)
{
  DhLaunch *launch = self->request->launch;

  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->prepare != NULL && !each->instrument->prepare (each->state, launch, error))
      return FALSE;
  if (launch == NULL)
    return TRUE;

  if (!self->request->inherits_streams &&
      (self->output = dh_output_drain_new (announce_output, self, error)) == NULL)
    return FALSE;
  self->target =
      dh_target_launch (launch, self->output != NULL ? dh_output_drain_get_fds (self->output) : NULL, error);
  return self->target != NULL;
}

static void
on_process_started (int pid, int parent_pid, gpointer user_data)
{
  DH_FOR_EACH_INSTRUMENT (each, (DhRecording *) user_data)
    if (each->instrument->process_started != NULL)
      each->instrument->process_started (each->state, pid, parent_pid);
}

static guint32
restack (gpointer data, int pid, int tid, gint64 time_ns, guint32 stack)
{
  DhRecording *self = data;

  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->restack != NULL)
      stack = each->instrument->restack (each->state, pid, tid, time_ns, stack);
  return stack;
}

static void
on_process_exited (int pid, gpointer user_data)
{
  DH_FOR_EACH_INSTRUMENT (each, (DhRecording *) user_data)
    if (each->instrument->process_exited != NULL)
      each->instrument->process_exited (each->state, pid);
}

static gboolean
open_sampler (DhRecording *self, GError **error)
{
  g_autofree char *frequency = g_strdup_printf ("%u", self->request->frequency_hz);
  DhSamplerOptions options = {
    .kind = self->sampler_kind,
    .period_ns = self->sampled != 0 ? 1000000000 / self->request->frequency_hz : 0,
    .samples_waits = (self->sampled & DH_TOOL_WALL) != 0,
    .is_held = self->request->launch != NULL,
  };

  if ((self->sampler = dh_sampler_new (dh_recording_get_pid (self), &options, error)) == NULL)
    return FALSE;

  self->sampler_kind = dh_sampler_get_kind (self->sampler);
  self->processes = dh_processes_new (dh_recording_get_pid (self), self->frames,
                                      &(DhProcessesFuncs){ on_process_started, on_process_exited }, self);
  self->sink = dh_sample_sink_new (&(DhSampleSinkSetup){
      .sampler = self->sampler,
      .builder = self->builder,
      .frames = self->frames,
      .processes = self->processes,
      .pauses = self->pauses,
      .tools = self->sampled,
      .pid = dh_recording_get_pid (self),
      .origin_ns = self->origin_ns,
      .period_ns = options.period_ns,
      .restack = restack,
      .data = self,
  });
  if (self->sampled != 0)
    {
      dh_builder_set_info (self->builder, "sampler", sampler_names[self->sampler_kind]);
      dh_builder_set_info (self->builder, "frequencyHz", frequency);
    }
  return TRUE;
}

static gboolean
apply_options (DhRecording *self, GError **error)
{
  double keep_seconds = dh_recording_get_option_number (self, "keepSeconds", 0);
  double commit_ms = dh_recording_get_option_number (self, "commitIntervalMs", DEFAULT_COMMIT_INTERVAL_MS);

  self->keep_ns = CLAMP (keep_seconds, 0, 1e9) * 1e9;
  self->commit_interval_ms = CLAMP (commit_ms, 50, 60000);
  dh_recording_set_paused (self, dh_recording_get_option_boolean (self, "paused", FALSE), self->origin_ns);
  return dh_recording_check_options (self, error);
}

static gboolean
start_program (DhRecording *self, GError **error)
{
  gboolean is_launch = self->request->launch != NULL;

  if (!is_launch)
    dh_sampler_start (self->sampler);
  DH_FOR_EACH_INSTRUMENT (each, self)
    if (each->instrument->start != NULL && !each->instrument->start (each->state, error))
      return FALSE;

  /* Sampling by ptrace must wait for exec: until then the process runs our code. */
  if (!dh_target_release (self->target, error))
    return FALSE;
  if (is_launch)
    dh_sampler_start (self->sampler);
  return TRUE;
}

/* An instrument that finds no scratch folder fails in its own words, which do not name the cause. */
static void
blame_scratch_dir (DhRecording *self, GError **error)
{
  g_autofree char *parent = g_path_get_dirname (self->scratch->path);

  g_clear_error (error);
  dh_fail (error, DH_ERROR_LAUNCH_FAILED,
           "Cannot make a folder in %s (%s): set TMPDIR to one that you can write to", parent,
           g_strerror (self->scratch->failure));
}

gboolean
dh_recording_begin (DhRecording *self, GError **error)
{
  DhRecordRequest *request = self->request;
  gboolean had_folder = request->folder != NULL && g_file_test (request->folder, G_FILE_TEST_EXISTS);
  g_auto (GStrv) given_envp = request->launch != NULL ? g_strdupv (request->launch->envp) : NULL;
  gboolean filled_folder;

  if (identify_program (self, error) && assign_tools (self, error) && open_folder (self, error) &&
      prepare_program (self, error) && apply_options (self, error) && open_sampler (self, error) &&
      start_program (self, error))
    {
      dh_run_facts_add (self, given_envp);
      return TRUE;
    }

  if (self->scratch != NULL && self->scratch->failure != 0)
    blame_scratch_dir (self, error);

  /* The writer takes only a folder that is new or empty, so all that is in it is ours. */
  filled_folder = self->writer != NULL;
  dh_recording_release (self);
  if (filled_folder)
    dh_remove_tree (request->folder, had_folder);
  return FALSE;
}
