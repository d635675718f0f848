#include "diaghost/import/perf/dh-perf-metric.h"

#include <string.h>

#include "base/dh-error.h"

gboolean
dh_perf_check_event_count (guint64 n_events, GError **error)
{
  return n_events <= DH_PERF_MAX_EVENTS ||
         dh_fail (error, DH_ERROR_TOO_LARGE, "It has more kinds of event than the limit of %d; record fewer",
                  DH_PERF_MAX_EVENTS);
}

/* Modifiers follow a colon or a slash: "cpu-clock:u", "task-clock/freq=99/". */
static gboolean
is_event (const char *event, const char *name)
{
  return g_str_has_prefix (event, name) && strchr (":/", event[strlen (name)]) != NULL;
}

DhTable *
dh_perf_metric (DhBuilder *builder, const char *event, gboolean *has_cpu, const char **out_id)
{
  gboolean is_clock = is_event (event, "cpu-clock") || is_event (event, "task-clock");

  *out_id = is_clock && !*has_cpu ? "cpu" : event;
  *has_cpu |= is_clock;
  return dh_builder_metric (builder, *out_id,
                            is_clock || is_event (event, "offcpu-time") ? "nanoseconds" : "count");
}
