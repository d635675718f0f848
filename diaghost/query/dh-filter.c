#include "diaghost/query/dh-filter.h"

#include "base/dh-error.h"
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

static void
append_ids (GString *key, const GArray *ids)
{
  g_string_append_c (key, ids != NULL ? '[' : '-');
  for (guint i = 0; ids != NULL && i < ids->len; i++)
    g_string_append_printf (key, "%u,", g_array_index (ids, guint32, i));
}

char *
dh_filter_dup_key (const DhFilter *self)
{
  GString *key = g_string_new (NULL);

  g_string_printf (key, "%p %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %d", (gconstpointer) self->metric,
                   self->start_ns, self->end_ns, self->just_my_code);
  append_ids (key, self->threads);
  append_ids (key, self->focus);
  for (guint i = 0; self->labels != NULL && i < self->labels->len; i++)
    g_string_append_printf (key, " %zu:%s", strlen (self->labels->pdata[i]), (char *) self->labels->pdata[i]);
  if (self->span != NULL)
    g_string_append_printf (key, ";%s", self->span);
  return g_string_free (key, FALSE);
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

/* Keeps the picks that pass, without a branch, which a thread filter would mispredict half the time. */
#define NARROW(passes)                                                                                       \
  G_STMT_START                                                                                               \
  {                                                                                                          \
    guint32 n_kept = 0;                                                                                      \
    for (guint32 pick = 0, i; pick < run.n_samples; pick++)                                                  \
      picks[n_kept] = i = picks[pick], n_kept += (passes);                                                   \
    run.n_samples = n_kept;                                                                                  \
  }                                                                                                          \
  G_STMT_END

static void
visit_passing (DhSelector selector, const DhSampleRun *all, gboolean all_in_range, DhSampleRunFunc visit,
               gpointer data)
{
  guint32 picks[RUN_LENGTH];
  DhSampleRun run = *all;

  for (guint32 first = 0; first < all->n_samples; first += RUN_LENGTH)
    {
      for (guint32 pick = 0; pick < RUN_LENGTH; pick++)
        picks[pick] = first + pick;
      run.picks = picks;
      run.n_samples = MIN (RUN_LENGTH, all->n_samples - first);
      if (!all_in_range)
        NARROW ((all->times_ns[i] >= selector.start_ns) & (all->times_ns[i] < selector.end_ns));
      if (selector.threads != NULL)
        NARROW (selector.threads[all->threads[i]]);
      if (selector.label_sets != NULL)
        NARROW (selector.label_sets[all->labels[i]]);
      if (selector.stacks != NULL)
        NARROW (selector.stacks[all->stacks[i]]);
      if (selector.windows != NULL)
        NARROW (dh_selector_is_in_span (&selector, all->threads[i], all->times_ns[i]));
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
  /* An object's death is dated by a collection, so a span would keep births without their deaths. */
  if (dh_metric_is_live (filter->metric) && filter->span != NULL)
    return dh_fail (error, DH_ERROR_UNSUPPORTED,
                    "What is still alive cannot be told by span: look at what the span allocated");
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
        visit_passing (selector, &all, all_in_range, visit, data);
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

  DH_FOR_EACH_SAMPLE (i, run)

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
