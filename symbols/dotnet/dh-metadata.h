/* The tables and heaps of ECMA-335 metadata, which assemblies and portable PDBs both use.
 *
 * Rows count from 1. No index is trusted: a cell that does not exist reads as 0, a string as "" and a blob as
 * empty. */
#pragma once

#include "base/dh-slice.h"

#define DH_METADATA_MAGIC "BSJB"
#define DH_PDB_ID_SIZE 20

#define DH_TOKEN_TABLE(token) ((guint32) (token) >> 24)
#define DH_TOKEN_ROW(token) (0xFFFFFF & (guint32) (token))
#define DH_TOKEN(table, row) ((guint32) (table) << 24 | (row))

typedef struct _DhMetadata DhMetadata;

typedef enum
{
  DH_METADATA_TYPE_REF = 0x01,
  DH_METADATA_TYPE_DEF = 0x02,
  DH_METADATA_FIELD = 0x04,
  DH_METADATA_METHOD_DEF = 0x06,
  DH_METADATA_NESTED_CLASS = 0x29,
  DH_METADATA_DOCUMENT = 0x30,
  DH_METADATA_METHOD_DEBUG = 0x31,
  DH_METADATA_STATE_MACHINE = 0x36,
} DhMetadataTable;

/* The bytes of @root must outlive the result. */
DhMetadata *dh_metadata_new (DhReader root, GError **error);
void dh_metadata_free (DhMetadata *self);

guint32 dh_metadata_get_n_rows (DhMetadata *self, DhMetadataTable table);
guint32 dh_metadata_get_cell (DhMetadata *self, DhMetadataTable table, guint32 row, guint column);

/* The last row whose cell in a sorted column is at most @value, or 0. */
guint32 dh_metadata_bisect (DhMetadata *self, DhMetadataTable table, guint column, guint32 value);

const char *dh_metadata_get_string (DhMetadata *self, guint32 index); /* valid UTF-8 */
DhReader dh_metadata_get_blob (DhMetadata *self, guint32 index);

/* DH_PDB_ID_SIZE bytes; NULL unless this is a portable PDB. */
const guint8 *dh_metadata_get_pdb_id (DhMetadata *self);

/* The compressed integers of blobs. */
guint32 dh_metadata_read_unsigned (DhReader *reader);
gint32 dh_metadata_read_signed (DhReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhMetadata, dh_metadata_free)
