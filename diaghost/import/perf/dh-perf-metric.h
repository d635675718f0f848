/* The metric that a perf event's samples weigh in. */
#pragma once

#include "diaghost/model/dh-builder.h"

/* The first clock event of a file is "cpu", in nanoseconds; `*has_cpu` remembers that there was one. Other
 * events keep their names. `out_id` gets the metric's id, which is `event` or a constant. */
DhTable *dh_perf_metric (DhBuilder *builder, const char *event, gboolean *has_cpu, const char **out_id);
