/* The sampling thread. It follows a program's threads and processes, samples them by perf events or by
 * ptrace, looks at those that wait, and puts all of it in a queue in order of time. */
#pragma once

#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/linux/dh-os-event.h"

typedef struct _DhSampler DhSampler;

typedef struct
{
  DhSamplerKind kind; /* the best that may be used; with none it only follows the program */
  gint64 period_ns;   /* 0 takes no samples */
  gboolean samples_waits;
  gboolean is_held; /* we launched the program, and it has yet to call exec */
} DhSamplerOptions;

/* The best sampler that the system allows for pid (0 for a program that we launch), no better than `best`.
 * If there is none, `out_why` gets a sentence with the causes and the remedy. */
DhSamplerKind dh_sampler_probe (int pid, DhSamplerKind best, char **out_why);

/* If perf events turn out not to work, for want of locked memory say, ptrace takes over. */
DhSampler *dh_sampler_new (int pid, const DhSamplerOptions *options, GError **error);
void dh_sampler_free (DhSampler *self);

DhSamplerKind dh_sampler_get_kind (DhSampler *self);
DhOsQueue *dh_sampler_get_queue (DhSampler *self);

void dh_sampler_start (DhSampler *self);

/* Returns when the last event is in the queue and no thread is traced. */
void dh_sampler_stop (DhSampler *self);

/* Tells how much of a sample's stack its unwinding used, so that later copies can fit. */
void dh_sampler_note_stack (DhSampler *self, const DhOsEvent *sample, gsize used_bytes, guint n_frames,
                            gboolean was_cut);
