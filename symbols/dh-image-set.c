/* Makes images, and finds the files of each. */
#include <sys/stat.h>

#include "symbols/dh-image-private.h"
#include "symbols/dh-symbol-files.h"

struct _DhImageSet
{
  GHashTable *images;      /* by path and identity */
  GHashTable *generations; /* path to a count */
  gboolean is_live;
};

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
  g_free (self->recent_rules);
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
  return is_the_mapped_file || ((self->inode != 0 ? (guint32) self->inode == (guint32) file->status.st_ino
                                                  : !self->is_from_elsewhere) &&
                                (self->ran_before_s == 0 || file->status.st_mtime < self->ran_before_s));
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

  if (self->file == NULL && (self->build_id != NULL || self->file_state != DH_IMAGE_NOT_ELF))
    self->file = dh_symbol_files_find_executable (self->path, self->build_id);

  if (self->file != NULL && self->file->build_id != NULL)
    {
      g_free (self->build_id);
      self->build_id = g_strdup (self->file->build_id);
    }
}

static void
open_elf_files (DhImage *self)
{
  open_executable (self);
  if (dh_image_get_dwarf_file (self) == NULL)
    self->debug_file = dh_symbol_files_find_debug_file (self->root, self->path, self->build_id, self->file);
  if (dh_image_get_dwarf_file (self) != NULL)
    self->shared_debug_file =
        dh_symbol_files_find_shared_debug_file (self->root, dh_image_get_dwarf_file (self));
  if (self->file != NULL)
    self->go = dh_go_table_new (self->file);
}

void
dh_image_open_files (DhImage *self)
{
  if (!g_once_init_enter (&self->files_are_open))
    return;

  self->file_state = DH_IMAGE_MISSING;
  if (dh_image_is_pe (self))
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

/* FALSE also once the process has gone, and its root with it. Our file of that name may still be the one. */
static gboolean
is_other_file (const char *theirs, const char *ours)
{
  struct stat first, second;

  return stat (theirs, &first) == 0 &&
         (stat (ours, &second) != 0 || first.st_dev != second.st_dev || first.st_ino != second.st_ino);
}

static DhImage *
image_new (const DhImageSource *source, gboolean is_live)
{
  DhImage *self = g_new0 (DhImage, 1);
  g_autofree char *rooted = g_strconcat (source->root ?: "", source->path, NULL);
  gboolean is_foreign =
      source->root != NULL && source->path[0] == '/' && is_other_file (rooted, source->path);

  self->path = g_strdup (source->path);
  self->local_path = g_strdup (is_foreign ? rooted : source->path);
  self->root = g_strdup (is_foreign ? source->root : "");
  self->handle = g_strdup (source->handle);
  self->build_id = g_strdup (source->build_id);
  self->inode = source->inode;
  self->ran_before_s = source->ran_before_s;
  self->is_from_elsewhere = source->is_from_elsewhere;
  self->is_live = is_live;
  self->rules = g_hash_table_new_full (NULL, NULL, NULL, g_free);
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
        dh_image_open_files (image);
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
