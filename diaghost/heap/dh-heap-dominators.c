/* Dominators are computed for the skeleton alone. One walk then lays out the whole tree: it follows the
 * references to nodes that have one way in, and takes every other node from a list at its dominator. */

#include "diaghost/heap/dh-heap-dominators.h"

#include "diaghost/heap/dh-heap-skeleton.h"

#define LOOK_AHEAD 8

typedef struct
{
  const DhHeapGraph *graph;
  DhHeapDominators *tree;
  DhHeapSkeleton *skeleton; /* its edges now lead from a joint to the nodes that it takes, plus 1 */
  guint64 *open;            /* the nodes that go to the first one that refers to them, until it does */
} Walk;

static void
list_dominated (Walk *self)
{
  const DhHeapGraph *graph = self->graph;
  DhFlowGraph *flow = &self->skeleton->flow;
  g_autofree guint32 *dominators = dh_flow_graph_find_dominators (flow);
  const guint64 *joints = self->skeleton->joints;

  for (gsize i = 0; i < dh_bits_count_words (graph->n_nodes); i++)
    self->open[i] = ~joints[i];
  memset (flow->edges, 0, flow->n_vertices * sizeof *flow->edges);
  flow->n_edges = flow->n_vertices;

  for (guint32 node = 0, vertex = 1; (node = dh_bits_next (joints, graph->n_nodes, node)) < graph->n_nodes;
       node++, vertex++)
    if (node == graph->top || node == graph->unreachable)
      continue;
    else if (dominators[vertex] == DH_FLOW_ONE_ENTRY)
      dh_bits_add (self->open, node);
    else
      dh_flow_graph_add_edge (flow, dominators[vertex], node + 1);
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

/* Each node either has its place or waits for it, so those that wait fit in the far end of the tree. */
static void
place_subtree (Walk *self, guint32 node, guint32 parent)
{
  const guint32 *firsts = self->graph->first_edges, *edges = self->graph->edges;
  const DhFlowGraph *flow = &self->skeleton->flow;
  guint32 *nodes = self->tree->nodes, *parents = self->tree->parents;
  guint32 place = self->tree->n_places, end = self->graph->n_nodes, waiting = end;

  for (;; place++)
    {
      guint32 next = DH_HEAP_NONE;

      nodes[place] = node;
      parents[place] = parent;
      if (dh_bits_has (self->skeleton->joints, node))
        for (guint32 edge = dh_heap_skeleton_get_vertex (self->skeleton, node); flow->edges[edge].vertex != 0;
             edge = flow->edges[edge].next)
          {
            nodes[--waiting] = flow->edges[edge].vertex - 1;
            parents[waiting] = place;
          }
      for (guint32 edge = firsts[node + 1], first = firsts[node]; edge-- > first;)
        if (take_if_open (self->open, edges[edge]))
          {
            if (next != DH_HEAP_NONE)
              {
                nodes[--waiting] = next;
                parents[waiting] = place;
              }
            next = edges[edge];
          }

      if (next == DH_HEAP_NONE && waiting == end)
        break;
      /* The objects in a collection seldom lie near what they refer to. */
      if (next == DH_HEAP_NONE && end - waiting > 2 * LOOK_AHEAD && firsts[end] > 0)
        {
          __builtin_prefetch (&firsts[guess_first_target (self->graph, nodes[waiting + 2 * LOOK_AHEAD])]);
          __builtin_prefetch (&edges[firsts[guess_first_target (self->graph, nodes[waiting + LOOK_AHEAD])]]);
        }
      parent = next != DH_HEAP_NONE ? place : parents[waiting];
      node = next != DH_HEAP_NONE ? next : nodes[waiting++];
    }
  self->tree->n_places = place + 1;
}

static void
place_all (Walk *self)
{
  const DhHeapGraph *graph = self->graph;

  place_subtree (self, graph->top, 0);
  self->tree->first_unreachable = self->tree->n_places;
  place_subtree (self, graph->unreachable, 0);

  /* What is left are dead rings that lead to no joint. */
  for (guint32 node = 0; (node = dh_bits_next (self->open, graph->n_nodes, node)) < graph->n_nodes;)
    if (take_if_open (self->open, node))
      place_subtree (self, node, self->tree->first_unreachable);
}

/* A node that is inside no other of its type, while the walk is inside it. */
typedef struct
{
  guint32 place;
  guint32 type;
  guint64 bytes_before;
} Outermost;

static void
sum_types (DhHeapDominators *self, const DhHeapGraph *graph)
{
  g_autofree Outermost *stack = g_new (Outermost, graph->types->len);
  g_autofree gboolean *is_inside = g_new0 (gboolean, graph->types->len);
  guint64 *sums = self->type_retained = g_new0 (guint64, graph->types->len), bytes = 0;
  guint32 depth = 0;

  for (guint32 place = 0; place < self->n_places; place++)
    {
      guint32 node = self->nodes[place], type = graph->node_types[node];
      guint32 ahead = self->nodes[MIN (place + 6 * LOOK_AHEAD, self->n_places - 1)];

      __builtin_prefetch (&graph->node_types[ahead]);
      __builtin_prefetch (&graph->sizes[ahead]);
      for (; depth > 0 && stack[depth - 1].place > self->parents[place]; depth--)
        {
          sums[stack[depth - 1].type] += bytes - stack[depth - 1].bytes_before;
          is_inside[stack[depth - 1].type] = FALSE;
        }
      if (!is_inside[type])
        {
          stack[depth++] = (Outermost){ place, type, bytes };
          is_inside[type] = TRUE;
        }
      bytes += dh_heap_graph_size_of (graph, node);
    }
  while (depth-- > 0)
    sums[stack[depth].type] += bytes - stack[depth].bytes_before;
}

DhHeapDominators *
dh_heap_dominators_new (const DhHeapGraph *graph)
{
  DhHeapDominators *self = g_new0 (DhHeapDominators, 1);
  g_autofree guint64 *open = dh_bits_new (graph->n_nodes);
  g_auto (DhHeapSkeleton) skeleton = { 0 };
  Walk walk = { graph, self, &skeleton, open };

  self->parents = DH_HEAP_ZEROS (guint32, graph->n_nodes);
  dh_heap_skeleton_init (&skeleton, graph, self->parents);
  list_dominated (&walk);
  self->nodes = DH_HEAP_ZEROS (guint32, graph->n_nodes);
  place_all (&walk);
  sum_types (self, graph);
  return self;
}

void
dh_heap_dominators_sum_objects (DhHeapDominators *self, const DhHeapGraph *graph)
{
  self->retained = DH_HEAP_ZEROS (guint64, self->n_places);
  for (guint32 place = self->n_places; place-- > 0;)
    {
      self->retained[place] += dh_heap_graph_size_of (graph, self->nodes[place]);
      if (place > 0)
        self->retained[self->parents[place]] += self->retained[place];
    }
}

void
dh_heap_dominators_free (DhHeapDominators *self)
{
  g_free (self->nodes);
  g_free (self->parents);
  g_free (self->retained);
  g_free (self->type_retained);
  g_free (self);
}

guint32
dh_heap_dominators_find (const DhHeapDominators *self, guint32 node)
{
  guint32 place = 0;

  while (self->nodes[place] != node)
    place++;
  return place;
}
