/* Who keeps whom alive. A node dominates another if every path from the roots to that one passes through it,
 * and it retains the bytes of all that it dominates, itself included.
 *
 * What no root reaches hangs under the graph's unreachable marker, and its references to live objects count
 * for nothing. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"

typedef struct
{
  /* The tree, numbered so that parents come first. Place 0 is the graph's top. */
  guint32 n_places;          /* the number of nodes */
  guint32 *nodes;            /* by place */
  guint32 *parents;          /* by place, a place */
  guint64 *retained;         /* by place; NULL until the objects are summed */
  guint32 first_unreachable; /* the marker's place; the places after it are those of unreachable nodes */

  /* By type: what its instances retain. An instance inside another is counted once. */
  guint64 *type_retained;
} DhHeapDominators;

DhHeapDominators *dh_heap_dominators_new (const DhHeapGraph *graph);
void dh_heap_dominators_free (DhHeapDominators *self);

/* Fills in `retained`, which a list of types can do without. */
void dh_heap_dominators_sum_objects (DhHeapDominators *self, const DhHeapGraph *graph);

/* It scans, so it is for a single look-up. */
guint32 dh_heap_dominators_find (const DhHeapDominators *self, guint32 node);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapDominators, dh_heap_dominators_free)
