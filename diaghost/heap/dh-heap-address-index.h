/* Finds the object that contains an address, once for every reference of a heap. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"

typedef struct _DhHeapAddressIndex DhHeapAddressIndex;

/* Covers the nodes that graph has now. graph may grow, and must outlive the index. */
DhHeapAddressIndex *dh_heap_address_index_new (const DhHeapGraph *graph);
void dh_heap_address_index_free (DhHeapAddressIndex *self);

/* DH_HEAP_NONE if no object contains address. */
guint32 dh_heap_address_index_find (const DhHeapAddressIndex *self, guint64 address);
void dh_heap_address_index_find_all (const DhHeapAddressIndex *self, const guint64 *addresses, gsize n,
                                     guint32 *out_nodes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapAddressIndex, dh_heap_address_index_free)
