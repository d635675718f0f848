#include "diaghost/collect/linux/dh-sampler.h"

#include "diaghost/collect/linux/dh-perf.h"
#include "diaghost/collect/linux/dh-permissions.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/collect/linux/dh-ptrace.h"
#include "diaghost/collect/linux/dh-waits.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MIN_DRAIN_INTERVAL_NS (20 * DH_MS)
#define MAX_DRAIN_INTERVAL_NS (250 * DH_MS)
#define REORDER_NS (2 * DH_MS) /* a record may reach its ring this long after the time that it bears */
#define MIN_WAIT_INTERVAL_NS (2 * DH_MS)
#define UPKEEP_INTERVAL_NS (250 * DH_MS)
#define UPKEEP_PERIODS 100
#define UPKEEP_NS_PER_THREAD (4 * DH_MS)
#define RELEASE_TIMEOUT_NS (1000 * DH_MS)

/* Looking at threads may take one part in so many of a CPU; past that it is done less often. */
#define PTRACE_BUDGET 4
#define WAITS_BUDGET 20

#define PRIORITY_BOOST 10

#define LEARNING_SAMPLES 100
#define FIRST_READ_BYTES (256 << 10)
#define MIN_READ_BYTES (32 << 10)
#define MAX_READ_BYTES (8 << 20)
#define DEEP_FRAMES 200

struct _DhSampler
{
  DhSamplerOptions options;
  DhOsQueue *queue;
  DhFamily *family;
  DhPerf *perf;
  DhPtrace *ptrace;
  DhWaits waits;
  GThread *thread;
  int wake_fd;
  DhTurn turn;
  gint64 next_look_ns, next_upkeep_ns;
  gboolean may_trace, has_deep_threads;

  /* From the main thread. */
  atomic_bool must_stop;
  atomic_size_t wanted_stack_bytes;
  atomic_uint n_noted;
  atomic_int deep_tid, shallow_tid;
};

DhSamplerKind
dh_sampler_probe (int pid, DhSamplerKind best, char **out_why)
{
  int perf_failure = best == DH_SAMPLER_PERF ? dh_perf_probe (pid, FALSE) : 0;
  int ptrace_failure;

  if (best == DH_SAMPLER_PERF && perf_failure == 0)
    return DH_SAMPLER_PERF;
  ptrace_failure = best != DH_SAMPLER_NONE ? dh_ptrace_probe (pid) : 0;
  if (best != DH_SAMPLER_NONE && ptrace_failure == 0)
    return DH_SAMPLER_PTRACE;

  *out_why = dh_permissions_explain_refusal (pid, perf_failure, ptrace_failure);
  return DH_SAMPLER_NONE;
}

/* Fitting stack copies */

void
dh_sampler_note_stack (DhSampler *self, const DhOsEvent *sample, gsize used_bytes, guint n_frames,
                       gboolean was_cut)
{
  gboolean needs_more = was_cut && sample->sample.copy_is_full;
  gsize wanted_bytes = needs_more ? 8 * sample->size : 2 * used_bytes;

  self->n_noted++;
  if (wanted_bytes > self->wanted_stack_bytes)
    self->wanted_stack_bytes = wanted_bytes;

  if (needs_more && n_frames >= DEEP_FRAMES && sample->size > DH_PERF_MAX_STACK_BYTES / 2)
    self->deep_tid = sample->tid;
  else if (!was_cut && used_bytes < DH_PERF_MAX_STACK_BYTES / 8 && sample->kind == DH_OS_EVENT_RUNNING)
    self->shallow_tid = sample->tid;
}

/* 0 while too few stacks have been seen to say that a small copy will do. */
static gsize
get_wanted_stack_bytes (DhSampler *self)
{
  gsize wanted_bytes = self->wanted_stack_bytes;

  return self->n_noted >= LEARNING_SAMPLES || wanted_bytes >= DH_PERF_MAX_STACK_BYTES ? wanted_bytes : 0;
}

static gsize
get_read_bytes (DhSampler *self)
{
  gsize least_bytes = self->n_noted < LEARNING_SAMPLES ? FIRST_READ_BYTES : MIN_READ_BYTES;
  gsize wanted_bytes = self->wanted_stack_bytes;

  return CLAMP (wanted_bytes, least_bytes, MAX_READ_BYTES);
}

/* Perf events copy at most 64 KB. A thread that recurses deeper is sampled by ptrace while it does. */
static void
hand_over_deep_threads (DhSampler *self)
{
  DhTask *shallow = dh_family_find (self->family, atomic_exchange (&self->shallow_tid, 0));
  DhTask *deep = dh_family_find (self->family, atomic_exchange (&self->deep_tid, 0));
  DhSchedule schedule;

  if (shallow != NULL && shallow != deep)
    shallow->ptrace.samples = FALSE;
  if (deep == NULL || deep->ptrace.samples || !self->may_trace || !dh_task_read_schedule (deep, &schedule))
    return;

  self->may_trace = self->ptrace != NULL || dh_ptrace_probe (deep->process->pid) == 0;
  if (!self->may_trace)
    return;
  if (self->ptrace == NULL)
    self->ptrace = dh_ptrace_new (self->family, self->queue, FALSE, self->options.is_held);
  deep->ptrace.samples = self->has_deep_threads = TRUE;
  deep->ptrace.sampled_cpu_ns = schedule.cpu_ns;
}

/* Looking at threads */

static gboolean
traces_all (DhSampler *self)
{
  return self->options.kind == DH_SAMPLER_PTRACE && self->options.period_ns > 0;
}

/* A thread that went into a wait that no stop can end, for a disk or for a child's exec, stops only after it.
 */
static gboolean
may_look (DhSampler *self, DhTask *task, gint64 now_ns)
{
  if (task->ptrace.is_stopping)
    return self->options.samples_waits && dh_task_is_in_deep_wait (task, now_ns);
  return task->ptrace.samples || self->options.samples_waits;
}

static void
look_at_task (DhSampler *self, DhTask *task, GArray *gone)
{
  gint64 now_ns = dh_monotonic_ns ();

  task->ptrace.samples |= traces_all (self);
  self->has_deep_threads |= task->ptrace.samples;
  if (!may_look (self, task, now_ns) || !dh_task_look (task, now_ns))
    return;

  if (task->state == DH_TASK_GONE)
    {
      g_array_append_val (gone, task->tid);
      return;
    }
  if (self->options.samples_waits)
    dh_waits_account (&self->waits, task, now_ns);
  if (task->ptrace.samples && task->state == DH_TASK_RUNNING && !self->must_stop)
    dh_ptrace_interrupt (self->ptrace, task, &self->turn);
}

static void
look_at_tasks (DhSampler *self)
{
  g_autoptr (GArray) gone = g_array_new (FALSE, FALSE, sizeof (int));
  GHashTableIter iter;
  DhTask *task;

  if (self->perf == NULL)
    dh_family_find_newcomers (self->family);

  self->has_deep_threads = FALSE;
  self->waits.stack_bytes = get_read_bytes (self);
  g_hash_table_iter_init (&iter, dh_family_get_tasks (self->family));
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &task))
    look_at_task (self, task, gone);
  for (guint i = 0; i < gone->len; i++)
    dh_family_remove (self->family, dh_monotonic_ns (), g_array_index (gone, int, i));
}

/* The intervals vary, so that a program with a rhythm of its own cannot fall in step with them. */
static void
take_turn (DhSampler *self, gint64 now_ns)
{
  gboolean traces = traces_all (self) || self->has_deep_threads;
  gint64 interval_ns = traces ? self->options.period_ns : MAX (self->options.period_ns, MIN_WAIT_INTERVAL_NS);
  gint64 before_ns = dh_own_thread_cpu_ns (), cost_ns;

  interval_ns *= g_random_double_range (0.5, 1.5);
  self->turn = (DhTurn){ self->next_look_ns, now_ns };
  look_at_tasks (self);
  if (self->ptrace != NULL)
    dh_ptrace_collect (self->ptrace, now_ns + interval_ns, get_read_bytes (self));

  cost_ns = dh_own_thread_cpu_ns () - before_ns;
  self->next_look_ns = now_ns + MAX (interval_ns, cost_ns * (traces ? PTRACE_BUDGET : WAITS_BUDGET));
}

static void
do_upkeep (DhSampler *self, gint64 now_ns)
{
  guint n_threads = g_hash_table_size (dh_family_get_tasks (self->family));
  gint64 interval_ns = MAX (UPKEEP_INTERVAL_NS, UPKEEP_PERIODS * self->options.period_ns);

  if (self->perf == NULL)
    dh_family_scan (self->family);
  if (self->options.period_ns > 0)
    dh_family_read_clocks (self->family);
  self->next_upkeep_ns = now_ns + MAX (interval_ns, n_threads * UPKEEP_NS_PER_THREAD);
}

/* The thread */

/* Asks to be woken on time and, with a short slice, to get a CPU at once; and, if we may, for more than an
 * even share against a program with very many busy threads. */
static void
ask_for_punctuality (void)
{
  struct
  {
    guint32 size, policy;
    guint64 flags;
    gint32 nice;
    guint32 priority;
    guint64 runtime_ns, deadline_ns, period_ns;
  } attr = { 0 };

  prctl (PR_SET_TIMERSLACK, 1000);
  if (syscall (SYS_sched_getattr, 0, &attr, sizeof attr, 0) == 0 && attr.policy == SCHED_OTHER)
    {
      attr.runtime_ns = DH_MS / 10;
      syscall (SYS_sched_setattr, 0, &attr, 0);
      setpriority (PRIO_PROCESS, gettid (), attr.nice - PRIORITY_BOOST);
    }
}

static void
sleep_until (DhSampler *self, gint64 deadline_ns)
{
  gint64 timeout_ns = MAX (deadline_ns - dh_monotonic_ns (), 0);
  struct timespec timeout = { timeout_ns / (1000 * DH_MS), timeout_ns % (1000 * DH_MS) };

  /* A thread that has stopped for us must not be kept waiting while we sleep. */
  if (self->ptrace != NULL && !dh_ptrace_collect (self->ptrace, deadline_ns, get_read_bytes (self)))
    return;
  if (self->perf != NULL)
    dh_perf_wait (self->perf, self->wake_fd, timeout_ns);
  else
    ppoll (&(struct pollfd){ .fd = self->wake_fd, .events = POLLIN }, 1, &timeout, NULL);
}

static void
run_round (DhSampler *self)
{
  gint64 drain_interval_ns =
      self->options.period_ns > 0
          ? CLAMP (10 * self->options.period_ns, MIN_DRAIN_INTERVAL_NS, MAX_DRAIN_INTERVAL_NS)
          : MIN_DRAIN_INTERVAL_NS;
  gint64 now_ns = dh_monotonic_ns (), deadline_ns = now_ns + drain_interval_ns;

  if (self->perf != NULL)
    {
      dh_perf_drain (self->perf);
      dh_perf_adapt (self->perf, get_wanted_stack_bytes (self));
      hand_over_deep_threads (self);
    }
  dh_os_queue_release (self->queue, now_ns - REORDER_NS);

  if (traces_all (self) || self->has_deep_threads || self->options.samples_waits)
    {
      if (now_ns >= self->next_look_ns)
        take_turn (self, now_ns);
      deadline_ns = MIN (deadline_ns, self->next_look_ns);
    }
  else if (self->perf == NULL)
    dh_family_find_newcomers (self->family);

  if (now_ns >= self->next_upkeep_ns)
    do_upkeep (self, now_ns);
  sleep_until (self, deadline_ns);
}

static void
finish (DhSampler *self)
{
  GHashTableIter iter;
  DhTask *task;

  if (self->ptrace != NULL)
    dh_ptrace_release_all (self->ptrace, dh_monotonic_ns () + RELEASE_TIMEOUT_NS);
  g_clear_pointer (&self->ptrace, dh_ptrace_free);
  if (self->options.period_ns > 0)
    dh_family_read_clocks (self->family);
  if (self->perf != NULL)
    {
      dh_perf_disable (self->perf);
      dh_perf_drain (self->perf);
    }

  g_hash_table_iter_init (&iter, dh_family_get_tasks (self->family));
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &task))
    dh_waits_flush (&self->waits, task);
  dh_os_queue_release (self->queue, G_MAXINT64);
}

static gpointer
run (gpointer user_data)
{
  DhSampler *self = user_data;

  ask_for_punctuality ();
  if (traces_all (self))
    self->ptrace = dh_ptrace_new (self->family, self->queue, TRUE, self->options.is_held);
  while (!self->must_stop)
    run_round (self);
  finish (self);
  return NULL;
}

static gboolean
open_perf (DhSampler *self, int pid, GError **error)
{
  DhPerfOptions options = { .period_ns = self->options.period_ns,
                            .notes_switches = self->options.samples_waits,
                            .waits_for_exec = self->options.is_held };
  g_autoptr (GError) failure = NULL;

  self->perf = dh_perf_new (self->family, self->queue, &options, &failure);
  if (self->perf != NULL)
    return TRUE;

  self->options.kind = dh_ptrace_probe (pid) == 0 ? DH_SAMPLER_PTRACE : DH_SAMPLER_NONE;
  if (self->options.kind == DH_SAMPLER_PTRACE || self->options.period_ns == 0)
    return TRUE;
  g_set_error (error, failure->domain, failure->code,
               "Cannot sample process %d (%s): raise the limits on open files and locked memory with ulimit",
               pid, failure->message);
  return FALSE;
}

DhSampler *
dh_sampler_new (int pid, const DhSamplerOptions *options, GError **error)
{
  DhSampler *self = g_new0 (DhSampler, 1);

  self->options = *options;
  self->may_trace = TRUE;
  self->wake_fd = eventfd (0, EFD_CLOEXEC);
  self->queue = dh_os_queue_new ();
  self->family = dh_family_new (pid, self->queue);
  if (options->kind == DH_SAMPLER_PERF && !open_perf (self, pid, error))
    {
      dh_sampler_free (self);
      return NULL;
    }

  self->waits = (DhWaits){ .family = self->family,
                           .queue = self->queue,
                           .lists_mappings = self->perf == NULL,
                           .started_ns = dh_monotonic_ns () };
  return self;
}

DhSamplerKind
dh_sampler_get_kind (DhSampler *self)
{
  return self->options.kind;
}

DhOsQueue *
dh_sampler_get_queue (DhSampler *self)
{
  return self->queue;
}

void
dh_sampler_start (DhSampler *self)
{
  self->thread = g_thread_new ("sampler", run, self);
}

void
dh_sampler_stop (DhSampler *self)
{
  if (self->thread == NULL)
    return;
  self->must_stop = TRUE;
  eventfd_write (self->wake_fd, 1);
  g_thread_join (g_steal_pointer (&self->thread));
}

void
dh_sampler_free (DhSampler *self)
{
  dh_sampler_stop (self);
  g_clear_pointer (&self->perf, dh_perf_free);
  dh_family_free (self->family);
  dh_os_queue_free (self->queue);
  close (self->wake_fd);
  g_free (self);
}
