#include "diaghost/query/dh-filter.h"

#include <string.h>

#include "base/dh-parallel.h"
#include "diaghost/query/dh-selector.h"

#define RUN_LENGTH 1024

void
dh_filter_init (DhFilter *self, const DhProfile *profile)
{
  const GPtrArray *metrics = profile->tables[DH_ROLE_METRIC];

  *self = (DhFilter){ .metric = metrics->len > 0 ? metrics->pdata[0] : NULL, .end_ns = G_MAXINT64 };
}

void
dh_filter_clear (DhFilter *self)
{
  g_clear_pointer (&self->threads, g_array_unref);
  g_clear_pointer (&self->focus, g_array_unref);
  g_clear_pointer (&self->labels, g_ptr_array_unref);
  g_clear_pointer (&self->span, g_free);
}

static gboolean
unpack_segment (guint index, gpointer segments, GError **error)
{
  return dh_segment_unpack (((GPtrArray *) segments)->pdata[index], error);
}

GPtrArray *
dh_table_unpack_range (const DhTable *table, gint64 start_ns, gint64 end_ns, GError **error)
{
  g_autoptr (GPtrArray) segments = g_ptr_array_new ();
  g_autoptr (GPtrArray) packed = g_ptr_array_new ();

  for (guint i = 0; i < table->segments->len; i++)
    {
      DhSegment *segment = table->segments->pdata[i];

      if (segment->max_ns < start_ns || segment->min_ns >= end_ns)
        continue;
      g_ptr_array_add (segments, segment);
      if (!dh_segment_is_unpacked (segment))
        g_ptr_array_add (packed, segment);
    }
  return dh_parallel_for (packed->len, unpack_segment, packed, error) ? g_steal_pointer (&segments) : NULL;
}

static void
narrow (guint8 *passes, guint32 n_samples, const guint8 *mask, const guint32 *ids)
{
  for (guint32 i = 0; mask != NULL && i < n_samples; i++)
    passes[i] &= mask[ids[i]];
}

/* One loop for each test, and none with a branch, which a thread filter would mispredict half the time. */
static void
visit_passing (const DhSelector *selector, const DhSampleRun *all, gboolean all_in_range,
               DhSampleRunFunc visit, gpointer data)
{
  guint8 passes[RUN_LENGTH];
  double weights[RUN_LENGTH];

  for (guint32 first = 0; first < all->n_samples; first += RUN_LENGTH)
    {
      guint32 n = MIN (RUN_LENGTH, all->n_samples - first);
      DhSampleRun run = {
        n,     all->times_ns + first, all->threads + first, all->stacks + first, all->labels + first, weights,
        passes
      };

      memset (passes, TRUE, n);
      for (guint32 i = 0; !all_in_range && i < n; i++)
        passes[i] = (run.times_ns[i] >= selector->start_ns) & (run.times_ns[i] < selector->end_ns);
      narrow (passes, n, selector->threads, run.threads);
      narrow (passes, n, selector->stacks, run.stacks);
      narrow (passes, n, selector->label_sets, run.labels);
      for (guint32 i = 0; selector->windows != NULL && i < n; i++)
        passes[i] = passes[i] && dh_selector_is_in_span (selector, run.threads[i], run.times_ns[i]);
      for (guint32 i = 0; i < n; i++)
        weights[i] = all->weights[first + i] * passes[i];
      visit (&run, data);
    }
}

gboolean
dh_filter_foreach_run (const DhFilter *filter, DhProfile *profile, DhSampleRunFunc visit, gpointer data,
                       const DhProgress *progress, GError **error)
{
  g_auto (DhSelector) selector = { 0 };
  g_autoptr (GPtrArray) segments = NULL;
  gboolean by_time_alone;

  if (!dh_selector_init (&selector, filter, profile, error))
    return FALSE;
  if (filter->metric == NULL)
    return TRUE;
  if (dh_metric_is_live (filter->metric))
    selector.start_ns = 0;
  segments = dh_table_unpack_range (filter->metric, selector.start_ns, selector.end_ns, error);
  by_time_alone = selector.threads == NULL && selector.stacks == NULL && selector.label_sets == NULL &&
                  selector.windows == NULL;

  for (guint i = 0; segments != NULL && i < segments->len; i++)
    {
      const DhSegment *segment = segments->pdata[i];
      gboolean all_in_range = segment->min_ns >= selector.start_ns && segment->max_ns < selector.end_ns;
      DhSampleRun all = { segment->n_rows,
                          dh_segment_column (segment, DH_SAMPLE_TIME),
                          dh_segment_column (segment, DH_SAMPLE_THREAD),
                          dh_segment_column (segment, DH_SAMPLE_STACK),
                          dh_segment_column (segment, DH_SAMPLE_LABELS),
                          dh_segment_column (segment, DH_SAMPLE_WEIGHT) };

      if (!dh_progress_step (progress, "Reading samples", (double) i / segments->len, error))
        return FALSE;
      if (by_time_alone && all_in_range)
        visit (&all, data);
      else
        visit_passing (&selector, &all, all_in_range, visit, data);
    }
  return segments != NULL;
}

typedef struct
{
  DhSampleFunc visit;
  gpointer data;
} Visitor;

static void
visit_each (const DhSampleRun *run, gpointer data)
{
  const Visitor *visitor = data;

  for (guint32 i = 0; i < run->n_samples; i++)
    if (run->passes == NULL || run->passes[i])
      visitor->visit (
          &(DhSample){ run->times_ns[i], run->threads[i], run->stacks[i], run->labels[i], run->weights[i] },
          visitor->data);
}

gboolean
dh_filter_foreach_sample (const DhFilter *self, DhProfile *profile, DhSampleFunc visit, gpointer data,
                          const DhProgress *progress, GError **error)
{
  return dh_filter_foreach_run (self, profile, visit_each, &(Visitor){ visit, data }, progress, error);
}
