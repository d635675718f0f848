/* Sampling through ptrace, where perf events are refused.
 *
 * A running thread is seized, stopped, read and let go again for each sample. Between samples nothing is
 * traced, so signals, job control and debuggers work as ever, and our own death leaves nothing stopped.
 * A sample weighs the CPU time that its thread has used since the one before. */
#pragma once

#include "diaghost/collect/linux/dh-family.h"

typedef struct _DhPtrace DhPtrace;

/* 0 if this process may trace pid (0 for a child of its own), else an errno. */
int dh_ptrace_probe (int pid);

/* The kernel ties a tracee to one thread: make and use this on the sampling thread only.
 *
 * finishes_calls completes the calls that a stop cuts short (dh-cut-calls.h). Should we be killed in the
 * middle of that, the thread gets a wrong count, so it is only for a program that does not outlive us. */
DhPtrace *dh_ptrace_new (DhFamily *family, DhOsQueue *queue, gboolean lists_mappings,
                         gboolean finishes_calls);
void dh_ptrace_free (DhPtrace *self);

/* Asks a running thread to stop. It does so when it next has a CPU. */
void dh_ptrace_interrupt (DhPtrace *self, DhTask *task, const DhTurn *turn);

/* Samples and releases threads as they stop, until none is left or the deadline passes. Returns whether
 * none is left. */
gboolean dh_ptrace_collect (DhPtrace *self, gint64 deadline_ns, gsize stack_bytes);

/* Also ends the calls that are being completed. */
void dh_ptrace_release_all (DhPtrace *self, gint64 deadline_ns);
