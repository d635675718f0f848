#include "diaghost/collect/linux/dh-os-event.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>

#define MAX_QUEUED_BYTES ((gsize) 256 << 20)

struct _DhOsQueue
{
  GPtrArray *unordered;
  GAsyncQueue *released;
  atomic_size_t n_bytes;
  guint64 n_dropped;
};

DhOsEvent *
dh_os_event_new (DhOsEventKind kind, gint64 time_ns, int pid, int tid, const void *data, gsize size)
{
  DhOsEvent *self = g_malloc (sizeof *self + size + 1);

  memset (self, 0, sizeof *self);
  self->kind = kind;
  self->time_ns = time_ns;
  self->pid = pid;
  self->tid = tid;
  self->size = size;
  if (data != NULL)
    memcpy (self->data, data, size);
  self->data[size] = '\0';
  return self;
}

DhOsEvent *
dh_os_event_new_with_text (DhOsEventKind kind, gint64 time_ns, int pid, int tid, const char *text)
{
  return dh_os_event_new (kind, time_ns, pid, tid, text, strlen (text));
}

DhOsEvent *
dh_os_event_new_with_stack (DhOsEventKind kind, int pid, int tid, const DhRegisters *registers,
                            gsize max_size)
{
  DhOsEvent *self = dh_os_event_new (kind, dh_monotonic_ns (), pid, tid, NULL, max_size);
  struct iovec local = { self->data, max_size };
  struct iovec remote = { GSIZE_TO_POINTER (registers->values[dh_cpu_get_host ()->sp]), max_size };
  /* The read ends by itself at the first page that is not mapped, which is the stack's top as a rule. */
  gssize n_read = process_vm_readv (tid, &local, 1, &remote, 1, 0);

  self->size = MAX (n_read, 0);
  self->sample.registers = *registers;
  self->sample.copy_is_full = self->size == max_size;
  self->data[self->size] = '\0';
  return g_realloc (self, sizeof *self + self->size + 1);
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  gint64 left = (*(DhOsEvent *const *) a)->time_ns, right = (*(DhOsEvent *const *) b)->time_ns;

  return (left > right) - (left < right);
}

void
dh_os_events_sort (GPtrArray *events)
{
  g_ptr_array_sort (events, compare_times);
}

DhOsQueue *
dh_os_queue_new (void)
{
  DhOsQueue *self = g_new0 (DhOsQueue, 1);

  self->unordered = g_ptr_array_new ();
  self->released = g_async_queue_new_full (g_free);
  return self;
}

void
dh_os_queue_free (DhOsQueue *self)
{
  g_ptr_array_set_free_func (self->unordered, g_free);
  g_ptr_array_unref (self->unordered);
  g_async_queue_unref (self->released);
  g_free (self);
}

void
dh_os_queue_add (DhOsQueue *self, DhOsEvent *event)
{
  if (event->kind == DH_OS_EVENT_RUNNING && self->n_bytes > MAX_QUEUED_BYTES)
    {
      self->n_dropped++;
      g_free (event);
      return;
    }
  self->n_bytes += sizeof *event + event->size;
  g_ptr_array_add (self->unordered, event);
}

void
dh_os_queue_add_value (DhOsQueue *self, DhOsEventKind kind, gint64 time_ns, int pid, int tid, gint64 value_ns)
{
  DhOsEvent *event = dh_os_event_new (kind, time_ns, pid, tid, NULL, 0);

  event->value_ns = value_ns;
  dh_os_queue_add (self, event);
}

void
dh_os_queue_release (DhOsQueue *self, gint64 until_ns)
{
  guint n = 0;

  if (self->n_dropped > 0)
    {
      DhOsEvent *lost = dh_os_event_new (DH_OS_EVENT_LOST, dh_monotonic_ns (), 0, 0, NULL, 0);

      lost->count = self->n_dropped;
      self->n_dropped = 0;
      dh_os_queue_add (self, lost);
    }

  dh_os_events_sort (self->unordered);
  for (; n < self->unordered->len && ((DhOsEvent *) self->unordered->pdata[n])->time_ns <= until_ns; n++)
    g_async_queue_push (self->released, self->unordered->pdata[n]);
  g_ptr_array_remove_range (self->unordered, 0, n);
}

DhOsEvent *
dh_os_queue_pop (DhOsQueue *self)
{
  return g_async_queue_try_pop (self->released);
}

void
dh_os_queue_discard (DhOsQueue *self, DhOsEvent *event)
{
  self->n_bytes -= sizeof *event + event->size;
  g_free (event);
}
