/* A heap snapshot as the .NET runtime sends it: a nettrace stream in which one forced collection lists every
 * type, root, object and reference. A stream that lost anything is an error, never a smaller heap. */
#pragma once

#include "diaghost/heap/dh-heap-builder.h"

/* The runtime provider's keywords that force that collection, at the verbose level. */
#define DH_HEAP_SNAPSHOT_KEYWORDS 0x1980001

typedef struct _DhHeapEvents DhHeapEvents;

/* n_bytes is the length of the stream, or 0 if that is not known. */
DhHeapEvents *dh_heap_events_new (DhHeapDetail detail, guint64 n_bytes);
void dh_heap_events_free (DhHeapEvents *self);

gboolean dh_heap_events_feed (DhHeapEvents *self, const guint8 *data, gsize len, GError **error);

/* Ends the stream. It fails with DH_ERROR_TRUNCATED if the runtime dropped events, and with
 * DH_ERROR_NOT_FOUND if it never walked its heap. */
gboolean dh_heap_events_end (DhHeapEvents *self, GError **error);

/* After the end: how long the collection held the program. */
gint64 dh_heap_events_get_pause_ns (DhHeapEvents *self);

/* After the end: see dh_heap_names_find (). */
GKeyFile *dh_heap_events_find_names (DhHeapEvents *self, const char *file_system_root);

/* After the end, and once. names may be NULL. */
DhHeapGraph *dh_heap_events_build (DhHeapEvents *self, GKeyFile *names, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapEvents, dh_heap_events_free)
