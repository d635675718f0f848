/* How the types of one heap differ from those of another. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"

typedef struct
{
  double count, bytes, retained;
} DhHeapAmount;

typedef struct
{
  const DhHeapType *type; /* the candidate's if it has the type, else the baseline's */
  guint32 index;          /* in the candidate, or DH_HEAP_NONE */
  DhHeapAmount now;
  DhHeapAmount delta;

  /* The change in the type's own bytes, plus what its added objects retain. A leak of orders shows in the
   * orders' size, in that of their payloads, and in what their list retains; this is largest for the orders.
   */
  double growth;
} DhHeapChange;

/* A DhHeapChange for each type with objects in either census, the largest growth first. Within one process
 * types are matched by the runtime's ids. Across processes only names are left to go by, so types that share
 * name and module are added up. baseline may be NULL. */
GArray *dh_heap_compare (const DhHeapGraph *baseline, const DhHeapGraph *candidate, gboolean same_process);
