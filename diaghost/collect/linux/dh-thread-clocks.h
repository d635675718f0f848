/* The CPU time of a recording's threads, read again and again.
 *
 * Other runtimes' profilers sample on the wall clock, miss ticks, and cannot tell a running thread from one
 * that waits for a processor. Their samples say where a thread was; these clocks say how much CPU time it
 * used. */
#pragma once

#include "diaghost/collect/dh-recording.h"

typedef struct _DhThreadClocks DhThreadClocks;

/* Times are the recording's. */
typedef struct
{
  gint64 time_ns, cpu_ns;
} DhClockPoint;

DhThreadClocks *dh_thread_clocks_new (DhRecording *recording);

/* Takes a reading now, unless it has been stopped. */
void dh_thread_clocks_read (DhThreadClocks *self);

/* Takes a last reading. */
void dh_thread_clocks_stop (DhThreadClocks *self);
void dh_thread_clocks_free (DhThreadClocks *self);

/* The first and the last reading of a thread. FALSE if it was never seen. */
gboolean dh_thread_clocks_get_life (const DhThreadClocks *self, guint64 tid, DhClockPoint *out_first,
                                    DhClockPoint *out_last);

/* For a thread that was seen: its clock at a time, and the time at which its clock had a value. */
gint64 dh_thread_clocks_cpu_at (const DhThreadClocks *self, guint64 tid, gint64 time_ns);
gint64 dh_thread_clocks_time_at (const DhThreadClocks *self, guint64 tid, gint64 cpu_ns);

/* What all the threads used while they were watched. */
gint64 dh_thread_clocks_get_total (const DhThreadClocks *self);
