#include "diaghost/session/dh-source-finder.h"

#include <dirent.h>
#include <string.h>

#define MAX_INDEXED_ENTRIES 100000
#define EXACT G_MAXUINT

typedef struct
{
  char *path;     /* NULL when it was not found */
  guint n_shared; /* how many last parts of the two paths agree */
  gboolean is_user;
} Match;

struct _DhSourceFinder
{
  DhSourceMap *map;
  GArray *matches;     /* by file */
  GHashTable *by_name; /* the workspace's files: a name to the paths that have it; made when first needed */
};

static void
match_clear (gpointer match)
{
  g_free (((Match *) match)->path);
}

DhSourceFinder *
dh_source_finder_new (DhSourceMap *map)
{
  DhSourceFinder *self = g_new0 (DhSourceFinder, 1);

  self->map = dh_source_map_ref (map);
  self->matches = g_array_new (FALSE, TRUE, sizeof (Match));
  g_array_set_clear_func (self->matches, match_clear);
  g_array_set_size (self->matches, 1);
  return self;
}

void
dh_source_finder_free (DhSourceFinder *self)
{
  dh_source_map_unref (self->map);
  g_array_unref (self->matches);
  g_clear_pointer (&self->by_name, g_hash_table_unref);
  g_free (self);
}

/* Packages and caches lie in a workspace without being the user's code. */
static gboolean
is_foreign_folder (const char *name)
{
  return name[0] == '.' || strcmp (name, "node_modules") == 0 || strcmp (name, "site-packages") == 0;
}

static gboolean
has_foreign_folder (const char *path)
{
  g_auto (GStrv) parts = g_strsplit (path, "/", -1);

  for (gsize i = 0; parts[i] != NULL && parts[i + 1] != NULL; i++)
    if (is_foreign_folder (parts[i]) && strcmp (parts[i], ".") != 0 && strcmp (parts[i], "..") != 0)
      return TRUE;
  return FALSE;
}

static const char *
skip_shared_folders (const char *path, const char *other)
{
  const char *rest = path;

  for (gsize i = 0; path[i] != '\0' && path[i] == other[i]; i++)
    if (path[i] == '/')
      rest = path + i + 1;
  return rest;
}

/* Breadth first, so that a huge workspace loses its deepest files. */
static void
index_workspace (DhSourceFinder *self)
{
  g_autoptr (GPtrArray) folders = g_ptr_array_new_with_free_func (g_free);
  guint n_entries = 0;

  self->by_name = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_ptr_array_unref);
  g_ptr_array_add (folders, g_strdup (dh_source_map_get_root (self->map)));
  for (guint i = 0; i < folders->len && n_entries < MAX_INDEXED_ENTRIES; i++)
    {
      DIR *dir = opendir (folders->pdata[i]);
      const struct dirent *entry;

      for (; dir != NULL && n_entries < MAX_INDEXED_ENTRIES && (entry = readdir (dir)) != NULL; n_entries++)
        {
          GPtrArray *list =
              entry->d_type == DT_DIR ? folders : g_hash_table_lookup (self->by_name, entry->d_name);

          if (is_foreign_folder (entry->d_name))
            continue;
          if (list == NULL)
            g_hash_table_insert (self->by_name, g_strdup (entry->d_name),
                                 list = g_ptr_array_new_with_free_func (g_free));
          g_ptr_array_add (list, g_build_filename (folders->pdata[i], entry->d_name, NULL));
        }
      if (dir != NULL)
        closedir (dir);
    }
}

static guint
count_shared_parts (const char *a, const char *b)
{
  gsize i = strlen (a), j = strlen (b);
  guint n_shared = 0;

  for (; i > 0 && j > 0 && a[i - 1] == b[j - 1]; i--, j--)
    n_shared += a[i - 1] == '/';
  return n_shared + (i == 0 && j > 0 && b[j - 1] == '/');
}

/* The one file of the workspace that shares most of the path's end. A tie is no match. */
static Match
match_by_suffix (DhSourceFinder *self, const char *recorded)
{
  const char *slash = strrchr (recorded, '/');
  const char *best = NULL;
  guint n_best = 0;
  GPtrArray *paths;

  if (self->by_name == NULL)
    index_workspace (self);
  paths = g_hash_table_lookup (self->by_name, slash != NULL ? slash + 1 : recorded);
  for (guint i = 0; paths != NULL && i < paths->len; i++)
    {
      guint n_shared = count_shared_parts (recorded, paths->pdata[i]);

      if (n_shared >= n_best)
        best = n_shared > n_best ? paths->pdata[i] : NULL;
      n_best = MAX (n_best, n_shared);
    }
  return (Match){ g_strdup (best), n_best, best != NULL };
}

/* A library's malloc.c is not the user's malloc.c: its folder must be at the top of the workspace too. */
static Match
match_library_file (DhSourceFinder *self, const char *recorded)
{
  for (const char *rest = recorded; (rest = strchr (rest, '/')) != NULL && strchr (++rest, '/') != NULL;)
    {
      g_autofree char *path = g_canonicalize_filename (rest, dh_source_map_get_root (self->map));

      if (!g_path_is_absolute (rest) && dh_source_map_allows (self->map, path))
        return (Match){ g_strdup (path), count_shared_parts (recorded, path), TRUE };
    }
  return (Match){ 0 };
}

static gboolean
is_system_path (const char *path)
{
  static const char *const prefixes[] = { "/usr/lib",  "/usr/include",  "/usr/share", "/usr/bin",
                                          "/usr/sbin", "/usr/local/go", "/lib",       "/lib64",
                                          "/bin",      "/rustc" };

  for (gsize i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (dh_path_below (path, prefixes[i]) != NULL)
      return TRUE;
  return FALSE;
}

static Match
find (DhSourceFinder *self, const char *recorded_path, gboolean in_system_module)
{
  const char *root = dh_source_map_get_root (self->map);
  g_autofree char *recorded = g_strdelimit (g_strdup (recorded_path), "\\", '/');
  g_autofree char *path = dh_source_map_translate (self->map, recorded);
  const char *below;

  if (path == NULL && g_path_is_absolute (recorded))
    path = g_canonicalize_filename (recorded, NULL);
  else if (path == NULL && root != NULL && !in_system_module)
    path = g_canonicalize_filename (recorded, root);

  if (path != NULL && dh_source_map_allows (self->map, path))
    {
      below = root != NULL ? dh_path_below (path, root) : NULL;
      if (below == NULL && root != NULL && g_str_equal (path, recorded))
        below = skip_shared_folders (path, root);
      return (Match){ g_strdup (path), EXACT, below == NULL || !has_foreign_folder (below) };
    }
  if (root == NULL)
    return (Match){ 0 };
  if (in_system_module || is_system_path (recorded) || strstr (recorded, "/node_modules/") != NULL ||
      strstr (recorded, "/site-packages/") != NULL || strstr (recorded, "/.cargo/") != NULL)
    return match_library_file (self, recorded);
  return match_by_suffix (self, recorded);
}

static void
find_new_files (DhSourceFinder *self, const DhProfile *profile)
{
  const DhPlace *places = profile->parts[DH_PART_PLACES].data;
  g_autofree guint32 *module_of = NULL;

  if (self->matches->len >= profile->n_files)
    return;
  module_of = g_new0 (guint32, profile->n_files);
  for (gsize i = 0; i < profile->parts[DH_PART_PLACES].len; i++)
    {
      const DhFunction *function = &profile->functions[places[i].function];

      module_of[places[i].file] = module_of[function->file] = function->module;
    }
  for (guint32 file = self->matches->len; file < profile->n_files; file++)
    {
      Match match = find (self, dh_profile_text (profile, profile->files[file].path),
                          is_system_path (dh_profile_text (profile, profile->modules[module_of[file]].path)));

      g_array_append_val (self->matches, match);
    }
}

void
dh_source_finder_locate (DhSourceFinder *self, DhProfile *profile, GHashTable *kept)
{
  g_autofree const char **paths = g_new0 (const char *, profile->n_files);
  g_autofree gboolean *is_user = g_new0 (gboolean, profile->n_files);
  g_autoptr (GHashTable) best = g_hash_table_new (g_str_hash, g_str_equal);

  find_new_files (self, profile);
  /* If a/util.c and b/util.c were recorded and the workspace has a/util.c, the second was not found. */
  for (guint32 file = 1; file < profile->n_files; file++)
    {
      Match *match = &g_array_index (self->matches, Match, file);
      const Match *rival = match->path != NULL ? g_hash_table_lookup (best, match->path) : match;

      if (rival == NULL || rival->n_shared < match->n_shared)
        g_hash_table_insert (best, match->path, match);
    }
  for (guint32 file = 1; file < profile->n_files; file++)
    {
      const Match *match = &g_array_index (self->matches, Match, file);

      if (match->path != NULL &&
          ((Match *) g_hash_table_lookup (best, match->path))->n_shared == match->n_shared)
        {
          paths[file] = match->path;
          is_user[file] = match->is_user;
        }
      is_user[file] |=
          kept != NULL && g_hash_table_contains (kept, dh_profile_text (profile, profile->files[file].path));
    }
  dh_profile_locate_files (profile, paths, is_user);
}
