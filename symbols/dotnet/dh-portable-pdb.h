/* A portable PDB: from a method's token and an IL offset to a source line. */
#pragma once

#include "symbols/dh-place.h"
#include "symbols/dotnet/dh-metadata.h"

/* What stands for the age in its key on a symbol server. */
#define DH_PORTABLE_PDB_AGE G_MAXUINT32

typedef struct _DhPortablePdb DhPortablePdb;

DhPortablePdb *dh_portable_pdb_new (GBytes *bytes, GError **error);
DhPortablePdb *dh_portable_pdb_open (const char *path, GError **error);
void dh_portable_pdb_free (DhPortablePdb *self);

/* DH_PDB_ID_SIZE bytes, of which the first 16 are the GUID that assemblies and traces name. */
const guint8 *dh_portable_pdb_get_id (DhPortablePdb *self);

/* Sets the file and line of @place from the last sequence point at or before @il_offset that is not hidden.
 */
gboolean dh_portable_pdb_lookup (DhPortablePdb *self, guint32 method_token, guint32 il_offset,
                                 DhSourcePlace *place);

/* The method's first line; for an async method or an iterator, that of its state machine. */
gboolean dh_portable_pdb_find_start (DhPortablePdb *self, guint32 method_token, DhSourcePlace *place);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhPortablePdb, dh_portable_pdb_free)
