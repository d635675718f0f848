#include "diaghost/export/dh-export-counters.h"

#include "diaghost/model/dh-standard-tables.h"
#include "diaghost/query/dh-timeline.h"
#include "diaghost/session/dh-session.h"

typedef struct
{
  gint64 time_ns;
  double value;
} Point;

typedef struct
{
  DhProfile *profile;
  DhTable *table;
} Listing;

static const DhColumn columns[] = {
  DH_NUMBER_COLUMN ("seconds", "Seconds", NULL),
  DH_TEXT_COLUMN ("provider", "Provider"),
  DH_TEXT_COLUMN ("counter", "Counter"),
  DH_TEXT_COLUMN ("tags", "Tags"),
  DH_TEXT_COLUMN ("unit", "Unit"),
  DH_TEXT_COLUMN ("kind", "Kind"),
  DH_NUMBER_COLUMN ("value", "Value", NULL),
};
static const DhTableSpec spec = DH_TABLE_SPEC ("counterValues", "Counter values", columns, "seconds", FALSE);

static void
add_row (guint32 id, gint64 time_ns, double value, gpointer data)
{
  Listing *listing = data;
  const DhProfile *profile = listing->profile;
  const DhSeries *series = &profile->series[id];

  dh_table_append (listing->table, (DhCell[]){ { .number = (double) time_ns / 1e9 },
                                               { .text = dh_profile_text (profile, series->provider) },
                                               { .text = dh_profile_text (profile, series->name) },
                                               { .text = dh_profile_text (profile, series->tags) },
                                               { .text = dh_profile_text (profile, series->unit) },
                                               { .text = dh_profile_text (profile, series->kind) },
                                               { .number = value } });
}

DhTable *
dh_counter_values_new (DhProfile *profile, const DhFilter *filter, GError **error)
{
  g_autoptr (DhTable) table = dh_table_new (&spec);

  if (!dh_series_foreach_value (profile, filter->start_ns, filter->end_ns, add_row,
                                &(Listing){ profile, table }, error))
    return NULL;
  dh_table_seal (table);
  return g_steal_pointer (&table);
}

static DhTablePage *
list_all (DhProfile *profile, const DhFilter *filter, DhTable *table, GError **error)
{
  return table != NULL
             ? dh_table_query (profile, table, &(DhTableQuery){ .filter = filter, .limit = G_MAXUINT64 },
                               NULL, error)
             : NULL;
}

static gboolean
write_csv (DhProfile *profile, const DhFilter *filter, DhOutput *output, GError **error)
{
  g_autoptr (DhTable) table = dh_counter_values_new (profile, filter, error);
  g_autoptr (DhTablePage) page = list_all (profile, filter, table, error);

  if (page != NULL)
    dh_export_table (page, DH_TABLE_CSV, output);
  return page != NULL;
}

static void
add_point (guint32 id, gint64 time_ns, double value, gpointer data)
{
  GPtrArray *by_series = data;

  g_array_append_val (by_series->pdata[id], ((Point){ time_ns, value }));
}

/* `points` may be NULL. */
static void
write_series (DhJson *json, DhTablePage *summary, gsize row, const GArray *points)
{
  dh_json_begin_object (json, NULL);
  dh_export_cells (summary, row, json);
  dh_json_begin_array (json, "values");
  for (guint i = 0; points != NULL && i < points->len; i++)
    {
      dh_json_begin_array (json, NULL);
      dh_json_number (json, NULL, (double) g_array_index (points, Point, i).time_ns / 1e9);
      dh_json_number (json, NULL, g_array_index (points, Point, i).value);
      dh_json_end_array (json);
    }
  dh_json_end_array (json);
  dh_json_end_object (json);
}

static gboolean
write_json (DhProfile *profile, const DhFilter *filter, DhOutput *output, GError **error)
{
  g_autoptr (DhTable) table = dh_series_summarise (profile, filter, error);
  g_autoptr (DhTablePage) summary = list_all (profile, filter, table, error);
  g_autoptr (GPtrArray) by_series = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  g_autoptr (GHashTable) by_id = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (DhJson) json = dh_json_new ();

  for (guint32 i = 0; i < profile->n_series; i++)
    {
      g_ptr_array_add (by_series, g_array_new (FALSE, FALSE, sizeof (Point)));
      g_hash_table_insert (by_id, (gpointer) dh_profile_text (profile, profile->series[i].id),
                           by_series->pdata[i]);
    }
  if (summary == NULL ||
      !dh_series_foreach_value (profile, filter->start_ns, filter->end_ns, add_point, by_series, error))
    return FALSE;

  dh_json_begin_object (json, NULL);
  dh_json_begin_array (json, "counters");
  for (gsize row = 0; row < dh_table_page_get_n_rows (summary); row++)
    {
      const char *id = dh_table_page_get (summary, row, dh_table_find_column (table, "id")).text;

      write_series (json, summary, row, g_hash_table_lookup (by_id, id));
      dh_output_drain (output, json);
    }
  dh_json_end_array (json);
  dh_json_end_object (json);
  dh_output_drain (output, json);
  dh_output_puts (output, "\n");
  return TRUE;
}

gboolean
dh_export_counters (DhProfile *profile, const DhFilter *filter, DhTableFormat format, const char *path,
                    const DhProgress *progress, GError **error)
{
  g_autoptr (DhOutput) output =
      dh_output_open (path, FALSE, progress != NULL ? progress->cancellable : NULL, error);

  return output != NULL &&
         (format == DH_TABLE_CSV ? write_csv : write_json) (profile, filter, output, error) &&
         dh_output_commit (output, error);
}

gboolean
dh_counters_save (const char *folder, GError **error)
{
  g_autoptr (DhSourceMap) no_sources = dh_source_map_new (NULL, NULL);
  g_autoptr (DhSession) session = dh_session_open (folder, no_sources, NULL, error);
  g_autoptr (DhProfile) profile = session != NULL ? dh_session_ref_profile (session, error) : NULL;
  g_autofree char *path = g_build_filename (folder, "counters.json", NULL);

  return profile != NULL &&
         dh_export_counters (profile, &(DhFilter){ .end_ns = G_MAXINT64 }, DH_TABLE_JSON, path, NULL, error);
}
