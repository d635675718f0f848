/* What a user can switch while a .NET program is being recorded: allocation recording, and a collection.
 * A session's providers are fixed, so each of these is one more EventPipe session. */
#include "base/dh-error.h"
#include "diaghost/collect/dotnet/dh-dotnet-recording.h"

#define ALLOCATION_TOOLS (DH_TOOL_ALLOCATIONS | DH_TOOL_MEMORY)

typedef struct
{
  DhRecording *recording;
  DhDotnetRecording *dotnet;
  GPtrArray *sessions; /* DhDotnetSession: ours, for allocations */
  gboolean records_allocations;
  gboolean is_busy; /* a command is waiting, while the main context runs */
} Live;

static gpointer
create (DhRecording *recording, GError **error)
{
  DhDotnetRecording *dotnet = dh_dotnet_recording_get (recording);
  Live *self;

  if (dotnet == NULL)
    return NULL;
  self = g_new0 (Live, 1);
  self->recording = recording;
  self->dotnet = dotnet;
  self->sessions = g_ptr_array_new ();
  self->records_allocations = (dh_recording_get_tools (recording) & ALLOCATION_TOOLS) != 0;
  return self;
}

static void
free_live (gpointer data)
{
  Live *self = data;

  g_ptr_array_unref (self->sessions);
  g_free (self);
}

static DhDotnetSession *
add_session (Live *self, DhDotnetRuntime *runtime, DhTools tools, GError **error)
{
  DhTraceOptions options = *dh_dotnet_session_get_options (runtime->session);

  options.tools = tools;
  options.forces_gc = tools == 0;
  options.unlisted = TRUE;
  options.async_stacks = NULL; /* this stream may be ahead of the one that tells of tasks */
  return dh_dotnet_recording_add_session (self->dotnet, runtime, &options, error);
}

static void
end_session (DhDotnetSession *session)
{
  dh_dotnet_session_request_stop (session);
  dh_dotnet_session_wait_ended (session);
}

static void
restart (Live *self, DhDotnetSession *session)
{
  DhTraceImporter *importer = dh_dotnet_session_get_importer (session);

  if (importer != NULL)
    dh_trace_importer_restart (importer, ALLOCATION_TOOLS, dh_recording_get_elapsed_ns (self->recording));
}

static gboolean
start_allocations (Live *self, GPtrArray *runtimes, GError **error)
{
  if (self->records_allocations)
    return TRUE;

  /* Nobody watched what became of the objects meanwhile. */
  dh_live_objects_reset (dh_recording_get_builder (self->recording), TRUE);
  for (guint i = 0; i < runtimes->len; i++)
    {
      DhDotnetRuntime *runtime = runtimes->pdata[i];
      DhDotnetSession *session;

      if (dh_dotnet_session_get_options (runtime->session)->tools & ALLOCATION_TOOLS)
        restart (self, runtime->session);
      else if ((session = add_session (self, runtime, DH_TOOL_ALLOCATIONS, error)) != NULL)
        g_ptr_array_add (self->sessions, session);
      else
        return FALSE;
      self->records_allocations = TRUE;
    }
  return TRUE;
}

/* The last allocations, or the names of the code that made them, are still on their way. */
static void
pause_main_session (DhDotnetSession *session)
{
  dh_dotnet_session_wait_settled (session);
  if (!dh_dotnet_session_has_ended (session))
    dh_trace_importer_pause (dh_dotnet_session_get_importer (session), ALLOCATION_TOOLS);
}

static gboolean
stop_allocations (Live *self, GPtrArray *runtimes, GError **error)
{
  while (self->sessions->len > 0)
    end_session (g_ptr_array_steal_index (self->sessions, 0));
  for (guint i = 0; i < runtimes->len; i++)
    pause_main_session (((DhDotnetRuntime *) runtimes->pdata[i])->session);
  self->records_allocations = FALSE;
  return TRUE;
}

static gboolean
reset_allocations (Live *self, GPtrArray *runtimes, GError **error)
{
  for (guint i = 0; self->records_allocations && i < runtimes->len; i++)
    restart (self, ((DhDotnetRuntime *) runtimes->pdata[i])->session);
  for (guint i = 0; i < self->sessions->len; i++)
    restart (self, self->sessions->pdata[i]);
  dh_live_objects_reset (dh_recording_get_builder (self->recording), FALSE);
  return TRUE;
}

static gboolean
collect (Live *self, GPtrArray *runtimes, GError **error)
{
  for (guint i = 0; i < runtimes->len; i++)
    {
      DhDotnetSession *session = add_session (self, runtimes->pdata[i], 0, error);

      if (session == NULL)
        return FALSE;
      end_session (session);
    }
  return TRUE;
}

static GVariant *
run (Live *self, gboolean (*act) (Live *self, GPtrArray *runtimes, GError **error), GError **error)
{
  g_autoptr (GPtrArray) runtimes = dh_dotnet_recording_dup_runtimes (self->dotnet);
  gboolean done;

  if (runtimes->len == 0)
    done = dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL,
                    "No .NET runtime is running in this session; choose a .NET program");
  else if (self->is_busy)
    done = dh_fail (error, DH_ERROR_BUSY,
                    "The program has not yet answered the last command; let it run, and try again");
  else
    {
      self->is_busy = TRUE;
      done = act (self, runtimes, error);
      self->is_busy = FALSE;
    }
  return done ? g_variant_new_parsed ("{'recording': <%b>}", self->records_allocations) : NULL;
}

static GVariant *
run_start (gpointer self, GVariant *params, GError **error)
{
  return run (self, start_allocations, error);
}

static GVariant *
run_stop (gpointer self, GVariant *params, GError **error)
{
  return run (self, stop_allocations, error);
}

static GVariant *
run_reset (gpointer self, GVariant *params, GError **error)
{
  return run (self, reset_allocations, error);
}

static GVariant *
run_collect (gpointer self, GVariant *params, GError **error)
{
  return run (self, collect, error);
}

static const DhInstrumentCommand commands[] = {
  { "allocations/start", run_start },
  { "allocations/stop", run_stop },
  { "allocations/reset", run_reset },
  { "gc/collect", run_collect },
  { NULL },
};

const DhInstrument dh_instrument_dotnet_live = {
  .name = "dotnet-live", .create = create, .free = free_live, .commands = commands
};
