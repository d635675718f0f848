#include "diaghost/query/dh-timeline.h"

#include <math.h>

#include "diaghost/query/dh-selector.h"

typedef struct
{
  DhBuckets buckets;
  double *values; /* one before the buckets, for what came before the range */
} Histogram;

DhBuckets
dh_buckets_new (const DhProfile *profile, const DhFilter *filter, guint n_buckets)
{
  gint64 end_ns = filter->end_ns != G_MAXINT64 ? filter->end_ns : profile->overview->duration_ns;

  return (DhBuckets){ filter->start_ns, MAX (end_ns, filter->start_ns), n_buckets };
}

static inline guint
bucket_of (const DhBuckets *self, gint64 time_ns)
{
  double position =
      (double) (time_ns - self->start_ns) * self->n_buckets / (double) MAX (self->end_ns - self->start_ns, 1);

  return (guint) CLAMP (position, 0, self->n_buckets - 1);
}

static void
add_to_histogram (const DhSampleRun *run, gpointer data)
{
  const Histogram *self = data;
  guint current = 0;
  double sum = 0;

  /* Neighbours mostly share a bucket, and a sum in a register does not wait for memory. */
  DH_FOR_EACH_SAMPLE (i, run)
    {
      guint index =
          run->times_ns[i] < self->buckets.start_ns ? 0 : 1 + bucket_of (&self->buckets, run->times_ns[i]);

      if (index != current)
        {
          self->values[current] += sum;
          current = index;
          sum = 0;
        }
      sum += run->weights[i];
    }
  self->values[current] += sum;
}

double *
dh_timeline (DhProfile *profile, const DhFilter *filter, DhBuckets buckets, double *out_total,
             const DhProgress *progress, GError **error)
{
  g_autofree double *values = g_new0 (double, buckets.n_buckets + 1);
  gboolean is_live = filter->metric != NULL && dh_metric_is_live (filter->metric);

  if (!dh_filter_foreach_run (filter, profile, add_to_histogram, &(Histogram){ buckets, values }, progress,
                              error))
    return NULL;
  *out_total = values[0];
  for (guint i = 0; i < buckets.n_buckets; i++)
    {
      *out_total += values[i + 1];
      values[i] = is_live ? *out_total : values[i + 1];
    }
  return g_steal_pointer (&values);
}

gboolean
dh_series_foreach_value (const DhProfile *profile, gint64 start_ns, gint64 end_ns, DhValueFunc visit,
                         gpointer data, GError **error)
{
  g_autoptr (GPtrArray) segments =
      dh_table_unpack_range (profile->tables[DH_ROLE_VALUES]->pdata[0], start_ns, end_ns, error);

  for (guint s = 0; segments != NULL && s < segments->len; s++)
    {
      const DhSegment *segment = segments->pdata[s];
      const gint64 *times_ns = dh_segment_column (segment, DH_VALUE_TIME);
      const guint32 *series = dh_segment_column (segment, DH_VALUE_SERIES);
      const double *values = dh_segment_column (segment, DH_VALUE_NUMBER);

      for (guint32 i = 0; i < segment->n_rows; i++)
        if (times_ns[i] >= start_ns && times_ns[i] < end_ns)
          visit (series[i], times_ns[i], values[i], data);
    }
  return segments != NULL;
}

typedef struct
{
  DhBuckets buckets;
  guint32 *run_of_series; /* one more than its place in the result, else 0 */
  double *sums;
  guint32 *counts;
} Chart;

static void
add_to_chart (guint32 series, gint64 time_ns, double value, gpointer data)
{
  const Chart *self = data;
  gsize index = (gsize) (self->run_of_series[series] - 1) * self->buckets.n_buckets +
                bucket_of (&self->buckets, time_ns);

  if (self->run_of_series[series] == 0)
    return;
  self->sums[index] += value;
  self->counts[index]++;
}

double *
dh_series_values (const DhProfile *profile, const GArray *series, DhBuckets buckets, GError **error)
{
  gsize n_values = (gsize) series->len * buckets.n_buckets;
  g_autofree guint32 *run_of_series = g_new0 (guint32, profile->n_series);
  g_autofree guint32 *counts = g_new0 (guint32, n_values + 1);
  g_autofree double *values = g_new0 (double, n_values + 1);

  for (guint i = 0; i < series->len; i++)
    run_of_series[g_array_index (series, guint32, i)] = i + 1;
  if (!dh_series_foreach_value (profile, buckets.start_ns, buckets.end_ns, add_to_chart,
                                &(Chart){ buckets, run_of_series, values, counts }, error))
    return NULL;
  for (guint run = 0; run < series->len; run++)
    {
      gboolean adds_up = g_str_equal (
          dh_profile_text (profile, profile->series[g_array_index (series, guint32, run)].kind), "counter");

      for (gsize i = (gsize) run * buckets.n_buckets; i < (gsize) (run + 1) * buckets.n_buckets; i++)
        values[i] = counts[i] == 0 ? NAN : adds_up ? values[i] : values[i] / counts[i];
    }
  return g_steal_pointer (&values);
}

typedef struct
{
  double min, max, sum, count, last;
  gint64 last_ns;
} Spread;

static void
add_to_spread (guint32 series, gint64 time_ns, double value, gpointer spreads)
{
  Spread *self = (Spread *) spreads + series;

  self->min = self->count > 0 ? MIN (self->min, value) : value;
  self->max = self->count > 0 ? MAX (self->max, value) : value;
  self->sum += value;
  self->count++;
  if (time_ns >= self->last_ns)
    {
      self->last_ns = time_ns;
      self->last = value;
    }
}

DhTable *
dh_series_summarise (const DhProfile *profile, const DhFilter *filter, GError **error)
{
  static const DhColumn columns[] = {
    { "provider", "Provider", .type = DH_COLUMN_TEXT },
    { "name", "Counter", .type = DH_COLUMN_TEXT },
    { "tags", "Tags", .type = DH_COLUMN_TEXT },
    { "unit", "Unit", .type = DH_COLUMN_TEXT },
    { "kind", "Kind", .type = DH_COLUMN_TEXT },
    { "id", "Series", .type = DH_COLUMN_TEXT, .hidden = TRUE },
    { "min", "Minimum" },
    { "avg", "Average" },
    { "max", "Maximum" },
    { "last", "Last" },
    { "sum", "Sum", .hidden = TRUE },
  };
  g_autofree Spread *spreads = g_new0 (Spread, profile->n_series);
  DhTable *table;

  if (!dh_series_foreach_value (profile, filter->start_ns, filter->end_ns, add_to_spread, spreads, error))
    return NULL;
  table = dh_table_new (&(DhTableSpec){ "counters", "Counters", columns, G_N_ELEMENTS (columns) });
  for (guint32 i = 1; i < profile->n_series; i++)
    {
      const DhSeries *series = &profile->series[i];
      const Spread *spread = &spreads[i];
      const DhCell cells[] = {
        { .text = dh_profile_text (profile, series->provider) },
        { .text = dh_profile_text (profile, series->name) },
        { .text = dh_profile_text (profile, series->tags) },
        { .text = dh_profile_text (profile, series->unit) },
        { .text = dh_profile_text (profile, series->kind) },
        { .text = dh_profile_text (profile, series->id) },
        { spread->min },
        { spread->sum / MAX (spread->count, 1) },
        { spread->max },
        { spread->last },
        { spread->sum },
      };

      if (spread->count > 0)
        dh_table_append (table, cells);
    }
  dh_table_seal (table);
  return table;
}

static void
add_to_threads (const DhSampleRun *run, gpointer by_thread)
{
  DH_FOR_EACH_SAMPLE (i, run)
    ((double *) by_thread)[run->threads[i]] += run->weights[i];
}

double *
dh_weigh_threads (DhProfile *profile, const DhFilter *filter, const DhProgress *progress, GError **error)
{
  g_autofree double *by_thread = g_new0 (double, profile->n_threads);

  return dh_filter_foreach_run (filter, profile, add_to_threads, by_thread, progress, error)
             ? g_steal_pointer (&by_thread)
             : NULL;
}
