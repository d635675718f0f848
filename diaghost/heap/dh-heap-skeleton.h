/* The part of a heap whose dominators take work to find.
 *
 * An object with one referrer has that for its dominator. What is left are the joints: objects with several
 * referrers or none, and those where the ways to two joints part. The chains between them shrink to single
 * edges.
 *
 *   Entry[] - Order - Line[] - Line - Product       Entry[] = Product
 *           \ Order - Line[] - Line /
 */
#pragma once

#include "base/dh-bits.h"
#include "diaghost/heap/dh-heap-dominators.h"

typedef struct
{
  guint64 *joints;    /* a set of nodes */
  guint32 *ranks;     /* of `joints` */
  DhFlowGraph *graph; /* its nodes are the joints' ranks */
} DhHeapSkeleton;

/* `scratch` has room for a number a node. */
void dh_heap_skeleton_init (DhHeapSkeleton *self, const DhHeapGraph *graph, guint32 *scratch);
void dh_heap_skeleton_clear (DhHeapSkeleton *self);

/* Fills in the nodes and parents of the whole heap's dominator tree, in depth-first order. */
void dh_heap_skeleton_grow_tree (const DhHeapSkeleton *self, const DhHeapGraph *graph,
                                 DhHeapDominators *tree);

static inline guint32
dh_heap_skeleton_rank (const DhHeapSkeleton *self, guint32 joint)
{
  return dh_bits_rank (self->joints, self->ranks, joint);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhHeapSkeleton, dh_heap_skeleton_clear)
