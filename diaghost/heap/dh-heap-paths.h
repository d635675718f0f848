/* Why an object is still alive: chains of references from it up to roots, merged by type. */
#pragma once

#include "diaghost/heap/dh-heap-type-tree.h"

/* One path for every node, from the roots down: the shortest from the kind of root that explains most. */
DhHeapTypeTree *dh_heap_paths_new (const DhHeapGraph *graph);

/* Some of the paths, turned round. Row 1 is what was asked about, and the leaves are roots. A row's count and
 * total are those of the objects asked about whose path goes through it. */
typedef struct
{
  DhHeapTypeTree *tree;
  guint n_paths; /* all that there are */
} DhHeapPathPage;

/* The paths of a type's instances, the one with most bytes first. paths is from dh_heap_paths_new (). */
DhHeapPathPage dh_heap_paths_of_type (const DhHeapTypeTree *paths, guint32 type, guint offset, guint limit);

/* The graph with its edges turned round. */
DhFlowGraph *dh_heap_referrers_new (const DhHeapGraph *graph);

/* The shortest path to one object from every root that reaches it, since all of them have to let go. */
DhHeapPathPage dh_heap_paths_of_object (const DhHeapGraph *graph, const DhFlowGraph *referrers, guint32 node,
                                        guint offset, guint limit);
