#include "diaghost/server/dh-hot-lines.h"

#include "diaghost/query/dh-line-map.h"
#include "diaghost/server/dh-documents.h"

static guint32
find_file (const DhProfile *profile, const char *path)
{
  g_autofree char *real = dh_real_path (path);
  const char *name = strrchr (real, '/');

  for (guint32 file = 1; file < profile->n_files; file++)
    if (g_str_equal (profile->locations[file].path, path) ||
        g_str_equal (dh_profile_text (profile, profile->files[file].path), path))
      return profile->locations[file].file;
  for (guint32 file = 1; name != NULL && file < profile->n_files; file++)
    if (g_str_has_suffix (profile->locations[file].path, name))
      {
        g_autofree char *other = dh_real_path (profile->locations[file].path);

        if (g_str_equal (other, real))
          return profile->locations[file].file;
      }
  return 0;
}

typedef struct
{
  const DhView *view;
  guint32 file;
  gboolean *out_is_lost;
} Original;

/* A foreign trace has no text of its own, so the file as it was first seen stands in for it. */
static gpointer
read_original (gpointer data, GError **error)
{
  const Original *self = data;

  return dh_session_dup_original_text (self->view->session, self->view->profile, self->file,
                                       self->out_is_lost);
}

void
dh_source_file_init (DhSourceFile *self, DhHost *host, const DhView *view, const char *path)
{
  g_autofree char *key = NULL;
  const char *original = NULL;

  *self = (DhSourceFile){ .file = find_file (view->profile, path) };
  if (self->file != 0)
    {
      path = view->profile->locations[self->file].path;
      key = g_strconcat ("original ", path, NULL);
      original = dh_memo_get (dh_session_get_memo (view->session), key, read_original,
                              &(Original){ view, self->file, &self->is_stale }, g_free, NULL);
    }
  self->text = dh_documents_dup_text (host, path, NULL);
  if (self->is_stale)
    self->line_map = dh_line_map_new ("", "");
  else if (self->text == NULL)
    self->text = g_strdup (original);
  else if (original != NULL && !g_str_equal (original, self->text))
    self->line_map = dh_line_map_new (original, self->text);
}

void
dh_source_file_clear (DhSourceFile *self)
{
  g_clear_pointer (&self->text, g_free);
  g_clear_pointer (&self->line_map, g_array_unref);
}

guint32
dh_source_file_place (const DhSourceFile *self, guint32 line)
{
  if (self->line_map == NULL)
    return line;
  return line < self->line_map->len ? g_array_index (self->line_map, guint32, line) : 0;
}

static int
compare_lines (gconstpointer a, gconstpointer b)
{
  return (((const DhHotLine *) a)->line > ((const DhHotLine *) b)->line) -
         (((const DhHotLine *) a)->line < ((const DhHotLine *) b)->line);
}

static void
add_line (GArray *lines, const DhSourceFile *source, DhPlace place, const DhAmount *amount)
{
  DhHotLine hot = { dh_source_file_place (source, place.line), place.function, amount->self, amount->total };

  if (source->file != 0 && place.file == source->file && hot.line != 0 && (hot.self != 0 || hot.total != 0))
    g_array_append_val (lines, hot);
}

GArray *
dh_hot_lines (const DhSourceFile *source, const DhWeights *weights)
{
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (DhHotLine));
  const DhTally *tally = dh_tally (weights, DH_BY_LINE);

  for (guint32 key = 1; key < tally->n_keys; key++)
    add_line (lines, source, tally->places[key], &tally->amounts[key]);
  g_array_sort (lines, compare_lines);
  return lines;
}

GArray *
dh_hot_functions (const DhSourceFile *source, const DhWeights *weights)
{
  const DhProfile *profile = weights->profile;

  GArray *lines = g_array_new (FALSE, FALSE, sizeof (DhHotLine));
  const DhTally *tally = dh_tally (weights, DH_BY_FUNCTION);

  for (guint32 f = 0; f < tally->n_keys; f++)
    {
      DhPlace place = { f, profile->functions[f].file, profile->functions[f].line };

      if (place.file == 0 || dh_source_file_place (source, place.line) == 0)
        place = dh_hottest_places (weights)[f];
      place.file = profile->locations[place.file].file;
      add_line (lines, source, place, &tally->amounts[f]);
    }
  g_array_sort (lines, compare_lines);
  return lines;
}
