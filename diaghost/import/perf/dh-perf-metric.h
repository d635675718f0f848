/* The metric that a perf event's samples weigh in. */
#pragma once

#include "diaghost/model/dh-builder.h"

/* Each event is a metric. A kernel has about 2,500 tracepoints. */
#define DH_PERF_MAX_EVENTS 4096

/* Fails if that is more than the limit. */
gboolean dh_perf_check_event_count (guint64 n_events, GError **error);

/* The first clock event of a file is "cpu", in nanoseconds; `*has_cpu` remembers that there was one. Other
 * events keep their names. `out_id` gets the metric's id, which is `event` or a constant. */
DhTable *dh_perf_metric (DhBuilder *builder, const char *event, gboolean *has_cpu, const char **out_id);
