/* Time off the CPU, found by looking at threads through /proc, which stops and wakes none of them.
 *
 * The amounts are exact: what the clock has advanced and the thread's CPU time has not, it spent blocked
 * or ready, and the scheduler says how much of that was ready. Only the place is sampled: blocked time goes
 * to the stack at which the thread is next seen blocked. */
#pragma once

#include "diaghost/collect/linux/dh-family.h"

/* The longest time that one sample of a waiting thread stands for. */
#define DH_WAIT_PIECE_NS 10000000

typedef struct
{
  DhFamily *family;
  DhOsQueue *queue;
  gboolean lists_mappings;
  gint64 started_ns; /* threads found later were born during the recording */
  gsize stack_bytes;
} DhWaits;

/* Accounts for a thread's time up to the look that was just taken at it. */
void dh_waits_account (DhWaits *self, DhTask *task, gint64 now_ns);

/* Reports what was being saved up for a whole piece. */
void dh_waits_flush (DhWaits *self, DhTask *task);
