#include "diaghost/collect/linux/dh-ptrace.h"

#include "diaghost/collect/linux/dh-cut-calls.h"
#include "diaghost/collect/linux/dh-proc.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/dh-keyed-text.h"

#define WAIT_FLAGS (WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD)
#define CALL_STOP (SIGTRAP | 0x80)
#define INTERRUPT_STOP (SIGTRAP | PTRACE_EVENT_STOP << 8)
#define LAST_STACK_BYTES (1 << 20)
#define ALARM_REPEAT_NS 1000000
#define WAKE_UP_NS 100000 /* from preempting a thread to reading the clock */
#define SHARE_SAMPLES 200
#define SHARE_SPAN_NS 200000000

typedef struct
{
  DhTracedRegisters cut; /* as the call returned, with the count so far */
  guint64 n_bytes;       /* that the present step is for */
  gboolean has_entered;
} Rest;

struct _DhPtrace
{
  DhFamily *family;
  DhOsQueue *queue;
  gboolean lists_mappings, finishes_calls;
  GHashTable *stopping; /* by each tid that is seized: its Rest, or NULL */
  timer_t alarm;        /* ends a wait, which has no timeout of its own */
  gboolean has_alarm, is_alarm_set;
  gboolean has_lost_track; /* of a thread that called exec, and so will stop under its process's id */
};

static int
probe_child (void)
{
  int gate[2], failure;
  pid_t child;

  if (pipe2 (gate, O_CLOEXEC) != 0)
    return errno;
  if ((child = fork ()) == 0)
    {
      close (gate[1]);
      _exit (read (gate[0], &failure, 1) != 0);
    }

  failure = child > 0 && ptrace (PTRACE_SEIZE, child, NULL, NULL) == 0 ? 0 : errno;
  close (gate[0]);
  close (gate[1]);
  if (child > 0)
    {
      kill (child, SIGKILL);
      waitpid (child, NULL, __WALL);
    }
  return failure;
}

int
dh_ptrace_probe (int pid)
{
  int tid = dh_proc_find_living_thread (pid);
  g_autofree char *status = pid != 0 ? dh_proc_read (tid, "status") : NULL;
  char byte;
  struct iovec local = { &byte, 1 }, remote = { NULL, 1 };

  if (!dh_traced_registers_are_supported ())
    return ENOTSUP;
  if (dh_find_keyed_number (status, "TracerPid:") > 0)
    return EBUSY;

  /* Reading memory passes the same checks as tracing, and disturbs nothing. */
  if (pid != 0 && process_vm_readv (tid, &local, 1, &remote, 1, 0) < 0 && errno != EFAULT)
    return errno;
  return probe_child ();
}

static sigjmp_buf *volatile way_out; /* of a seizure that is under way */

static void
on_alarm (int signal_number)
{
  sigjmp_buf *target = way_out;

  way_out = NULL;
  if (target != NULL)
    siglongjmp (*target, 1);
}

/* It repeats, in case it rings just before a wait begins. With 0 it is off. */
static void
set_alarm (DhPtrace *self, gint64 deadline_ns)
{
  struct itimerspec alarm = { .it_value = { deadline_ns / 1000000000, deadline_ns % 1000000000 },
                              .it_interval = { 0, ALARM_REPEAT_NS } };

  timer_settime (self->alarm, TIMER_ABSTIME, &alarm, NULL);
  self->is_alarm_set = deadline_ns != 0;
}

DhPtrace *
dh_ptrace_new (DhFamily *family, DhOsQueue *queue, gboolean lists_mappings, gboolean finishes_calls)
{
  DhPtrace *self = g_new0 (DhPtrace, 1);
  struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_NODEFER };
  struct sigevent target = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
  sigset_t signals;

  self->family = family;
  self->queue = queue;
  self->lists_mappings = lists_mappings;
  self->stopping = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->finishes_calls = finishes_calls;

  target._sigev_un._tid = gettid ();
  sigaction (SIGRTMIN, &action, NULL);
  sigemptyset (&signals);
  sigaddset (&signals, SIGRTMIN);
  pthread_sigmask (SIG_UNBLOCK, &signals, NULL);
  self->has_alarm = timer_create (CLOCK_MONOTONIC, &target, &self->alarm) == 0;
  return self;
}

void
dh_ptrace_free (DhPtrace *self)
{
  if (self->has_alarm)
    timer_delete (self->alarm);
  g_hash_table_unref (self->stopping);
  g_free (self);
}

/* Seizing waits for an exec to finish, and an exec waits for us to bury those of its threads that we hold.
 * The kernel restarts the call after a signal, so only a jump from the alarm's handler ends that deadlock. */
static gboolean
seize_and_interrupt (DhPtrace *self, const DhTask *task)
{
  sigjmp_buf here;

  if ((g_hash_table_size (self->stopping) > 0 || self->has_lost_track) && !self->is_alarm_set)
    set_alarm (self, dh_monotonic_ns () + ALARM_REPEAT_NS);
  if (sigsetjmp (here, FALSE) == 0)
    {
      way_out = &here;
      ptrace (PTRACE_SEIZE, task->tid, NULL, (long) PTRACE_O_TRACESYSGOOD);
      way_out = NULL;
    }
  if (ptrace (PTRACE_INTERRUPT, task->tid, NULL, NULL) == 0)
    return TRUE;

  /* A thread that was seized just before its exec has its process's id by now. */
  self->has_lost_track |= !g_hash_table_contains (self->stopping, GINT_TO_POINTER (task->process->pid)) &&
                          ptrace (PTRACE_INTERRUPT, task->process->pid, NULL, NULL) == 0;
  return FALSE;
}

void
dh_ptrace_interrupt (DhPtrace *self, DhTask *task, const DhTurn *turn)
{
  if (g_hash_table_contains (self->stopping, GINT_TO_POINTER (task->tid)))
    return;
  if (!self->has_alarm || !seize_and_interrupt (self, task))
    {
      /* A debugger has it, say. Its time so far will show as not sampled. */
      task->ptrace.sampled_cpu_ns = task->schedule.cpu_ns;
      return;
    }

  task->ptrace.is_stopping = TRUE;
  task->ptrace.turn = *turn;
  g_hash_table_insert (self->stopping, GINT_TO_POINTER (task->tid), NULL);
}

/* Whether our clock chose the moment. If the thread had lost its CPU before we woke, or we got that CPU late,
 * the scheduler did. */
static gboolean
is_fair (const DhTask *task, const DhSchedule *schedule, gint64 stopped_ns)
{
  gint64 waited_ns = schedule->ready_ns - task->schedule.ready_ns;
  const DhTurn *turn = &task->ptrace.turn;

  return waited_ns < WAKE_UP_NS / 10 ||
         (stopped_ns - waited_ns > turn->began_ns - WAKE_UP_NS && turn->began_ns - turn->due_ns < WAKE_UP_NS);
}

static void
move_average (double *average, gboolean in_call, double step)
{
  *average += (in_call - *average) * MIN (step, 1);
}

/* The scheduler preempts at system calls far more often than time is spent there. So samples in calls that it
 * chose are let through only up to the share that the fair samples have; the others' time goes to the sample
 * before.
 */
static gboolean
admit_sample (DhTask *task, gboolean is_fair_sample, gboolean in_call, gint64 weight_ns)
{
  gboolean is_admitted = TRUE;

  task->ptrace.n_fair += is_fair_sample;
  if (is_fair_sample)
    move_average (&task->ptrace.fair_call_share, in_call, 1.0 / MIN (task->ptrace.n_fair, SHARE_SAMPLES));
  else if (in_call && task->ptrace.call_share >= task->ptrace.fair_call_share && task->ptrace.n_fair > 0)
    in_call = is_admitted = FALSE;
  move_average (&task->ptrace.call_share, in_call, (double) weight_ns / SHARE_SPAN_NS);
  return is_admitted;
}

static void
take_sample (DhPtrace *self, DhTask *task, const DhTracedRegisters *traced, gsize stack_bytes)
{
  gint64 stopped_ns = dh_monotonic_ns (), weight_ns;
  DhSchedule schedule;
  DhOsEvent *event;

  if (!dh_task_read_schedule (task, &schedule) || schedule.cpu_ns <= task->ptrace.sampled_cpu_ns)
    return;

  weight_ns = schedule.cpu_ns - task->ptrace.sampled_cpu_ns;
  task->ptrace.sampled_cpu_ns = schedule.cpu_ns;
  if (!admit_sample (task, is_fair (task, &schedule, stopped_ns), traced->syscall >= 0, weight_ns))
    {
      dh_os_queue_add_value (self->queue, DH_OS_EVENT_STILL_RUNNING, stopped_ns, task->process->pid,
                             task->tid, weight_ns);
      return;
    }
  if (self->lists_mappings)
    dh_family_check_mappings (self->family, task, traced->registers.pc);

  event = dh_os_event_new_with_stack (DH_OS_EVENT_RUNNING, task->process->pid, task->tid, &traced->registers,
                                      stack_bytes);
  event->value_ns = weight_ns;
  event->sample.in_kernel = traced->syscall >= 0;
  dh_os_queue_add (self->queue, event);
  task->ptrace.held_ns += dh_monotonic_ns () - stopped_ns;
}

static void
forget (DhPtrace *self, int tid)
{
  DhTask *task = dh_family_find (self->family, tid);

  if (task != NULL)
    task->ptrace.is_stopping = FALSE;
  g_hash_table_remove (self->stopping, GINT_TO_POINTER (tid));
}

/* If we have cut a call short, lets the thread do the rest, and stop again as it enters and leaves that. */
static gboolean
follow_rest (DhPtrace *self, DhTask *task, const DhTracedRegisters *traced)
{
  Rest rest = { *traced, self->finishes_calls && task != NULL ? dh_call_begin_rest (task->tid, traced) : 0 };

  if (rest.n_bytes == 0)
    return FALSE;

  g_hash_table_insert (self->stopping, GINT_TO_POINTER (task->tid), g_memdup2 (&rest, sizeof rest));
  task->ptrace.is_stopping = FALSE;
  ptrace (PTRACE_SYSCALL, task->tid, NULL, NULL);
  return TRUE;
}

/* Returns whether the step was done in full. Any other stop before the call begins, as for a signal, leaves
 * the count short, as that signal would have. */
static gboolean
end_rest (int tid, Rest *rest, DhTracedRegisters *traced)
{
  gint64 n_done = rest->has_entered ? MAX (traced->result, 0) : 0;

  rest->cut.result += n_done;
  *traced = rest->cut;
  dh_traced_registers_write (tid, traced);
  return (guint64) n_done == rest->n_bytes;
}

/* Returns whether it was released. */
static gboolean
handle_stop (DhPtrace *self, const siginfo_t *stop, gsize stack_bytes)
{
  int tid = stop->si_pid;
  DhTask *task = dh_family_find (self->family, tid);
  Rest *rest = g_hash_table_lookup (self->stopping, GINT_TO_POINTER (tid));
  /* With an event above its low byte the stop is ours or job control's; else a signal is on its way. */
  long signal_number = stop->si_status >> 8 == 0 && stop->si_status != CALL_STOP ? stop->si_status : 0;
  DhTracedRegisters traced;

  if (rest != NULL && !rest->has_entered && stop->si_status == CALL_STOP)
    {
      rest->has_entered = TRUE;
      ptrace (PTRACE_SYSCALL, tid, NULL, NULL);
      return FALSE;
    }

  if (dh_traced_registers_read (tid, &traced))
    {
      gboolean may_go_on = rest != NULL ? end_rest (tid, rest, &traced) : stop->si_status == INTERRUPT_STOP;

      dh_call_undo_failure (tid, &traced);
      if (task != NULL && task->ptrace.samples && !dh_call_was_asleep (&traced))
        take_sample (self, task, &traced, stack_bytes);
      if (may_go_on && follow_rest (self, task, &traced))
        return FALSE;
    }

  /* One that was killed meanwhile stays ours, and holds up its process's exit or exec until it is buried. */
  return ptrace (PTRACE_DETACH, tid, NULL, signal_number) == 0;
}

/* The parent of a traced thread hears of its death only once the tracer has. If we are that parent, the
 * status is the main thread's to take. */
static void
release_dead (int tid)
{
  g_autofree char *status = dh_proc_read (tid, "status");
  siginfo_t ignored;

  if (dh_find_keyed_number (status, "Tgid:") != tid || dh_find_keyed_number (status, "PPid:") != getpid ())
    waitid (P_PID, tid, &ignored, WEXITED | WNOHANG | __WALL);
}

/* Waits leave the state in place, so that a signal is still delivered if we die before the release. */
static void
check_thread (DhPtrace *self, int tid, gsize stack_bytes)
{
  siginfo_t info = { 0 };

  if (waitid (P_PID, tid, &info, WAIT_FLAGS | WNOHANG) != 0)
    self->has_lost_track = TRUE;
  else if (info.si_pid == 0)
    return;
  else if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
    {
      if (!handle_stop (self, &info, stack_bytes))
        return;
    }
  else
    release_dead (tid);
  forget (self, tid);
}

static void
check_all_threads (DhPtrace *self, gsize stack_bytes)
{
  g_autoptr (GList) tids = g_hash_table_get_keys (self->stopping);

  for (GList *each = tids; each != NULL; each = each->next)
    check_thread (self, GPOINTER_TO_INT (each->data), stack_bytes);
}

static gboolean
has_tracees (DhPtrace *self)
{
  siginfo_t ignored;

  if (g_hash_table_size (self->stopping) > 0)
    return TRUE;
  self->has_lost_track = self->has_lost_track && waitid (P_ALL, 0, &ignored, WAIT_FLAGS | WNOHANG) == 0;
  return self->has_lost_track;
}

gboolean
dh_ptrace_collect (DhPtrace *self, gint64 deadline_ns, gsize stack_bytes)
{
  if (!self->is_alarm_set && !has_tracees (self))
    return TRUE;

  set_alarm (self, deadline_ns);
  do
    {
      siginfo_t info = { 0 };
      gboolean is_expected = waitid (P_ALL, 0, &info, WAIT_FLAGS) == 0 &&
                             g_hash_table_contains (self->stopping, GINT_TO_POINTER (info.si_pid));

      if (info.si_pid != 0)
        check_thread (self, info.si_pid, stack_bytes);
      if (!is_expected)
        check_all_threads (self, stack_bytes);
    }
  while (has_tracees (self) && dh_monotonic_ns () < deadline_ns);
  set_alarm (self, 0);
  return !has_tracees (self);
}

void
dh_ptrace_release_all (DhPtrace *self, gint64 deadline_ns)
{
  self->finishes_calls = FALSE;

  /* A stop at the entry of a call uses up an interrupt, so they are repeated. */
  do
    {
      g_autoptr (GList) tids = g_hash_table_get_keys (self->stopping);

      for (GList *each = tids; each != NULL; each = each->next)
        ptrace (PTRACE_INTERRUPT, GPOINTER_TO_INT (each->data), NULL, NULL);
    }
  while (!dh_ptrace_collect (self, dh_monotonic_ns () + ALARM_REPEAT_NS, LAST_STACK_BYTES) &&
         dh_monotonic_ns () < deadline_ns);
}
