#include "symbols/dh-libdwarf.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a Interface;
typedef Dwarf_Obj_Access_Section_a SectionInfo;
typedef Dwarf_Unsigned SectionIndex;
typedef Dwarf_Small ByteOrder;
#define BYTE_ORDER_OF(is_big) ((is_big) ? DW_END_big : DW_END_little)
#else
typedef Dwarf_Obj_Access_Interface Interface;
typedef Dwarf_Obj_Access_Section SectionInfo;
typedef Dwarf_Half SectionIndex;
typedef Dwarf_Endianness ByteOrder;
#define BYTE_ORDER_OF(is_big) ((is_big) ? DW_OBJECT_MSB : DW_OBJECT_LSB)
#endif

/* Moving past a unit takes about as long as searching past this many. */
#define MOVE_COST 8

struct _DhLibdwarf
{
  DhElfFile *file;
  Interface interface;
  Dwarf_Debug handle;
  GPtrArray *sections;  /* DhElfSection: those that libdwarf is told of, after a null one */
  GHashTable *contents; /* DhElfSection to GBytes, or to NULL if it cannot be read */

  /* Offsets in .debug_info. */
  Dwarf_Unsigned unit_start, unit_end; /* of libdwarf's current unit */
  Dwarf_Unsigned last_end;             /* 0 until every unit has been read without an error */
  Dwarf_Unsigned searched;             /* from the first unit on, since it last started again */
};

/* Locations, macros and the like are large and of no use here. */
static const char *const useful_sections[] = {
  ".debug_info",        ".debug_abbrev", ".debug_str",   ".debug_line_str", ".debug_ranges",
  ".debug_str_offsets", ".debug_addr",   ".debug_frame", ".eh_frame",
};

static GBytes *
get_contents (DhLibdwarf *self, const DhElfSection *section)
{
  if (!g_hash_table_contains (self->contents, section))
    g_hash_table_insert (self->contents, (gpointer) section, dh_elf_file_read_section (self->file, section));
  return g_hash_table_lookup (self->contents, section);
}

static int
get_section_info (void *object, SectionIndex index, SectionInfo *info, G_GNUC_UNUSED int *error)
{
  static const DhElfSection null_section = { .name = "" };
  const DhElfSection *section = g_ptr_array_index (((DhLibdwarf *) object)->sections, index) ?: &null_section;

#ifdef DW_LIBDWARF_VERSION_MAJOR
  *info =
      (SectionInfo){ .as_name = section->name, .as_addr = section->header.sh_addr, .as_size = section->size };
#else
  *info = (SectionInfo){ .name = section->name, .addr = section->header.sh_addr, .size = section->size };
#endif
  return DW_DLV_OK;
}

static int
load_section (void *object, SectionIndex index, Dwarf_Small **data, int *error)
{
  DhLibdwarf *self = object;
  GBytes *contents = get_contents (self, g_ptr_array_index (self->sections, index));

  if (contents == NULL)
    {
      *error = DW_DLE_MDE;
      return DW_DLV_ERROR;
    }
  *data = (Dwarf_Small *) g_bytes_get_data (contents, NULL);
  return DW_DLV_OK;
}

static ByteOrder
get_byte_order (void *object)
{
  return BYTE_ORDER_OF (((DhLibdwarf *) object)->file->header.e_ident[EI_DATA] == ELFDATA2MSB);
}

static Dwarf_Small
get_word_size (void *object)
{
  return ((DhLibdwarf *) object)->file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static Dwarf_Unsigned
get_section_count (void *object)
{
  return ((DhLibdwarf *) object)->sections->len;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
/* libdwarf compares sizes with this, and ours are those after decompression. */
static Dwarf_Unsigned
get_file_size (G_GNUC_UNUSED void *object)
{
  return G_MAXINT64;
}

static const Dwarf_Obj_Access_Methods_a methods = {
  .om_get_section_info = get_section_info,
  .om_get_byte_order = get_byte_order,
  .om_get_length_size = get_word_size,
  .om_get_pointer_size = get_word_size,
  .om_get_filesize = get_file_size,
  .om_get_section_count = get_section_count,
  .om_load_section = load_section,
};
#else
static const Dwarf_Obj_Access_Methods methods = {
  .get_section_info = get_section_info,
  .get_byte_order = get_byte_order,
  .get_length_size = get_word_size,
  .get_pointer_size = get_word_size,
  .get_section_count = get_section_count,
  .load_section = load_section,
};
#endif

/* Without a handler the old libdwarf aborts. The call that failed still returns DW_DLV_ERROR. */
static void
drop_error (Dwarf_Error error, Dwarf_Ptr user_data)
{
  dwarf_dealloc_error (((DhLibdwarf *) user_data)->handle, error);
}

DhLibdwarf *
dh_libdwarf_open (DhElfFile *file)
{
  DhLibdwarf *self = g_new0 (DhLibdwarf, 1);
  Dwarf_Error error = NULL;

  self->file = file;
  self->interface = (Interface){ self, &methods };
  self->contents = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_bytes_unref);
  self->sections = g_ptr_array_new ();
  g_ptr_array_add (self->sections, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (useful_sections); i++)
    {
      const DhElfSection *section = dh_elf_file_find_section (file, useful_sections[i]);

      if (section != NULL)
        g_ptr_array_add (self->sections, (gpointer) section);
    }

  /* We free what we get, and libdwarf's own record of it would take nearly half the time. */
  dwarf_set_de_alloc_flag (FALSE);
  if (dwarf_object_init_b (&self->interface, drop_error, self, DW_GROUPNUMBER_BASE, &self->handle, &error) ==
      DW_DLV_OK)
    return self;

  if (error != NULL)
    dwarf_dealloc_error (NULL, error);
  self->handle = NULL;
  dh_libdwarf_free (self);
  return NULL;
}

void
dh_libdwarf_free (DhLibdwarf *self)
{
  if (self->handle != NULL)
#ifdef DW_LIBDWARF_VERSION_MAJOR
    dwarf_object_finish (self->handle);
#else
    dwarf_object_finish (self->handle, NULL);
#endif
  g_hash_table_unref (self->contents);
  g_ptr_array_unref (self->sections);
  g_free (self);
}

Dwarf_Debug
dh_libdwarf_get_handle (DhLibdwarf *self)
{
  return self->handle;
}

DhReader
dh_libdwarf_read (DhLibdwarf *self, const char *section, guint64 offset)
{
  GBytes *contents = get_contents (self, dh_elf_file_find_section (self->file, section));
  DhReader reader = { .big_endian = self->file->header.e_ident[EI_DATA] == ELFDATA2MSB };

  if (contents != NULL)
    reader.data = g_bytes_get_data (contents, &reader.len);
  dh_reader_seek (&reader, offset);
  return reader;
}

gboolean
dh_libdwarf_next_unit (DhLibdwarf *self, DhUnitHeader *out_header)
{
  Dwarf_Unsigned length, type_offset, next;
  Dwarf_Half extension_size, type;
  Dwarf_Off abbreviations;
  Dwarf_Sig8 signature;
  gboolean has_unit =
      dh_dwarf_try (self->handle, dwarf_next_cu_header_d, self->handle, TRUE, &length, &out_header->version,
                    &abbreviations, &out_header->address_size, &out_header->offset_size, &extension_size,
                    &signature, &type_offset, &next, &type);

  if (!has_unit)
    self->last_end = self->unit_end == dh_libdwarf_read (self, ".debug_info", 0).len ? self->unit_end : 0;
  self->unit_start = has_unit ? self->unit_end : 0;
  self->unit_end = has_unit ? next : 0;
  return has_unit;
}

/* For each entry, libdwarf searches a list of the units: from its current one, or from the first if the entry
 * is before that. A program may have 50,000 of them, so the current one is kept near. It only moves forward,
 * and goes round once the searches have cost as much as that will. */
static void
approach (DhLibdwarf *self, Dwarf_Off offset)
{
  DhUnitHeader header;

  if (offset < self->unit_start && (self->searched += offset) / MOVE_COST > self->last_end)
    for (self->searched = 0; self->last_end > 0 && dh_libdwarf_next_unit (self, &header);)
      continue;
  while (offset >= self->unit_end && offset < self->last_end && dh_libdwarf_next_unit (self, &header))
    continue;
}

Dwarf_Die
dh_libdwarf_open_entry (DhLibdwarf *self, Dwarf_Off offset)
{
  Dwarf_Die die;

  approach (self, offset);
  return dh_dwarf_try (self->handle, dwarf_offdie_b, self->handle, offset, TRUE, &die) ? die : NULL;
}
