/* What each thread did over time: it ran while it had CPU samples, was blocked while it waited for a lock,
 * and otherwise waited for something else. */
#pragma once

#include "diaghost/query/dh-timeline.h"

typedef struct
{
  guint32 thread;
  gint64 first_ns, last_ns; /* when it was seen, in the whole session */

  /* The nanoseconds in each bucket; NULL off the page. */
  double *running;
  double *blocked;
} DhLane;

/* The lanes of the threads that pass the filter and were seen in its range, in the order of their appearance.
 */
GArray *dh_thread_states (DhProfile *profile, const DhFilter *filter, DhBuckets buckets, DhPaging paging,
                          const DhProgress *progress, GError **error);

/* The start of a bucket, or with n_buckets the end of the last. */
static inline double
dh_bucket_start_ns (DhBuckets buckets, guint bucket)
{
  return (double) buckets.start_ns +
         (double) (buckets.end_ns - buckets.start_ns) * bucket / buckets.n_buckets;
}
