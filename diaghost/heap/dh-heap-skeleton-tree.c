/* Dominators are computed for the skeleton alone. One walk then lays out the whole tree: it follows the
 * references to nodes that have one way in, and takes every other node from a list at its dominator. */

#include "diaghost/heap/dh-heap-skeleton.h"

#define LOOK_AHEAD 8

typedef struct
{
  const DhHeapGraph *graph;
  const DhHeapSkeleton *skeleton;
  DhHeapDominators *tree;
  guint64 *open;       /* the nodes that go to the first one that refers to them, until it does */
  DhFlowGraph *listed; /* from a joint's rank to the other nodes that it dominates directly */
} Walk;

/* By rank: the dominator's rank, or DH_HEAP_NONE for a joint with one way in, whose dominator may be no
 * joint. */
static guint32 *
find_dominating_joints (const DhHeapSkeleton *skeleton, const DhHeapGraph *graph)
{
  guint32 n_joints = skeleton->graph->n_nodes, *dominators = DH_HEAP_ZEROS (guint32, n_joints);
  g_autofree guint32 *nodes = DH_HEAP_ZEROS (guint32, n_joints);
  g_autofree guint32 *parents = DH_HEAP_ZEROS (guint32, n_joints);
  g_autofree guint64 *entered_once = dh_bits_new (n_joints);
  DhFlowTree tree = { dh_heap_skeleton_rank (skeleton, graph->top),
                      dh_heap_skeleton_rank (skeleton, graph->unreachable), nodes, parents };

  dh_flow_graph_find_dominators (skeleton->graph, &tree, dominators, entered_once);
  for (guint32 place = 0; place < n_joints; place++)
    dominators[nodes[place]] = dh_bits_has (entered_once, place) ? DH_HEAP_NONE : nodes[parents[place]];
  return dominators;
}

static void
list_dominated (Walk *self)
{
  const DhHeapGraph *graph = self->graph;
  guint32 n_joints = self->skeleton->graph->n_nodes, n_edges = 0, rank = 0;
  g_autofree guint32 *dominators = find_dominating_joints (self->skeleton, graph);
  g_autofree DhFlowEdge *edges = DH_HEAP_ARRAY (DhFlowEdge, n_joints);

  for (gsize i = 0; i < dh_bits_count_words (graph->n_nodes); i++)
    self->open[i] = ~self->skeleton->joints[i];
  DH_BITS_FOR_EACH (node, self->skeleton->joints, graph->n_nodes)
    {
      guint32 dominator = dominators[rank++];

      if (dominator == DH_HEAP_NONE)
        dh_bits_add (self->open, node);
      else if (node != graph->top && node != graph->unreachable)
        edges[n_edges++] = (DhFlowEdge){ dominator, node };
    }
  self->listed = dh_flow_graph_new (n_joints, edges, n_edges);
}

static inline gboolean
take_if_open (guint64 *open, guint32 node)
{
  if (!dh_bits_has (open, node))
    return FALSE;
  open[node / 64] ^= dh_bits_mask (node);
  return TRUE;
}

/* Any node will do for one without targets. The graph must have an edge. */
static inline guint32
guess_first_target (const DhHeapGraph *graph, guint32 node)
{
  return graph->edges[MIN (graph->first_edges[node], graph->first_edges[graph->n_nodes] - 1)];
}

/* Each node either has its place or waits for it, so those that wait fit in the far end of the tree. Returns
 * where they now start. */
static inline guint32
add_waiting (DhHeapDominators *tree, guint32 waiting, guint32 node, guint32 parent)
{
  tree->nodes[waiting - 1] = node;
  tree->parents[waiting - 1] = parent;
  return waiting - 1;
}

/* Makes the children of a place wait, but for the first, which it returns; or DH_HEAP_NONE. */
static inline guint32
add_children (Walk *self, guint32 node, guint32 place, guint32 *waiting)
{
  const guint32 *firsts = self->graph->first_edges, *edges = self->graph->edges;
  guint32 child = DH_HEAP_NONE;

  if (dh_bits_has (self->skeleton->joints, node))
    {
      const guint32 *listed = &self->listed->firsts[dh_heap_skeleton_rank (self->skeleton, node)];

      for (guint32 i = listed[0]; i < listed[1]; i++)
        *waiting = add_waiting (self->tree, *waiting, self->listed->targets[i], place);
    }
  for (guint32 edge = firsts[node + 1], first = firsts[node]; edge-- > first;)
    if (take_if_open (self->open, edges[edge]))
      {
        if (child != DH_HEAP_NONE)
          *waiting = add_waiting (self->tree, *waiting, child, place);
        child = edges[edge];
      }
  return child;
}

static void
place_subtree (Walk *self, guint32 node, guint32 parent)
{
  const guint32 *firsts = self->graph->first_edges, *edges = self->graph->edges;
  guint32 *nodes = self->tree->nodes, *parents = self->tree->parents;
  guint32 place = self->tree->n_places, end = self->graph->n_nodes, waiting = end;

  for (;; place++)
    {
      nodes[place] = node;
      parents[place] = parent;
      parent = place;
      if ((node = add_children (self, node, place, &waiting)) != DH_HEAP_NONE)
        continue;
      if (waiting == end)
        break;

      /* The objects in a collection seldom lie near what they refer to. */
      if (end - waiting > 2 * LOOK_AHEAD && firsts[end] > 0)
        {
          __builtin_prefetch (&firsts[guess_first_target (self->graph, nodes[waiting + 2 * LOOK_AHEAD])]);
          __builtin_prefetch (&edges[firsts[guess_first_target (self->graph, nodes[waiting + LOOK_AHEAD])]]);
        }
      parent = parents[waiting];
      node = nodes[waiting++];
    }
  self->tree->n_places = place + 1;
}

void
dh_heap_skeleton_grow_tree (const DhHeapSkeleton *self, const DhHeapGraph *graph, DhHeapDominators *tree)
{
  g_autofree guint64 *open = dh_bits_new (graph->n_nodes);
  Walk walk = { graph, self, tree, open };

  list_dominated (&walk);
  place_subtree (&walk, graph->top, 0);
  tree->first_unreachable = tree->n_places;
  place_subtree (&walk, graph->unreachable, 0);

  /* What is left are dead rings that lead to no joint. */
  DH_BITS_FOR_EACH (node, open, graph->n_nodes)
    if (take_if_open (open, node))
      place_subtree (&walk, node, tree->first_unreachable);
  dh_flow_graph_free (walk.listed);
}
