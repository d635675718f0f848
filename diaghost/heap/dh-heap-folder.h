/* The heaps in a session folder, and what the recorder is asked in order to add one. */
#pragma once

#include <glib.h>

#define DH_HEAP_DUMP_FILE "full.dmp"
#define DH_HEAP_DUMP_ID "dump"

/* A table of the snapshots and dumps taken, whose first column is their id. */
#define DH_HEAP_SNAPSHOTS_TABLE "heapSnapshots"

/* The recorder's commands. Those that collect take `bufferMb`. */
#define DH_HEAP_COMMAND_SNAPSHOT "heapSnapshot"
#define DH_HEAP_COMMAND_CENSUS "heapCensus"
#define DH_HEAP_COMMAND_DUMP "heapDump"

/* The census's `types`, the most numerous first: runtime id, name, module, count, bytes. */
#define DH_HEAP_CENSUS_ROW "(tsstt)"

char *dh_heap_folder_snapshot_path (const char *folder, guint number);

/* The numbers of the snapshots, as guint, in order. */
GArray *dh_heap_folder_list (const char *folder);
