#include "diaghost/collect/dotnet/dh-dotnet-recording.h"

#include <glib/gstdio.h>

#include "diaghost/collect/dotnet/dh-dotnet-frames.h"
#include "diaghost/collect/linux/dh-dotnet-process.h"
#include "diaghost/collect/linux/dh-port-keeper.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/import/dotnet/dh-trace-providers.h"

#define DATASET_KEY "dotnet"
#define SAMPLED_TOOLS (DH_TOOL_CPU | DH_TOOL_WALL)
#define TOOLS_WITHOUT_STACK_VIEWS (DH_TOOL_ACTIVITIES | DH_TOOL_ASYNC | DH_TOOL_COUNTERS | DH_TOOL_GC)
#define NO_SUSPEND ",nosuspend"

/* How long a new process is watched for a runtime that will not come to our port. */
#define CANDIDATE_TICKS 12

/* How long after the events of its time a sample may still come. */
#define LATE_SAMPLE_NS (2000 * DH_MS)

/* A runtime that did not wait may have compiled code unheard. It is asked once it is past its start. */
#define CATCH_UP_DELAY_NS (1000 * DH_MS)

typedef struct
{
  int pid;
  guint ticks_left;
  gboolean has_runtime;
} Candidate;

struct _DhDotnetRecording
{
  DhRecording *recording;
  DhTraceOptions options;
  DhCodeMap *code_map;
  DhDotnetFrames *frames;
  gint64 settled_ns; /* the builder's time up to which all events were handled when last asked */
  gboolean is_stopping;

  DhDotnetPort *port;
  DhPortKeeper *keeper;  /* NULL if no runtime is to wait */
  GAsyncQueue *arrivals; /* DhDotnetIpc, from the port's thread */
  char *waiting_ports;   /* values of the variable: with our port holding each runtime, */
  char *running_ports;   /* and with our port only listening */

  GPtrArray *runtimes, *sessions;           /* all there have been */
  GPtrArray *open_runtimes, *open_sessions; /* those of them that had not ended at the last tick */
  GArray *candidates;
};

static void
runtime_free (gpointer data)
{
  DhDotnetRuntime *runtime = data;

  dh_dotnet_ipc_unref (runtime->ipc);
  g_clear_pointer (&runtime->thread_ids, g_hash_table_unref);
  g_free (runtime->trace_path);
  g_free (runtime);
}

DhDotnetRecording *
dh_dotnet_recording_get (DhRecording *recording)
{
  return g_dataset_get_data (recording, DATASET_KEY);
}

DhTraceOptions *
dh_dotnet_recording_get_options (DhDotnetRecording *self)
{
  return &self->options;
}

GPtrArray *
dh_dotnet_recording_dup_runtimes (DhDotnetRecording *self)
{
  GPtrArray *running = g_ptr_array_new ();

  for (guint i = 0; i < self->open_runtimes->len; i++)
    {
      DhDotnetRuntime *runtime = self->open_runtimes->pdata[i];

      if (dh_dotnet_session_get_importer (runtime->session) != NULL)
        g_ptr_array_add (running, runtime);
    }

  return running;
}

static gboolean
is_recorded (DhDotnetRecording *self, int pid)
{
  for (guint i = 0; i < self->open_runtimes->len; i++)
    {
      DhDotnetRuntime *runtime = self->open_runtimes->pdata[i];

      if (runtime->pid == pid && !dh_dotnet_session_has_ended (runtime->session))
        return TRUE;
    }

  return FALSE;
}

static DhDotnetSession *
start_session (DhDotnetRecording *self, DhDotnetIpc *ipc, const DhDotnetSessionPlan *plan)
{
  DhDotnetSession *session = dh_dotnet_session_start (self->recording, self->code_map, ipc, plan);

  g_ptr_array_add (self->sessions, session);
  g_ptr_array_add (self->open_sessions, session);
  return session;
}

DhDotnetSession *
dh_dotnet_recording_add_session (DhDotnetRecording *self, DhDotnetRuntime *runtime,
                                 const DhTraceOptions *options, GError **error)
{
  DhDotnetSession *session =
      start_session (self, runtime->ipc, &(DhDotnetSessionPlan){ .options = *options });

  return dh_dotnet_session_wait_started (session, error) ? session : NULL;
}

static DhDotnetSession *
start_rundown (DhDotnetRecording *self, DhDotnetRuntime *runtime)
{
  DhDotnetSessionPlan plan = {
    .kind = DH_DOTNET_SESSION_RUNDOWN,
    .ends_with_rundown = TRUE,
    .options = { .names_only = TRUE, .pid = runtime->pid, .origin_ns = self->options.origin_ns },
  };

  runtime->rundown_due_ns = 0;
  return start_session (self, runtime->ipc, &plan);
}

static guint64
translate_thread_id (guint64 inner_id, gpointer data)
{
  DhDotnetRuntime *runtime = data;

  if (!g_hash_table_contains (runtime->thread_ids, GSIZE_TO_POINTER (inner_id)))
    {
      g_autoptr (GArray) threads = dh_proc_list_threads (runtime->pid);

      g_hash_table_insert (runtime->thread_ids, GSIZE_TO_POINTER (inner_id), GSIZE_TO_POINTER (inner_id));
      for (guint i = 0; i < threads->len; i++)
        {
          int id = g_array_index (threads, int, i);

          g_hash_table_insert (runtime->thread_ids, GINT_TO_POINTER (dh_dotnet_process_get_inner_id (id)),
                               GINT_TO_POINTER (id));
        }
    }

  return GPOINTER_TO_SIZE (g_hash_table_lookup (runtime->thread_ids, GSIZE_TO_POINTER (inner_id)));
}

static char *
make_trace_path (DhDotnetRecording *self)
{
  const char *folder = dh_recording_get_folder (self->recording);

  if (!dh_recording_get_option_boolean (self->recording, "saveTrace", TRUE))
    return NULL;

  return self->runtimes->len == 0 ? g_build_filename (folder, "trace.nettrace", NULL)
                                  : g_strdup_printf ("%s/trace-%u.nettrace", folder, self->runtimes->len + 1);
}

static DhDotnetRuntime *
add_runtime (DhDotnetRecording *self, DhDotnetIpc *ipc, DhDotnetSessionPlan plan)
{
  DhDotnetRuntime *runtime = g_new0 (DhDotnetRuntime, 1);

  runtime->pid = dh_dotnet_ipc_get_pid (ipc);
  runtime->ipc = dh_dotnet_ipc_ref (ipc);
  runtime->trace_path = make_trace_path (self);

  plan.kind = DH_DOTNET_SESSION_MAIN;

  /* A last rundown delays the program's exit. Other tools need it to read the stacks in our trace, and we
   * need it when precompiled code has no file of its own. */
  plan.ends_with_rundown |= self->options.tools != 0 || dh_dotnet_process_is_single_file (runtime->pid);
  plan.path = runtime->trace_path;
  plan.options = self->options;
  plan.options.pid = runtime->pid;
  plan.options.is_child = self->runtimes->len > 0;
  if (dh_dotnet_process_get_inner_id (runtime->pid) != runtime->pid)
    {
      runtime->thread_ids = g_hash_table_new (NULL, NULL);
      plan.options.translate_tid = translate_thread_id;
      plan.options.translate_data = runtime;
    }

  dh_dotnet_frames_add_process (self->frames, runtime->pid);
  runtime->session = start_session (self, ipc, &plan);
  g_ptr_array_add (self->runtimes, runtime);
  g_ptr_array_add (self->open_runtimes, runtime);
  return runtime;
}

/* A process that runs already. Its code is listed at once, since a kill would leave no time for that. */
static DhDotnetRuntime *
attach (DhDotnetRecording *self, int pid, GError **error)
{
  gboolean is_target =
      !dh_recording_is_launch (self->recording) && pid == dh_recording_get_pid (self->recording);
  g_autoptr (DhDotnetIpc) ipc = dh_dotnet_ipc_new_for_pid (pid, error);
  DhDotnetRuntime *runtime =
      ipc != NULL ? add_runtime (self, ipc, (DhDotnetSessionPlan){ .ends_with_rundown = !is_target }) : NULL;

  if (runtime != NULL)
    runtime->rundown_due_ns = dh_monotonic_ns ();
  return runtime;
}

static void
report_unreachable (DhDotnetRecording *self, int pid, const GError *error)
{
  g_autofree char *subject = g_strdup_printf ("%d", pid);

  if (!g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CLOSED))
    dh_builder_diagnose (dh_recording_get_builder (self->recording), "noRuntimeEvents", subject,
                         "Compiled .NET code has no names: %s", error->message);
}

static gboolean
waits_for_us (DhDotnetRecording *self, int pid)
{
  g_auto (GStrv) environment = dh_proc_read_environment (pid);

  return g_strcmp0 (g_environ_getenv (environment, DH_DOTNET_PORTS_VARIABLE), self->waiting_ports) == 0;
}

/* Descendants wait for their sessions only if a tool must hear all their events. */
static void
welcome (DhDotnetRecording *self, DhDotnetIpc *ipc)
{
  int pid = dh_dotnet_ipc_get_pid (ipc);
  gboolean waits = waits_for_us (self, pid);
  DhDotnetSessionPlan plan = { .kind = DH_DOTNET_SESSION_NONE, .resumes = TRUE, .ends_with_rundown = !waits };

  if (waits && (self->options.tools == 0 || self->is_stopping))
    plan.children_ports = self->running_ports;

  if (self->is_stopping || is_recorded (self, pid))
    start_session (self, ipc, &plan);
  else
    add_runtime (self, ipc, plan)->rundown_due_ns = waits ? 0 : dh_monotonic_ns () + CATCH_UP_DELAY_NS;
}

static gboolean
on_arrival (gpointer data)
{
  DhDotnetRecording *self = data;
  g_autoptr (DhDotnetIpc) ipc = g_async_queue_pop (self->arrivals);

  welcome (self, ipc);
  return G_SOURCE_REMOVE;
}

static void
on_port_connection (DhDotnetIpc *ipc, gpointer data)
{
  DhDotnetRecording *self = data;

  g_async_queue_push (self->arrivals, dh_dotnet_ipc_ref (ipc));
  g_idle_add_full (G_PRIORITY_HIGH, on_arrival, self, NULL);
}

static gboolean
is_dotnet (DhRecording *recording)
{
  return g_str_equal (dh_recording_get_runtime (recording), dh_instrument_dotnet.runtime);
}

static gboolean
recognize (const DhProgram *program)
{
  return program->pid != 0 ? dh_dotnet_process_detect (program->pid)
                           : dh_dotnet_program_detect (program->executable);
}

static gboolean
was_paused_at (gint64 time_ns, gpointer recording)
{
  return dh_recording_was_paused_at (recording, time_ns);
}

static gpointer
create (DhRecording *recording, GError **error)
{
  DhTraceOptions options = {
    .tools = dh_recording_get_tools (recording) & DH_TRACE_TOOLS,
    .counters = dh_recording_get_option (recording, "counters"),
    .counter_seconds = dh_recording_get_option_number (recording, "counterIntervalMs", 0) / 1000,
    .has_stack_views = (dh_recording_get_tools (recording) & ~TOOLS_WITHOUT_STACK_VIEWS) != 0,
    .for_panel = dh_recording_get_option_boolean (recording, "live", FALSE),
    .is_paused = was_paused_at,
    .pause_data = recording,
  };
  g_autoptr (GArray) providers = NULL;
  DhDotnetRecording *self;

  /* Any program may start a .NET one, so we take part in every recording. */
  if (is_dotnet (recording))
    {
      if (dh_recording_get_sampler (recording) == DH_SAMPLER_NONE)
        options.tools |= dh_recording_get_tools (recording) & SAMPLED_TOOLS;
      dh_recording_serve (recording, options.tools);
    }

  providers = dh_trace_providers_new (&options, error);
  if (providers == NULL)
    return NULL;

  self = g_new0 (DhDotnetRecording, 1);
  self->recording = recording;
  self->options = options;
  self->arrivals = g_async_queue_new_full ((GDestroyNotify) dh_dotnet_ipc_unref);
  self->runtimes = g_ptr_array_new_with_free_func (runtime_free);
  self->sessions = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_dotnet_session_free);
  self->open_runtimes = g_ptr_array_new ();
  self->open_sessions = g_ptr_array_new ();
  self->candidates = g_array_new (FALSE, FALSE, sizeof (Candidate));
  g_dataset_set_data (recording, DATASET_KEY, self);
  return self;
}

static gboolean
open_port (DhDotnetRecording *self, DhLaunch *launch, GError **error)
{
  gboolean waits = is_dotnet (self->recording);
  /* A port with a keeper lies beside the folder, since it may have to outlast that. */
  g_autofree char *path =
      g_strconcat (dh_recording_get_scratch_dir (self->recording), waits ? "-dotnet" : "/dotnet", NULL);
  g_autoptr (GSocket) listener = dh_dotnet_port_listen (path, error);
  const char *other_ports = g_environ_getenv (launch->envp, DH_DOTNET_PORTS_VARIABLE);

  if (listener == NULL)
    return FALSE;
  if (waits && (self->keeper = dh_port_keeper_start (listener, path, error)) == NULL)
    {
      g_unlink (path);
      return FALSE;
    }

  self->waiting_ports = other_ports != NULL ? g_strconcat (other_ports, ";", path, NULL) : g_strdup (path);
  self->running_ports = g_strconcat (self->waiting_ports, NO_SUSPEND, NULL);
  dh_launch_set_variable (launch, DH_DOTNET_PORTS_VARIABLE,
                          waits ? self->waiting_ports : self->running_ports);
  self->port = dh_dotnet_port_new (listener, on_port_connection, self);
  return TRUE;
}

static void
close_port (DhDotnetRecording *self)
{
  g_clear_pointer (&self->port, dh_dotnet_port_free);
  while (g_idle_remove_by_data (self))
    continue;
  g_clear_pointer (&self->keeper, dh_port_keeper_free);
  g_free (self->waiting_ports);
  g_free (self->running_ports);
}

static gboolean
prepare (gpointer data, DhLaunch *launch, GError **error)
{
  DhDotnetRecording *self = data;

  self->options.origin_ns = dh_recording_get_origin_ns (self->recording);
  self->code_map = dh_code_map_new (dh_recording_get_builder (self->recording));
  self->frames = dh_dotnet_frames_new (self->recording, self->code_map);
  if ((self->options.tools & DH_TOOL_ASYNC) && self->options.has_stack_views &&
      dh_recording_get_option_boolean (self->recording, "asyncStacks", TRUE))
    self->options.async_stacks = dh_async_stacks_new (dh_recording_get_builder (self->recording), TRUE);
  return launch == NULL || open_port (self, launch, error);
}

static void
process_started (gpointer data, int pid, int parent_pid)
{
  DhDotnetRecording *self = data;

  g_array_append_val (self->candidates, ((Candidate){ .pid = pid, .ticks_left = CANDIDATE_TICKS }));
}

static void
process_exited (gpointer data, int pid)
{
  DhDotnetRecording *self = data;

  for (guint i = self->candidates->len; i-- > 0;)
    if (g_array_index (self->candidates, Candidate, i).pid == pid)
      g_array_remove_index_fast (self->candidates, i);
}

static gboolean
start (gpointer data, GError **error)
{
  DhDotnetRecording *self = data;
  int pid = dh_recording_get_pid (self->recording);
  g_autoptr (GArray) pids = dh_recording_dup_pids (self->recording);
  g_autoptr (GError) local_error = NULL;
  DhDotnetRuntime *runtime;

  for (guint i = 0; i < pids->len; i++)
    process_started (self, g_array_index (pids, int, i), 0);
  if (dh_recording_is_launch (self->recording) || !is_dotnet (self->recording))
    return TRUE;

  runtime = attach (self, pid, &local_error);
  if (runtime != NULL && dh_dotnet_session_wait_started (runtime->session, &local_error))
    {
      if (runtime->rundown_due_ns != 0)
        dh_dotnet_session_hold_for (runtime->session, start_rundown (self, runtime));
      return TRUE;
    }

  /* Native samples are worth having even without the runtime's help. */
  process_exited (self, pid);
  if (self->options.tools == 0)
    report_unreachable (self, pid, local_error);
  else
    g_propagate_error (error, g_steal_pointer (&local_error));
  return self->options.tools == 0;
}

/* Some runtimes never come to the port: those before .NET 5, those started with a clean environment, and all
 * when we attached. Returns whether to look again. */
static gboolean
check_candidate (DhDotnetRecording *self, Candidate *candidate)
{
  g_autoptr (GError) error = NULL;

  if (is_recorded (self, candidate->pid))
    return FALSE;

  /* One more tick lets a runtime that has only just been loaded come by itself. */
  if (!candidate->has_runtime)
    {
      candidate->has_runtime = dh_dotnet_process_detect (candidate->pid);
      return candidate->has_runtime || --candidate->ticks_left > 0;
    }

  if (attach (self, candidate->pid, &error) != NULL)
    return FALSE;
  if (--candidate->ticks_left > 0)
    return TRUE;

  report_unreachable (self, candidate->pid, error);
  return FALSE;
}

static void
start_due_rundowns (DhDotnetRecording *self)
{
  for (guint i = 0; i < self->open_runtimes->len; i++)
    {
      DhDotnetRuntime *runtime = self->open_runtimes->pdata[i];

      if (runtime->rundown_due_ns != 0 && runtime->rundown_due_ns <= dh_monotonic_ns () &&
          dh_dotnet_session_get_importer (runtime->session) != NULL)
        start_rundown (self, runtime);
    }
}

/* Handles the events that have come, and returns the time up to which that is all. */
static gint64
settle (gpointer data)
{
  DhDotnetRecording *self = data;
  gint64 settled_ns = G_MAXINT64;

  for (guint i = 0; i < self->open_sessions->len; i++)
    {
      gint64 session_ns = dh_dotnet_session_get_settled_ns (self->open_sessions->pdata[i]);

      settled_ns = MIN (settled_ns, session_ns);
    }

  self->settled_ns = MIN (settled_ns, dh_monotonic_ns ()) - self->options.origin_ns;
  return settled_ns;
}

/* A sample that could wait no longer stays as it is, since its thread may have gone on to another task. */
static guint32
restack (gpointer data, int pid, int tid, gint64 time_ns, guint32 stack)
{
  DhDotnetRecording *self = data;

  if (self->options.async_stacks == NULL || time_ns > self->settled_ns)
    return stack;
  return dh_async_stacks_stitch (self->options.async_stacks,
                                 dh_builder_thread (dh_recording_get_builder (self->recording), pid, tid),
                                 time_ns, stack);
}

static void
tick (gpointer data)
{
  DhDotnetRecording *self = data;

  settle (self);
  for (guint i = self->is_stopping ? 0 : self->candidates->len; i-- > 0;)
    if (!check_candidate (self, &g_array_index (self->candidates, Candidate, i)))
      g_array_remove_index_fast (self->candidates, i);

  if (!self->is_stopping)
    start_due_rundowns (self);

  for (guint i = self->open_sessions->len; i-- > 0;)
    {
      dh_dotnet_session_flush (self->open_sessions->pdata[i]);
      if (dh_dotnet_session_has_ended (self->open_sessions->pdata[i]))
        g_ptr_array_remove_index_fast (self->open_sessions, i);
    }
  for (guint i = self->open_runtimes->len; i-- > 0;)
    if (dh_dotnet_session_has_ended (((DhDotnetRuntime *) self->open_runtimes->pdata[i])->session))
      g_ptr_array_remove_index (self->open_runtimes, i);

  dh_code_map_flush (self->code_map);
  dh_dotnet_frames_forget_old_code (self->frames, self->settled_ns);
  if (self->options.async_stacks != NULL)
    dh_async_stacks_forget_before (self->options.async_stacks, self->settled_ns - LATE_SAMPLE_NS);
}

static void
stop (gpointer data)
{
  DhDotnetRecording *self = data;
  g_autoptr (GPtrArray) running = dh_dotnet_recording_dup_runtimes (self);
  gint64 end_ns = dh_recording_get_elapsed_ns (self->recording);

  self->is_stopping = TRUE;
  for (guint i = 0; i < running->len; i++)
    dh_dotnet_session_wait_reported (((DhDotnetRuntime *) running->pdata[i])->session, end_ns);
  for (guint i = 0; i < self->open_sessions->len; i++)
    dh_dotnet_session_request_stop (self->open_sessions->pdata[i]);

  /* More may be added while we wait. */
  for (guint i = 0; i < self->sessions->len; i++)
    dh_dotnet_session_wait_ended (self->sessions->pdata[i]);
  settle (self);
}

static void
finish (gpointer data)
{
  DhDotnetRecording *self = data;

  stop (self);
  dh_code_map_finish (self->code_map);
}

static void
free_recording (gpointer data)
{
  DhDotnetRecording *self = data;

  g_ptr_array_unref (self->open_runtimes);
  g_ptr_array_unref (self->open_sessions);
  g_ptr_array_unref (self->sessions);
  close_port (self);
  g_ptr_array_unref (self->runtimes);
  g_array_unref (self->candidates);
  g_async_queue_unref (self->arrivals);
  g_clear_pointer (&self->options.async_stacks, dh_async_stacks_free);
  g_clear_pointer (&self->frames, dh_dotnet_frames_free);
  g_clear_pointer (&self->code_map, dh_code_map_free);
  g_dataset_remove_data (self->recording, DATASET_KEY);
  g_free (self);
}

const DhInstrument dh_instrument_dotnet = {
  .name = "dotnet",
  .runtime = "dotnet",
  .recognize = recognize,
  .create = create,
  .prepare = prepare,
  .start = start,
  .process_started = process_started,
  .process_exited = process_exited,
  .tick = tick,
  .get_settled_ns = settle,
  .restack = restack,
  .stop = stop,
  .finish = finish,
  .free = free_recording,
};
