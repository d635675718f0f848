#include "diaghost/collect/dotnet/dh-dotnet-session.h"

#include <glib/gstdio.h>

#include "diaghost/collect/dotnet/dh-dotnet-port.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/import/dotnet/dh-trace-providers.h"

#define KEYWORD_JIT 0x10
#define KEYWORD_IL_MAPS 0x20000
#define KEYWORD_ENTRY_POINTS G_GUINT64_CONSTANT (0x2000000000)

#define NETTRACE_END_TAG "\x01"

#define READ_SIZE (1 << 17)
#define MAX_READS_AT_ONCE 16
#define MAX_HELD_BYTES (64 << 20)

/* The runtime sends what it has every 100 ms. */
#define DELIVERY_NS (200 * DH_MS)

/* An importer keeps the newest events back to sort them, until its stream has been quiet for a moment. */
#define QUIET_NS (40 * DH_MS)

#define MAX_SILENCE_NS (10000 * DH_MS)
#define MAX_WAIT_S 4

typedef enum
{
  STARTING,
  RUNNING,
  ENDED,
} State;

struct _DhDotnetSession
{
  DhRecording *recording;
  DhCodeMap *code_map;
  DhDotnetIpc *ipc;
  DhDotnetSessionPlan plan;

  GThread *thread;
  GCancellable *cancellable;
  GAsyncQueue *stop_requests;

  /* The thread sets these, and the runtime's version in the options, before it leaves STARTING to the main
   * one. */
  GSocket *socket;
  DhDotnetInfo *info;
  GError *error;

  State state;
  GSource *source;
  DhTraceImporter *importer;
  GFileOutputStream *file;
  DhDotnetSession *names;
  GByteArray *held;
  gint64 drained_ns, heard_ns, settled_ns;
  gint64 fed_ns; /* 0 once the importer has handled all that it was fed */
};

static gboolean on_started (gpointer data);

static guint
get_major_version (const DhDotnetInfo *info)
{
  if (info == NULL)
    return 3;

  return info->runtime_version != NULL ? (guint) g_ascii_strtoull (info->runtime_version, NULL, 10) : 5;
}

static GSocket *
open_stream (DhDotnetSession *self, guint64 *out_id, GError **error)
{
  DhDotnetSessionKind kind = self->plan.kind;
  g_autoptr (GArray) providers = NULL;

  if (kind == DH_DOTNET_SESSION_MAIN)
    {
      g_autoptr (GError) local_error = NULL;

      self->info = dh_dotnet_ipc_get_info (self->ipc, self->cancellable, &local_error);
      if (g_error_matches (local_error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
        {
          g_propagate_error (error, g_steal_pointer (&local_error));
          return NULL;
        }
      self->plan.options.runtime_major = get_major_version (self->info);
    }

  providers = dh_trace_providers_new (&self->plan.options, error);
  if (providers == NULL)
    return NULL;

  if (kind == DH_DOTNET_SESSION_MAIN)
    dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME,
                            DH_KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_IL_MAPS | KEYWORD_ENTRY_POINTS,
                            DH_LEVEL_VERBOSE, NULL);
  else if (providers->len == 0) /* a session needs one */
    dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, DH_KEYWORD_LOADER, DH_LEVEL_CRITICAL, NULL);

  return dh_dotnet_ipc_start_session (self->ipc,
                                      &(DhEventPipeConfig){
                                          .providers = (DhDotnetProvider *) providers->data,
                                          .n_providers = providers->len,
                                          .stacks = self->plan.options.tools != 0,
                                          .rundown = self->plan.ends_with_rundown,
                                      },
                                      out_id, self->cancellable, error);
}

static gpointer
send_commands (gpointer data)
{
  DhDotnetSession *self = data;
  gboolean is_open = FALSE;
  guint64 id = 0;

  if (self->plan.kind != DH_DOTNET_SESSION_NONE)
    {
      self->socket = open_stream (self, &id, &self->error);
      is_open = self->socket != NULL;
    }

  /* Whatever became of the session, the program must run. */
  if (self->plan.children_ports != NULL)
    dh_dotnet_ipc_set_variable (self->ipc, DH_DOTNET_PORTS_VARIABLE, self->plan.children_ports,
                                self->cancellable, NULL);
  if (self->plan.resumes)
    dh_dotnet_ipc_resume (self->ipc, self->cancellable, NULL);
  g_idle_add_full (G_PRIORITY_DEFAULT, on_started, self, NULL);

  if (is_open && self->plan.kind != DH_DOTNET_SESSION_RUNDOWN)
    g_async_queue_pop (self->stop_requests);
  if (is_open)
    dh_dotnet_ipc_stop_session (self->ipc, id, self->cancellable, NULL);

  return NULL;
}

static DhBuilder *
get_builder (DhDotnetSession *self)
{
  return dh_recording_get_builder (self->recording);
}

static void
give_up_file (DhDotnetSession *self, const GError *error)
{
  dh_builder_diagnose (get_builder (self), "traceNotSaved", self->plan.path,
                       "The raw trace is incomplete, though this session is whole (%s); free some disk space",
                       error->message);
  g_clear_object (&self->file);
}

static void
save (DhDotnetSession *self, const void *data, gsize length)
{
  g_autoptr (GError) error = NULL;

  if (self->file != NULL &&
      !g_output_stream_write_all (G_OUTPUT_STREAM (self->file), data, length, NULL, NULL, &error))
    give_up_file (self, error);
}

/* Other readers refuse the stream of a killed process, which breaks off. */
static void
close_file (DhDotnetSession *self)
{
  const DhNettraceInfo *info = dh_trace_importer_get_info (self->importer);

  if (self->file != NULL && !info->ended && info->n_whole_bytes > 0 &&
      g_seekable_truncate (G_SEEKABLE (self->file), info->n_whole_bytes, NULL, NULL) &&
      g_seekable_seek (G_SEEKABLE (self->file), 0, G_SEEK_END, NULL, NULL))
    save (self, NETTRACE_END_TAG, 1);
  g_clear_object (&self->file);
}

static void
vouch_for_names (DhDotnetSession *self)
{
  const DhNettraceInfo *info = dh_trace_importer_get_info (self->importer);

  if (self->plan.kind == DH_DOTNET_SESSION_MAIN && info->ended && info->n_lost_events == 0)
    dh_code_map_set_complete (self->code_map, self->plan.options.pid,
                              dh_recording_get_elapsed_ns (self->recording));
}

static void
feed (DhDotnetSession *self, const guint8 *data, gsize length)
{
  dh_trace_importer_feed (self->importer, data, length);
  self->fed_ns = dh_monotonic_ns ();
}

static void
release_held (DhDotnetSession *self)
{
  if (self->held != NULL && self->held->len > 0)
    feed (self, self->held->data, self->held->len);
  g_clear_pointer (&self->held, g_byte_array_unref);
}

static void
join_thread (DhDotnetSession *self)
{
  g_cancellable_cancel (self->cancellable);
  dh_dotnet_session_request_stop (self);
  g_clear_pointer (&self->thread, g_thread_join);
  g_idle_remove_by_data (self);
}

static void
end (DhDotnetSession *self)
{
  if (self->source != NULL)
    g_source_destroy (self->source);
  g_clear_pointer (&self->source, g_source_unref);
  join_thread (self);
  g_clear_object (&self->socket);

  if (self->importer != NULL)
    {
      release_held (self);
      dh_trace_importer_finish (self->importer, NULL);
      vouch_for_names (self);
      close_file (self);
    }

  g_clear_pointer (&self->importer, dh_trace_importer_free);
  self->state = ENDED;
}

static void
read_available (DhDotnetSession *self)
{
  static guint8 buffer[READ_SIZE]; /* only the main thread reads */

  for (guint i = 0; i < MAX_READS_AT_ONCE; i++)
    {
      g_autoptr (GError) error = NULL;
      gint64 now_ns = dh_monotonic_ns ();
      gssize n =
          g_socket_receive_with_blocking (self->socket, (char *) buffer, sizeof buffer, FALSE, NULL, &error);

      if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
        self->drained_ns = now_ns;
      else if (n <= 0)
        end (self);
      if (n <= 0)
        return;

      self->heard_ns = now_ns;
      save (self, buffer, n);
      if (self->held != NULL && (self->names->state == ENDED || self->held->len > MAX_HELD_BYTES))
        release_held (self);

      if (self->held != NULL)
        g_byte_array_append (self->held, buffer, n);
      else
        feed (self, buffer, n);
    }
}

static gboolean
on_readable (GSocket *socket, GIOCondition condition, gpointer data)
{
  read_available (data);
  return G_SOURCE_CONTINUE;
}

static void
report_failure (DhDotnetSession *self)
{
  int pid = dh_dotnet_ipc_get_pid (self->ipc);
  g_autofree char *subject = g_strdup_printf ("%d", pid);

  if (self->plan.kind != DH_DOTNET_SESSION_EVENTS && dh_proc_is_running (pid))
    dh_builder_diagnose (get_builder (self), "noRuntimeEvents", subject, "%s", self->error->message);
}

static gboolean
on_started (gpointer data)
{
  DhDotnetSession *self = data;
  g_autoptr (GFile) file = self->plan.path != NULL ? g_file_new_for_path (self->plan.path) : NULL;
  g_autoptr (GError) error = NULL;

  if (self->error != NULL)
    report_failure (self);
  if (self->socket == NULL)
    {
      end (self);
      return G_SOURCE_REMOVE;
    }

  if (file != NULL && (self->file = g_file_create (file, G_FILE_CREATE_PRIVATE, NULL, &error)) == NULL)
    give_up_file (self, error);
  if (self->info != NULL && self->info->runtime_version != NULL)
    dh_builder_set_info (get_builder (self), "runtimeVersion", self->info->runtime_version);

  self->importer = dh_trace_importer_new (get_builder (self), self->code_map, &self->plan.options);
  self->source = g_socket_create_source (self->socket, G_IO_IN, NULL);
  g_source_set_callback (self->source, G_SOURCE_FUNC (on_readable), self, NULL);
  g_source_attach (self->source, NULL);
  self->state = RUNNING;
  return G_SOURCE_REMOVE;
}

DhDotnetSession *
dh_dotnet_session_start (DhRecording *recording, DhCodeMap *code_map, DhDotnetIpc *ipc,
                         const DhDotnetSessionPlan *plan)
{
  DhDotnetSession *self = g_new0 (DhDotnetSession, 1);

  self->recording = recording;
  self->code_map = code_map;
  self->ipc = dh_dotnet_ipc_ref (ipc);
  self->plan = *plan;
  self->drained_ns = self->heard_ns = dh_monotonic_ns ();
  self->cancellable = g_cancellable_new ();
  self->stop_requests = g_async_queue_new ();
  self->thread = g_thread_new ("dotnet-session", send_commands, self);
  return self;
}

void
dh_dotnet_session_free (DhDotnetSession *self)
{
  end (self);
  g_clear_pointer (&self->held, g_byte_array_unref);
  g_clear_pointer (&self->info, dh_dotnet_info_free);
  g_clear_error (&self->error);
  g_async_queue_unref (self->stop_requests);
  g_object_unref (self->cancellable);
  dh_dotnet_ipc_unref (self->ipc);
  g_free (self);
}

void
dh_dotnet_session_hold_for (DhDotnetSession *self, DhDotnetSession *names)
{
  self->names = names;
  self->held = g_byte_array_new ();
}

void
dh_dotnet_session_request_stop (DhDotnetSession *self)
{
  self->heard_ns = dh_monotonic_ns ();
  g_async_queue_push (self->stop_requests, self);
}

gboolean
dh_dotnet_session_wait_started (DhDotnetSession *self, GError **error)
{
  while (self->state == STARTING)
    g_main_context_iteration (NULL, TRUE);

  if (self->error != NULL)
    g_propagate_error (error, g_error_copy (self->error));
  return self->error == NULL;
}

typedef struct
{
  DhDotnetSession *session;
  gint64 time_ns;
} Wait;

static gboolean
has_settled (gpointer data)
{
  const Wait *wait = data;

  return dh_dotnet_session_get_settled_ns (wait->session) >= wait->time_ns;
}

void
dh_dotnet_session_wait_settled (DhDotnetSession *self)
{
  dh_run_until (has_settled, &(Wait){ self, dh_monotonic_ns () }, MAX_WAIT_S);
}

static gboolean
has_reported (gpointer data)
{
  const Wait *wait = data;

  dh_dotnet_session_flush (wait->session);
  return wait->session->state != RUNNING ||
         !dh_trace_importer_awaits_report (wait->session->importer, wait->time_ns);
}

void
dh_dotnet_session_wait_reported (DhDotnetSession *self, gint64 end_ns)
{
  dh_run_until (has_reported, &(Wait){ self, end_ns }, MAX_WAIT_S);
}

static gboolean
is_over (gpointer data)
{
  const DhDotnetSession *self = data;

  return self->state == ENDED || dh_monotonic_ns () - self->heard_ns >= MAX_SILENCE_NS;
}

void
dh_dotnet_session_wait_ended (DhDotnetSession *self)
{
  dh_run_until (is_over, self, G_MAXINT);
  end (self);
}

void
dh_dotnet_session_flush (DhDotnetSession *self)
{
  gint64 handled_ns;

  if (self->state == RUNNING)
    read_available (self);
  if (self->state != RUNNING || (self->held != NULL && self->names->state != ENDED))
    return;

  release_held (self);
  if (dh_monotonic_ns () - self->fed_ns >= QUIET_NS)
    self->fed_ns = 0;
  dh_trace_importer_flush (self->importer, dh_recording_get_elapsed_ns (self->recording));

  handled_ns = self->fed_ns == 0 ? G_MAXINT64
                                 : self->plan.options.origin_ns + dh_trace_importer_get_time (self->importer);
  self->settled_ns = MAX (self->settled_ns, MIN (handled_ns, self->drained_ns - DELIVERY_NS));
}

gboolean
dh_dotnet_session_has_ended (DhDotnetSession *self)
{
  return self->state == ENDED;
}

gint64
dh_dotnet_session_get_settled_ns (DhDotnetSession *self)
{
  if (self->plan.kind == DH_DOTNET_SESSION_MAIN)
    dh_dotnet_session_flush (self);
  if (self->state == ENDED || self->plan.kind == DH_DOTNET_SESSION_EVENTS)
    return G_MAXINT64;

  return self->plan.kind == DH_DOTNET_SESSION_MAIN ? self->settled_ns : 0;
}

DhTraceImporter *
dh_dotnet_session_get_importer (DhDotnetSession *self)
{
  return self->importer;
}

const DhTraceOptions *
dh_dotnet_session_get_options (DhDotnetSession *self)
{
  return &self->plan.options;
}
