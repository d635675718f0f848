#include "diaghost/collect/linux/dh-perf.h"

#include "diaghost/collect/linux/dh-perf-decode.h"
#include "diaghost/collect/linux/dh-perf-ring.h"
#include "diaghost/collect/linux/dh-proc.h"

#include <errno.h>
#include <gio/gio.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MIN_STACK_BYTES 8192
#define RING_SPAN_NS 120000000 /* how long a ring should last when nobody empties it */
#define MAX_RING_BYTES (32 << 20)
#define ROOMY_RING_BYTES (512 << 10)
#define TRACKING_RING_BYTES (256 << 10)
#define ADAPT_INTERVAL_NS 250000000
#define MAX_SLOWED_PERIOD_NS 10000000
#define MAX_OPEN_ROUNDS 4

/* One open event. Its records, and those of the threads that inherit it, carry its id. */
typedef struct
{
  guint64 id;
  int fd;           /* -1 once it is replaced */
  guint group;      /* the same for the events of one thread on all CPUs; newer ones are higher */
  gint64 period_ns; /* 0 for an event that notes context switches */
  gsize stack_bytes;
} Source;

struct _DhPerf
{
  DhFamily *family;
  DhOsQueue *queue;
  DhPerfOptions options;
  gboolean with_kernel;
  GArray *rings;
  GHashTable *sources; /* Source by id */
  guint last_group;
  gsize stack_bytes;
  GPtrArray *batch; /* the DhOsEvents of one drain */

  /* Since the last adaptation. */
  gint64 adapted_ns;
  guint64 n_samples, n_lost, copied_bytes;
};

/* Opening events */

int
dh_perf_probe (int pid, gboolean with_kernel)
{
  struct perf_event_attr attr;
  int fd;

  if (dh_cpu_get_host () == NULL)
    return ENOTSUP;

  dh_perf_attr_init (&attr, PERF_COUNT_SW_CPU_CLOCK, with_kernel);
  attr.disabled = 1;
  if ((fd = dh_perf_event_open (&attr, dh_proc_find_living_thread (pid), -1)) < 0)
    return errno;
  close (fd);
  return 0;
}

static void
source_close (Source *source)
{
  if (source->fd >= 0)
    close (source->fd);
  source->fd = -1;
}

static void
source_free (Source *source)
{
  source_close (source);
  g_free (source);
}

static void
describe_event (DhPerf *self, struct perf_event_attr *attr, guint64 config, guint64 period)
{
  dh_perf_attr_init (attr, config, self->with_kernel);
  attr->inherit = 1;
  attr->disabled = attr->enable_on_exec = self->options.waits_for_exec;
  attr->sample_id_all = 1;
  attr->sample_period = period;
  attr->sample_type = DH_PERF_RECORD_FIELDS;
  attr->sample_regs_user = dh_cpu_get_host ()->perf_mask;
}

/* Returns 0 or an errno. */
static int
open_on_all_cpus (DhPerf *self, struct perf_event_attr *attr, int tid, gint64 period_ns)
{
  for (guint i = 0; i < self->rings->len; i++)
    {
      DhPerfRing *ring = &g_array_index (self->rings, DhPerfRing, i);
      Source source = { .fd = dh_perf_event_open (attr, tid, ring->cpu),
                        .group = self->last_group,
                        .period_ns = period_ns,
                        .stack_bytes = attr->sample_stack_user };
      Source *kept;

      if (source.fd >= 0 && !dh_may_keep_open (source.fd))
        {
          source_close (&source);
          return EMFILE;
        }
      if (source.fd < 0 || ioctl (source.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
          ioctl (source.fd, PERF_EVENT_IOC_ID, &source.id) != 0)
        {
          int saved_errno = errno;

          source_close (&source);
          return saved_errno;
        }
      kept = g_memdup2 (&source, sizeof source);
      g_hash_table_insert (self->sources, &kept->id, kept);
    }
  return 0;
}

static int
open_for_thread (DhPerf *self, int tid)
{
  gint64 period_ns = self->options.period_ns;
  struct perf_event_attr attr;
  int failure;

  self->last_group++;
  describe_event (self, &attr, period_ns > 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY, period_ns);
  attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
  attr.sample_type |= PERF_SAMPLE_STACK_USER;
  attr.sample_stack_user = self->stack_bytes;
  failure = open_on_all_cpus (self, &attr, tid, period_ns);

  if (failure == 0 && self->options.notes_switches && self->with_kernel)
    {
      describe_event (self, &attr, PERF_COUNT_SW_CONTEXT_SWITCHES, 1);
      failure = open_on_all_cpus (self, &attr, tid, 0);
    }
  return failure;
}

static void
close_groups (DhPerf *self, guint first, guint last)
{
  GHashTableIter iter;
  Source *source;

  g_hash_table_iter_init (&iter, self->sources);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &source))
    if (source->group >= first && source->group <= last)
      source_close (source);
}

/* A thread that is created meanwhile may have inherited nothing yet, so this goes on until a scan finds
 * no new one. It may also have inherited and get its own; its samples then count once, by their group. */
static int
open_for_family (DhPerf *self)
{
  g_autoptr (GHashTable) opened = g_hash_table_new (NULL, NULL);
  guint n_rounds = 0, n_opened = 0;
  int refusal = ESRCH;

  do
    {
      GHashTableIter iter;
      gpointer tid;

      g_hash_table_iter_init (&iter, dh_family_get_tasks (self->family));
      while (g_hash_table_iter_next (&iter, &tid, NULL))
        if (g_hash_table_add (opened, tid))
          {
            int failure = open_for_thread (self, GPOINTER_TO_INT (tid));

            /* A thread may be gone, and a descendant may be another user's. */
            if (failure != 0 && failure != ESRCH && failure != EACCES)
              return failure;
            n_opened += failure == 0;
            refusal = failure == EACCES ? EACCES : refusal;
          }
    }
  while (++n_rounds < MAX_OPEN_ROUNDS && dh_family_scan (self->family) > 0);
  return n_opened > 0 ? 0 : refusal;
}

DhPerf *
dh_perf_new (DhFamily *family, DhOsQueue *queue, const DhPerfOptions *options, GError **error)
{
  DhPerf *self = g_new0 (DhPerf, 1);
  gsize ring_bytes = options->period_ns > 0 ? RING_SPAN_NS / options->period_ns * DH_PERF_MAX_STACK_BYTES : 0;
  int failure;

  self->family = family;
  self->queue = queue;
  self->options = *options;
  self->with_kernel = dh_perf_probe (0, TRUE) == 0;
  self->sources = g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, (GDestroyNotify) source_free);
  self->batch = g_ptr_array_new ();
  self->adapted_ns = dh_monotonic_ns ();
  self->rings =
      dh_perf_rings_new (options->period_ns > 0 ? CLAMP (ring_bytes, 2 * ROOMY_RING_BYTES, MAX_RING_BYTES)
                                                : TRACKING_RING_BYTES);
  failure = self->rings == NULL ? errno : 0;

  if (failure == 0)
    {
      /* The kernel copies only as much stack as there is, so the largest copy costs little but ring space,
       * and starting with it cuts no stack while we learn what the program needs. */
      gboolean is_roomy = g_array_index (self->rings, DhPerfRing, 0).size >= ROOMY_RING_BYTES;

      self->stack_bytes = is_roomy ? DH_PERF_MAX_STACK_BYTES : MIN_STACK_BYTES;
      failure = open_for_family (self);
    }
  if (failure != 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (failure), "%s: %s",
                   self->rings == NULL ? "mapping a perf ring" : "perf_event_open", g_strerror (failure));
      dh_perf_free (self);
      return NULL;
    }

  /* Code mapped between the first listing and now is in no record. */
  if (!options->waits_for_exec)
    dh_family_list_mappings (family);
  self->options.waits_for_exec = FALSE;
  return self;
}

void
dh_perf_disable (DhPerf *self)
{
  close_groups (self, 0, self->last_group);
}

void
dh_perf_free (DhPerf *self)
{
  g_hash_table_unref (self->sources);
  g_clear_pointer (&self->rings, g_array_unref);
  g_ptr_array_unref (self->batch);
  g_free (self);
}

/* Reading records */

static void
add_record (const struct perf_event_header *record, gpointer batch)
{
  dh_perf_decode (record, record->size, batch);
}

/* Returns whether the sample is to be passed on. */
static gboolean
accept_sample (DhPerf *self, DhOsEvent *event)
{
  const Source *source = g_hash_table_lookup (self->sources, &event->sample.source_id);
  DhTask *task = dh_family_find (self->family, event->tid);

  if (source == NULL)
    return FALSE;
  if (source->period_ns == 0)
    {
      if (task != NULL && task->perf.registers == NULL)
        task->perf.registers = g_new (DhRegisters, 1);
      if (task != NULL)
        *task->perf.registers = event->sample.registers;
      return FALSE;
    }

  if (task != NULL && (source->group < task->perf.group || task->ptrace.samples))
    return FALSE;
  if (task != NULL)
    task->perf.group = source->group;
  event->value_ns = source->period_ns;
  self->n_samples++;
  self->copied_bytes += event->size;
  return TRUE;
}

/* Returns whether the event is to be passed on. The family reports its own changes. */
static gboolean
apply_event (DhPerf *self, DhOsEvent *event)
{
  switch (event->kind)
    {
    case DH_OS_EVENT_RUNNING:
      return accept_sample (self, event);
    case DH_OS_EVENT_THREAD_START:
      dh_family_add (self->family, event->time_ns, event->pid, event->tid, event->parent.pid,
                     event->parent.tid);
      return FALSE;
    case DH_OS_EVENT_THREAD_END:
      dh_family_remove (self->family, event->time_ns, event->tid);
      return FALSE;
    case DH_OS_EVENT_PROCESS_EXEC:
      dh_family_note_exec (self->family, event->time_ns, event->pid);
      return TRUE;
    case DH_OS_EVENT_LOST:
      self->n_lost += event->count;
      return TRUE;
    default:
      return TRUE;
    }
}

void
dh_perf_drain (DhPerf *self)
{
  for (guint i = 0; i < self->rings->len; i++)
    dh_perf_ring_drain (&g_array_index (self->rings, DhPerfRing, i), add_record, self->batch);

  /* A thread may start on one CPU and end on another. */
  dh_os_events_sort (self->batch);
  for (guint i = 0; i < self->batch->len; i++)
    if (apply_event (self, self->batch->pdata[i]))
      dh_os_queue_add (self->queue, self->batch->pdata[i]);
    else
      g_free (self->batch->pdata[i]);
  g_ptr_array_set_size (self->batch, 0);
}

void
dh_perf_wait (DhPerf *self, int wake_fd, gint64 timeout_ns)
{
  struct pollfd *fds = g_newa (struct pollfd, self->rings->len + 1);
  struct timespec timeout = { timeout_ns / 1000000000, timeout_ns % 1000000000 };

  fds[0] = (struct pollfd){ .fd = wake_fd, .events = POLLIN };
  for (guint i = 0; i < self->rings->len; i++)
    fds[i + 1] = (struct pollfd){ .fd = g_array_index (self->rings, DhPerfRing, i).fd, .events = POLLIN };
  ppoll (fds, self->rings->len + 1, &timeout, NULL);
}

/* Adapting */

static void
reopen (DhPerf *self, gsize stack_bytes, gint64 period_ns)
{
  guint old_group = self->last_group;
  gint64 old_period_ns = self->options.period_ns;

  self->stack_bytes = stack_bytes;
  self->options.period_ns = period_ns;
  if (open_for_family (self) != 0)
    {
      self->options.period_ns = old_period_ns;
      close_groups (self, old_group + 1, self->last_group);
      return;
    }

  close_groups (self, 0, old_group);
  if (period_ns != old_period_ns)
    dh_os_queue_add_value (self->queue, DH_OS_EVENT_SLOWED, dh_monotonic_ns (), 0, 0, period_ns);
}

void
dh_perf_adapt (DhPerf *self, gsize wanted_stack_bytes)
{
  gsize fitting_bytes = MIN ((gsize) 1 << g_bit_storage (MAX (wanted_stack_bytes, MIN_STACK_BYTES) - 1),
                             DH_PERF_MAX_STACK_BYTES);
  gboolean may_shrink = wanted_stack_bytes > 0 && fitting_bytes < self->stack_bytes;
  gboolean is_wasteful = self->copied_bytes > 2 * fitting_bytes * self->n_samples;
  gboolean is_overrun = self->n_lost > self->n_samples / 10;
  gint64 period_ns = self->options.period_ns, now_ns = dh_monotonic_ns ();
  gboolean must_grow = period_ns > 0 && fitting_bytes > self->stack_bytes;

  if (!must_grow && now_ns - self->adapted_ns < ADAPT_INTERVAL_NS)
    return;
  if (must_grow || (period_ns > 0 && may_shrink && (is_wasteful || self->n_lost > 0)))
    reopen (self, fitting_bytes, period_ns);
  else if (period_ns > 0 && is_overrun && 2 * period_ns <= MAX_SLOWED_PERIOD_NS)
    reopen (self, self->stack_bytes, 2 * period_ns);

  /* The lost records may have told of threads and mappings. */
  if (self->n_lost > 0)
    {
      dh_family_scan (self->family);
      dh_family_list_mappings (self->family);
    }
  self->adapted_ns = now_ns;
  self->n_samples = self->n_lost = self->copied_bytes = 0;
}
