/* A PE file (.dll or .exe), as far as symbols need it: its sections, its data directories and its debug
 * entries. */
#pragma once

#include "base/dh-mapped-file.h"
#include "base/dh-slice.h"

#define DH_PDB_GUID_SIZE 16

typedef struct _DhPe DhPe;

typedef enum
{
  DH_PE_DIRECTORY_DEBUG = 6,
  DH_PE_DIRECTORY_CLI = 14,
} DhPeDirectory;

/* The PDB that was written with the file. */
typedef struct
{
  guint8 guid[DH_PDB_GUID_SIZE];
  guint32 age;
  guint32 stamp; /* the last four bytes of a portable PDB's id */
  gboolean is_portable;
  const char *path; /* where it was built; belongs to the DhPe */
} DhPdbReference;

DhPe *dh_pe_new (GBytes *bytes, GError **error);
void dh_pe_free (DhPe *self);

/* Whether its file is mapped, and has been written to since. */
gboolean dh_pe_has_changed (DhPe *self);

guint16 dh_pe_get_machine (DhPe *self);

/* From @rva to the end of its section; empty if no section has it. */
DhReader dh_pe_at (DhPe *self, guint32 rva);

/* Reads an RVA and a size from @reader, and gives those bytes. */
DhReader dh_pe_read_range (DhPe *self, DhReader *reader);
DhReader dh_pe_get_directory (DhPe *self, DhPeDirectory directory);

gboolean dh_pe_offset_to_rva (DhPe *self, guint64 file_offset, guint32 *out_rva);
gboolean dh_pe_get_pdb_reference (DhPe *self, DhPdbReference *out_reference);

/* The portable PDB inside the file, inflated, or NULL. */
GBytes *dh_pe_get_embedded_pdb (DhPe *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhPe, dh_pe_free)
