#include "symbols/dotnet/dh-pe.h"

#include <gio/gio.h>
#include <string.h>

#include "base/dh-error.h"
#include "base/dh-mapped-file.h"

#define MAGIC_DOS 0x5A4D              /* "MZ" */
#define MAGIC_PE 0x4550               /* "PE" */
#define MAGIC_PE32_PLUS 0x20B         /* a 64-bit optional header */
#define MAGIC_CODEVIEW 0x53445352     /* "RSDS" */
#define MAGIC_EMBEDDED_PDB 0x4244504D /* "MPDB" */

#define PE_HEADER_POINTER 0x3C
#define SECTION_SIZE 40
#define MAX_SECTIONS 96
#define DEBUG_ENTRY_SIZE 28
#define DEBUG_CODEVIEW 2
#define DEBUG_EMBEDDED_PDB 17
#define PORTABLE_MINOR_VERSION 0x504D
#define MAX_DEFLATE_RATIO 1032

typedef struct
{
  guint32 rva, size, offset;
} Section;

struct _DhPe
{
  GBytes *bytes;
  DhReader file, directories;
  guint16 machine;
  guint n_sections;
  Section sections[MAX_SECTIONS];
};

typedef struct
{
  guint32 stamp;
  guint16 minor_version;
  DhReader data;
} DebugEntry;

static gboolean
read_headers (DhPe *self)
{
  DhReader reader = self->file, optional;
  gboolean is_pe = dh_reader_u16 (&reader) == MAGIC_DOS;
  guint optional_size;

  dh_reader_seek (&reader, PE_HEADER_POINTER);
  dh_reader_seek (&reader, dh_reader_u32 (&reader));
  is_pe &= dh_reader_u32 (&reader) == MAGIC_PE;
  self->machine = dh_reader_u16 (&reader);
  self->n_sections = dh_reader_u16 (&reader);
  dh_reader_skip (&reader, 12);
  optional_size = dh_reader_u16 (&reader);
  dh_reader_skip (&reader, 2);
  if (!is_pe || self->n_sections > MAX_SECTIONS)
    return FALSE;

  optional = dh_reader_sub (&reader, optional_size);
  dh_reader_seek (&optional, dh_reader_u16 (&optional) == MAGIC_PE32_PLUS ? 112 : 96);
  self->directories = dh_reader_sub (&optional, dh_reader_left (&optional));

  for (guint i = 0; i < self->n_sections; i++)
    {
      DhReader section = dh_reader_sub (&reader, SECTION_SIZE);

      dh_reader_skip (&section, 12); /* name and size in memory */
      self->sections[i].rva = dh_reader_u32 (&section);
      self->sections[i].size = dh_reader_u32 (&section);
      self->sections[i].offset = dh_reader_u32 (&section);
    }

  return !reader.failed && !optional.failed;
}

DhPe *
dh_pe_new (GBytes *bytes, GError **error)
{
  g_autoptr (DhPe) self = g_new0 (DhPe, 1);

  self->bytes = g_bytes_ref (bytes);
  self->file = dh_reader_for_bytes (bytes);
  if (read_headers (self))
    return g_steal_pointer (&self);

  g_set_error_literal (error, DH_ERROR, DH_ERROR_BAD_FILE,
                       "The file is not a whole PE file; choose a .dll or .exe");
  return NULL;
}

void
dh_pe_free (DhPe *self)
{
  g_bytes_unref (self->bytes);
  g_free (self);
}

gboolean
dh_pe_has_changed (DhPe *self)
{
  return dh_mapped_file_has_changed (self->file.data);
}

guint16
dh_pe_get_machine (DhPe *self)
{
  return self->machine;
}

DhReader
dh_pe_at (DhPe *self, guint32 rva)
{
  for (const Section *section = self->sections; section < self->sections + self->n_sections; section++)
    if (rva >= section->rva && rva - section->rva < section->size)
      return dh_reader_slice (&self->file, (gsize) section->offset + (rva - section->rva),
                              section->size - (rva - section->rva));

  return (DhReader){ 0 };
}

DhReader
dh_pe_read_range (DhPe *self, DhReader *reader)
{
  DhReader rest = dh_pe_at (self, dh_reader_u32 (reader));

  return dh_reader_sub (&rest, dh_reader_u32 (reader));
}

DhReader
dh_pe_get_directory (DhPe *self, DhPeDirectory directory)
{
  DhReader entry = dh_reader_slice (&self->directories, directory * 8, 8);

  return dh_pe_read_range (self, &entry);
}

gboolean
dh_pe_offset_to_rva (DhPe *self, guint64 file_offset, guint32 *out_rva)
{
  for (const Section *section = self->sections; section < self->sections + self->n_sections; section++)
    if (file_offset >= section->offset && file_offset - section->offset < section->size)
      {
        *out_rva = section->rva + (guint32) (file_offset - section->offset);
        return TRUE;
      }

  return FALSE;
}

/* A precompiled assembly names two PDBs, and the later one is that of its source. */
static gboolean
find_last_debug_entry (DhPe *self, guint32 wanted_type, DebugEntry *out_entry)
{
  DhReader directory = dh_pe_get_directory (self, DH_PE_DIRECTORY_DEBUG);

  for (gsize i = directory.len / DEBUG_ENTRY_SIZE; i-- > 0;)
    {
      DhReader entry = dh_reader_slice (&directory, i * DEBUG_ENTRY_SIZE, DEBUG_ENTRY_SIZE);
      guint32 type, size;

      dh_reader_skip (&entry, 4);
      out_entry->stamp = dh_reader_u32 (&entry);
      dh_reader_skip (&entry, 2);
      out_entry->minor_version = dh_reader_u16 (&entry);
      type = dh_reader_u32 (&entry);
      size = dh_reader_u32 (&entry);
      dh_reader_skip (&entry, 4);
      out_entry->data = dh_reader_slice (&self->file, dh_reader_u32 (&entry), size);
      if (type == wanted_type)
        return TRUE;
    }

  return FALSE;
}

gboolean
dh_pe_get_pdb_reference (DhPe *self, DhPdbReference *out_reference)
{
  DebugEntry entry;
  const guint8 *guid;

  if (!find_last_debug_entry (self, DEBUG_CODEVIEW, &entry) || dh_reader_u32 (&entry.data) != MAGIC_CODEVIEW)
    return FALSE;

  guid = dh_reader_take (&entry.data, DH_PDB_GUID_SIZE);
  out_reference->age = dh_reader_u32 (&entry.data);
  out_reference->path = dh_reader_string (&entry.data);
  out_reference->stamp = entry.stamp;
  out_reference->is_portable = entry.minor_version == PORTABLE_MINOR_VERSION;
  if (entry.data.failed)
    return FALSE;

  memcpy (out_reference->guid, guid, DH_PDB_GUID_SIZE);
  return TRUE;
}

GBytes *
dh_pe_get_embedded_pdb (DhPe *self)
{
  g_autoptr (GZlibDecompressor) inflater = g_zlib_decompressor_new (G_ZLIB_COMPRESSOR_FORMAT_RAW);
  g_autofree guint8 *pdb = NULL;
  gsize size, n_packed, n_read, n_written;
  DebugEntry entry;

  if (!find_last_debug_entry (self, DEBUG_EMBEDDED_PDB, &entry) ||
      dh_reader_u32 (&entry.data) != MAGIC_EMBEDDED_PDB)
    return NULL;

  size = dh_reader_u32 (&entry.data);
  n_packed = dh_reader_left (&entry.data);
  if (size / MAX_DEFLATE_RATIO >= n_packed || (pdb = g_try_malloc (size)) == NULL)
    return NULL;

  if (g_converter_convert (G_CONVERTER (inflater), dh_reader_take (&entry.data, n_packed), n_packed, pdb,
                           size, G_CONVERTER_INPUT_AT_END, &n_read, &n_written, NULL) != G_CONVERTER_FINISHED)
    return NULL;

  return g_bytes_new_take (g_steal_pointer (&pdb), n_written);
}
