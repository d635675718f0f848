/* The part of a heap whose dominators take work to find.
 *
 * Most objects have one referrer, which is then their dominator. What is left are the joints: objects with
 * several referrers or none, and those where the ways to two joints part. The chains between them shrink to
 * single edges.
 *
 *   Cache - Entry[] - Order - Line[] - Line - Product       Entry[] = Product
 *                   \ Order - Line[] - Line /
 */
#pragma once

#include "diaghost/heap/dh-flow-graph.h"
#include "diaghost/heap/dh-heap-bits.h"
#include "diaghost/heap/dh-heap-graph.h"

typedef struct
{
  guint64 *joints;      /* by node */
  guint32 *first_joint; /* by word of `joints`: the vertex of its first */

  /* Its vertices are the joints in the order of their nodes. It has room for one more edge to each. */
  DhFlowGraph flow;
} DhHeapSkeleton;

/* `scratch` has a number for each node. */
void dh_heap_skeleton_init (DhHeapSkeleton *self, const DhHeapGraph *graph, guint32 *scratch);
void dh_heap_skeleton_clear (DhHeapSkeleton *self);

static inline guint32
dh_heap_skeleton_get_vertex (const DhHeapSkeleton *self, guint32 joint)
{
  return self->first_joint[joint / 64] +
         dh_bits_count (self->joints[joint / 64] & (dh_bits_mask (joint) - 1));
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhHeapSkeleton, dh_heap_skeleton_clear)
