/* What the inspections share: adding up objects, and turning the largest sums into findings. */
#pragma once

#include "diaghost/heap/inspections/dh-heap-inspections.h"

#define DH_HEAP_MAX_FINDINGS 20 /* of a kind */

/* Objects with one fault: of one type, or with one text. */
typedef struct
{
  guint32 example;
  guint32 holder;
  guint64 count;
  guint64 bytes;
} DhHeapTally;

void dh_heap_tally_add (DhHeapTally *self, guint32 node, guint64 bytes);

/* Moves the tallies worth a finding to the front, the largest first, and returns their number. */
gsize dh_heap_tallies_select (DhHeapTally *tallies, gsize n_tallies, guint64 min_bytes);

GArray *dh_heap_findings_new (void);

/* The evidence is the tally's count, and then the formatted text. */
void dh_heap_findings_add (GArray *findings, const DhHeapGraph *graph, const char *kind,
                           const DhHeapTally *tally, const char *format, ...) G_GNUC_PRINTF (5, 6);

void dh_heap_find_subscribers (GArray *findings, const DhHeapGraph *graph,
                               const DhHeapDominators *dominators);
void dh_heap_find_long_finalizer_queue (GArray *findings, const DhHeapGraph *graph,
                                        const DhHeapDominators *dominators);
void dh_heap_find_waste (GArray *findings, const DhHeapGraph *graph, const DhHeapDominators *dominators,
                         const DhDump *dump);
