/* A file that holds a heap: a snapshot, a .gcdump or a core dump. Each thing that is derived from it is made
 * when it is first asked for, once, and lives as long as the DhHeap. Any thread may ask. */
#pragma once

#include "diaghost/heap/dh-heap-paths.h"
#include "diaghost/heap/dump/dh-dump.h"

/* The key of the session's info that says its trace file is a heap. */
#define DH_INFO_HEAP "heapSnapshot"

typedef struct _DhHeap DhHeap;

/* Heaps are large and a session may have any number, so only the last few that were opened stay loaded. */
DhHeap *dh_heap_open (const char *path, const DhProgress *progress, GError **error);
void dh_heap_unref (DhHeap *self);

/* Lets go of the heaps at or under path. */
void dh_heap_forget (const char *path);

typedef enum
{
  DH_CENSUS_ALONE,         /* much cheaper than opening a snapshot */
  DH_CENSUS_KEEPING_HEAP,  /* for a heap that is likely to be asked for next */
  DH_CENSUS_WITH_RETAINED, /* keeps it too */
} DhCensusKind;

DhHeapGraph *dh_heap_read_census (const char *path, DhCensusKind kind, const DhProgress *progress,
                                  GError **error);

const DhHeapGraph *dh_heap_get_graph (DhHeap *self);

/* NULL unless the file is a core dump. */
const DhDump *dh_heap_get_dump (DhHeap *self);

const DhHeapDominators *dh_heap_get_dominators (DhHeap *self);
const DhHeapTypeTree *dh_heap_get_dominator_tree (DhHeap *self);
const DhHeapTypeChildren *dh_heap_get_dominator_children (DhHeap *self);
const DhHeapTypeTree *dh_heap_get_paths (DhHeap *self);
const DhFlowGraph *dh_heap_get_referrers (DhHeap *self);

/* An array of DhHeapFinding: see dh_heap_inspect (). */
const GArray *dh_heap_get_findings (DhHeap *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeap, dh_heap_unref)
