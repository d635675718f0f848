/* profile.db: a builder's contents in SQLite, as compressed blocks that are only ever added or dropped.
 * One writer commits revisions while any number of readers catch up. docs/sessions.md has the schema.
 */
#pragma once

#include "diaghost/model/dh-builder.h"

typedef struct _DhStoreWriter DhStoreWriter;

typedef enum
{
  DH_STORE_LIVE,    /* new; read while it grows, and safe against a crash */
  DH_STORE_ONE_OFF, /* new; written in one commit under a temporary name */
  DH_STORE_RESUME,  /* exists, and `builder` was loaded from it */
} DhStoreMode;

/* `builder` must outlive the writer. */
DhStoreWriter *dh_store_writer_new (const char *path, DhStoreMode mode, DhBuilder *builder, GError **error);

/* Saves a revision. Unless the mode is one-off, the builder then lets go of the rows that were saved. */
gboolean dh_store_writer_commit (DhStoreWriter *self, GError **error);

/* Text that goes with a path. */
typedef enum
{
  DH_ATTACHED_SOURCE,      /* a source file's text */
  DH_ATTACHED_ORIGIN,      /* what an index was made from */
  DH_ATTACHED_SOURCE_HASH, /* in place of a text that was left out */
} DhAttachedKind;

gboolean dh_store_writer_attach (DhStoreWriter *self, DhAttachedKind kind, const char *path, const char *text,
                                 GError **error);

/* Leaves one plain file, which opens in a read-only folder too. */
gboolean dh_store_writer_finish (DhStoreWriter *self, GError **error);
void dh_store_writer_free (DhStoreWriter *self);

typedef struct _DhStoreReader DhStoreReader;

/* `builder` must be new, and outlive the reader. */
DhStoreReader *dh_store_reader_new (const char *path, DhBuilder *builder);
void dh_store_reader_free (DhStoreReader *self);

/* Adds what was committed since the last call. After DH_ERROR_BAD_FILE the builder is of no more use. */
gboolean dh_store_reader_catch_up (DhStoreReader *self, gboolean *out_changed, GError **error);

/* The duration so far, without loading anything else; 0 if the database cannot be read. */
gint64 dh_store_peek_duration_ns (const char *database);

/* The paths that have text of this kind, as a set. Empty if the database cannot be read. */
GHashTable *dh_store_list_attached (const char *database, DhAttachedKind kind);
char *dh_store_dup_attached (const char *database, DhAttachedKind kind, const char *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhStoreWriter, dh_store_writer_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhStoreReader, dh_store_reader_free)
