#include "symbols/dh-image-private.h"
#include "symbols/dh-symbol-files.h"

/* Identity and layout */

const char *
dh_image_get_path (DhImage *self)
{
  return self->path;
}

const char *
dh_image_get_build_id (DhImage *self)
{
  dh_image_open_files (self);
  return self->build_id;
}

guint
dh_image_get_generation (DhImage *self)
{
  return self->generation;
}

void
dh_image_list_files (DhImage *self, GPtrArray *paths)
{
  dh_image_open_files (self);
  if (dh_image_is_pe (self))
    {
      g_ptr_array_extend_and_steal (paths, dh_pdb_key_list_candidates (self->build_id, self->path));
      return;
    }

  if (g_path_is_absolute (self->path))
    g_ptr_array_add (paths, g_strdup (self->path));
  if (self->file == NULL)
    g_ptr_array_extend_and_steal (paths, dh_symbol_files_list_executables (self->path, self->build_id));
  if (dh_image_get_dwarf_file (self) == NULL)
    g_ptr_array_extend_and_steal (
        paths, dh_symbol_files_list_debug_files (self->root, self->path, self->build_id, self->file, NULL));
}

gboolean
dh_image_is_elf (DhImage *self)
{
  dh_image_open_files (self);
  return self->file != NULL || self->file_state != DH_IMAGE_NOT_ELF;
}

gboolean
dh_image_is_elf_at (DhImage *self, guint64 offset)
{
  guint64 address;

  return dh_image_is_elf (self) &&
         (self->file == NULL || dh_image_offset_to_address (self, offset, &address));
}

gboolean
dh_image_read (DhImage *self, guint64 offset, void *buffer, gsize size)
{
  dh_image_open_files (self);
  return self->file != NULL && dh_elf_file_read (self->file, offset, buffer, size);
}

static gboolean
translate (DhImage *self, guint64 from, gboolean to_address, guint64 *out)
{
  DhElfFile *file;

  dh_image_open_files (self);
  if (dh_image_is_pe (self))
    {
      *out = from;
      return from <= G_MAXUINT32;
    }

  file = self->file ?: self->debug_file;
  for (guint i = 0; file != NULL && i < file->segments->len; i++)
    {
      const GElf_Phdr *segment = &g_array_index (file->segments, GElf_Phdr, i);
      guint64 within = from - (to_address ? segment->p_offset : segment->p_vaddr);

      if (within < segment->p_filesz)
        {
          *out = within + (to_address ? segment->p_vaddr : segment->p_offset);
          return TRUE;
        }
    }
  return FALSE;
}

gboolean
dh_image_offset_to_address (DhImage *self, guint64 offset, guint64 *out_address)
{
  return translate (self, offset, TRUE, out_address);
}

gboolean
dh_image_address_to_offset (DhImage *self, guint64 address, guint64 *out_offset)
{
  return translate (self, address, FALSE, out_offset);
}

/* Names */

static gboolean
has_changed (DhElfFile *file)
{
  return file != NULL && dh_elf_file_has_changed (file);
}

static void
read_names (DhImage *self)
{
  self->symbols = dh_elf_symbols_new (self->file, self->debug_file);
  if (dh_image_get_dwarf_file (self) != NULL)
    self->dwarf = dh_dwarf_new (dh_image_get_dwarf_file (self), self->shared_debug_file);
  if (!has_changed (self->file) && !has_changed (self->debug_file))
    return;

  /* What was read may be of the new build. */
  self->file_state = DH_IMAGE_OTHER_BUILD;
  g_clear_pointer (&self->dwarf, dh_dwarf_free);
  dh_elf_symbols_free (self->symbols);
  self->symbols = dh_elf_symbols_new (NULL, NULL);
}

static GMutexLocker *
lock_names (DhImage *self)
{
  GMutexLocker *locker = g_mutex_locker_new (&self->names_lock);

  dh_image_open_files (self);
  if (self->symbols == NULL)
    read_names (self);
  return locker;
}

guint
dh_image_lookup (DhImage *self, guint64 address, GArray *places)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = lock_names (self);
  const char *symbol = dh_elf_symbols_lookup (self->symbols, address);
  guint first = places->len;
  DhSourcePlace place = { 0 };

  if (self->pdb != NULL)
    dh_windows_pdb_lookup (self->pdb, address, places);
  if (self->dwarf != NULL)
    dh_dwarf_lookup (self->dwarf, address, symbol, places);
  if (places->len == first && self->go != NULL && dh_go_table_lookup (self->go, address, &place))
    g_array_append_val (places, place);
  if (places->len == first && (place.name = symbol) != NULL)
    g_array_append_val (places, place);
  return places->len - first;
}

DhImageState
dh_image_get_state (DhImage *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = lock_names (self);

  if (self->dwarf != NULL || self->go != NULL || self->pdb != NULL)
    return DH_IMAGE_COMPLETE;
  if (dh_elf_symbols_are_complete (self->symbols))
    return DH_IMAGE_NO_LINES;
  return self->file != NULL && !has_changed (self->file) && !has_changed (self->debug_file)
             ? DH_IMAGE_STRIPPED
             : self->file_state;
}

char *
dh_image_explain (DhImage *self)
{
  static const char *const reasons[] = {
    [DH_IMAGE_NO_LINES] = "was built without -g, so it has names but no source lines: rebuild it with -g.",
    [DH_IMAGE_STRIPPED] = "is stripped, so only its exported functions have names: install its debug "
                          "package, or run `diaghost symbols fetch`.",
    [DH_IMAGE_OTHER_BUILD] = "is another build than the one that ran, so it was not used for names: put "
                             "that build in a folder on DIAGHOST_SYMBOL_PATH, or record again.",
    [DH_IMAGE_MISSING] = "is not on this machine or cannot be read, so its functions have no names: put "
                         "it in a folder on DIAGHOST_SYMBOL_PATH, or run `diaghost symbols fetch`.",
    [DH_IMAGE_NOT_ELF] = "is not an ELF file, so its functions have no names.",
  };
  DhImageState state = dh_image_get_state (self);
  g_autofree char *path = g_filename_display_name (dh_image_is_pe (self) ? self->build_id : self->path);

  return state != DH_IMAGE_COMPLETE ? g_strconcat (path, " ", reasons[state], NULL) : NULL;
}
