/* A plain directed graph, and its dominators in nearly linear time whatever its shape. */
#pragma once

#include "diaghost/heap/dh-heap-array.h"

typedef struct
{
  guint32 n_nodes;
  guint32 *firsts; /* node i's targets are targets[firsts[i] .. firsts[i + 1]) */
  guint32 *targets;
} DhFlowGraph;

typedef struct
{
  guint32 from;
  guint32 to;
} DhFlowEdge;

/* In both, a node's edges end up with the last one first. */
DhFlowGraph *dh_flow_graph_new (guint32 n_nodes, const DhFlowEdge *edges, guint32 n_edges);
DhFlowGraph *dh_flow_graph_new_reversed (const DhFlowGraph *graph);
void dh_flow_graph_free (DhFlowGraph *self);

/* A tree of all nodes. A place is a node's number in it: parents come first, and the top is 0. What the top
 * does not reach hangs under the node `unreachable`, and its edges to the rest count for nothing. */
typedef struct
{
  guint32 top;
  guint32 unreachable; /* a node without edges */

  /* The results. The arrays must have room for every node. */
  guint32 *nodes;            /* by place */
  guint32 *parents;          /* by place, a place */
  guint32 first_unreachable; /* the place of `unreachable` */
} DhFlowTree;

/* The tree of a depth-first search. `places` gets each node's. */
void dh_flow_graph_search (const DhFlowGraph *self, DhFlowTree *tree, guint32 *places);

/* The dominator tree. `scratch` has room for a number a node. `entered_once`, a set of places, gets those
 * with a single edge into them, not counting the edges from what they dominate. */
void dh_flow_graph_find_dominators (const DhFlowGraph *self, DhFlowTree *tree, guint32 *scratch,
                                    guint64 *entered_once);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhFlowGraph, dh_flow_graph_free)
