/* The main thread's half of sampling: it turns the sampler's events into the builder's threads and weighted
 * stacks, and reconciles them with the CPU clocks.
 *
 * Processes and mappings take effect as soon as they are taken, since instruments need them. Samples can be
 * held back until a runtime has said what code it generated. */
#pragma once

#include "diaghost/collect/dh-pauses.h"
#include "diaghost/collect/linux/dh-processes.h"
#include "diaghost/collect/linux/dh-sampler.h"

typedef struct _DhSampleSink DhSampleSink;

typedef struct
{
  DhSampler *sampler;
  DhBuilder *builder;
  DhNativeFrames *frames;
  DhProcesses *processes;
  const DhPauses *pauses;
  DhTools tools; /* which of cpu and wall to write */
  int pid;
  gint64 origin_ns, period_ns;

  /* Has the last word on each stack that was unwound. */
  guint32 (*restack) (gpointer data, int pid, int tid, gint64 time_ns, guint32 stack);
  gpointer data;
} DhSampleSinkSetup;

DhSampleSink *dh_sample_sink_new (const DhSampleSinkSetup *setup);
void dh_sample_sink_free (DhSampleSink *self);

/* Takes what the sampler has, and adds the samples up to a CLOCK_MONOTONIC time. */
void dh_sample_sink_take (DhSampleSink *self, gint64 until_ns);

/* Once the sampler has stopped: adds the rest, and settles the account of CPU time. */
void dh_sample_sink_finish (DhSampleSink *self);
