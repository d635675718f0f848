#include "diaghost/heap/dh-heap-dominators.h"

#include "diaghost/heap/dh-heap-skeleton.h"

#define LOOK_AHEAD 48

/* With more references an object than this, a heap's skeleton is too much of it to be worth making. */
#define MAX_SPARSE_DEGREE 1.5

/* Chains the places in a depth-first order of the dominator tree, by putting each right after its parent. The
 * last leads back to 0. */
static void
chain_places (const DhHeapDominators *self, guint32 *next)
{
  next[0] = 0;
  for (guint32 place = 1; place < self->n_places; place++)
    {
      next[place] = next[self->parents[place]];
      next[self->parents[place]] = place;
    }
}

/* A node that is inside no other of its type, while the walk is inside it. */
typedef struct
{
  guint32 place;
  guint32 type;
  guint64 bytes_before;
} Outermost;

static inline guint32
follow (const DhHeapDominators *self, const guint32 *next, guint32 place)
{
  return next != NULL ? next[place] : MIN (place + 1, self->n_places - 1);
}

/* `next` is NULL if the places are in depth-first order. */
static void
sum_types (DhHeapDominators *self, const DhHeapGraph *graph, const guint32 *next)
{
  g_autofree Outermost *stack = g_new (Outermost, graph->types->len);
  g_autofree gboolean *is_inside = g_new0 (gboolean, graph->types->len);
  guint64 *sums = self->type_retained = g_new0 (guint64, graph->types->len), bytes = 0;
  guint32 depth = 0, ahead = 0;

  for (guint i = 0; i < LOOK_AHEAD; i++)
    ahead = follow (self, next, ahead);
  for (guint32 i = 0, place = 0; i < self->n_places;
       i++, place = follow (self, next, place), ahead = follow (self, next, ahead))
    {
      guint32 node = self->nodes[place], type = graph->node_types[node];

      __builtin_prefetch (&graph->node_types[self->nodes[ahead]]);
      __builtin_prefetch (&graph->sizes[self->nodes[ahead]]);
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

static void
fill_from_skeleton (DhHeapDominators *self, const DhHeapGraph *graph)
{
  g_auto (DhHeapSkeleton) skeleton = { 0 };

  dh_heap_skeleton_init (&skeleton, graph, self->parents);
  dh_heap_skeleton_grow_tree (&skeleton, graph, self);
  sum_types (self, graph, NULL);
}

static void
fill_directly (DhHeapDominators *self, const DhHeapGraph *graph)
{
  g_autofree guint32 *scratch = DH_HEAP_ZEROS (guint32, graph->n_nodes);
  g_autofree guint64 *entered_once = dh_bits_new (graph->n_nodes);
  DhFlowGraph flow = dh_heap_graph_get_flow (graph);
  DhFlowTree tree = { graph->top, graph->unreachable, self->nodes, self->parents };

  dh_flow_graph_find_dominators (&flow, &tree, scratch, entered_once);
  self->n_places = graph->n_nodes;
  self->first_unreachable = tree.first_unreachable;
  chain_places (self, scratch);
  sum_types (self, graph, scratch);
}

DhHeapDominators *
dh_heap_dominators_new (const DhHeapGraph *graph)
{
  DhHeapDominators *self = g_new0 (DhHeapDominators, 1);

  self->nodes = DH_HEAP_ZEROS (guint32, graph->n_nodes);
  self->parents = DH_HEAP_ZEROS (guint32, graph->n_nodes);
  if (graph->first_edges[graph->n_nodes] < MAX_SPARSE_DEGREE * graph->n_nodes)
    fill_from_skeleton (self, graph);
  else
    fill_directly (self, graph);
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
