/* Dominators of a plain directed graph, in nearly linear time whatever its shape. */
#pragma once

#include <glib.h>

/* In place of a dominator: the vertex is entered by a single edge, apart from those that come from vertices
 * which it dominates. */
#define DH_FLOW_ONE_ENTRY G_MAXUINT32

typedef struct
{
  guint32 vertex;
  guint32 next;
} DhFlowEdge;

/* Vertices count from 1. Each has a list of edges that starts at edges[vertex], so that a step through the
 * graph reads one place in memory. 0 is no vertex and no edge. */
typedef struct
{
  guint32 n_vertices; /* with 0 */
  guint32 top;
  guint32
      unreachable; /* has no edges; it gets what top does not reach, whose edges to the rest are ignored */
  guint32 n_edges; /* at least n_vertices */
  DhFlowEdge *edges;
} DhFlowGraph;

/* `edges` must have room. */
static inline void
dh_flow_graph_add_edge (DhFlowGraph *self, guint32 from, guint32 to)
{
  DhFlowEdge first = self->edges[from];

  self->edges[from] = (DhFlowEdge){ to, first.vertex != 0 ? self->n_edges : 0 };
  if (first.vertex != 0)
    self->edges[self->n_edges++] = first;
}

/* The nearest dominator of each vertex other than top and unreachable. It spoils the edges. */
guint32 *dh_flow_graph_find_dominators (DhFlowGraph *self);
