/* Every pass goes through the nodes in order, which is how they lie in memory, and looks at the far end of a
 * reference only in a set of bits. */

#include "diaghost/heap/dh-heap-skeleton.h"

#define LOOK_AHEAD 32

typedef struct
{
  const DhHeapGraph *graph;
  DhHeapSkeleton *skeleton;
  guint32 *holders; /* by node: the referrer, if there is just one */
  guint64 *heads;   /* the nodes for which there is not, and the top */
  guint64 *exits;   /* the nodes that refer to a head */
} Peeling;

static void
find_heads (Peeling *self)
{
  const DhHeapGraph *graph = self->graph;
  const guint32 *firsts = graph->first_edges, *edges = graph->edges;
  g_autofree guint64 *held = dh_bits_new (graph->n_nodes);
  guint64 *heads = self->heads;
  guint32 last = firsts[graph->n_nodes] - 1;

  for (guint32 node = 0, n_nodes = graph->n_nodes, edge = 0; node < n_nodes; node++)
    for (guint32 end = firsts[node + 1]; edge < end; edge++)
      {
        guint32 target = edges[edge];

        __builtin_prefetch (&self->holders[edges[MIN (edge + LOOK_AHEAD, last)]], 1);
        heads[target / 64] |= held[target / 64] & dh_bits_mask (target);
        dh_bits_add (held, target);
        self->holders[target] = node;
      }
  for (gsize i = 0; i < dh_bits_count_words (graph->n_nodes); i++)
    heads[i] |= ~held[i];
  heads[graph->n_nodes / 64] &= dh_bits_mask (graph->n_nodes) - 1;
  dh_bits_add (heads, graph->top);
}

/* Climbs from each reference to a head. Where a climb meets an earlier one, two ways part. Returns the number
 * of those references. */
static gsize
find_joints (Peeling *self)
{
  const DhHeapGraph *graph = self->graph;
  const guint32 *firsts = graph->first_edges, *edges = graph->edges;
  gsize size = dh_bits_count_words (graph->n_nodes) * sizeof (guint64), n_references = 0;
  g_autofree guint64 *climbed = g_memdup2 (self->heads, size);
  guint64 *joints = self->skeleton->joints = g_memdup2 (self->heads, size);

  for (guint32 node = 0, n_nodes = graph->n_nodes, edge = 0; node < n_nodes; node++)
    for (guint32 end = firsts[node + 1]; edge < end; edge++)
      if (dh_bits_has (self->heads, edges[edge]))
        {
          guint32 at = node;

          for (; !dh_bits_has (climbed, at); at = self->holders[at])
            dh_bits_add (climbed, at);
          dh_bits_add (joints, at);
          dh_bits_add (self->exits, node);
          n_references++;
        }
  return n_references;
}

/* The rank of the nearest joint at or above node. */
static inline guint32
climb_to_joint (const Peeling *self, guint32 node)
{
  while (!dh_bits_has (self->skeleton->joints, node))
    node = self->holders[node];
  return dh_heap_skeleton_rank (self->skeleton, node);
}

/* Returns the number of edges. */
static guint32
connect_joints (const Peeling *self, DhFlowEdge *edges)
{
  const DhHeapGraph *graph = self->graph;
  const DhHeapSkeleton *skeleton = self->skeleton;
  guint32 n_edges = 0;

  DH_BITS_FOR_EACH (node, self->exits, graph->n_nodes)
    {
      guint32 from = climb_to_joint (self, node);

      DH_HEAP_FOR_EACH_TARGET (target, graph, node)
        if (dh_bits_has (self->heads, *target))
          edges[n_edges++] = (DhFlowEdge){ from, dh_heap_skeleton_rank (skeleton, *target) };
    }
  DH_BITS_FOR_EACH (node, skeleton->joints, graph->n_nodes)
    if (!dh_bits_has (self->heads, node))
      edges[n_edges++] =
          (DhFlowEdge){ climb_to_joint (self, self->holders[node]), dh_heap_skeleton_rank (skeleton, node) };
  return n_edges;
}

void
dh_heap_skeleton_init (DhHeapSkeleton *self, const DhHeapGraph *graph, guint32 *scratch)
{
  g_autofree guint64 *heads = dh_bits_new (graph->n_nodes);
  g_autofree guint64 *exits = dh_bits_new (graph->n_nodes);
  g_autofree DhFlowEdge *edges = NULL;
  Peeling peeling = { graph, self, scratch, heads, exits };
  guint32 n_joints;
  gsize n_edges;

  find_heads (&peeling);
  n_edges = find_joints (&peeling);
  self->ranks = dh_bits_new_ranks (self->joints, graph->n_nodes);
  n_joints = dh_heap_skeleton_rank (self, graph->n_nodes);
  for (gsize i = 0; i < dh_bits_count_words (graph->n_nodes); i++)
    n_edges += dh_bits_count (self->joints[i] & ~heads[i]);
  edges = DH_HEAP_ZEROS (DhFlowEdge, n_edges);
  self->graph = dh_flow_graph_new (n_joints, edges, connect_joints (&peeling, edges));
}

void
dh_heap_skeleton_clear (DhHeapSkeleton *self)
{
  g_free (self->joints);
  g_free (self->ranks);
  g_clear_pointer (&self->graph, dh_flow_graph_free);
}
