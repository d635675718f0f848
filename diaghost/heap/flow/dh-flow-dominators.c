/* The Semi-NCA algorithm of Georgiadis, without recursion. With places in depth-first order, a node's
 * semidominator is the first place from which a path through later places alone leads to it. Its dominator is
 * the last of its parent's dominators, or the parent itself, that does not come after that.
 *
 * The time goes to waiting for memory, so reads are started ahead wherever their addresses are known. */

#include "base/dh-bits.h"
#include "base/dh-parallel.h"
#include "diaghost/heap/flow/dh-flow-graph.h"

#define LOOK_AHEAD 16
#define JOB_SIZE ((gsize) 1 << 18)

typedef union
{
  /* While semidominators are found: the forest of the places handled so far, and the least semidominator from
   * this place up to, but not including, `ancestor`. */
  struct
  {
    guint32 ancestor;
    guint32 least;
  };

  /* Then, in the dominator tree: an ancestor so chosen that any other is reached in logarithmic time.
   * Climbing by parents alone is quadratic on a linked list whose items are also in an array. */
  struct
  {
    guint32 jump;
    guint32 depth;
  };
} Link;

typedef struct
{
  const DhFlowGraph *graph;
  DhFlowTree *tree; /* its parents are the search's until they are replaced */
  guint32 *scratch; /* the place of each node, and then the semidominator of each place */
  guint64 *entered_once;
  DhFlowGraph *sources; /* from a node to the places that have an edge to it */
  Link *links;
  guint32 *stack;
} Work;

static gboolean
prepare_half (guint index, gpointer data, GError **error)
{
  Work *self = data;

  if (index == 0)
    dh_flow_graph_search (self->graph, self->tree, self->scratch);
  else
    self->sources = dh_flow_graph_new_reversed (self->graph);
  return TRUE;
}

static gboolean
change_sources_to_places (guint job, gpointer data, GError **error)
{
  const Work *self = data;
  guint32 *sources = self->sources->targets;

  for (gsize i = job * JOB_SIZE, end = MIN (i + JOB_SIZE, self->graph->firsts[self->graph->n_nodes]); i < end;
       i++)
    sources[i] = self->scratch[sources[i]];
  return TRUE;
}

/* The least semidominator from `source` up to the first place that is not after `place`. Shortens that way.
 */
static inline guint32
evaluate (Work *self, guint32 source, guint32 place)
{
  Link *links = self->links, above;
  guint32 depth = 0;

  for (; links[source].ancestor > place; source = links[source].ancestor)
    self->stack[depth++] = source;
  for (above = links[source]; depth > 0;)
    {
      Link *below = &links[self->stack[--depth]];

      above.least = MIN (above.least, below->least);
      *below = above;
    }
  return above.least;
}

static inline guint32
find_semidominator (Work *self, guint32 place)
{
  const DhFlowTree *tree = self->tree;
  const guint32 *firsts = &self->sources->firsts[tree->nodes[place]];
  const guint32 *source = self->sources->targets + firsts[0], *end = self->sources->targets + firsts[1];
  guint32 first_ignored = place < tree->first_unreachable ? tree->first_unreachable : G_MAXUINT32;
  guint32 semi = tree->parents[place], n_entries = 0;

  /* Nothing comes before the top, and objects with a million referrers mostly hang from it. */
  for (; source < end && (semi > 0 || n_entries < 2); source++)
    {
      guint32 entry = *source > place && *source < first_ignored ? evaluate (self, *source, place) : *source;

      if (end - source > LOOK_AHEAD)
        __builtin_prefetch (&self->links[source[LOOK_AHEAD]]);
      n_entries += entry < place;
      semi = MIN (semi, entry);
    }
  if (n_entries == 1 && tree->parents[place] != tree->first_unreachable)
    dh_bits_add (self->entered_once, place);
  return semi;
}

static void
find_semidominators (Work *self)
{
  const guint32 *nodes = self->tree->nodes, *firsts = self->sources->firsts,
                *sources = self->sources->targets;

  for (guint32 place = self->graph->n_nodes - 1; place > 0; place--)
    {
      if (place >= 3 * LOOK_AHEAD)
        {
          const guint32 *near = &firsts[nodes[place - LOOK_AHEAD]];

          __builtin_prefetch (&firsts[nodes[place - 3 * LOOK_AHEAD]]);
          __builtin_prefetch (&sources[firsts[nodes[place - 2 * LOOK_AHEAD]]]);
          for (guint32 i = near[0]; i < MIN (near[1], near[0] + 4); i++)
            __builtin_prefetch (&self->links[sources[i]]);
        }
      self->scratch[place] = find_semidominator (self, place);
      self->links[place] = (Link){ .ancestor = self->tree->parents[place], .least = self->scratch[place] };
    }
}

static void
find_dominators (Work *self)
{
  guint32 *parents = self->tree->parents;
  Link *links = self->links;

  for (guint32 place = 1; place < self->graph->n_nodes; place++)
    {
      guint32 semi = self->scratch[place], dominator = parents[place];
      Link above, beyond;

      while (dominator > semi)
        dominator = links[dominator].jump >= semi ? links[dominator].jump : parents[dominator];
      parents[place] = dominator;

      /* Two jumps of one length make one of twice that. */
      above = links[dominator];
      beyond = links[above.jump];
      links[place].jump =
          above.depth - beyond.depth == beyond.depth - links[beyond.jump].depth ? beyond.jump : dominator;
      links[place].depth = above.depth + 1;
    }
}

void
dh_flow_graph_find_dominators (const DhFlowGraph *self, DhFlowTree *tree, guint32 *scratch,
                               guint64 *entered_once)
{
  Work work = { self, tree, scratch, entered_once };

  dh_parallel_for (2, prepare_half, &work, NULL);
  dh_parallel_for (self->firsts[self->n_nodes] / JOB_SIZE + 1, change_sources_to_places, &work, NULL);
  work.links = DH_HEAP_ZEROS (Link, self->n_nodes);
  work.stack = DH_HEAP_ARRAY (guint32, self->n_nodes);
  find_semidominators (&work);
  find_dominators (&work);
  g_free (work.stack);
  g_free (work.links);
  dh_flow_graph_free (work.sources);
}
