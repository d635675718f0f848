/* Makes a heap graph out of what a runtime reports: objects, references and roots, all by address and in any
 * order. Addresses are matched up at the end. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"

typedef struct _DhHeapBuilder DhHeapBuilder;

typedef enum
{
  DH_HEAP_WHOLE_GRAPH,
  DH_HEAP_CENSUS, /* checks the same, but keeps only counts */
} DhHeapDetail;

DhHeapBuilder *dh_heap_builder_new (DhHeapDetail detail);
void dh_heap_builder_free (DhHeapBuilder *self);

/* Makes room at the start, which is faster than growing. Room that stays unused costs no memory. */
void dh_heap_builder_reserve (DhHeapBuilder *self, guint64 n_objects, guint64 n_references);

/* The graph so far, for its types. */
DhHeapGraph *dh_heap_builder_get_graph (DhHeapBuilder *self);

/* The type with this runtime id. A new one has a stand-in name until it is renamed. */
guint32 dh_heap_builder_intern_type (DhHeapBuilder *self, guint64 runtime_id);
void dh_heap_builder_name_type (DhHeapBuilder *self, guint32 type, const char *name, const char *module);

/* References are one stream, apart from the objects: each object takes the next n_references of it. */
void dh_heap_builder_add_object (DhHeapBuilder *self, guint64 address, guint64 size, guint32 type,
                                 guint64 n_references);
void dh_heap_builder_add_reference (DhHeapBuilder *self, guint64 target);

/* target may point into an object. Roots of one name are one node, but each static is its own. slot is where
 * a static is stored, or 0: the runtime's array of statics must not count as a second holder. */
void dh_heap_builder_add_root (DhHeapBuilder *self, DhHeapKind kind, const char *name, guint64 target,
                               guint64 slot);

/* value lives as long as key does. */
void dh_heap_builder_add_dependent (DhHeapBuilder *self, guint64 key, guint64 value);

/* Fails if the objects and the references do not add up, or are too many. */
DhHeapGraph *dh_heap_builder_finish (DhHeapBuilder *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapBuilder, dh_heap_builder_free)
