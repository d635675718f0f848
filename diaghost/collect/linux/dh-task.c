#include "diaghost/collect/linux/dh-task.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LOOK_INTERVAL_NS 10000000
#define CLOCK_LAG_NS 20000000 /* the clock of a running thread is behind by up to a scheduler tick */

DhTask *
dh_task_new (DhProcess *process, int tid)
{
  DhTask *self = g_new0 (DhTask, 1);

  self->process = process;
  self->tid = tid;
  self->schedule_fd = self->syscall_fd = -1;
  self->found_ns = self->moved_ns = dh_monotonic_ns ();
  return self;
}

void
dh_task_free (DhTask *self)
{
  if (self->schedule_fd >= 0)
    close (self->schedule_fd);
  if (self->syscall_fd >= 0)
    close (self->syscall_fd);
  g_free (self->perf.registers);
  g_free (self);
}

/* The file stays open if it may: reading it again costs a fraction of opening it. */
static gboolean
read_again (DhTask *self, int *fd, const char *name, char *text, gsize size)
{
  gboolean is_new = *fd < 0;
  gssize length;

  if (is_new)
    {
      char path[64];

      g_snprintf (path, sizeof path, "/proc/%d/task/%d/%s", self->process->pid, self->tid, name);
      *fd = open (path, O_RDONLY | O_CLOEXEC);
    }
  if (*fd < 0)
    return FALSE;

  length = pread (*fd, text, size - 1, 0);
  text[MAX (length, 0)] = '\0';
  if (is_new && !dh_may_keep_open (*fd))
    close (g_steal_fd (fd));
  return length > 0;
}

/* A thread that calls exec takes over the first thread's id, and brings its own clocks. They are made to go
 * on from the last reading, or its time so far would count twice. */
static void
hide_jump (DhTask *self, DhSchedule *schedule)
{
  DhSchedule *last = &self->last_read.schedule, *shift = &self->last_read.shift;
  gint64 now_ns = dh_monotonic_ns (), used_ns = schedule->cpu_ns + shift->cpu_ns - last->cpu_ns;

  if (self->last_read.time_ns != 0 &&
      (used_ns < 0 || used_ns > now_ns - self->last_read.time_ns + CLOCK_LAG_NS))
    *shift = (DhSchedule){ last->cpu_ns - schedule->cpu_ns, last->ready_ns - schedule->ready_ns };
  schedule->cpu_ns += shift->cpu_ns;
  schedule->ready_ns += shift->ready_ns;
  *last = *schedule;
}

gboolean
dh_task_read_schedule (DhTask *self, DhSchedule *out)
{
  gint64 before_ns = dh_monotonic_ns ();
  char text[96], *at = text;

  if (!read_again (self, &self->schedule_fd, "schedstat", text, sizeof text))
    return FALSE;
  out->cpu_ns = strtoll (at, &at, 10);
  out->ready_ns = strtoll (at, &at, 10);
  out->n_turns = strtoull (at, &at, 10);
  hide_jump (self, out);
  self->last_read.time_ns = before_ns;
  return TRUE;
}

static DhTaskState
read_state_alone (DhTask *self)
{
  DhProcStat stat;

  if (!dh_proc_read_thread_stat (self->process->pid, self->tid, &stat) || dh_proc_stat_is_dead (&stat))
    return DH_TASK_GONE;
  return stat.state == 'R' ? DH_TASK_RUNNING : DH_TASK_BLOCKED;
}

/* The file says "running", or "NUMBER ARGUMENTS... SP PC". Reading it needs the right to trace. */
static DhTaskState
read_state (DhTask *self)
{
  char text[256], *last;

  self->pc = self->sp = 0;
  if (!read_again (self, &self->syscall_fd, "syscall", text, sizeof text))
    return read_state_alone (self);
  if ((last = strrchr (text, ' ')) == NULL)
    return DH_TASK_RUNNING;

  self->pc = strtoull (last, NULL, 16);
  *last = '\0';
  if ((last = strrchr (text, ' ')) != NULL)
    self->sp = strtoull (last, NULL, 16);
  return self->sp != 0 ? DH_TASK_BLOCKED : read_state_alone (self);
}

gboolean
dh_task_is_in_deep_wait (DhTask *self, gint64 now_ns)
{
  DhProcStat stat;

  if (now_ns < self->next_deep_check_ns)
    return FALSE;
  if (dh_proc_read_thread_stat (self->process->pid, self->tid, &stat) && stat.state == 'D')
    return TRUE;
  self->next_deep_check_ns = now_ns + MAX_LOOK_INTERVAL_NS;
  return FALSE;
}

gboolean
dh_task_look (DhTask *self, gint64 now_ns)
{
  DhSchedule schedule;

  if (now_ns < self->next_look_ns)
    return FALSE;
  if (!dh_task_read_schedule (self, &schedule))
    {
      self->state = DH_TASK_GONE;
      return TRUE;
    }

  /* A thread that was woken, but has had no turn yet, still counts as blocked: it is where it was. */
  self->has_moved = self->state != DH_TASK_BLOCKED || schedule.n_turns != self->schedule.n_turns ||
                    schedule.cpu_ns != self->schedule.cpu_ns;
  self->schedule = schedule;
  if (self->has_moved)
    {
      self->state = read_state (self);
      self->moved_ns = now_ns;
    }
  self->next_look_ns = now_ns + MIN ((now_ns - self->moved_ns) / 16, MAX_LOOK_INTERVAL_NS);
  return TRUE;
}
