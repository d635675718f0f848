/* Views over time: a metric's weight, a series' values, and each thread's share. */
#pragma once

#include "diaghost/query/dh-filter.h"

typedef struct
{
  gint64 start_ns, end_ns;
  guint n_buckets;
} DhBuckets;

/* The filter's range within the session. */
DhBuckets dh_buckets_new (const DhProfile *profile, const DhFilter *filter, guint n_buckets);

/* The weight in each bucket; of a live metric, what is alive at its end. */
double *dh_timeline (DhProfile *profile, const DhFilter *filter, DhBuckets buckets, double *out_total,
                     const DhProgress *progress, GError **error);

typedef void (*DhValueFunc) (guint32 series, gint64 time_ns, double value, gpointer data);
gboolean dh_series_foreach_value (const DhProfile *profile, gint64 start_ns, gint64 end_ns, DhValueFunc visit,
                                  gpointer data, GError **error);

/* For each of `series` (guint32) a run of n_buckets values: the sum for a counter, else the mean, and NAN
 * where there is none. */
double *dh_series_values (const DhProfile *profile, const GArray *series, DhBuckets buckets, GError **error);

/* The table `counters`: each series' least, mean, greatest and last value in the filter's range. */
DhTable *dh_series_summarise (const DhProfile *profile, const DhFilter *filter, GError **error);

/* The weight of each thread. */
double *dh_weigh_threads (DhProfile *profile, const DhFilter *filter, const DhProgress *progress,
                          GError **error);
