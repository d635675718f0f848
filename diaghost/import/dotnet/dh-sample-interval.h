/* The true time between two samples of a thread by the runtime's sampler. That sleeps for its period between
 * rounds, so the interval is longer than stated, often by half. */
#pragma once

#include "diaghost/import/dotnet/dh-nettrace-reader.h"

typedef struct _DhSampleInterval DhSampleInterval;

DhSampleInterval *dh_sample_interval_new (void);
void dh_sample_interval_free (DhSampleInterval *self);

void dh_sample_interval_add (DhSampleInterval *self, const DhNettraceInfo *info,
                             const DhNettraceEvent *sample);

/* The mean so far, in whole nanoseconds. */
double dh_sample_interval_get_ns (const DhSampleInterval *self, const DhNettraceInfo *info);
