#include "diaghost/collect/linux/dh-sample-sink.h"

#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/collect/linux/dh-waits.h"
#include "diaghost/import/dh-native-frames.h"
#include "diaghost/model/dh-builder.h"

#include <string.h>

#define KERNEL_FRAME "[kernel]"
#define UNREADABLE_FRAME "[waiting]"

#define FAMILY_SLACK_NS (30 * DH_MS) /* the time of reaped children comes in clock ticks */
#define NOTABLE_UNSAMPLED_SHARE 0.02

typedef enum
{
  STATE_RUNNING,
  STATE_READY,
  STATE_BLOCKED,
  N_STATES,
} State;

typedef struct
{
  int pid, tid;
  guint32 id; /* the builder's; 0 until it has a sample, as most short-lived children never do */
  char name[64];
  gint64 accounted_cpu_ns;
  guint32 running_stack, user_stack, blocked_stack; /* the last of each */
  gboolean has_run;                                 /* it was last seen running */
  gint64 unplaced_ready_ns;                         /* goes to where it is seen next */
} Thread;

struct _DhSampleSink
{
  DhSampleSinkSetup setup;
  DhOsQueue *queue;
  GQueue held;         /* DhOsEvent */
  GArray *addresses;   /* of the stack being unwound */
  GHashTable *threads; /* Thread by tid */
  Thread family;       /* stands in for threads that ended before their clock was read */
  DhTable *cpu, *wall;
  guint32 state_labels[N_STATES];
  guint n_processors;
  gint64 accounted_cpu_ns, unsampled_ns, family_clock_ns, family_clock_time_ns;
  gboolean is_taking;
};

/* Threads */

static Thread *
find_thread (DhSampleSink *self, int tid)
{
  return g_hash_table_lookup (self->threads, GINT_TO_POINTER (tid));
}

static Thread *
ensure_thread (DhSampleSink *self, const DhOsEvent *event)
{
  Thread *thread = find_thread (self, event->tid);

  if (thread == NULL || thread->pid != event->pid)
    {
      thread = g_new0 (Thread, 1);
      thread->pid = event->pid;
      thread->tid = event->tid;
      g_hash_table_insert (self->threads, GINT_TO_POINTER (event->tid), thread);
    }
  return thread;
}

static void
publish_name (DhSampleSink *self, Thread *thread)
{
  Thread *leader = find_thread (self, thread->pid);

  if (thread->id != 0 && thread->name[0] != '\0')
    dh_builder_name_thread (self->setup.builder, thread->id, thread->name,
                            leader != NULL && leader->name[0] != '\0' ? leader->name : NULL);
}

static void
publish_thread (DhSampleSink *self, Thread *thread)
{
  if (thread->id != 0)
    return;
  thread->id = dh_builder_thread (self->setup.builder, thread->pid, thread->tid);
  publish_name (self, thread);
}

static void
name_thread (DhSampleSink *self, Thread *thread, const char *name)
{
  if (strcmp (thread->name, name) == 0)
    return;
  g_strlcpy (thread->name, name, sizeof thread->name);
  publish_name (self, thread);
  if (thread->tid == self->family.tid)
    g_strlcpy (self->family.name, name, sizeof self->family.name);
}

/* Samples */

static guint32
add_marker (DhSampleSink *self, guint32 stack, const char *name, DhCodeKind kind)
{
  return dh_builder_stack (self->setup.builder, stack,
                           dh_builder_marker_frame (self->setup.builder, name, kind));
}

/* Returns whether it was kept. */
static gboolean
add_sample (DhSampleSink *self, Thread *thread, State state, gint64 time_ns, guint32 stack, gint64 weight_ns)
{
  DhSample sample = { .time_ns = MAX (time_ns, 0), .stack = stack, .weight = weight_ns };

  if (dh_pauses_contain (self->setup.pauses, sample.time_ns))
    return FALSE;

  publish_thread (self, thread);
  sample.thread = thread->id;
  if (state == STATE_RUNNING && self->cpu != NULL)
    dh_builder_add_sample (self->setup.builder, self->cpu, &sample);
  sample.labels = self->state_labels[state];
  if (self->wall != NULL)
    dh_builder_add_sample (self->setup.builder, self->wall, &sample);
  return TRUE;
}

/* In pieces, so that a time range gets its own share of a long wait. */
static void
add_wait (DhSampleSink *self, Thread *thread, State state, gint64 end_ns, guint32 stack, gint64 duration_ns)
{
  for (gint64 piece_ns; duration_ns > 0; duration_ns -= piece_ns)
    {
      piece_ns = duration_ns < DH_WAIT_PIECE_NS * 5 / 4 ? duration_ns : DH_WAIT_PIECE_NS;
      if (add_sample (self, thread, state, end_ns - duration_ns + piece_ns / 2, stack, piece_ns))
        dh_builder_count_samples (self->setup.builder, 1);
    }
}

static guint32
unwind (DhSampleSink *self, const DhOsEvent *event)
{
  const DhCpu *cpu = dh_cpu_get_host ();
  DhUnwindInput input = { .cpu = cpu,
                          .time_ns = event->time_ns,
                          .stack = event->data,
                          .stack_size = event->size,
                          .stack_address = event->sample.registers.values[cpu->sp] };
  GArray *addresses = g_array_set_size (self->addresses, 0);
  gsize used_bytes = 0;
  DhUnwindEnd end = dh_native_frames_walk (self->setup.frames, event->pid, &input, &event->sample.registers,
                                           addresses, &used_bytes);
  guint32 stack = dh_native_frames_stack (self->setup.frames, event->pid, event->time_ns,
                                          &g_array_index (addresses, guint64, 0), addresses->len, end);

  dh_sampler_note_stack (self->setup.sampler, event, used_bytes, addresses->len,
                         end == DH_UNWIND_OUT_OF_STACK);
  return self->setup.restack (self->setup.data, event->pid, event->tid, event->time_ns, stack);
}

static void
account_cpu (DhSampleSink *self, Thread *thread, gint64 cpu_ns)
{
  thread->accounted_cpu_ns += cpu_ns;
  self->accounted_cpu_ns += cpu_ns;
}

static void
add_running (DhSampleSink *self, Thread *thread, const DhOsEvent *event)
{
  guint32 stack;

  account_cpu (self, thread, event->value_ns);
  if (dh_pauses_contain (self->setup.pauses, event->time_ns))
    return;

  /* A thread that is being born or is dying has no user stack. */
  stack = event->size > 0 || !event->sample.in_kernel ? unwind (self, event) : 0;
  if (stack != 0)
    thread->running_stack = stack;
  if (!event->sample.in_kernel)
    thread->user_stack = stack;
  if (event->sample.in_kernel || stack == 0)
    stack = add_marker (self, stack, KERNEL_FRAME, DH_CODE_KERNEL);
  add_sample (self, thread, STATE_RUNNING, event->time_ns, stack, event->value_ns);
  dh_builder_count_samples (self->setup.builder, 1);
  thread->has_run = TRUE;
}

/* Without a stack to go to, it will show as not sampled. */
static void
add_still_running (DhSampleSink *self, Thread *thread, const DhOsEvent *event)
{
  if (thread->user_stack == 0)
    return;
  account_cpu (self, thread, event->value_ns);
  if (add_sample (self, thread, STATE_RUNNING, event->time_ns, thread->user_stack, event->value_ns))
    dh_builder_count_samples (self->setup.builder, 1);
}

static void
add_blocked (DhSampleSink *self, Thread *thread, const DhOsEvent *event)
{
  if (event->kind == DH_OS_EVENT_BLOCKED && event->sample.registers.known != 0)
    thread->blocked_stack = unwind (self, event);
  else if (event->kind == DH_OS_EVENT_BLOCKED)
    {
      thread->blocked_stack = add_marker (self, 0, UNREADABLE_FRAME, DH_CODE_MARKER);
      dh_builder_count_loss (self->setup.builder, "unreadableWaits", 1,
                             "waits have no stack, because reading one needs the right to trace the program; "
                             "see `diaghost doctor`");
    }
  add_wait (self, thread, STATE_BLOCKED, event->time_ns, thread->blocked_stack, event->value_ns);
  thread->has_run = FALSE;
}

/* A thread waits for a CPU where it was preempted, or where it was woken. */
static void
place_ready_time (DhSampleSink *self, Thread *thread, gint64 time_ns)
{
  guint32 stack = thread->has_run ? thread->running_stack : thread->blocked_stack;

  if (stack == 0)
    return;
  add_wait (self, thread, STATE_READY, time_ns, stack, thread->unplaced_ready_ns);
  thread->unplaced_ready_ns = 0;
}

/* Reconciling */

/* Each processor's timer may have run for up to a period without firing. */
static gint64
get_thread_slack_ns (DhSampleSink *self)
{
  return (self->n_processors + 1) * self->setup.period_ns;
}

static void
add_unsampled (DhSampleSink *self, Thread *thread, gint64 time_ns, gint64 cpu_ns)
{
  if (cpu_ns < self->setup.period_ns)
    return;
  account_cpu (self, thread, cpu_ns);
  if (add_sample (self, thread, STATE_RUNNING, time_ns, add_marker (self, 0, DH_UNSAMPLED, DH_CODE_MARKER),
                  cpu_ns))
    self->unsampled_ns += cpu_ns;
}

static void
reconcile_thread (DhSampleSink *self, const DhOsEvent *clock)
{
  Thread *thread = find_thread (self, clock->tid);

  /* The clock of a thread can be read just after its end, when its account is closed. */
  if (thread != NULL)
    add_unsampled (self, thread, clock->time_ns,
                   clock->value_ns - thread->accounted_cpu_ns - get_thread_slack_ns (self));
}

static void
reconcile_family (DhSampleSink *self, gint64 slack_ns)
{
  add_unsampled (self, &self->family, self->family_clock_time_ns,
                 self->family_clock_ns - self->accounted_cpu_ns - slack_ns);
  if (self->unsampled_ns > NOTABLE_UNSAMPLED_SHARE * self->accounted_cpu_ns &&
      self->unsampled_ns > 10 * self->setup.period_ns)
    dh_builder_diagnose (
        self->setup.builder, "unsampledTime", NULL,
        "%.0f ms of CPU time has no stack and is shown as " DH_UNSAMPLED
        ": it was spent in threads too short to sample, or in the kernel if `diaghost doctor` says "
        "that kernel time is hidden",
        (double) self->unsampled_ns / DH_MS);
  else
    dh_builder_diagnose (self->setup.builder, "unsampledTime", NULL, NULL);
}

/* Events */

static void
apply_thread_event (DhSampleSink *self, const DhOsEvent *event)
{
  Thread *thread = ensure_thread (self, event), *parent;

  switch (event->kind)
    {
    case DH_OS_EVENT_RUNNING:
      add_running (self, thread, event);
      break;
    case DH_OS_EVENT_STILL_RUNNING:
      add_still_running (self, thread, event);
      break;
    case DH_OS_EVENT_BLOCKED:
    case DH_OS_EVENT_STILL_BLOCKED:
      add_blocked (self, thread, event);
      break;
    case DH_OS_EVENT_READY:
      thread->unplaced_ready_ns += event->value_ns;
      break;
    case DH_OS_EVENT_THREAD_START:
      if ((parent = find_thread (self, event->parent.tid)) != NULL)
        name_thread (self, thread, parent->name);
      break;
    case DH_OS_EVENT_THREAD_NAME:
      name_thread (self, thread, (const char *) event->data);
      break;
    default:
      g_assert_not_reached ();
    }
  if (thread->unplaced_ready_ns > 0 &&
      (event->kind < DH_OS_EVENT_READY || thread->unplaced_ready_ns > DH_WAIT_PIECE_NS))
    place_ready_time (self, thread, event->time_ns);
}

static void
apply_held_event (DhSampleSink *self, const DhOsEvent *event)
{
  switch (event->kind)
    {
    case DH_OS_EVENT_THREAD_END:
      g_hash_table_remove (self->threads, GINT_TO_POINTER (event->tid));
      break;
    case DH_OS_EVENT_THREAD_CLOCK:
      reconcile_thread (self, event);
      break;
    case DH_OS_EVENT_FAMILY_CLOCK:
      self->family_clock_ns = event->value_ns;
      self->family_clock_time_ns = event->time_ns;
      reconcile_family (self, FAMILY_SLACK_NS + g_hash_table_size (self->threads) *
                                                    (get_thread_slack_ns (self) + self->setup.period_ns));
      break;
    case DH_OS_EVENT_LOST:
      dh_builder_count_loss (self->setup.builder, "lostSamples", event->count,
                             "samples were lost because the recorder fell behind; lower frequencyHz");
      break;
    case DH_OS_EVENT_SLOWED:
      self->setup.period_ns = event->value_ns;
      dh_builder_diagnose (self->setup.builder, "rateLowered", NULL,
                           "The sampling rate was lowered to %.0f Hz to keep up; later samples weigh more",
                           1e9 / event->value_ns);
      break;
    default:
      apply_thread_event (self, event);
    }
}

/* From here on, times are the builder's. */
static DhOsEvent *
pop_event (DhSampleSink *self)
{
  DhOsEvent *event = dh_os_queue_pop (self->queue);

  if (event != NULL)
    event->time_ns -= self->setup.origin_ns;
  return event;
}

void
dh_sample_sink_take (DhSampleSink *self, gint64 until_ns)
{
  DhOsEvent *event;

  /* An instrument that hears of a process may run the main loop. */
  if (self->is_taking)
    return;
  self->is_taking = TRUE;

  while ((event = pop_event (self)) != NULL)
    if (dh_processes_apply (self->setup.processes, event))
      dh_os_queue_discard (self->queue, event);
    else
      g_queue_push_tail (&self->held, event);

  while ((event = g_queue_peek_head (&self->held)) != NULL &&
         event->time_ns <= until_ns - self->setup.origin_ns)
    {
      apply_held_event (self, event);
      dh_os_queue_discard (self->queue, g_queue_pop_head (&self->held));
    }
  dh_processes_forget_ended (self->setup.processes, dh_monotonic_ns () - self->setup.origin_ns);
  self->is_taking = FALSE;
}

void
dh_sample_sink_finish (DhSampleSink *self)
{
  dh_sample_sink_take (self, G_MAXINT64);
  if (self->setup.tools != 0 && self->family_clock_ns - self->accounted_cpu_ns > get_thread_slack_ns (self))
    reconcile_family (self, 0);
}

DhSampleSink *
dh_sample_sink_new (const DhSampleSinkSetup *setup)
{
  static const char *const state_names[N_STATES] = { "running", "ready", "blocked" };
  DhSampleSink *self = g_new0 (DhSampleSink, 1);

  self->setup = *setup;
  self->queue = dh_sampler_get_queue (setup->sampler);
  self->addresses = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->family.pid = self->family.tid = setup->pid;
  self->n_processors = g_get_num_processors ();

  if (setup->tools & DH_TOOL_CPU)
    self->cpu = dh_builder_metric (setup->builder, "cpu", "nanoseconds");
  if (setup->tools & DH_TOOL_WALL)
    self->wall = dh_builder_metric (setup->builder, "wall", "nanoseconds");
  for (State state = 0; state < N_STATES && self->wall != NULL; state++)
    self->state_labels[state] = dh_builder_labels (setup->builder, 0, "state", state_names[state]);
  return self;
}

void
dh_sample_sink_free (DhSampleSink *self)
{
  g_queue_clear_full (&self->held, g_free);
  g_array_unref (self->addresses);
  g_hash_table_unref (self->threads);
  g_free (self);
}
