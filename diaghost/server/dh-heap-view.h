/* What the heap's methods share: finding a session's heaps, and the ids by which clients name their parts. */
#pragma once

#include "diaghost/heap/dh-heap.h"
#include "diaghost/server/dh-view.h"

typedef struct
{
  char *id;
  char *path;
  gboolean is_dump;
} DhHeapEntry;

/* A session's snapshots in order, and then its dump. */
GArray *dh_heap_list_entries (DhSession *session, const DhProfile *profile);

/* The last snapshot, or the dump: whichever is preferred, else the other. NULL if there is neither. */
const DhHeapEntry *dh_heap_pick_entry (GArray *entries, gboolean prefer_dump);

/* The entry that a parameter names. NULL without an error if the parameter is absent. */
const DhHeapEntry *dh_heap_find_entry (GArray *entries, DhCall *call, const char *param, GError **error);

/* A snapshot's census, which lives as long as the session. */
const DhHeapGraph *dh_heap_get_census (DhSession *session, const DhHeapEntry *entry, DhCensusKind kind,
                                       const DhProgress *progress, GError **error);

typedef struct
{
  GArray *entries;
  const DhHeapEntry *entry;
  DhHeap *heap;
  const DhHeapGraph *graph;
} DhHeapView;

/* Finds the entry that `snapshot` names, and writes the result's `snapshot`. */
gboolean dh_heap_view_select (DhHeapView *self, DhCall *call, DhView *view, gboolean prefer_dump,
                              GError **error);

/* Opens that entry's heap, and writes `notes`. */
gboolean dh_heap_view_open (DhHeapView *self, DhCall *call, GError **error);

/* Both at once, for a method, which has no DhView yet. Read other parameters first. */
gboolean dh_heap_view_init (DhHeapView *self, DhCall *call, gboolean prefer_dump, GError **error);
void dh_heap_view_clear (DhHeapView *self);

/* A type's id is the runtime's, so it is the same in every snapshot and in the dump of one process. */
#define DH_HEAP_ID_SIZE 20
const char *dh_heap_format_address (guint64 address, char id[DH_HEAP_ID_SIZE]);
const char *dh_heap_format_type_id (const DhHeapType *type, guint32 index, char id[DH_HEAP_ID_SIZE]);

/* Both give DH_HEAP_NONE with an error. A type may also be given by its name, if no other has that. */
guint32 dh_heap_view_find_type (const DhHeapView *self, const char *id, GError **error);
guint32 dh_heap_view_find_object (const DhHeapView *self, const char *address, GError **error);

void dh_heap_write_notes (DhJson *json, const DhHeapGraph *graph);

/* Writes a row's `name`, `kind` and, for objects, `typeId`. */
void dh_heap_write_type (DhJson *json, const DhHeapGraph *graph, guint32 type);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhHeapView, dh_heap_view_clear)
