/* Adds up events that have the same thread, stack and subject and lie close in time, so that millions of them
 * become few samples. The slice of time that they may span starts short and grows as the samples mount up. */
#pragma once

#include <glib.h>

typedef struct _DhSums DhSums;

typedef struct
{
  guint32 thread, stack;
  guint32 subject; /* the user's own */
  guint32 run;     /* keeps apart the work done for different spans */
} DhSumKey;

typedef struct
{
  DhSumKey key;
  gint64 time_ns; /* of the first event */
  double values[6];
  guint64 note; /* the user's own */
} DhSum;

typedef void (*DhSumFunc) (const DhSum *entry, gpointer user_data);

DhSums *dh_sums_new (DhSumFunc write, gpointer user_data);
void dh_sums_free (DhSums *self);

/* The entry to add an event to. It is valid until the next call. */
DhSum *dh_sums_at (DhSums *self, DhSumKey key, gint64 time_ns);

/* Writes all entries, unless that was done less than a slice ago. G_MAXINT64 forces it. */
void dh_sums_flush (DhSums *self, gint64 now_ns);
