#include "symbols/dh-image.h"

#include <string.h>
#include <sys/stat.h>

#include "symbols/dh-dwarf.h"
#include "symbols/dh-elf-symbols.h"
#include "symbols/dh-frame-table.h"
#include "symbols/dh-go-table.h"
#include "symbols/dh-symbol-files.h"
#include "symbols/windows/dh-windows-pdb.h"

/* The code after an entry point may lack tables, as the loader's does. */
#define ENTRY_CODE_SIZE 80

struct _DhImageSet
{
  GHashTable *images;      /* by path and identity */
  GHashTable *generations; /* path to a count */
  gboolean is_live;
};

struct _DhImage
{
  char *path, *local_path, *root, *handle, *build_id;
  guint64 inode;
  gint64 ran_before_s;
  guint generation;
  gboolean is_live, is_from_elsewhere;

  /* Set by open_files (). */
  gsize files_are_open;
  DhElfFile *file, *debug_file, *shared_debug_file;
  DhImageState file_state; /* why there is no file */
  DhGoTable *go;
  DhWindowsPdb *pdb;

  /* Each half has its own lock, so that reading DWARF never holds up unwinding. */
  GMutex names_lock;
  DhElfSymbols *symbols;
  DhDwarf *dwarf;

  GMutex frames_lock;
  gboolean frames_are_read;
  DhFrameTable *frames, *debug_frames;
  GHashTable *rules; /* offset to DhFrameRules, or to no_rules */
};

static const DhFrameRules no_rules;

static void
free_rules (gpointer rules)
{
  if (rules != &no_rules)
    g_free (rules);
}

static void
image_free (DhImage *self)
{
  g_clear_pointer (&self->frames, dh_frame_table_free);
  g_clear_pointer (&self->debug_frames, dh_frame_table_free);
  g_clear_pointer (&self->dwarf, dh_dwarf_free);
  g_clear_pointer (&self->symbols, dh_elf_symbols_free);
  g_clear_pointer (&self->go, dh_go_table_free);
  g_clear_pointer (&self->pdb, dh_windows_pdb_free);
  g_clear_pointer (&self->file, dh_elf_file_free);
  g_clear_pointer (&self->debug_file, dh_elf_file_free);
  g_clear_pointer (&self->shared_debug_file, dh_elf_file_free);
  g_hash_table_unref (self->rules);
  g_mutex_clear (&self->names_lock);
  g_mutex_clear (&self->frames_lock);
  g_free (self->path);
  g_free (self->local_path);
  g_free (self->root);
  g_free (self->handle);
  g_free (self->build_id);
  g_free (self);
}

/* Finding the files */

static gboolean
is_this_build (DhImage *self, DhElfFile *file, gboolean is_the_mapped_file)
{
  if (self->build_id != NULL)
    return dh_build_id_matches (file->build_id, self->build_id);

  /* An overlay file system may put its layer's number in the high bits. */
  return is_the_mapped_file ||
         ((self->inode != 0 ? (guint32) self->inode == (guint32) file->inode : !self->is_from_elsewhere) &&
          (self->ran_before_s == 0 || file->modified_ns / 1000000000 < self->ran_before_s));
}

static void
try_file (DhImage *self, const char *path)
{
  g_autoptr (DhElfFile) file = NULL;
  g_autoptr (GError) error = NULL;

  if (self->file != NULL || path == NULL || !g_path_is_absolute (path))
    return;

  file = dh_elf_file_open (path, &error);
  if (file != NULL && is_this_build (self, file, path == self->handle))
    self->file = g_steal_pointer (&file);
  else if (file != NULL || (error->domain != G_FILE_ERROR && self->build_id != NULL))
    self->file_state = DH_IMAGE_OTHER_BUILD;
  else if (error->domain != G_FILE_ERROR)
    self->file_state = DH_IMAGE_NOT_ELF;
}

static void
open_executable (DhImage *self)
{
  if (strcmp (self->path, "[vdso]") == 0 && (self->is_live || self->build_id != NULL))
    {
      self->file = dh_elf_file_open_own_vdso ();
      if (self->file != NULL && !is_this_build (self, self->file, TRUE))
        g_clear_pointer (&self->file, dh_elf_file_free);
    }

  try_file (self, self->handle);
  try_file (self, self->local_path);

  /* The process may have gone, and its root with it. Our file of that name needs proof that it is the one. */
  if (self->root[0] != '\0' && (self->build_id != NULL || self->inode != 0))
    try_file (self, self->path);
  if (self->file == NULL && (self->build_id != NULL || self->file_state != DH_IMAGE_NOT_ELF))
    self->file = dh_symbol_files_find_executable (self->path, self->build_id);

  if (self->file != NULL && self->file->build_id != NULL)
    {
      g_free (self->build_id);
      self->build_id = g_strdup (self->file->build_id);
    }
}

/* The file with the DWARF, if any has it. */
static DhElfFile *
get_dwarf_file (DhImage *self)
{
  return self->debug_file != NULL && dh_elf_file_find_section (self->debug_file, ".debug_info") != NULL
             ? self->debug_file
         : self->file != NULL && dh_elf_file_find_section (self->file, ".debug_info") != NULL ? self->file
                                                                                              : NULL;
}

static gboolean
is_pe (DhImage *self)
{
  return self->build_id != NULL && strchr (self->build_id, '/') != NULL;
}

static void
open_elf_files (DhImage *self)
{

  open_executable (self);
  if (get_dwarf_file (self) == NULL)
    self->debug_file = dh_symbol_files_find_debug_file (self->root, self->path, self->build_id, self->file);
  if (get_dwarf_file (self) != NULL)
    self->shared_debug_file = dh_symbol_files_find_shared_debug_file (self->root, get_dwarf_file (self));
  if (self->file != NULL)
    self->go = dh_go_table_new (self->file);
}

static inline void
open_files (DhImage *self)
{
  if (!g_once_init_enter (&self->files_are_open))
    return;

  self->file_state = DH_IMAGE_MISSING;
  if (is_pe (self))
    self->pdb = dh_windows_pdb_find (self->build_id, self->path);
  else
    open_elf_files (self);
  g_once_init_leave (&self->files_are_open, TRUE);
}

/* The set */

DhImageSet *
dh_image_set_new (void)
{
  DhImageSet *self = g_new0 (DhImageSet, 1);

  self->images = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) image_free);
  self->generations = g_hash_table_new (g_str_hash, g_str_equal);
  return self;
}

void
dh_image_set_free (DhImageSet *self)
{
  g_hash_table_unref (self->generations);
  g_hash_table_unref (self->images);
  g_free (self);
}

void
dh_image_set_set_live (DhImageSet *self, gboolean live)
{
  self->is_live = live;
}

/* FALSE also when it cannot be told. Containers may share a root folder's inode, but not its mounts. */
static gboolean
is_same_file (const char *a, const char *b)
{
  struct stat first, second;

  return stat (a, &first) == 0 && stat (b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

static DhImage *
image_new (const DhImageSource *source, gboolean is_live)
{
  DhImage *self = g_new0 (DhImage, 1);
  g_autofree char *rooted = g_strconcat (source->root ?: "", source->path, NULL);
  gboolean is_foreign =
      source->root != NULL && source->path[0] == '/' && !is_same_file (rooted, source->path);

  self->path = g_strdup (source->path);
  self->local_path = g_strdup (is_foreign ? rooted : source->path);
  self->root = g_strdup (is_foreign ? source->root : "");
  self->handle = g_strdup (source->handle);
  self->build_id = g_strdup (source->build_id);
  self->inode = source->inode;
  self->ran_before_s = source->ran_before_s;
  self->is_from_elsewhere = source->is_from_elsewhere;
  self->is_live = is_live;
  self->rules = g_hash_table_new_full (NULL, NULL, NULL, free_rules);
  g_mutex_init (&self->names_lock);
  g_mutex_init (&self->frames_lock);
  return self;
}

/* An inode is reused as soon as a program is rebuilt, so a live file's time is part of its identity. */
static char *
make_key (DhImageSet *self, const DhImageSource *source)
{
  g_autofree char *path = NULL;
  struct stat status = { 0 };

  if (source->build_id != NULL)
    return g_strconcat (source->build_id, " ", source->path, NULL);

  path = g_strconcat (source->root ?: "", source->path, NULL);
  if (self->is_live && source->path[0] == '/' &&
      (source->handle == NULL || stat (source->handle, &status) != 0) && stat (path, &status) != 0)
    stat (source->path, &status);
  return g_strdup_printf ("%" G_GUINT64_FORMAT " %lld.%ld %s", source->inode,
                          (long long) status.st_mtim.tv_sec, status.st_mtim.tv_nsec, source->path);
}

DhImage *
dh_image_set_get (DhImageSet *self, const DhImageSource *source)
{
  g_autofree char *key = make_key (self, source);
  DhImage *image = g_hash_table_lookup (self->images, key);

  if (image == NULL)
    {
      image = image_new (source, self->is_live);
      g_hash_table_insert (self->images, g_steal_pointer (&key), image);
      if (self->is_live)
        open_files (image);
      if (image->build_id == NULL)
        {
          image->generation = GPOINTER_TO_UINT (g_hash_table_lookup (self->generations, image->path));
          g_hash_table_insert (self->generations, image->path, GUINT_TO_POINTER (image->generation + 1));
        }
    }
  return image;
}

DhImage *
dh_image_set_open (DhImageSet *self, const char *path, GError **error)
{
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autoptr (DhElfFile) file = dh_elf_file_open (absolute, error);

  if (file == NULL)
    return NULL;
  return dh_image_set_get (self, &(DhImageSource){ .path = absolute, .build_id = file->build_id });
}

/* Identity and layout */

const char *
dh_image_get_path (DhImage *self)
{
  return self->path;
}

const char *
dh_image_get_local_path (DhImage *self)
{
  return self->local_path;
}

const char *
dh_image_get_build_id (DhImage *self)
{
  open_files (self);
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
  open_files (self);
  if (is_pe (self))
    {
      g_ptr_array_extend_and_steal (paths, dh_pdb_key_list_candidates (self->build_id, self->path));
      return;
    }

  if (g_path_is_absolute (self->path))
    g_ptr_array_add (paths, g_strdup (self->path));
  if (self->file == NULL)
    g_ptr_array_extend_and_steal (paths, dh_symbol_files_list_executables (self->path, self->build_id));
  if (get_dwarf_file (self) == NULL)
    g_ptr_array_extend_and_steal (
        paths, dh_symbol_files_list_debug_files (self->root, self->path, self->build_id, self->file, NULL));
}

gboolean
dh_image_is_elf (DhImage *self)
{
  open_files (self);
  return self->file != NULL || self->file_state != DH_IMAGE_NOT_ELF;
}

gboolean
dh_image_read (DhImage *self, guint64 offset, void *buffer, gsize size)
{
  open_files (self);
  return self->file != NULL && dh_elf_file_read (self->file, offset, buffer, size);
}

static gboolean
translate (DhImage *self, guint64 from, gboolean to_address, guint64 *out)
{
  DhElfFile *file;

  open_files (self);
  if (is_pe (self))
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

static GMutexLocker *
lock_names (DhImage *self)
{
  GMutexLocker *locker = g_mutex_locker_new (&self->names_lock);

  open_files (self);
  if (self->symbols != NULL)
    return locker;

  if (self->file != NULL && dh_elf_file_has_changed (self->file))
    {
      self->file_state = DH_IMAGE_OTHER_BUILD;
      self->symbols = dh_elf_symbols_new (NULL, NULL);
      return locker;
    }

  self->symbols = dh_elf_symbols_new (self->file, self->debug_file);
  if (get_dwarf_file (self) != NULL)
    self->dwarf = dh_dwarf_new (get_dwarf_file (self), self->shared_debug_file);
  return locker;
}

guint
dh_image_lookup (DhImage *self, guint64 address, GArray *places)
{
  g_autoptr (GMutexLocker) locker = lock_names (self);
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

void
dh_image_foreach_function (DhImage *self, DhImageFunctionFunc func, gpointer user_data)
{
  g_autoptr (GMutexLocker) locker = lock_names (self);

  dh_elf_symbols_foreach (self->symbols, func, user_data);
}

DhImageState
dh_image_get_state (DhImage *self)
{
  g_autoptr (GMutexLocker) locker = lock_names (self);

  if (self->dwarf != NULL || self->go != NULL || self->pdb != NULL)
    return DH_IMAGE_COMPLETE;
  if (dh_elf_symbols_are_complete (self->symbols))
    return DH_IMAGE_NO_LINES;
  return self->file != NULL && !dh_elf_file_has_changed (self->file) ? DH_IMAGE_STRIPPED : self->file_state;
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
  g_autofree char *path = g_filename_display_name (is_pe (self) ? self->build_id : self->path);

  return state != DH_IMAGE_COMPLETE ? g_strconcat (path, " ", reasons[state], NULL) : NULL;
}

/* Unwinding */

static GMutexLocker *
lock_frames (DhImage *self)
{
  GMutexLocker *locker = g_mutex_locker_new (&self->frames_lock);

  open_files (self);
  if (!self->frames_are_read && self->file != NULL)
    self->frames = dh_frame_table_new (self->file);
  if (!self->frames_are_read && self->debug_file != NULL &&
      dh_elf_file_find_section (self->debug_file, ".debug_frame") != NULL)
    self->debug_frames = dh_frame_table_new (self->debug_file);
  self->frames_are_read = TRUE;
  return locker;
}

gboolean
dh_image_find_function_start (DhImage *self, guint64 address, guint64 *out_start)
{
  g_autoptr (GMutexLocker) locker = lock_frames (self);

  return self->frames != NULL && dh_frame_table_find_function_start (self->frames, address, out_start);
}

static gboolean
is_in_plt (DhElfFile *file, guint64 address)
{
  for (guint i = 0; i < file->sections->len; i++)
    {
      const DhElfSection *section = &g_array_index (file->sections, DhElfSection, i);

      if (address - section->header.sh_addr < section->header.sh_size && dh_elf_section_is_plt (section))
        return TRUE;
    }
  return FALSE;
}

/* Where there are no tables, a frame pointer would skip the caller of code that has not set one up. */
static gboolean
guess_rules (DhElfFile *file, guint64 offset, guint64 address, DhFrameRules *rules)
{
  const DhCpu *cpu = file->cpu;
  guint8 code[DH_CODE_WINDOW];
  guint pushed = 0;

  if (file->header.e_entry != 0 && address - file->header.e_entry < ENTRY_CODE_SIZE)
    {
      rules->return_address.kind = DH_RULE_UNDEFINED;
      return TRUE;
    }

  if (cpu == NULL || (!is_in_plt (file, address) &&
                      (cpu->is_frameless == NULL || !dh_elf_file_read (file, offset, code, sizeof code) ||
                       !cpu->is_frameless (code, &pushed))))
    return FALSE;

  rules->is_guess = TRUE;
  rules->cfa = (DhRule){ .kind = DH_RULE_REGISTER, .reg = cpu->sp };
  if (!cpu->has_link_register)
    {
      rules->cfa.offset = pushed + cpu->word_size;
      rules->return_address = (DhRule){ .kind = DH_RULE_SAVED, .offset = -cpu->word_size };
    }
  return TRUE;
}

static const DhFrameRules *
read_rules (DhImage *self, guint64 offset)
{
  g_autoptr (GMutexLocker) locker = lock_frames (self);
  DhFrameRules rules = { 0 };
  guint64 address;

  if (dh_image_offset_to_address (self, offset, &address) &&
      ((self->go != NULL && dh_go_table_get_rules (self->go, address, &rules)) ||
       (self->frames != NULL && dh_frame_table_get_rules (self->frames, address, &rules)) ||
       (self->debug_frames != NULL && dh_frame_table_get_rules (self->debug_frames, address, &rules)) ||
       (self->file != NULL && guess_rules (self->file, offset, address, &rules))))
    return g_memdup2 (&rules, sizeof rules);
  return &no_rules;
}

const DhFrameRules *
dh_image_get_frame_rules (DhImage *self, guint64 offset)
{
  const DhFrameRules *rules = g_hash_table_lookup (self->rules, GSIZE_TO_POINTER (offset));

  if (rules == NULL)
    {
      rules = read_rules (self, offset);
      g_hash_table_insert (self->rules, GSIZE_TO_POINTER (offset), (gpointer) rules);
    }
  return rules != &no_rules ? rules : NULL;
}
