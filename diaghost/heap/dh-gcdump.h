/* The .gcdump files of dotnet-gcdump, PerfView and Visual Studio. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"
#include "diaghost/import/dh-input.h"

gboolean dh_gcdump_sniff (const guint8 *head, gsize len);

/* The addresses are half of the file and no list of types needs them, so they are a second step. */
DhHeapGraph *dh_gcdump_read (DhInput *input, guint64 *out_addresses_offset, GError **error);
gboolean dh_gcdump_read_addresses (DhInput *input, guint64 offset, DhHeapGraph *graph, GError **error);
