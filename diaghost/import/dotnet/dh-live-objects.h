/* Follows the objects of one .NET process through its collections, to tell which are still alive and what
 * each collection freed. The runtime never says that an object died: it says which ranges of the heap it
 * collects, and which ranges survived or moved. An object in a collected range and in no other has died.
 *
 * It fills the metrics allocatedBytes, allocatedObjects, liveBytes and liveObjects, and the tables
 * `allocations`, `gcFreed` and `gcObjects`. Call it in time order. */
#pragma once

#include "diaghost/model/dh-builder.h"

typedef struct _DhLiveObjects DhLiveObjects;

typedef struct
{
  gint64 time_ns;
  guint32 thread;
  guint32 stack; /* without the type, which becomes its last frame */
  const char *type;
  guint64 address; /* 0 when its fate will not be told: then it only counts as allocated */
  double bytes;    /* what it stands for: for a sample, more than itself */
  double objects;  /* NAN when unknown */
  guint64 size;    /* its own; may be 0 */
} DhAllocation;

/* With `exact`, every allocation is added, and those of one site within a millisecond share a row. */
DhLiveObjects *dh_live_objects_new (DhBuilder *builder, gboolean exact);
void dh_live_objects_free (DhLiveObjects *self);

/* Makes the metrics and tables that would otherwise appear only with their first rows. */
void dh_live_objects_expect_survivors (DhLiveObjects *self);

/* Drops all that trackers have added to the builder, or only the live metrics. Trackers that still run must
 * be made anew. */
void dh_live_objects_reset (DhBuilder *builder, gboolean only_live);

void dh_live_objects_ignore_before (DhLiveObjects *self, gint64 time_ns);
void dh_live_objects_add (DhLiveObjects *self, const DhAllocation *allocation);

/* Other collections may begin and end while a background one runs; ranges belong to the one begun last. */
void dh_live_objects_begin_gc (DhLiveObjects *self, gint64 time_ns, guint32 number, guint generation,
                               gboolean background);

/* Where a generation (3: large objects, 4: pinned) lies, with the room reserved for it. Give all the ranges
 * right after the begin. Giving them again just before the end saves time in later collections. */
void dh_live_objects_add_generation (DhLiveObjects *self, guint generation, guint64 start, guint64 length);

/* For a range that survived in place, both starts are the same. */
void dh_live_objects_add_survivors (DhLiveObjects *self, guint64 old_start, guint64 new_start,
                                    guint64 length);

void dh_live_objects_end_gc (DhLiveObjects *self, gint64 time_ns, guint32 number);

/* Writes the rows that are held back; call it before each commit. */
void dh_live_objects_flush (DhLiveObjects *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhLiveObjects, dh_live_objects_free)
