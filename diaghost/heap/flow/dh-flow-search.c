#include "base/dh-bits.h"
#include "diaghost/heap/flow/dh-flow-graph.h"

#define LOOK_AHEAD 8

/* A node that has edges left. */
typedef struct
{
  guint32 place;
  guint32 edge;
  guint32 end;
} Frame;

typedef struct
{
  const DhFlowGraph *graph;
  DhFlowTree *tree;
  guint32 *places;
  guint64 *visited;
  Frame *stack;
  guint32 n_places;
} Search;

static void
search_from (Search *self, guint32 node, guint32 parent)
{
  const guint32 *firsts = self->graph->firsts, *edges = self->graph->targets;
  guint32 *nodes = self->tree->nodes, *parents = self->tree->parents;
  guint32 n_places = self->n_places, depth = 0;
  Frame at = { parent, 0, 0 };

  for (;;)
    {
      if (!dh_bits_has (self->visited, node))
        {
          dh_bits_add (self->visited, node);
          self->places[node] = n_places;
          nodes[n_places] = node;
          parents[n_places] = at.place;
          self->stack[depth] = at;
          depth += at.edge < at.end;
          at = (Frame){ n_places++, firsts[node], firsts[node + 1] };
        }
      if (at.edge == at.end && depth == 0)
        break;
      if (at.edge == at.end)
        at = self->stack[--depth];
      if (at.end - at.edge > 2 * LOOK_AHEAD)
        {
          __builtin_prefetch (&firsts[edges[at.edge + 2 * LOOK_AHEAD]]);
          __builtin_prefetch (&edges[firsts[edges[at.edge + LOOK_AHEAD]]]);
        }
      node = edges[at.edge++];
    }
  self->n_places = n_places;
}

/* Starts with the nodes that nothing refers to, so that a dead structure keeps its shape. Dead cycles follow.
 */
static void
search_unreachable (Search *self)
{
  const DhFlowGraph *graph = self->graph;
  DhFlowTree *tree = self->tree;
  g_autofree guint64 *held = dh_bits_new (graph->n_nodes);

  tree->first_unreachable = self->n_places;
  search_from (self, tree->unreachable, 0);
  for (guint32 node = 0; node < graph->n_nodes && self->n_places < graph->n_nodes; node++)
    if (!dh_bits_has (self->visited, node))
      for (guint32 edge = graph->firsts[node]; edge < graph->firsts[node + 1]; edge++)
        dh_bits_add (held, graph->targets[edge]);

  for (int in_cycles = FALSE; in_cycles <= TRUE; in_cycles++)
    for (guint32 node = 0; node < graph->n_nodes && self->n_places < graph->n_nodes; node++)
      if (!dh_bits_has (self->visited, node) && dh_bits_has (held, node) == in_cycles)
        search_from (self, node, tree->first_unreachable);
}

void
dh_flow_graph_search (const DhFlowGraph *self, DhFlowTree *tree, guint32 *places)
{
  g_autofree guint64 *visited = dh_bits_new (self->n_nodes);
  g_autofree Frame *stack = DH_HEAP_ARRAY (Frame, self->n_nodes);
  Search search = { self, tree, places, visited, stack, 0 };

  search_from (&search, tree->top, 0);
  search_unreachable (&search);
}
