/* Sampling through perf_event_open (2): the kernel interrupts a thread after each period of CPU time, and
 * copies its registers and the top of its stack into a ring.
 *
 * Inherited events need one ring for each CPU, and one event for each CPU and each thread that exists when
 * they are opened. The stack size and the period of an open event cannot be changed for those who inherited
 * it, so a change opens a new set of events and closes the old. */
#pragma once

#include "diaghost/collect/linux/dh-family.h"

#define DH_PERF_MAX_STACK_BYTES 65528

typedef struct _DhPerf DhPerf;

typedef struct
{
  gint64 period_ns;        /* 0 takes no samples, and only reports threads, processes and mappings */
  gboolean notes_switches; /* keep each thread's registers at its last context switch, if allowed */
  gboolean waits_for_exec;
} DhPerfOptions;

/* 0 if this process may sample pid (0 for itself), else an errno. No setting tells that reliably. */
int dh_perf_probe (int pid, gboolean with_kernel);

DhPerf *dh_perf_new (DhFamily *family, DhOsQueue *queue, const DhPerfOptions *options, GError **error);
void dh_perf_free (DhPerf *self);

/* Sleeps until a ring needs emptying, wake_fd is readable, or the time is up. */
void dh_perf_wait (DhPerf *self, int wake_fd, gint64 timeout_ns);

/* Empties the rings into the family and the queue. */
void dh_perf_drain (DhPerf *self);

/* Fits the stack copy and the rate to what stacks need (0 if not yet known) and the rings can take. */
void dh_perf_adapt (DhPerf *self, gsize wanted_stack_bytes);

/* Stops sampling; what the rings hold can still be drained. */
void dh_perf_disable (DhPerf *self);
