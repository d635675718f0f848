#include "diaghost/session/dh-source-finder.h"

#include <string.h>

#include "diaghost/session/dh-file-index.h"

#define EXACT G_MAXUINT

typedef struct
{
  char *path;     /* NULL when it was not found */
  guint n_shared; /* how many last parts of the two paths agree */
  gboolean is_user;
  char *rivals; /* two files that match equally well, or NULL */
} Match;

struct _DhSourceFinder
{
  DhSourceMap *map;
  GArray *matches;        /* by file */
  DhFileIndex *workspace; /* made when first needed */
};

static void
match_clear (gpointer match)
{
  g_free (((Match *) match)->path);
  g_free (((Match *) match)->rivals);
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
  g_clear_pointer (&self->workspace, dh_file_index_free);
  g_free (self);
}

static gboolean
has_foreign_folder (const char *path)
{
  g_auto (GStrv) parts = g_strsplit (path, "/", -1);

  for (gsize i = 0; parts[i] != NULL && parts[i + 1] != NULL; i++)
    if (dh_is_foreign_folder (parts[i]) && strcmp (parts[i], ".") != 0 && strcmp (parts[i], "..") != 0)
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
  const char *best = NULL, *rival = NULL;
  guint n_best = 0;
  g_autoptr (GPtrArray) paths = NULL;

  if (self->workspace == NULL)
    self->workspace = dh_file_index_new (dh_source_map_get_root (self->map));
  paths = dh_file_index_lookup (self->workspace, slash != NULL ? slash + 1 : recorded);
  for (guint i = 0; i < paths->len; i++)
    {
      guint n_shared = count_shared_parts (recorded, paths->pdata[i]);

      if (best == NULL || n_shared > n_best)
        {
          best = paths->pdata[i];
          n_best = n_shared;
          rival = NULL;
        }
      else if (n_shared == n_best)
        rival = paths->pdata[i];
    }
  if (rival != NULL)
    return (Match){ .rivals = g_strdup_printf ("%s or %s", best, rival) };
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

/* One note for them all, since a library's util.js can tie as well as the user's. */
static void
diagnose_ties (DhSourceFinder *self, DhProfile *profile, const gboolean *is_user)
{
  g_autofree char *text = NULL;
  guint n_ties = 0;
  guint32 first = 0;

  for (guint32 file = 1; file < profile->n_files; file++)
    if (g_array_index (self->matches, Match, file).rivals != NULL && !is_user[file] && n_ties++ == 0)
      first = file;
  if (n_ties == 0)
    return;
  text = g_strdup_printf ("%s could be %s%s: a prefix map (--map) says which",
                          dh_profile_text (profile, profile->files[first].path),
                          g_array_index (self->matches, Match, first).rivals,
                          n_ties > 1 ? ", and other sources match twice too" : "");
  dh_overview_diagnose (profile->overview, "ambiguousSource", NULL, text, 0);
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
  diagnose_ties (self, profile, is_user);
}
