#include "diaghost/session/dh-file-index.h"

#include <dirent.h>
#include <string.h>

#define MAX_ENTRIES 100000

typedef struct
{
  guint folder;
  guint namesake; /* an earlier file with the same name, or 0 */
} File;

struct _DhFileIndex
{
  GPtrArray *folders;
  GArray *files;
  GStringChunk *names;
  GHashTable *last_by_name;
};

gboolean
dh_is_foreign_folder (const char *name)
{
  return name[0] == '.' || strcmp (name, "node_modules") == 0 || strcmp (name, "site-packages") == 0;
}

static void
add_entry (DhFileIndex *self, guint folder, const struct dirent *entry)
{
  /* Not every file system tells the type. */
  g_autofree char *path = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN
                              ? g_build_filename (self->folders->pdata[folder], entry->d_name, NULL)
                              : NULL;
  File file = { folder };

  if (entry->d_type == DT_DIR ||
      (path != NULL && g_file_test (path, G_FILE_TEST_IS_DIR) && !g_file_test (path, G_FILE_TEST_IS_SYMLINK)))
    {
      g_ptr_array_add (self->folders, g_steal_pointer (&path));
      return;
    }
  file.namesake = GPOINTER_TO_UINT (g_hash_table_lookup (self->last_by_name, entry->d_name));
  g_hash_table_insert (self->last_by_name, g_string_chunk_insert (self->names, entry->d_name),
                       GUINT_TO_POINTER (self->files->len));
  g_array_append_val (self->files, file);
}

/* Breadth first, so that a huge workspace loses its deepest files. */
DhFileIndex *
dh_file_index_new (const char *root)
{
  DhFileIndex *self = g_new (DhFileIndex, 1);

  self->folders = g_ptr_array_new_with_free_func (g_free);
  self->files = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (File)), 1);
  self->names = g_string_chunk_new (1 << 16);
  self->last_by_name = g_hash_table_new (g_str_hash, g_str_equal);
  g_ptr_array_add (self->folders, g_strdup (root));
  for (guint i = 0, n_entries = 0; i < self->folders->len && n_entries < MAX_ENTRIES; i++)
    {
      DIR *dir = opendir (self->folders->pdata[i]);
      const struct dirent *entry;

      for (; dir != NULL && n_entries < MAX_ENTRIES && (entry = readdir (dir)) != NULL; n_entries++)
        if (!dh_is_foreign_folder (entry->d_name))
          add_entry (self, i, entry);
      g_clear_pointer (&dir, closedir);
    }
  return self;
}

void
dh_file_index_free (DhFileIndex *self)
{
  g_ptr_array_unref (self->folders);
  g_array_unref (self->files);
  g_string_chunk_free (self->names);
  g_hash_table_unref (self->last_by_name);
  g_free (self);
}

GPtrArray *
dh_file_index_lookup (const DhFileIndex *self, const char *name)
{
  const File *files = (const File *) self->files->data;
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);

  for (guint i = GPOINTER_TO_UINT (g_hash_table_lookup (self->last_by_name, name)); i != 0;
       i = files[i].namesake)
    g_ptr_array_add (paths, g_build_filename (self->folders->pdata[files[i].folder], name, NULL));
  return paths;
}
