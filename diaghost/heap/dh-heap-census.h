/* A census is a graph without nodes: it has only the types, with their counts and bytes, and the notes. It is
 * small, so it is kept when its heap is not. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"

DhHeapGraph *dh_heap_census_new (const DhHeapGraph *graph);

GBytes *dh_heap_census_pack (const DhHeapGraph *census);

/* NULL if the bytes are no census. */
DhHeapGraph *dh_heap_census_unpack (GBytes *bytes);
