/* Looks for the usual faults of a heap, and says what it saw. */
#pragma once

#include "diaghost/heap/dh-heap-dominators.h"
#include "diaghost/heap/dump/dh-dump.h"

typedef struct
{
  const char *kind; /* the protocol's name, such as "eventHandlers" */
  guint32 type;
  guint32 example; /* a node, or DH_HEAP_NONE */
  guint64 count;
  guint64 bytes; /* what mending it would save */
  char *evidence;
} DhHeapFinding;

/* An array of DhHeapFinding about one heap. dump may be NULL. */
GArray *dh_heap_inspect (const DhHeapGraph *graph, const DhHeapDominators *dominators, const DhDump *dump);

/* The same about the types of the census graph that had more objects in each snapshot than in the one before.
 * earlier holds the censuses of the snapshots before it, the oldest first. That one and graph have retained
 * sizes. */
GArray *dh_heap_inspect_growth (GPtrArray *earlier, const DhHeapGraph *graph);
