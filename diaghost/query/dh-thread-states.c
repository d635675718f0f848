#include "diaghost/query/dh-thread-states.h"

typedef struct
{
  DhBuckets buckets;
  DhLane *lanes; /* by thread */
  gboolean is_wait;
} Survey;

static void
lane_clear (gpointer data)
{
  DhLane *lane = data;

  g_free (lane->running);
  g_free (lane->blocked);
}

static void
spread (DhBuckets buckets, double *values, double start_ns, double end_ns)
{
  double width_ns = (double) (buckets.end_ns - buckets.start_ns) / buckets.n_buckets;

  start_ns = MAX (start_ns, (double) buckets.start_ns);
  end_ns = MIN (end_ns, (double) buckets.end_ns);
  if (start_ns >= end_ns)
    return;
  for (guint i = (guint) ((start_ns - (double) buckets.start_ns) / width_ns);
       i < buckets.n_buckets && dh_bucket_start_ns (buckets, i) < end_ns; i++)
    values[i] +=
        MIN (end_ns, dh_bucket_start_ns (buckets, i + 1)) - MAX (start_ns, dh_bucket_start_ns (buckets, i));
}

/* A wait is dated by its start, and a CPU sample by the end of the time that it stands for. */
static void
add_sample (const DhSample *sample, gpointer data)
{
  Survey *survey = data;
  DhLane *lane = &survey->lanes[sample->thread];
  gint64 length_ns = dh_ns_from_ms (sample->weight / 1e6);
  gint64 start_ns = survey->is_wait ? sample->time_ns : sample->time_ns - length_ns;

  lane->first_ns = MIN (lane->first_ns, start_ns);
  lane->last_ns = MAX (lane->last_ns, start_ns + length_ns);
  if (lane->running != NULL)
    spread (survey->buckets, survey->is_wait ? lane->blocked : lane->running, (double) start_ns,
            (double) (start_ns + length_ns));
}

static gboolean
add_metric (Survey *survey, DhProfile *profile, const DhFilter *filter, const char *metric,
            const DhProgress *progress, GError **error)
{
  /* A wait that began before the range reaches into it, so only the threads are filtered here. */
  DhFilter by_thread = { .metric = dh_profile_find_table (profile, DH_ROLE_METRIC, metric),
                         .end_ns = G_MAXINT64,
                         .threads = filter->threads };

  survey->is_wait = g_str_equal (metric, "lockWait");
  return by_thread.metric == NULL ||
         dh_filter_foreach_sample (&by_thread, profile, add_sample, survey, progress, error);
}

static gboolean
add_metrics (Survey *survey, DhProfile *profile, const DhFilter *filter, const DhProgress *progress,
             GError **error)
{
  return add_metric (survey, profile, filter, "cpu", progress, error) &&
         add_metric (survey, profile, filter, "lockWait", progress, error);
}

/* The first pass finds who was there, so that only the threads on the page take memory for their buckets. */
GArray *
dh_thread_states (DhProfile *profile, const DhFilter *filter, DhBuckets buckets, DhPaging paging,
                  const DhProgress *progress, GError **error)
{
  g_autoptr (GArray) lanes = g_array_new (FALSE, FALSE, sizeof (DhLane));
  g_autofree DhLane *by_thread = g_new (DhLane, profile->n_threads);
  Survey survey = { buckets, by_thread };

  g_array_set_clear_func (lanes, lane_clear);
  for (guint32 thread = 0; thread < profile->n_threads; thread++)
    by_thread[thread] = (DhLane){ thread, G_MAXINT64, G_MININT64 };
  if (!add_metrics (&survey, profile, filter, progress, error))
    return NULL;

  for (DhLane *lane = by_thread; lane < by_thread + profile->n_threads; lane++)
    if (lane->first_ns < buckets.end_ns && lane->last_ns > buckets.start_ns)
      {
        if (dh_paging_covers (paging, lanes->len))
          {
            lane->running = g_new0 (double, buckets.n_buckets);
            lane->blocked = g_new0 (double, buckets.n_buckets);
          }
        g_array_append_vals (lanes, lane, 1);
      }
  return add_metrics (&survey, profile, filter, progress, error) ? g_steal_pointer (&lanes) : NULL;
}
