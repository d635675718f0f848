#include "diaghost/collect/linux/agent/dh-agent-peer.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <string.h>

#define N_NAME_CHECKS 4

static const DhAgentTool *const tools[DH_N_AGENT_TOOLS] = {
  &dh_agent_tool_memory, &dh_agent_tool_locks,   &dh_agent_tool_throws, &dh_agent_tool_files,
  &dh_agent_tool_calls,  &dh_agent_tool_objects, &dh_agent_tool_marks,
};

#define FOR_EACH_TOOL(self, hook, ...)                                                                       \
  for (guint tool = 0; tool < DH_N_AGENT_TOOLS; tool++)                                                      \
    if ((self)->states[tool] != NULL && tools[tool]->hook != NULL)                                           \
  tools[tool]->hook ((self)->states[tool], ##__VA_ARGS__)

DhAgentPeer *
dh_agent_peer_new (DhAgentShared *shared, DhAgentLink *link)
{
  static guint n_peers;
  DhAgentPeer *self = g_new0 (DhAgentPeer, 1);

  self->shared = shared;
  self->builder = shared->builder;
  self->link = link;
  self->region = dh_agent_link_get_region (link);
  self->pid = dh_agent_link_get_pid (link);
  self->serial = ++n_peers;
  self->stacks = dh_agent_stacks_new (shared->recording, link, self->serial);
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->modules = g_hash_table_new_full (NULL, NULL, NULL, g_free);

  for (guint tool = 0; tool < DH_N_AGENT_TOOLS; tool++)
    if (dh_agent_link_get_tools (link) & tools[tool]->tools)
      {
        self->states[tool] = tools[tool]->create (self);
        for (guint kind = 0; kind < DH_N_AGENT_EVENTS; kind++)
          if (tools[tool]->handlers[kind] != NULL)
            self->handler_of[kind] = tool + 1;
      }
  return self;
}

void
dh_agent_peer_free (DhAgentPeer *self)
{
  FOR_EACH_TOOL (self, free);
  dh_agent_stacks_free (self->stacks);
  dh_agent_link_free (self->link);
  g_hash_table_unref (self->threads);
  g_hash_table_unref (self->modules);
  g_free (self);
}

/* Threads */

DhAgentThread *
dh_agent_peer_get_thread (DhAgentPeer *self, guint32 tid)
{
  DhAgentThread *thread = self->last_thread;

  if (thread == NULL || thread->tid != tid)
    thread = g_hash_table_lookup (self->threads, GUINT_TO_POINTER (tid));
  if (thread == NULL)
    {
      thread = g_new (DhAgentThread, 1);
      *thread = (DhAgentThread){ tid, dh_builder_thread (self->builder, self->pid, tid) };
      g_hash_table_insert (self->threads, GUINT_TO_POINTER (tid), thread);
    }
  return self->last_thread = thread;
}

static void
name_thread (DhAgentPeer *self, const DhAgentThread *thread, const char *name)
{
  if (name[0] != '\0')
    dh_builder_name_thread (self->builder, thread->id, name,
                            thread->tid == (guint32) self->pid ? name : NULL);
}

/* A thread usually gets its name just after its first event. */
static void
check_name (gpointer tid, gpointer value, gpointer user_data)
{
  DhAgentPeer *self = user_data;
  DhAgentThread *thread = value;
  DhProcStat stat;

  if (thread->n_name_checks >= N_NAME_CHECKS)
    return;

  thread->n_name_checks++;
  if (dh_proc_read_thread_stat (self->pid, (int) thread->tid, &stat))
    name_thread (self, thread, stat.name);
  else
    thread->n_name_checks = N_NAME_CHECKS;
}

const char *
dh_agent_peer_get_module_path (DhAgentPeer *self, guint32 number)
{
  const char *path = g_hash_table_lookup (self->modules, GUINT_TO_POINTER (number));

  return path != NULL ? path : "";
}

DhAssembly *
dh_agent_peer_get_assembly (DhAgentPeer *self, guint32 number)
{
  const char *path = dh_agent_peer_get_module_path (self, number);
  gpointer assembly = NULL;

  if (g_path_is_absolute (path) &&
      !g_hash_table_lookup_extended (self->shared->assemblies, path, NULL, &assembly))
    g_hash_table_insert (self->shared->assemblies, g_strdup (path), assembly = dh_assembly_open (path, NULL));
  return assembly;
}

void
dh_agent_peer_add_sample (DhAgentPeer *self, DhTable *metric, const DhSum *entry, guint32 labels,
                          double weight)
{
  if (weight != 0)
    dh_builder_add_sample (
        self->builder, metric,
        &(DhSample){ entry->time_ns, entry->key.thread, entry->key.stack, labels, weight });
}

/* Events */

/* An event is at most a little newer than the clock's reading. */
static gint64
to_builder_time (DhAgentPeer *self, guint64 ticks)
{
  const DhAgentClock *clock = &self->shared->clock;
  double now_ns = (double) (clock->monotonic_ns - dh_recording_get_origin_ns (self->shared->recording));
  double time_ns = now_ns + (double) (gint64) (ticks - clock->ticks) * clock->ns_per_tick;

  return (gint64) CLAMP (time_ns, 0, now_ns + 60e9);
}

static void
handle_own_event (DhAgentPeer *self, const DhAgentRecord *record)
{
  const DhAgentEvent *event = record->event;

  if (event->header.kind == DH_EVENT_THREAD)
    name_thread (self, record->thread, event->text);
  else if (event->header.kind == DH_EVENT_MODULE)
    g_hash_table_insert (
        self->modules, GUINT_TO_POINTER (event->subject),
        g_utf16_to_utf8 ((const gunichar2 *) event->text, event->text_size / 2, NULL, NULL, NULL));
  else if (event->header.kind == DH_EVENT_BARRIER)
    {
      dh_agent_stacks_read_maps (self->stacks);
      FOR_EACH_TOOL (self, poll);
    }
  else if (event->header.kind == DH_EVENT_UNLOADED)
    {
      FOR_EACH_TOOL (self, poll);
      if (dh_agent_stacks_drop_unloaded (self->stacks))
        FOR_EACH_TOOL (self, forget_code);
    }
}

static void
handle_event (const DhAgentEventHeader *header, gpointer user_data)
{
  DhAgentPeer *self = user_data;
  const DhAgentEvent *event = (const DhAgentEvent *) header;
  const DhAgentStackEvent *stack = (const DhAgentStackEvent *) header;
  guint tool = self->handler_of[header->kind];
  DhAgentRecord record;

  if (header->kind == DH_EVENT_STACK && header->size >= sizeof *stack)
    {
      dh_agent_stacks_define (self->stacks, stack, to_builder_time (self, stack->ticks));
      return;
    }
  if (header->size < sizeof *event || event->text_size > header->size - sizeof *event)
    return;

  record = (DhAgentRecord){ event, dh_agent_peer_get_thread (self, event->tid),
                            to_builder_time (self, event->ticks),
                            event->stack != 0 ? dh_agent_stacks_take (self->stacks, event->stack) : 0 };
  if (tool != 0)
    {
      self->n_events++;
      tools[tool - 1]->handlers[header->kind](self->states[tool - 1], &record);
    }
  else
    handle_own_event (self, &record);
}

static void
drain (DhAgentPeer *self, gboolean is_last)
{
  guint n_lost = dh_agent_link_drain (self->link, is_last, handle_event, self);

  if (n_lost > 0)
    dh_builder_count_loss (
        self->builder, "agentTornEvents", n_lost,
        "of the agent's events were incomplete: the program or the recording ended while they "
        "were written, or the program wrote over them.");
  FOR_EACH_TOOL (self, poll);
}

void
dh_agent_peer_drain (DhAgentPeer *self)
{
  drain (self, FALSE);
}

void
dh_agent_peer_end_pause (DhAgentPeer *self)
{
  FOR_EACH_TOOL (self, end_pause, self->shared->paused_ns);
}

static void
count_new_losses (DhAgentPeer *self, guint64 *counted, guint64 total, const char *code, const char *what)
{
  if (total > *counted)
    dh_builder_count_loss (self->builder, code, total - *counted, what);
  *counted = MAX (*counted, total);
}

void
dh_agent_peer_flush (DhAgentPeer *self, gint64 now_ns)
{
  FOR_EACH_TOOL (self, flush, now_ns);
  dh_agent_stacks_check_guesses (self->stacks);
  g_hash_table_foreach (self->threads, check_name, self);
  dh_builder_count_events (self->builder, self->n_events);
  self->n_events = 0;

  count_new_losses (
      self, &self->n_dropped_events, DH_LOAD (self->region->dropped_events), "agentDroppedEvents",
      "of the agent's events were dropped, because the recorder stood still for five seconds or a "
      "signal handler jumped out of one; totals are too low by those.");
  count_new_losses (self, &self->n_dropped_calls, DH_LOAD (self->region->dropped_calls), "droppedCalls",
                    "calls were not counted, because there was no room for more threads or call paths; leave "
                    "code out with callsExclude.");
  if (DH_LOAD (self->region->misses_allocator))
    dh_builder_diagnose (
        self->builder, "allocatorNotSeen", NULL,
        "Allocations may be missing, because the program's own malloc or operator new does not pass "
        "through the agent: build it with the system's allocator.");
  if (DH_LOAD (self->region->misses_streams))
    dh_builder_diagnose (
        self->builder, "streamsNotSeen", NULL,
        "What the program read and wrote through FILE streams is missing, because its C library "
        "does not let the agent see that.");
}

void
dh_agent_peer_end (DhAgentPeer *self, DhAgentEnd end, gint64 time_ns)
{
  drain (self, TRUE);
  if (self->shared->is_paused)
    dh_agent_peer_end_pause (self);
  FOR_EACH_TOOL (self, end, end, time_ns);
  dh_agent_peer_flush (self, G_MAXINT64);
}
