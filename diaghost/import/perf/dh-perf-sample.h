/* The fields of a sample, whose presence and order its event's sample_type decides. */
#pragma once

#include "diaghost/import/perf/dh-perf-header.h"

typedef struct
{
  const DhPerfEvent *event;
  guint64 ip, period;
  guint32 pid, tid;

  /* Each is empty if the sample lacks it. */
  DhReader call_chain; /* addresses, with a marker before each of the kernel's and the user's parts */
  DhReader calls;      /* the processor's own call stack: (from, to, flags) */
  DhReader counters;   /* see dh_perf_sample_next_counter () */
  DhReader registers, stack;
  gboolean is_32_bit;
} DhPerfSample;

/* The time of any of the kernel's records, or 0. */
gint64 dh_perf_record_get_time (const DhPerfRecord *record, const DhPerfHeader *header);

/* FALSE if it is damaged, or of no known event. */
gboolean dh_perf_sample_parse (DhPerfSample *self, const DhPerfRecord *record, const DhPerfHeader *header);

/* When a group is sampled by its leader, each sample has the running totals of all its events. */
gboolean dh_perf_sample_next_counter (DhPerfSample *self, guint64 *out_id, guint64 *out_total);
