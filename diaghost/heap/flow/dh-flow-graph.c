#include "diaghost/heap/flow/dh-flow-graph.h"

static DhFlowGraph *
allocate (guint32 n_nodes, guint32 n_edges)
{
  DhFlowGraph graph = { n_nodes, DH_HEAP_ZEROS (guint32, n_nodes + 1), DH_HEAP_ZEROS (guint32, n_edges) };

  return g_memdup2 (&graph, sizeof graph);
}

/* From how many edges each node has to where they end. */
static void
add_up_counts (DhFlowGraph *self)
{
  for (guint32 node = 0, sum = 0, n_nodes = self->n_nodes; node <= n_nodes; node++)
    self->firsts[node] = sum += self->firsts[node];
}

DhFlowGraph *
dh_flow_graph_new (guint32 n_nodes, const DhFlowEdge *edges, guint32 n_edges)
{
  DhFlowGraph *self = allocate (n_nodes, n_edges);

  for (guint32 i = 0; i < n_edges; i++)
    self->firsts[edges[i].from]++;
  add_up_counts (self);
  for (guint32 i = 0; i < n_edges; i++)
    self->targets[--self->firsts[edges[i].from]] = edges[i].to;
  return self;
}

DhFlowGraph *
dh_flow_graph_new_reversed (const DhFlowGraph *graph)
{
  guint32 n_nodes = graph->n_nodes, n_edges = graph->firsts[n_nodes];
  DhFlowGraph *self = allocate (n_nodes, n_edges);

  for (guint32 edge = 0; edge < n_edges; edge++)
    self->firsts[graph->targets[edge]]++;
  add_up_counts (self);
  for (guint32 node = 0, edge = 0; node < n_nodes; node++)
    for (guint32 end = graph->firsts[node + 1]; edge < end; edge++)
      self->targets[--self->firsts[graph->targets[edge]]] = node;
  return self;
}

void
dh_flow_graph_free (DhFlowGraph *self)
{
  g_free (self->firsts);
  g_free (self->targets);
  g_free (self);
}
