#include "diaghost/model/dh-profile.h"

#include <string.h>

#include "diaghost/model/dh-builder-private.h"

/* The chosen metric goes first; failing that, the first with samples. */
static void
put_default_metric_first (DhProfile *self)
{
  GPtrArray *metrics = self->tables[DH_ROLE_METRIC];
  DhTable *chosen = dh_profile_find_table (self, DH_ROLE_METRIC, self->overview->default_metric);
  guint index;

  for (guint i = 0; chosen == NULL && i < metrics->len; i++)
    if (((DhTable *) metrics->pdata[i])->segments->len > 0)
      chosen = metrics->pdata[i];
  if (g_ptr_array_find (metrics, chosen, &index))
    g_ptr_array_insert (metrics, 0, g_ptr_array_steal_index (metrics, index));
}

static gconstpointer
expose (DhProfile *self, DhPart part, guint32 *out_count)
{
  *out_count = self->parts[part].len;
  return self->parts[part].data;
}

DhProfile *
dh_profile_new (DhBuilder *builder)
{
  static guint n_profiles;
  DhProfile *self = g_atomic_rc_box_new0 (DhProfile);
  g_autoptr (GVariant) overview = g_variant_ref_sink (dh_overview_to_variant (builder->overview));

  self->revision = builder->revision;
  self->serial = g_atomic_int_add (&n_profiles, 1);
  self->overview = dh_overview_new_for_variant (overview);
  self->memo = dh_memo_new ();
  self->lineage = dh_memo_ref (builder->lineage);
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    {
      self->tables[role] = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_table_unref);
      for (guint i = 0; i < builder->tables[role]->len; i++)
        g_ptr_array_add (self->tables[role], dh_table_snapshot (builder->tables[role]->pdata[i]));
    }
  put_default_metric_first (self);

  for (DhPart part = 0; part < DH_N_PARTS; part++)
    self->parts[part] = dh_array_snapshot (dh_builder_get_part (builder, part));
  self->frame_namings = dh_array_snapshot (&builder->frame_namings);
  self->thread_names = dh_array_snapshot (&builder->thread_names);
  self->modules = expose (self, DH_PART_MODULES, &self->n_modules);
  self->files = expose (self, DH_PART_FILES, &self->n_files);
  self->functions = expose (self, DH_PART_FUNCTIONS, &self->n_functions);
  self->frames = expose (self, DH_PART_FRAMES, &self->n_frames);
  self->stacks = expose (self, DH_PART_STACKS, &self->n_stacks);
  self->threads = expose (self, DH_PART_THREADS, &self->n_threads);
  self->labels = expose (self, DH_PART_LABELS, &self->n_labels);
  self->label_sets = expose (self, DH_PART_LABEL_SETS, &self->n_label_sets);
  self->series = expose (self, DH_PART_SERIES, &self->n_series);

  self->located_paths = g_string_chunk_new (4096);
  dh_profile_locate_files (self, NULL, NULL);
  return self;
}

void
dh_profile_locate_files (DhProfile *self, const char *const *paths, const gboolean *is_user)
{
  g_autoptr (GHashTable) by_path = g_hash_table_new (g_str_hash, g_str_equal);
  DhFileLocation *locations = g_renew (DhFileLocation, (gpointer) self->locations, self->n_files);

  for (guint32 file = 0; file < self->n_files; file++)
    {
      const char *path = paths != NULL && paths[file] != NULL
                             ? g_string_chunk_insert (self->located_paths, paths[file])
                             : dh_profile_text (self, self->files[file].path);
      const DhFileLocation *first = g_hash_table_lookup (by_path, path);

      locations[file] =
          first != NULL ? *first : (DhFileLocation){ path, file, is_user != NULL && is_user[file] };
      if (first == NULL)
        g_hash_table_insert (by_path, (gpointer) path, &locations[file]);
    }
  self->locations = locations;
}

DhProfile *
dh_profile_ref (DhProfile *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
profile_clear (gpointer data)
{
  DhProfile *self = data;

  dh_memo_unref (self->memo);
  dh_memo_unref (self->lineage);
  dh_overview_free (self->overview);
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    g_ptr_array_unref (self->tables[role]);
  for (DhPart part = 0; part < DH_N_PARTS; part++)
    dh_array_clear (&self->parts[part]);
  dh_array_clear (&self->frame_namings);
  dh_array_clear (&self->thread_names);
  g_free ((gpointer) self->locations);
  g_string_chunk_free (self->located_paths);
}

void
dh_profile_unref (DhProfile *self)
{
  g_atomic_rc_box_release_full (self, profile_clear);
}

const char *
dh_profile_function_name (const DhProfile *self, guint32 function)
{
  guint32 name = self->functions[function].name;

  return name != 0 ? dh_profile_text (self, name) : "[unknown]";
}

const char *
dh_profile_module_name (const DhProfile *self, guint32 function)
{
  return dh_profile_text (self, self->modules[self->functions[function].module].name);
}

DhTable *
dh_profile_find_table (const DhProfile *self, DhRole role, const char *name)
{
  return dh_tables_find (self->tables[role], name);
}

const char *
dh_metric_unit (const DhTable *metric)
{
  const char *unit = metric != NULL ? metric->spec.columns[DH_SAMPLE_WEIGHT].unit : NULL;

  return unit != NULL ? unit : "count";
}

double
dh_metric_total (const DhTable *metric)
{
  double total = 0;

  for (guint i = 0; i < metric->segments->len; i++)
    total += ((DhSegment *) metric->segments->pdata[i])->sum;
  return total;
}

gboolean
dh_metric_is_live (const DhTable *metric)
{
  return strcmp (metric->spec.columns[DH_SAMPLE_WEIGHT].id, "change") == 0;
}
