#include "diaghost/import/dotnet/dh-sample-interval.h"

#define DEFAULT_PERIOD_NS 1000000

/* A longer gap between a thread's samples is no interval: samples were lost, or the thread was gone. */
#define MAX_GAP_PERIODS 100

struct _DhSampleInterval
{
  GHashTable *sampled_at; /* thread id -> gint64 */
  double gaps_ns;
  guint64 n_gaps;
};

DhSampleInterval *
dh_sample_interval_new (void)
{
  DhSampleInterval *self = g_new0 (DhSampleInterval, 1);

  self->sampled_at = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  return self;
}

void
dh_sample_interval_free (DhSampleInterval *self)
{
  g_hash_table_unref (self->sampled_at);
  g_free (self);
}

static gint64
get_period_ns (const DhNettraceInfo *info)
{
  return info->sample_period_ns > 0 ? info->sample_period_ns : DEFAULT_PERIOD_NS;
}

void
dh_sample_interval_add (DhSampleInterval *self, const DhNettraceInfo *info, const DhNettraceEvent *sample)
{
  gpointer thread = GSIZE_TO_POINTER (sample->thread_id);
  gint64 *last_ns = g_hash_table_lookup (self->sampled_at, thread);

  if (last_ns == NULL)
    g_hash_table_insert (self->sampled_at, thread, last_ns = g_new (gint64, 1));
  else if (sample->time_ns > *last_ns && sample->time_ns - *last_ns <= MAX_GAP_PERIODS * get_period_ns (info))
    {
      self->gaps_ns += (double) (sample->time_ns - *last_ns);
      self->n_gaps++;
    }
  *last_ns = sample->time_ns;
}

double
dh_sample_interval_get_ns (const DhSampleInterval *self, const DhNettraceInfo *info)
{
  return (double) (self->n_gaps > 0 ? (gint64) (self->gaps_ns / (double) self->n_gaps)
                                    : get_period_ns (info));
}
