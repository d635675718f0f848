#include "diaghost/collect/linux/dh-waits.h"

#include <string.h>

/* A running thread may owe so many looks' worth of time before that is no longer taken for blocking that
 * we missed. The rest was stolen by a hypervisor, or is a wait for a CPU that has not ended yet. */
#define MAX_OWED_LOOKS 8
#define MIN_OWED_NS 10000000 /* the CPU time of a running thread lags by up to a scheduler tick */

static void
report (DhWaits *self, DhTask *task, DhOsEventKind kind, gint64 time_ns, gint64 duration_ns)
{
  if (duration_ns > 0)
    dh_os_queue_add_value (self->queue, kind, time_ns, task->process->pid, task->tid, duration_ns);
}

void
dh_waits_flush (DhWaits *self, DhTask *task)
{
  report (self, task, DH_OS_EVENT_STILL_BLOCKED, task->waits.looked_ns, task->waits.unreported_ns);
  task->waits.unreported_ns = 0;
}

static void
begin (DhWaits *self, DhTask *task, gint64 now_ns)
{
  gboolean is_newborn = task->found_ns > self->started_ns && task->base_cpu_ns == 0;

  task->waits.has_begun = TRUE;
  task->waits.looked_ns = now_ns;
  task->waits.ready_ns = is_newborn ? 0 : task->schedule.ready_ns;
  task->waits.accounted_ns = now_ns - task->schedule.cpu_ns - (is_newborn ? task->schedule.ready_ns : 0);
}

/* /proc has only the stack pointer and the pc. Code with frame pointers needs more, which the last context
 * switch has if it happened at the same place. */
static void
find_registers (DhTask *task, DhRegisters *out)
{
  const DhCpu *cpu = dh_cpu_get_host ();
  const DhRegisters *noted = task->perf.registers;

  if (noted != NULL && noted->pc == task->pc && noted->values[cpu->sp] == task->sp)
    *out = *noted;
  else
    dh_registers_init (out, cpu, task->pc, task->sp);
}

/* Returns NULL if the thread ran meanwhile, since the copy may then be torn. */
static DhOsEvent *
read_blocked_stack (DhWaits *self, DhTask *task, gint64 now_ns)
{
  g_autofree DhOsEvent *event = NULL;
  DhRegisters registers;
  DhSchedule after;

  if (task->sp == 0 || dh_cpu_get_host () == NULL)
    return dh_os_event_new (DH_OS_EVENT_BLOCKED, now_ns, task->process->pid, task->tid, NULL, 0);

  if (self->lists_mappings)
    dh_family_check_mappings (self->family, task, task->pc);
  find_registers (task, &registers);
  event = dh_os_event_new_with_stack (DH_OS_EVENT_BLOCKED, task->process->pid, task->tid, &registers,
                                      self->stack_bytes);
  if (!dh_task_read_schedule (task, &after) || after.n_turns != task->schedule.n_turns)
    return NULL;
  return g_steal_pointer (&event);
}

static gint64
get_owed_ns (DhTask *task, gint64 now_ns)
{
  return MAX (now_ns - task->schedule.cpu_ns - task->waits.accounted_ns, 0);
}

static void
account_ready (DhWaits *self, DhTask *task, gint64 now_ns)
{
  gint64 total_ns = task->schedule.ready_ns + task->ptrace.held_ns;
  gint64 owed_ns = get_owed_ns (task, now_ns);
  gint64 ready_ns = MIN (total_ns - task->waits.ready_ns, owed_ns);

  if (task->state == DH_TASK_RUNNING)
    ready_ns = MAX (ready_ns, owed_ns - MIN_OWED_NS - MAX_OWED_LOOKS * (now_ns - task->waits.looked_ns));
  task->waits.ready_ns = total_ns;
  task->waits.accounted_ns += ready_ns;
  report (self, task, DH_OS_EVENT_READY, now_ns, ready_ns);
}

void
dh_waits_account (DhWaits *self, DhTask *task, gint64 now_ns)
{
  DhOsEvent *event;

  if (!task->waits.has_begun)
    begin (self, task, now_ns);
  if (task->has_moved)
    {
      dh_waits_flush (self, task);
      account_ready (self, task, now_ns);
      task->waits.has_stack = FALSE;
    }
  task->waits.looked_ns = now_ns;
  if (task->state != DH_TASK_BLOCKED)
    return;

  gint64 owed_ns = get_owed_ns (task, now_ns);

  if (task->waits.has_stack)
    task->waits.unreported_ns += owed_ns;
  else if ((event = read_blocked_stack (self, task, now_ns)) != NULL)
    {
      event->value_ns = owed_ns;
      dh_os_queue_add (self->queue, event);
      task->waits.has_stack = TRUE;
    }
  else
    return;

  task->waits.accounted_ns += owed_ns;
  if (task->waits.unreported_ns >= DH_WAIT_PIECE_NS * 3 / 4)
    dh_waits_flush (self, task);
}
