/* The instrument that loads the agent into a launched program, and follows each process that connects. */
#include "base/dh-error.h"
#include "diaghost/collect/dotnet/dh-dotnet-recording.h"
#include "diaghost/collect/linux/agent/dh-call-functions.h"
#include "diaghost/collect/linux/agent/dh-exact-objects.h"
#include "diaghost/collect/linux/dh-lasting-file.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define LIBRARY_RESOURCE "/diaghost/agent/agent.bin" /* absent on a system for which no agent is built */
#define LIBRARY_STEM "libdiaghost-agent"
#define POLL_MS 20
#define DEFAULT_SAMPLE_BYTES 4096
#define MAX_SAMPLE_BYTES (1 << 30)

/* The runtime asks for a class id, which the agent does not look at. */
#define PROFILER_ID "{D1A64057-A6E7-4C0D-9B1E-5F0D1A640570}"

#define NATIVE_ONLY (DH_AGENT_ALLOCATIONS | DH_AGENT_LOCKS | DH_AGENT_THROWS)
#define PRELOADED (NATIVE_ONLY | DH_AGENT_IO | DH_AGENT_CALLS)

typedef struct
{
  DhAgentShared shared;
  DhAgentSettings settings;
  DhAgentServer *server;
  GPtrArray *peers;
  guint timer;
  gboolean has_had_peers, has_stopped;
  gboolean are_calls_paused;
} Agent;

/* Processes */

static void
end_peer (Agent *self, guint index, DhAgentEnd end, gint64 time_ns)
{
  dh_agent_peer_end (self->peers->pdata[index], end, time_ns);
  g_ptr_array_remove_index (self->peers, index);
}

static void
add_peer (Agent *self, DhAgentLink *link)
{
  gint64 start_ns = dh_agent_link_get_start_ns (link) - dh_recording_get_origin_ns (self->shared.recording);

  for (guint i = self->peers->len; i > 0; i--)
    if (((DhAgentPeer *) self->peers->pdata[i - 1])->pid == dh_agent_link_get_pid (link))
      end_peer (self, i - 1, DH_AGENT_END_EXEC, start_ns);
  g_ptr_array_add (self->peers, dh_agent_peer_new (&self->shared, link));
  self->has_had_peers = TRUE;
}

static void
add_new_peers (Agent *self)
{
  DhAgentLink *link;

  self->shared.clock = dh_agent_server_read_clock (self->server);
  while ((link = dh_agent_server_take_link (self->server)) != NULL)
    add_peer (self, link);
}

static gboolean on_poll (gpointer data);

static void
drain (Agent *self)
{
  if (self->has_stopped)
    return;

  add_new_peers (self);
  for (guint i = 0; i < self->peers->len; i++)
    dh_agent_peer_drain (self->peers->pdata[i]);
  if (self->peers->len > 0 && self->timer == 0)
    self->timer = g_timeout_add (POLL_MS, on_poll, self);
}

/* A process that is gone can have connected again before, after an exec, so that is looked at first. */
static void
end_exited_peers (Agent *self)
{
  for (guint i = self->peers->len; i > 0; i--)
    {
      DhAgentPeer *peer = self->peers->pdata[i - 1];
      guint index;

      if (kill (peer->pid, 0) == 0 || errno != ESRCH)
        continue;
      add_new_peers (self);
      if (g_ptr_array_find (self->peers, peer, &index))
        end_peer (self, index, DH_AGENT_END_EXIT, dh_recording_get_elapsed_ns (self->shared.recording));
      i = MIN (i, self->peers->len + 1);
    }
}

static gboolean
on_poll (gpointer data)
{
  Agent *self = data;

  drain (self);
  end_exited_peers (self);
  if (self->peers->len == 0)
    self->timer = 0;
  return self->timer != 0;
}

static gboolean
on_wakeup (GSource *source, GSourceFunc callback, gpointer data)
{
  g_source_set_ready_time (source, -1);
  drain (data);
  return G_SOURCE_CONTINUE;
}

/* Pausing */

static void
publish_pause (Agent *self)
{
  guint32 tools = self->shared.is_paused ? ~(guint32) DH_AGENT_MARKS : 0;

  dh_agent_server_set_paused (self->server, tools | (self->are_calls_paused ? DH_AGENT_CALLS : 0));
}

static void
agent_pause (gpointer data, gboolean paused, gint64 time_ns)
{
  Agent *self = data;

  for (guint i = 0; !paused && i < self->peers->len; i++)
    dh_agent_peer_end_pause (self->peers->pdata[i]);
  self->shared.is_paused = paused;
  self->shared.paused_ns = time_ns;
  if (!self->has_stopped)
    publish_pause (self);
}

static GVariant *
run_calls_status (gpointer data, GVariant *params, GError **error)
{
  Agent *self = data;

  if (self->shared.functions == NULL)
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL,
               "This session does not trace calls: start one with the tool calls");
      return NULL;
    }

  publish_pause (self);
  return g_variant_new_parsed ("{'paused': <%b>}", self->are_calls_paused || self->shared.is_paused);
}

static GVariant *
run_pause_calls (gpointer data, GVariant *params, GError **error)
{
  ((Agent *) data)->are_calls_paused = TRUE;
  return run_calls_status (data, params, error);
}

static GVariant *
run_resume_calls (gpointer data, GVariant *params, GError **error)
{
  ((Agent *) data)->are_calls_paused = FALSE;
  return run_calls_status (data, params, error);
}

/* Setting up */

static void
hand_over_objects (DhLiveObjects *tracker, guint32 pid, gint64 until_ns, gpointer data)
{
  Agent *self = data;

  drain (self);
  dh_exact_objects_hand_over (self->shared.objects, tracker, pid, until_ns);
}

/* A runtime's own instrument has had the first choice of the tools. */
static guint32
serve_tools (DhRecording *recording)
{
  static const struct
  {
    DhTool tool;
    guint32 agent_tool;
  } tools[] = {
    { DH_TOOL_ALLOCATIONS, DH_AGENT_ALLOCATIONS },
    { DH_TOOL_CONTENTION, DH_AGENT_LOCKS },
    { DH_TOOL_EXCEPTIONS, DH_AGENT_THROWS },
    { DH_TOOL_ACTIVITIES, DH_AGENT_MARKS },
    { DH_TOOL_FILE_IO, DH_AGENT_IO },
    { DH_TOOL_CALLS, DH_AGENT_CALLS },
  };
  const char *runtime = dh_recording_get_runtime (recording);
  DhTools offered = DH_TOOL_FILE_IO;
  guint32 agent_tools = DH_AGENT_MARKS;

  if (g_str_equal (runtime, "dotnet"))
    offered |= DH_TOOL_CALLS;
  else if (g_str_equal (runtime, "native"))
    offered = DH_TOOLS_ALL;
  else
    offered = ~dh_recording_get_served (recording);

  for (guint i = 0; i < G_N_ELEMENTS (tools); i++)
    if (dh_recording_get_tools (recording) & offered & tools[i].tool)
      {
        dh_recording_serve (recording, tools[i].tool);
        agent_tools |= tools[i].agent_tool;
      }
  return agent_tools;
}

static gpointer
agent_create (DhRecording *recording, GError **error)
{
  gboolean is_exact = dh_recording_get_option_boolean (recording, "exactAllocations", FALSE);
  double sample_bytes =
      dh_recording_get_option_number (recording, "allocationSampleBytes", DEFAULT_SAMPLE_BYTES);
  DhDotnetRecording *dotnet = dh_dotnet_recording_get (recording);
  Agent *self;

  if (!dh_recording_is_launch (recording) || !g_resources_get_info (LIBRARY_RESOURCE, 0, NULL, NULL, NULL))
    {
      if (is_exact)
        dh_fail (
            error, DH_ERROR_UNSUPPORTED_TOOL,
            "exactAllocations needs the agent, which is only loaded at a launch on Linux x86-64: launch the "
            "program, or leave the option out");
      return NULL;
    }
  if (!(sample_bytes >= 1 && sample_bytes <= MAX_SAMPLE_BYTES))
    {
      dh_fail (error, DH_ERROR_INVALID_PARAMS, "The option allocationSampleBytes must be from 1 to %d",
               MAX_SAMPLE_BYTES);
      return NULL;
    }

  self = g_new0 (Agent, 1);
  self->shared = (DhAgentShared){ .recording = recording,
                                  .sample_bytes = is_exact ? 0 : (guint64) sample_bytes,
                                  .objects = dh_exact_objects_new () };
  self->settings.sample_bytes = self->shared.sample_bytes;
  self->settings.tools = serve_tools (recording);
  self->settings.dotnet_tools = self->settings.tools & ~NATIVE_ONLY;
  self->are_calls_paused = dh_recording_get_option_boolean (recording, "callsPaused", FALSE);
  self->peers = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_agent_peer_free);

  if (dotnet != NULL)
    {
      DhTraceOptions *options = dh_dotnet_recording_get_options (dotnet);

      options->exact_data = self;
      if (is_exact && (dh_recording_get_tools (recording) & DH_TOOL_ALLOCATIONS))
        {
          options->add_exact = hand_over_objects;
          self->settings.dotnet_tools |= DH_AGENT_OBJECTS;
        }
    }
  return self;
}

/* Ours goes first, and passes each call on to what the user preloads. One from a recording around this one
 * would answer in its place. */
static void
preload (DhLaunch *launch, const char *library)
{
  const char *others = g_environ_getenv (launch->envp, "LD_PRELOAD");
  g_auto (GStrv) paths = g_strsplit_set (others != NULL ? others : "", ": ", -1);
  g_autoptr (GString) list = g_string_new (library);

  for (guint i = 0; paths[i] != NULL; i++)
    if (paths[i][0] != '\0' && strstr (paths[i], "/" LIBRARY_STEM "-") == NULL)
      g_string_append_printf (list, ":%s", paths[i]);
  dh_launch_set_variable (launch, "LD_PRELOAD", list->str);
}

static void
register_profiler (Agent *self, DhLaunch *launch, const char *library)
{
  const char *other = g_environ_getenv (launch->envp, "CORECLR_PROFILER");

  if (other != NULL && !g_str_equal (other, PROFILER_ID))
    dh_builder_diagnose (
        self->shared.builder, "profilerReplaced", NULL,
        "The .NET profiler %s was not loaded, since the runtime takes only one and calls and "
        "exactAllocations need the agent.",
        other);
  dh_launch_set_variable (launch, "CORECLR_ENABLE_PROFILING", "1");
  dh_launch_set_variable (launch, "CORECLR_PROFILER", PROFILER_ID);
  dh_launch_set_variable (launch, "CORECLR_PROFILER_PATH", library);
  launch->envp = g_environ_unsetenv (launch->envp, "CORECLR_PROFILER_PATH_64");
}

static void
free_assembly (gpointer assembly)
{
  if (assembly != NULL)
    dh_assembly_free (assembly);
}

static gboolean
agent_prepare (gpointer data, DhLaunch *launch, GError **error)
{
  static GSourceFuncs wakeup_funcs = { .dispatch = on_wakeup };
  Agent *self = data;
  gboolean is_needed = (self->settings.tools | self->settings.dotnet_tools) != DH_AGENT_MARKS;
  g_autofree char *library =
      dh_lasting_file_install (LIBRARY_RESOURCE, LIBRARY_STEM, ".so", is_needed ? error : NULL);

  self->shared.builder = dh_recording_get_builder (self->shared.recording);
  self->shared.assemblies = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_assembly);
  self->settings.wakeup = g_source_new (&wakeup_funcs, sizeof (GSource));
  g_source_set_callback (self->settings.wakeup, NULL, self, NULL);
  g_source_attach (self->settings.wakeup, NULL);
  if (library != NULL)
    self->server = dh_agent_server_new (&self->settings, is_needed ? error : NULL);
  if (self->server == NULL)
    {
      self->has_stopped = TRUE;
      return !is_needed;
    }

  if (self->settings.tools & DH_AGENT_CALLS)
    self->shared.functions = dh_call_functions_new (self->shared.recording);
  publish_pause (self);

  /* Without a tool that needs it, only a program that uses diaghost.h loads the agent. */
  dh_launch_set_variable (launch, DH_AGENT_SOCKET_VARIABLE, dh_agent_server_get_name (self->server));
  dh_launch_set_variable (launch, "DIAGHOST_AGENT_LIBRARY", library);
  if (self->settings.tools & PRELOADED)
    preload (launch, library);
  if (self->settings.dotnet_tools & (DH_AGENT_CALLS | DH_AGENT_OBJECTS))
    register_profiler (self, launch, library);
  return TRUE;
}

/* Recording */

static void
flush (Agent *self)
{
  DhCallTotals *totals =
      self->shared.functions != NULL ? dh_call_functions_get_totals (self->shared.functions) : NULL;
  guint n_refused = dh_agent_server_take_n_refused (self->server);
  gint64 now_ns;

  self->shared.clock = dh_agent_server_read_clock (self->server);
  now_ns = self->shared.clock.monotonic_ns - dh_recording_get_origin_ns (self->shared.recording);
  if (totals != NULL)
    dh_call_totals_begin (totals);
  for (guint i = 0; i < self->peers->len; i++)
    dh_agent_peer_flush (self->peers->pdata[i], now_ns);
  if (totals != NULL)
    dh_call_totals_write (totals, now_ns);

  if (n_refused > 0)
    dh_builder_count_loss (
        self->shared.builder, "agentRefused", n_refused,
        "processes ran without the agent, because the recorder was out of memory, threads or open files.");
}

static void
agent_tick (gpointer data)
{
  Agent *self = data;

  if (self->has_stopped)
    return;
  drain (self);
  flush (self);
}

static void
explain_silence (Agent *self)
{
  DhBuilder *builder = self->shared.builder;

  if (!self->has_had_peers && (self->settings.tools & PRELOADED))
    dh_builder_diagnose (
        builder, "agentNotLoaded", NULL,
        "The agent was not loaded, so its tools saw nothing: the program must be dynamically "
        "linked against glibc, and not be setuid.");
  else if (self->shared.functions != NULL && dh_call_functions_is_empty (self->shared.functions) &&
           !self->are_calls_paused)
    dh_builder_diagnose (builder, "noCalls", NULL,
                         "No calls were traced: build native code with -finstrument-functions and .NET code "
                         "with a PDB, and check callsInclude and callsExclude.");
}

static void
agent_stop (gpointer data)
{
  Agent *self = data;
  DhAgentEnd end =
      dh_recording_is_program_alive (self->shared.recording) ? DH_AGENT_END_STOP : DH_AGENT_END_EXIT;

  if (self->has_stopped)
    return;

  dh_agent_server_stop (self->server);

  /* Lets the threads finish the events that they have begun. */
  if (end == DH_AGENT_END_STOP && self->has_had_peers)
    g_usleep (POLL_MS * 1000);
  drain (self);
  while (self->peers->len > 0)
    end_peer (self, 0, end, dh_recording_get_elapsed_ns (self->shared.recording));
  flush (self);
  explain_silence (self);
  self->has_stopped = TRUE;
  g_clear_handle_id (&self->timer, g_source_remove);
}

static void
agent_finish (gpointer data)
{
  Agent *self = data;
  guint64 n_objects = dh_exact_objects_drop (self->shared.objects);

  if (n_objects > 0)
    dh_builder_count_loss (
        self->shared.builder, "untrackedObjects", n_objects,
        "objects were allocated after the runtime's events had ended, and are not counted.");
}

static void
agent_free (gpointer data)
{
  Agent *self = data;

  g_clear_handle_id (&self->timer, g_source_remove);
  g_ptr_array_unref (self->peers);
  g_clear_pointer (&self->server, dh_agent_server_free);
  if (self->settings.wakeup != NULL)
    g_source_destroy (self->settings.wakeup);
  g_clear_pointer (&self->settings.wakeup, g_source_unref);
  g_clear_pointer (&self->shared.functions, dh_call_functions_free);
  g_clear_pointer (&self->shared.assemblies, g_hash_table_unref);
  dh_exact_objects_free (self->shared.objects);
  g_free (self);
}

const DhInstrument dh_instrument_agent = {
  .name = "agent",
  .create = agent_create,
  .prepare = agent_prepare,
  .pause = agent_pause,
  .tick = agent_tick,
  .stop = agent_stop,
  .finish = agent_finish,
  .free = agent_free,
  .commands = (const DhInstrumentCommand[]){ { "callsStatus", run_calls_status },
                                             { "pauseCalls", run_pause_calls },
                                             { "resumeCalls", run_resume_calls },
                                             { NULL } },
};
