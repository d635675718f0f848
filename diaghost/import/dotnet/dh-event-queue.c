#include "diaghost/import/dotnet/dh-event-queue.h"

/* A stream that never says what is in order is delivered in pieces of this size. */
#define MAX_HELD_BYTES ((gsize) 256 << 20)

typedef struct
{
  DhArray events;
  guint8 *bytes;
  gsize size;
  guint n_runs;
} Batch;

typedef struct
{
  const DhNettraceEvent *next;
  const DhNettraceEvent *end;
  guint64 order; /* settles ties, so that a thread's events keep their order */
  Batch *batch;
} Run;

struct _DhEventQueue
{
  DhNettraceEventFunc on_event;
  gpointer user_data;
  GArray *heap; /* of Run */
  guint64 n_runs;
  gsize held_bytes;
};

DhEventQueue *
dh_event_queue_new (DhNettraceEventFunc on_event, gpointer user_data)
{
  DhEventQueue *self = g_new0 (DhEventQueue, 1);

  self->on_event = on_event;
  self->user_data = user_data;
  self->heap = g_array_new (FALSE, FALSE, sizeof (Run));
  return self;
}

static void
unref_batch (DhEventQueue *self, Batch *batch)
{
  if (--batch->n_runs > 0)
    return;
  self->held_bytes -= batch->size;
  dh_array_clear (&batch->events);
  g_free (batch->bytes);
  g_free (batch);
}

void
dh_event_queue_free (DhEventQueue *self)
{
  for (guint i = 0; i < self->heap->len; i++)
    unref_batch (self, g_array_index (self->heap, Run, i).batch);
  g_array_unref (self->heap);
  g_free (self);
}

static inline gboolean
precedes (const Run *a, const Run *b)
{
  return a->next->time_ns != b->next->time_ns ? a->next->time_ns < b->next->time_ns : a->order < b->order;
}

static void
push_run (DhEventQueue *self, Run run)
{
  guint at = self->heap->len;
  Run *runs = (Run *) g_array_append_val (self->heap, run)->data;

  for (; at > 0 && precedes (&run, &runs[(at - 1) / 2]); at = (at - 1) / 2)
    runs[at] = runs[(at - 1) / 2];
  runs[at] = run;
}

static void
sink_top (Run *runs, guint n_runs)
{
  Run run = runs[0];
  guint at = 0;

  for (guint child = 1; child < n_runs; at = child, child = 2 * child + 1)
    {
      if (child + 1 < n_runs && precedes (&runs[child + 1], &runs[child]))
        child++;
      if (!precedes (&runs[child], &run))
        break;
      runs[at] = runs[child];
    }
  runs[at] = run;
}

void
dh_event_queue_add (DhEventQueue *self, DhArray events, guint8 *bytes, gsize n_bytes)
{
  const DhNettraceEvent *all = events.data;
  Batch *batch = g_new (Batch, 1);
  guint start = 0;

  *batch = (Batch){ events, bytes, n_bytes + events.capacity * sizeof *all, 1 };
  self->held_bytes += batch->size;
  for (guint i = 1; i <= events.len; i++)
    if (i == events.len || all[i].time_ns < all[i - 1].time_ns)
      {
        batch->n_runs++;
        push_run (self, (Run){ all + start, all + i, self->n_runs++, batch });
        start = i;
      }
  unref_batch (self, batch);

  if (self->held_bytes > MAX_HELD_BYTES)
    dh_event_queue_release (self, G_MAXINT64);
}

void
dh_event_queue_release (DhEventQueue *self, gint64 time_ns)
{
  Run *runs = (Run *) self->heap->data;

  while (self->heap->len > 0 && runs->next->time_ns <= time_ns)
    {
      self->on_event (runs->next++, self->user_data);
      if (runs->next == runs->end)
        {
          unref_batch (self, runs->batch);
          g_array_remove_index_fast (self->heap, 0);
        }
      if (self->heap->len > 1)
        sink_top (runs, self->heap->len);
    }
}
