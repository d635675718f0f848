/* Reads a process's call tree while the agent updates it, and passes on what has been added since the last
 * reading: to the totals, and as samples of callTime and callCount.
 *
 * A function that the filters leave out counts as part of its caller. The agent hears of that a moment late,
 * so its nodes are folded here, and the result does not depend on the timing. */
#include "diaghost/collect/linux/agent/dh-call-functions.h"

#include <float.h>
#include <math.h>

#define MAX_SHOWN_FRAMES 1000

typedef struct
{
  guint64 calls, self_ticks, total_ticks;
} Counts;

/* Ours for each of the agent's nodes. */
typedef struct
{
  const DhCallFunction *function; /* NULL unless it is a function that passes the filters */
  guint64 address;                /* of a native function */
  guint32 parent;
  guint32 shown; /* the nearest node, from this one up, that has a function; or 0 */
  guint32 novel; /* the same, whose function is not among its callers */
  guint32 stack;
  guint16 slot;
  guint8 outermost; /* a bit for each level at which no caller is of the same function, type or module */
  guint8 is_flat;   /* it stands for calls from anywhere */
  guint8 is_placed;
  Counts totalled;
  guint64 sampled_calls, sampled_ticks;
} Node;

typedef struct
{
  guint32 state, thread, current;
} Thread;

typedef struct
{
  DhAgentPeer *peer;
  DhCallFunctions *functions;
  DhCallTotals *totals;
  DhTable *time, *count;
  GHashTable *by_address; /* DhCallFunction or NULL */
  GArray *nodes;
  GArray *counts;   /* Counts by node, while reading */
  GArray *threads;  /* by slot, while reading */
  guint32 n_placed; /* all the nodes before this one are */
  gint64 sampled_ns;
  gboolean has_ended;
} Calls;

static Node *
node_at (Calls *self, guint32 index)
{
  return &g_array_index (self->nodes, Node, index);
}

/* Placing new nodes */

static const DhCallFunction *
find_function (Calls *self, guint64 function)
{
  gpointer found;

  if (!g_hash_table_lookup_extended (self->by_address, GSIZE_TO_POINTER (function), NULL, &found))
    {
      found = (gpointer) dh_call_functions_find (self->functions, self->peer, function);
      g_hash_table_insert (self->by_address, GSIZE_TO_POINTER (function), found);
    }
  return found;
}

/* Only the first call of each function on the path needs a look, so deep recursion costs no more. */
static guint8
find_outermost_levels (Calls *self, const Node *node)
{
  guint8 levels = (1 << DH_N_CALL_LEVELS) - 1;

  for (guint32 at = node->novel; at != 0 && levels != 0;
       at = node_at (self, node_at (self, at)->parent)->novel)
    for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
      if (node_at (self, at)->function->totals[level] == node->function->totals[level])
        levels &= ~(1 << level);
  return levels;
}

static void
place_call (Calls *self, guint32 index, guint64 function)
{
  Node *node = node_at (self, index);

  node->address = (function & DH_AGENT_TAG_MASK) == 0 ? function : 0;
  if ((node->function = find_function (self, function)) == NULL)
    {
      DH_STORE (self->peer->region->nodes[index].excluded, TRUE);
      return;
    }

  node->stack = dh_builder_stack (self->peer->builder, node->stack, node->function->frame);
  node->outermost = find_outermost_levels (self, node);
  node->shown = index;
  if (node->outermost & (1 << DH_CALL_FUNCTION))
    node->novel = index;
}

static void
place_group (Calls *self, Node *node, guint64 tag)
{
  const char *name = tag == DH_AGENT_TAG_SIGNAL ? "[signal handler]" : "[call tree full]";
  DhBuilder *builder = self->peer->builder;

  node->is_flat = TRUE;
  node->stack = dh_builder_stack (builder, 0, dh_builder_marker_frame (builder, name, DH_CODE_MARKER));
  if (tag == DH_AGENT_TAG_TREE_FULL)
    dh_builder_diagnose (
        builder, "callTreeFull", NULL,
        "The call tree reached its limit of %d paths, so calls on later paths hang under %s. "
        "Their counts are exact, but time in recursion may count twice; leave code out with "
        "callsExclude.",
        DH_AGENT_MAX_TREE_NODES, name);
}

/* Gives FALSE for a node that its thread has not finished making. */
static gboolean
place_node (Calls *self, guint32 index)
{
  guint64 function = DH_LOAD (self->peer->region->nodes[index].function), tag = function & DH_AGENT_TAG_MASK;
  guint32 parent = DH_LOAD (self->peer->region->nodes[index].parent);
  Node *node = node_at (self, index);
  const Node *caller = node_at (self, parent < index ? parent : 0);

  if (node->is_placed || function == 0 || parent >= index || (parent != 0 && !caller->is_placed))
    return node->is_placed;

  *node = (Node){ .parent = parent,
                  .shown = caller->shown,
                  .novel = caller->novel,
                  .stack = caller->stack,
                  .slot = caller->slot,
                  .is_flat = caller->is_flat,
                  .is_placed = TRUE };
  if (tag == DH_AGENT_TAG_THREAD)
    node->slot = (guint16) function % DH_AGENT_MAX_THREADS;
  else if (tag == DH_AGENT_TAG_TREE_FULL || tag == DH_AGENT_TAG_SIGNAL)
    place_group (self, node, tag);
  else
    place_call (self, index, function);
  return TRUE;
}

static void
place_new_nodes (Calls *self)
{
  guint32 n_nodes = DH_LOAD (self->peer->region->n_nodes);

  if (n_nodes > self->nodes->len && n_nodes <= DH_AGENT_MAX_NODES)
    g_array_set_size (self->nodes, n_nodes);
  for (guint32 i = self->n_placed; i < self->nodes->len; i++)
    if (place_node (self, i) && i == self->n_placed)
      self->n_placed++;
}

/* Reading */

static guint64
ticks_since (guint64 start, guint64 now)
{
  return start != 0 && now > start ? now - start : 0;
}

/* In the order that is opposite to the agent's, so that no time is seen twice. */
static void
read_tree (Calls *self, guint64 now)
{
  DhAgentRegion *region = self->peer->region;

  /* A thread that has ended by now adds nothing more. */
  g_array_set_size (self->threads, 0);
  g_array_set_size (self->threads, MIN (DH_LOAD (region->n_threads), DH_AGENT_MAX_THREADS));
  for (guint i = 0; i < self->threads->len; i++)
    g_array_index (self->threads, Thread, i).state = DH_LOAD (region->threads[i].state);

  place_new_nodes (self);
  g_array_set_size (self->counts, self->nodes->len);
  for (guint32 i = 1; i < self->nodes->len; i++)
    {
      Counts *counts = &g_array_index (self->counts, Counts, i);

      counts->calls = DH_LOAD (region->nodes[i].calls);
      counts->self_ticks = DH_LOAD (region->nodes[i].self_ticks);
      counts->total_ticks = DH_LOAD (region->nodes[i].total_ticks);
      counts->total_ticks += ticks_since (DH_LOAD (region->nodes[i].entered_ticks), now);
    }

  for (guint i = 0; i < self->threads->len; i++)
    {
      Thread *thread = &g_array_index (self->threads, Thread, i);
      guint64 since = DH_LOAD (region->threads[i].since_ticks);
      guint32 current = DH_LOAD (region->threads[i].current), tid = DH_LOAD (region->threads[i].tid);

      thread->thread = tid != 0 ? dh_agent_peer_get_thread (self->peer, tid)->id : 0;
      if (thread->state != DH_AGENT_THREAD_RUNNING || current >= self->nodes->len)
        continue;
      thread->current = current;
      if (since == DH_LOAD (region->threads[i].since_ticks))
        g_array_index (self->counts, Counts, current).self_ticks += ticks_since (since, now);
    }
}

/* What has been added to a counter since it was last taken. */
static guint64
take_growth (guint64 *taken, guint64 value)
{
  guint64 growth = value > *taken ? value - *taken : 0;

  *taken += growth;
  return growth;
}

static void
total_node (Calls *self, guint32 index, guint64 now)
{
  const DhAgentNode *shared = &self->peer->region->nodes[index];
  const Counts *counts = &g_array_index (self->counts, Counts, index);
  Node *node = node_at (self, index);
  double ns_per_tick = self->peer->shared->clock.ns_per_tick;
  double calls = (double) take_growth (&node->totalled.calls, counts->calls);
  double self_ns = (double) take_growth (&node->totalled.self_ticks, counts->self_ticks) * ns_per_tick;
  double total_ns = (double) take_growth (&node->totalled.total_ticks, counts->total_ticks) * ns_per_tick;
  guint active = self->has_ended ? 0 : shared->active;
  float min_ticks = shared->min_ticks, max_ticks = shared->max_ticks;
  double open_ticks = counts->calls > 0 ? (double) ticks_since (shared->entered_ticks, now) : 0;

  if (node->shown == 0 || (calls == 0 && self_ns == 0 && total_ns == 0 && active == 0))
    return;

  for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
    {
      DhCallTotal *total = node_at (self, node->shown)->function->totals[level];
      gboolean is_outermost =
          (node->outermost & (1 << level)) && !(node->is_flat && level != DH_CALL_FUNCTION);

      total->self_ns += self_ns;
      if (node->function == NULL)
        continue;

      total->calls += calls;
      total->summed_ns += total_ns;
      total->total_ns += is_outermost ? total_ns : 0;
      total->active_calls += active;
      total->active_threads += is_outermost && active > 0;
      if (min_ticks < FLT_MAX)
        total->min_ns = fmin (total->min_ns, min_ticks * ns_per_tick);
      if (min_ticks < FLT_MAX || open_ticks > 0)
        total->max_ns = fmax (total->max_ns, MAX (max_ticks, open_ticks) * ns_per_tick);
    }
}

static guint
sample_node (Calls *self, guint32 index, gint64 time_ns)
{
  Node *node = node_at (self, index);
  double calls = (double) take_growth (&node->sampled_calls, node->totalled.calls);
  guint64 ticks = take_growth (&node->sampled_ticks, node->totalled.self_ticks);
  DhSum entry = { .key.stack = node->stack, .time_ns = time_ns };

  if (node->shown == 0 || (calls == 0 && ticks == 0))
    return 0;

  if (node->slot < self->threads->len)
    entry.key.thread = g_array_index (self->threads, Thread, node->slot).thread;
  dh_agent_peer_add_sample (self->peer, self->time, &entry, 0, dh_agent_peer_ticks_to_ns (self->peer, ticks));
  dh_agent_peer_add_sample (self->peer, self->count, &entry, 0, node->function != NULL ? calls : 0);
  return 1;
}

static void
show_stack (Calls *self, const Thread *thread, guint64 now)
{
  guint32 at = node_at (self, thread->current)->shown;

  for (guint depth = 0; at != 0 && depth < MAX_SHOWN_FRAMES; depth++)
    {
      guint64 ticks = ticks_since (DH_LOAD (self->peer->region->nodes[at].entered_ticks), now);

      dh_call_totals_add_active_frame (self->totals, thread->thread, depth,
                                       node_at (self, at)->function->totals[DH_CALL_FUNCTION],
                                       dh_agent_peer_ticks_to_ns (self->peer, ticks));
      at = node_at (self, node_at (self, at)->parent)->shown;
    }
}

static gboolean
has_slot_ended (Calls *self, guint slot)
{
  return slot < self->threads->len &&
         g_array_index (self->threads, Thread, slot).state == DH_AGENT_THREAD_ENDED;
}

/* A sample lies in the middle of the time that it sums up. */
static void
calls_flush (gpointer state, gint64 unused)
{
  Calls *self = state;
  DhAgentRegion *region = self->peer->region;
  guint64 ended_ticks = self->has_ended ? DH_LOAD (region->ended_ticks) : 0;
  guint64 now = ended_ticks != 0 ? ended_ticks : self->peer->shared->clock.call_ticks;
  gint64 now_ns = dh_recording_get_elapsed_ns (self->peer->shared->recording);
  gboolean is_due =
      self->has_ended || now_ns - self->sampled_ns >= dh_call_totals_get_sample_interval_ns (self->totals);
  guint n_samples = 0;

  read_tree (self, now);
  for (guint32 i = 1; i < self->nodes->len; i++)
    if (node_at (self, i)->is_placed)
      {
        total_node (self, i, now);
        if (is_due)
          n_samples += sample_node (self, i, (self->sampled_ns + now_ns) / 2);
      }
  dh_call_totals_count_samples (self->totals, n_samples);
  if (is_due)
    self->sampled_ns = now_ns;

  for (guint i = 0; i < self->threads->len && !self->has_ended; i++)
    if (has_slot_ended (self, i) && is_due && self->n_placed == self->nodes->len)
      DH_SWAP_IF (region->threads[i].state, DH_AGENT_THREAD_ENDED, DH_AGENT_THREAD_FREE);
    else
      show_stack (self, &g_array_index (self->threads, Thread, i), now);
}

/* The tool */

static void
on_method_query (gpointer state, const DhAgentRecord *record)
{
  Calls *self = state;

  DH_STORE (self->peer->region->answer,
            dh_call_functions_judge_method (self->functions, self->peer, record->event->subject));
}

static void
calls_poll (gpointer state)
{
  place_new_nodes (state);
}

/* Another library may come to lie at the same addresses, and must then get nodes of its own. */
static void
calls_forget_code (gpointer state)
{
  Calls *self = state;

  g_hash_table_remove_all (self->by_address);
  for (guint32 i = 1; i < self->nodes->len; i++)
    if (node_at (self, i)->address != 0 &&
        dh_agent_stacks_find_mapping (self->peer->stacks, node_at (self, i)->address, 0) == NULL)
      {
        node_at (self, i)->address = 0;
        DH_STORE (self->peer->region->nodes[i].function, DH_AGENT_TAG_UNLOADED);
      }
}

static gpointer
calls_create (DhAgentPeer *peer)
{
  Calls *self = g_new0 (Calls, 1);

  self->peer = peer;
  self->functions = peer->shared->functions;
  self->totals = dh_call_functions_get_totals (self->functions);
  self->time = dh_builder_metric (peer->builder, "callTime", "nanoseconds");
  self->count = dh_builder_metric (peer->builder, "callCount", "count");
  self->by_address = g_hash_table_new (NULL, NULL);
  self->nodes = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (Node)), 1);
  self->counts = g_array_new (FALSE, TRUE, sizeof (Counts));
  self->threads = g_array_new (FALSE, TRUE, sizeof (Thread));
  self->n_placed = 1;
  self->sampled_ns =
      dh_agent_link_get_start_ns (peer->link) - dh_recording_get_origin_ns (peer->shared->recording);
  return self;
}

static void
calls_end (gpointer state, DhAgentEnd end, gint64 time_ns)
{
  ((Calls *) state)->has_ended = TRUE;
}

static void
calls_free (gpointer state)
{
  Calls *self = state;

  g_hash_table_unref (self->by_address);
  g_array_unref (self->nodes);
  g_array_unref (self->counts);
  g_array_unref (self->threads);
  g_free (self);
}

const DhAgentTool dh_agent_tool_calls = {
  .tools = DH_AGENT_CALLS,
  .create = calls_create,
  .handlers = { [DH_EVENT_METHOD_QUERY] = on_method_query },
  .poll = calls_poll,
  .forget_code = calls_forget_code,
  .flush = calls_flush,
  .end = calls_end,
  .free = calls_free,
};
