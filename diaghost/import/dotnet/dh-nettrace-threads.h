/* The threads of an EventPipe stream. Each numbers the events that it captures, so a gap counts lost ones. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

typedef struct
{
  guint64 key; /* its id, or in version 6 its index */
  guint64 id;
  guint32 pid;
  guint32 sequence; /* of the last event that it captured */
  const char *name;
} DhNettraceThread;

typedef struct _DhNettraceThreads DhNettraceThreads;

/* It counts lost events in `info`, which must outlive it. */
DhNettraceThreads *dh_nettrace_threads_new (DhNettraceInfo *info);
void dh_nettrace_threads_free (DhNettraceThreads *self);
void dh_nettrace_threads_forget (DhNettraceThreads *self);

/* A thread that was not described is made up. */
DhNettraceThread *dh_nettrace_threads_get (DhNettraceThreads *self, guint64 key);

/* Each reads a block, and is FALSE if that is damaged. */
gboolean dh_nettrace_threads_read_added (DhNettraceThreads *self, DhReader *block);
gboolean dh_nettrace_threads_read_removed (DhNettraceThreads *self, DhReader *block);

/* Reads the list that ends a sequence point. */
void dh_nettrace_threads_read_sequences (DhNettraceThreads *self, DhReader *reader);

/* The thread had numbered its events up to `sequence`: returns how many of them never came. A step back is a
 * new thread with an old id. */
static inline guint32
dh_nettrace_thread_catch_up (DhNettraceThread *self, guint32 sequence)
{
  gint32 n_missing = (gint32) (sequence - self->sequence);

  if (G_LIKELY (n_missing <= 0))
    return 0;
  self->sequence = sequence;
  return n_missing;
}
