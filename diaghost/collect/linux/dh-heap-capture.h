/* Takes a heap snapshot or a dump of a running .NET process. These calls block. */
#pragma once

#include "diaghost/heap/dh-heap-graph.h"

typedef struct
{
  GArray *pids;     /* the first that runs a .NET program, other than the SDK's own tools, is the one taken */
  const char *path; /* where the stream is kept, or NULL to only count */
  guint buffer_mb;  /* the runtime must hold the whole snapshot; the buffer grows until it does */
  guint max_buffer_mb;

  /* Results */
  int pid;
  DhHeapGraph *census;
  GKeyFile *names;
  gint64 pause_ns;
  guint n_attempts;
} DhHeapCapture;

/* Leaves no file behind when it fails. */
gboolean dh_heap_capture_snapshot (DhHeapCapture *self, GError **error);
gboolean dh_heap_capture_dump (DhHeapCapture *self, GError **error);
void dh_heap_capture_clear (DhHeapCapture *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhHeapCapture, dh_heap_capture_clear)
