/* The main thread's half of sampling: it turns the sampler's events into the builder's threads and weighted
 * stacks, and reconciles them with the CPU clocks.
 *
 * Processes and mappings take effect as soon as they are taken, since instruments need them. Samples can be
 * held back until a runtime has said what code it generated. */
#pragma once

#include "diaghost/collect/dh-pauses.h"
#include "diaghost/collect/linux/dh-sampler.h"

typedef struct _DhSampleSink DhSampleSink;

typedef struct
{
  DhSampler *sampler;
  DhBuilder *builder;
  DhNativeFrames *frames;
  const DhPauses *pauses;
  DhTools tools; /* which of cpu and wall to write */
  int pid;
  gint64 origin_ns, period_ns;
  void (*process_started) (int pid, int parent_pid, gpointer user_data);
  void (*process_exited) (int pid, gpointer user_data);
  gpointer user_data;
} DhSampleSinkSetup;

DhSampleSink *dh_sample_sink_new (const DhSampleSinkSetup *setup);
void dh_sample_sink_free (DhSampleSink *self);

/* Takes what the sampler has, and adds the samples up to a CLOCK_MONOTONIC time. */
void dh_sample_sink_take (DhSampleSink *self, gint64 until_ns);

/* Once the sampler has stopped: adds the rest, and settles the account of CPU time. */
void dh_sample_sink_finish (DhSampleSink *self);

/* The program and its living descendants, parents first. */
GArray *dh_sample_sink_dup_pids (DhSampleSink *self);
