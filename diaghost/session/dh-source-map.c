#include "diaghost/session/dh-source-map.h"

#include <stdlib.h>

#include "diaghost/import/dh-input.h"

#define MAX_SOURCE_SIZE (16 << 20)

struct _DhSourceMap
{
  char *root;
  GStrv prefix_maps;
  GPtrArray *readable; /* folders, with their links followed */
};

static void
allow (DhSourceMap *self, const char *folder)
{
  char *real = realpath (folder, NULL);

  if (real != NULL)
    g_ptr_array_add (self->readable, real);
}

DhSourceMap *
dh_source_map_new (const char *root, const char *const *prefix_maps)
{
  DhSourceMap *self = g_atomic_rc_box_new0 (DhSourceMap);
  g_autoptr (GStrvBuilder) maps = g_strv_builder_new ();

  self->readable = g_ptr_array_new_with_free_func (free);
  if (root != NULL)
    allow (self, self->root = g_canonicalize_filename (root, NULL));
  for (gsize i = 0; prefix_maps != NULL && prefix_maps[i] != NULL; i++)
    {
      g_auto (GStrv) sides = g_strsplit (prefix_maps[i], "=", 2);
      g_autofree char *local = NULL;
      g_autofree char *map = NULL;

      if (g_strv_length (sides) != 2)
        continue;
      local = g_canonicalize_filename (sides[1], self->root);
      map = g_strconcat (g_strdelimit (sides[0], "\\", '/'), "=", local, NULL);
      g_strv_builder_add (maps, map);
      allow (self, local);
    }
  self->prefix_maps = g_strv_builder_end (maps);
  return self;
}

DhSourceMap *
dh_source_map_ref (DhSourceMap *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
source_map_clear (gpointer data)
{
  DhSourceMap *self = data;

  g_free (self->root);
  g_strfreev (self->prefix_maps);
  g_ptr_array_unref (self->readable);
}

void
dh_source_map_unref (DhSourceMap *self)
{
  g_atomic_rc_box_release_full (self, source_map_clear);
}

const char *
dh_source_map_get_root (DhSourceMap *self)
{
  return self->root;
}

const char *const *
dh_source_map_get_prefix_maps (DhSourceMap *self)
{
  return (const char *const *) self->prefix_maps;
}

char *
dh_source_map_translate (DhSourceMap *self, const char *recorded_path)
{
  const char *rest = NULL, *local = NULL;

  for (gsize i = 0; self->prefix_maps[i] != NULL; i++)
    {
      const char *equals = strchr (self->prefix_maps[i], '=');
      g_autofree char *prefix = g_strndup (self->prefix_maps[i], equals - self->prefix_maps[i]);
      const char *below = dh_path_below (recorded_path, prefix);

      if (below != NULL && (rest == NULL || below > rest))
        {
          rest = below;
          local = equals + 1;
        }
    }
  return rest != NULL ? g_canonicalize_filename (rest + strspn (rest, "/"), local) : NULL;
}

gboolean
dh_source_map_allows (DhSourceMap *self, const char *path)
{
  /* Most are absent, which realpath () would find with a system call for each folder. */
  g_autofree char *real =
      g_path_is_absolute (path) && g_file_test (path, G_FILE_TEST_IS_REGULAR) ? realpath (path, NULL) : NULL;

  for (guint i = 0; real != NULL && i < self->readable->len; i++)
    if (dh_path_below (real, self->readable->pdata[i]) != NULL)
      return TRUE;
  return FALSE;
}

char *
dh_source_map_read (DhSourceMap *self, const char *path, GError **error)
{
  g_autoptr (DhInput) input = NULL;
  DhReader text;

  if (!dh_source_map_allows (self, path))
    {
      dh_fail (
          error, DH_ERROR_NO_SOURCE,
          "%s is not a file in the workspace: open its folder as the workspace, or add a prefix map for it",
          path);
      return NULL;
    }
  input = dh_input_open (path, NULL, error);
  if (input == NULL)
    return NULL;
  if (dh_input_get_size (input) > MAX_SOURCE_SIZE)
    {
      dh_fail (error, DH_ERROR_TOO_LARGE, "%s is larger than the limit of 16 MiB for a source file", path);
      return NULL;
    }
  return dh_input_read (input, dh_input_get_size (input), &text, error)
             ? g_utf8_make_valid ((const char *) text.data, text.len)
             : NULL;
}
