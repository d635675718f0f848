/* The .gcdump files of dotnet-gcdump, PerfView and Visual Studio. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"
#include "diaghost/import/dh-input.h"

gboolean dh_gcdump_sniff (const guint8 *head, gsize len);
DhHeapGraph *dh_gcdump_read (DhInput *input, GError **error);
