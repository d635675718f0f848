#include "diaghost/collect/linux/dh-perf-ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MIN_RING_BYTES (128 << 10)
#define MAX_TOTAL_BYTES (128 << 20)

void
dh_perf_attr_init (struct perf_event_attr *attr, guint64 config, gboolean with_kernel)
{
  memset (attr, 0, sizeof *attr);
  attr->size = sizeof *attr;
  attr->type = PERF_TYPE_SOFTWARE;
  attr->config = config;
  attr->exclude_kernel = !with_kernel;
  attr->exclude_hv = 1;
  attr->use_clockid = 1;
  attr->clockid = CLOCK_MONOTONIC;
}

int
dh_perf_event_open (struct perf_event_attr *attr, int tid, int cpu)
{
  return syscall (SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void
ring_clear (DhPerfRing *self)
{
  if (self->control != MAP_FAILED)
    munmap (self->control, getpagesize () + self->size);
  close (self->fd);
}

/* A ring belongs to an idle event on our own process, so it outlives every thread that writes to it. */
static GArray *
open_rings (gsize size, int n_cpus, int *out_errno)
{
  g_autoptr (GArray) rings = g_array_new (FALSE, FALSE, sizeof (DhPerfRing));
  struct perf_event_attr attr;

  g_array_set_clear_func (rings, (GDestroyNotify) ring_clear);
  dh_perf_attr_init (&attr, PERF_COUNT_SW_DUMMY, FALSE);
  attr.disabled = 1;
  attr.watermark = 1;
  attr.wakeup_watermark = size / 4;

  for (int cpu = 0; cpu < n_cpus; cpu++)
    {
      DhPerfRing ring = { .fd = dh_perf_event_open (&attr, getpid (), cpu), .cpu = cpu, .size = size };

      *out_errno = errno;
      if (ring.fd < 0 && errno == ENODEV) /* offline */
        continue;
      if (ring.fd < 0)
        return NULL;
      ring.control = mmap (NULL, getpagesize () + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
      *out_errno = errno;
      g_array_append_val (rings, ring);
      if (ring.control == MAP_FAILED)
        return NULL;
    }
  return rings->len > 0 ? g_steal_pointer (&rings) : NULL;
}

GArray *
dh_perf_rings_new (gsize wanted_size)
{
  int n_cpus = sysconf (_SC_NPROCESSORS_CONF), saved_errno = 0;
  gsize size = MIN_RING_BYTES;
  GArray *rings = NULL;

  while (size < wanted_size && 2 * size * n_cpus <= MAX_TOTAL_BYTES)
    size *= 2;
  for (; rings == NULL && size >= MIN_RING_BYTES; size /= 2)
    rings = open_rings (size, n_cpus, &saved_errno);
  errno = saved_errno;
  return rings;
}

void
dh_perf_ring_drain (DhPerfRing *self, DhPerfRecordFunc func, gpointer user_data)
{
  const guint8 *data = (const guint8 *) self->control + getpagesize ();
  guint64 head = __atomic_load_n (&self->control->data_head, __ATOMIC_ACQUIRE);
  guint64 joined[(G_MAXUINT16 + 1) / sizeof (guint64)];

  for (guint64 tail = self->control->data_tail; tail < head;)
    {
      gsize offset = tail & (self->size - 1), room = self->size - offset;
      const struct perf_event_header *record = (const void *) (data + offset);

      if (record->size > room)
        {
          memcpy (joined, record, room);
          memcpy ((guint8 *) joined + room, data, record->size - room);
          record = (const void *) joined;
        }
      func (record, user_data);
      tail += record->size;
      __atomic_store_n (&self->control->data_tail, tail, __ATOMIC_RELEASE);
    }
}
