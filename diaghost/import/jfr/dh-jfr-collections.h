/* The rows of `gcs` while a recording is read. Several events tell of one collection, in any order. */
#pragma once

#include "diaghost/model/dh-builder.h"

typedef struct _DhJfrCollections DhJfrCollections;

DhJfrCollections *dh_jfr_collections_new (void);

/* The cells of a collection, to be filled in. It becomes a row only if it gets a reason. */
DhCell *dh_jfr_collections_get_row (DhJfrCollections *self, guint id);
void dh_jfr_collection_set_trigger (DhCell *row, const DhSample *trigger);

/* A copy of a text, for a cell. */
const char *dh_jfr_collections_keep (DhJfrCollections *self, const char *text);

/* A call of System.gc (), weighing its duration. It names no collection, and is matched by time. */
void dh_jfr_collections_add_call (DhJfrCollections *self, const DhSample *call);

/* Adds the rows, and frees it. */
void dh_jfr_collections_finish (DhJfrCollections *self, DhBuilder *builder);
