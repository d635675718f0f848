#include "diaghost/collect/linux/dh-family.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <stdlib.h>
#include <string.h>

#include "base/dh-keyed-text.h"

#define MAX_NEWCOMERS 256             /* past so many new ids on the machine, a scan is cheaper */
#define MAPPINGS_INTERVAL_NS 20000000 /* between checks of a process that runs in known code */
#define UNKNOWN_CODE_INTERVAL_NS 500000

struct _DhFamily
{
  int pid;
  DhOsQueue *queue;
  GHashTable *tasks;     /* DhTask by tid */
  GHashTable *processes; /* DhProcess by pid */
  guint64 next_serial;
  guint scan;
  int newest_id;
  gint64 base_cpu_ns;
};

static void
process_free (DhProcess *process)
{
  g_array_unref (process->code);
  g_free (process);
}

static void
report_start (DhFamily *self, DhOsEventKind kind, gint64 time_ns, int pid, int tid, int parent_pid,
              int parent_tid)
{
  DhOsEvent *event = dh_os_event_new (kind, time_ns, pid, tid, NULL, 0);

  event->parent.pid = parent_pid;
  event->parent.tid = parent_tid;
  dh_os_queue_add (self->queue, event);
}

static void
report_text (DhFamily *self, DhOsEventKind kind, gint64 time_ns, DhTask *task, const char *text)
{
  dh_os_queue_add (self->queue,
                   dh_os_event_new_with_text (kind, time_ns, task->process->pid, task->tid, text));
}

GHashTable *
dh_family_get_tasks (DhFamily *self)
{
  return self->tasks;
}

DhTask *
dh_family_find (DhFamily *self, int tid)
{
  return g_hash_table_lookup (self->tasks, GINT_TO_POINTER (tid));
}

static DhProcess *
find_process (DhFamily *self, int pid)
{
  return g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));
}

DhTask *
dh_family_add (DhFamily *self, gint64 time_ns, int pid, int tid, int parent_pid, int parent_tid)
{
  DhProcess *process = find_process (self, pid);
  DhTask *task = dh_family_find (self, tid);

  if (task != NULL)
    return task;
  if (process == NULL)
    {
      process = g_new0 (DhProcess, 1);
      process->pid = pid;
      process->serial = self->next_serial++;
      process->code = g_array_new (FALSE, FALSE, sizeof (guint64));
      g_hash_table_insert (self->processes, GINT_TO_POINTER (pid), process);
      report_start (self, DH_OS_EVENT_PROCESS_START, time_ns, pid, tid, pid == self->pid ? 0 : parent_pid, 0);
    }

  process->n_tasks++;
  task = dh_task_new (process, tid);
  task->scan = self->scan;
  g_hash_table_insert (self->tasks, GINT_TO_POINTER (tid), task);
  report_start (self, DH_OS_EVENT_THREAD_START, time_ns, pid, tid, parent_pid, parent_tid);
  return task;
}

void
dh_family_remove (DhFamily *self, gint64 time_ns, int tid)
{
  DhTask *task = dh_family_find (self, tid);
  DhProcess *process;

  if (task == NULL)
    return;

  process = task->process;
  if (task->waits.unreported_ns > 0)
    dh_os_queue_add_value (self->queue, DH_OS_EVENT_STILL_BLOCKED, MIN (time_ns, task->waits.looked_ns),
                           process->pid, tid, task->waits.unreported_ns);
  dh_os_queue_add_value (self->queue, DH_OS_EVENT_THREAD_END, time_ns, process->pid, tid, 0);
  g_hash_table_remove (self->tasks, GINT_TO_POINTER (tid));
  if (--process->n_tasks == 0)
    {
      dh_os_queue_add_value (self->queue, DH_OS_EVENT_PROCESS_END, time_ns, process->pid, tid, 0);
      g_hash_table_remove (self->processes, GINT_TO_POINTER (process->pid));
    }
}

/* Only what a thread uses from now on is the recording's. */
static void
start_clock (DhTask *task)
{
  DhSchedule schedule;

  if (dh_task_read_schedule (task, &schedule))
    task->base_cpu_ns = task->ptrace.sampled_cpu_ns = schedule.cpu_ns;
}

void
dh_family_note_exec (DhFamily *self, gint64 time_ns, int pid)
{
  g_autoptr (GList) tasks = NULL;

  if (dh_family_find (self, pid) != NULL || find_process (self, pid) == NULL)
    return;

  tasks = g_hash_table_get_values (self->tasks);
  start_clock (dh_family_add (self, time_ns, pid, pid, pid, 0));
  for (GList *each = tasks; each != NULL; each = each->next)
    if (((DhTask *) each->data)->process->pid == pid)
      dh_family_remove (self, time_ns, ((DhTask *) each->data)->tid);
}

/* Mappings */

static void
remember_code (DhProcess *process, const char *maps)
{
  g_array_set_size (process->code, 0);
  for (const char *line = maps; line != NULL && *line != '\0';)
    {
      char *at;
      guint64 range[2];

      range[0] = strtoull (line, &at, 16);
      range[1] = *at == '-' ? strtoull (at + 1, &at, 16) : 0;
      if (strnlen (at, 4) == 4 && at[3] == 'x')
        g_array_append_vals (process->code, range, 2);
      line = strchr (at, '\n');
      line += line != NULL;
    }
}

static gboolean
is_known_code (DhProcess *process, guint64 pc)
{
  for (guint i = 0; i < process->code->len; i += 2)
    if (pc >= g_array_index (process->code, guint64, i) && pc < g_array_index (process->code, guint64, i + 1))
      return TRUE;
  return FALSE;
}

static void
list_mappings (DhFamily *self, DhTask *task, gint64 time_ns)
{
  /* Through the thread, because a process whose first thread has ended lists nothing. */
  g_autofree char *maps = dh_proc_read (task->tid, "maps");

  if (maps == NULL)
    return;
  remember_code (task->process, maps);
  report_text (self, DH_OS_EVENT_LISTING, time_ns, task, maps);
}

void
dh_family_list_mappings (DhFamily *self)
{
  gint64 now_ns = dh_monotonic_ns ();
  GHashTableIter iter;
  DhTask *task;

  g_hash_table_iter_init (&iter, self->tasks);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &task))
    if (task->process->listed_ns != now_ns)
      {
        task->process->listed_ns = now_ns;
        list_mappings (self, task, now_ns);
      }
}

void
dh_family_check_mappings (DhFamily *self, DhTask *task, guint64 pc)
{
  DhProcess *process = task->process;
  gboolean is_known = is_known_code (process, pc);
  gint64 now_ns = dh_monotonic_ns ();
  DhProcStat stat;

  if (now_ns - process->listed_ns < (is_known ? MAPPINGS_INTERVAL_NS : UNKNOWN_CODE_INTERVAL_NS) ||
      !dh_proc_read_thread_stat (process->pid, task->tid, &stat))
    return;

  process->listed_ns = now_ns;
  if (process->stack_start != 0 && stat.stack_start != process->stack_start)
    {
      dh_os_queue_add_value (self->queue, DH_OS_EVENT_PROCESS_EXEC, now_ns, process->pid, task->tid, 0);
      is_known = FALSE;
    }
  if (!is_known || stat.virtual_bytes != process->virtual_bytes)
    list_mappings (self, task, now_ns);
  report_text (self, DH_OS_EVENT_THREAD_NAME, now_ns, task, stat.name);
  process->stack_start = stat.stack_start;
  process->virtual_bytes = stat.virtual_bytes;
}

/* Finding threads in /proc */

/* Returns whether the thread is new. */
static gboolean
visit_thread (DhFamily *self, int pid, int tid)
{
  gboolean is_new = dh_family_find (self, tid) == NULL;
  gint64 now_ns = dh_monotonic_ns ();
  DhProcStat stat;
  DhTask *task;

  if (!dh_proc_read_thread_stat (pid, tid, &stat) || dh_proc_stat_is_dead (&stat))
    return FALSE;

  task = dh_family_add (self, now_ns, pid, tid, stat.parent_pid, 0);
  task->scan = self->scan;
  report_text (self, DH_OS_EVENT_THREAD_NAME, now_ns, task, stat.name);
  if (is_new && task->process->n_tasks == 1)
    {
      task->process->stack_start = stat.stack_start;
      list_mappings (self, task, now_ns);
    }
  return is_new;
}

static int
compare_serials (gconstpointer a, gconstpointer b)
{
  guint64 left = ((const DhProcess *) a)->serial, right = ((const DhProcess *) b)->serial;

  return (left > right) - (left < right);
}

/* The pids of the program and of the other known processes, parents first. */
static GArray *
list_known_processes (DhFamily *self)
{
  g_autoptr (GList) processes = g_list_sort (g_hash_table_get_values (self->processes), compare_serials);
  GArray *pids = g_array_new (FALSE, FALSE, sizeof (int));

  g_array_append_val (pids, self->pid);
  for (GList *each = processes; each != NULL; each = each->next)
    if (((DhProcess *) each->data)->pid != self->pid)
      g_array_append_val (pids, ((DhProcess *) each->data)->pid);
  return pids;
}

static guint
visit_family (DhFamily *self, int root, GHashTable *visited)
{
  g_autoptr (GArray) pids = dh_proc_list_family (root);
  guint n_new = 0;

  for (guint i = 0; i < pids->len; i++)
    {
      int pid = g_array_index (pids, int, i);
      g_autoptr (GArray) tids = NULL;

      /* A program may have started its own recorder, which must not sample itself. */
      if (pid == getpid () || !g_hash_table_add (visited, GINT_TO_POINTER (pid)))
        continue;
      tids = dh_proc_list_threads (pid);
      for (guint j = 0; j < tids->len; j++)
        n_new += visit_thread (self, pid, g_array_index (tids, int, j));
    }
  return n_new;
}

guint
dh_family_scan (DhFamily *self)
{
  g_autoptr (GArray) known = list_known_processes (self);
  g_autoptr (GHashTable) visited = g_hash_table_new (NULL, NULL);
  g_autoptr (GList) tasks = NULL;
  guint n_new = 0;

  /* A known process that the program's family no longer reaches is an orphan, and stays followed. */
  self->scan++;
  for (guint i = 0; i < known->len; i++)
    if (!g_hash_table_contains (visited, GINT_TO_POINTER (g_array_index (known, int, i))))
      n_new += visit_family (self, g_array_index (known, int, i), visited);

  tasks = g_hash_table_get_values (self->tasks);
  for (GList *each = tasks; each != NULL; each = each->next)
    {
      DhTask *task = each->data;

      if (task->scan != self->scan && !task->ptrace.is_stopping)
        dh_family_remove (self, dh_monotonic_ns (), task->tid);
    }
  return n_new;
}

void
dh_family_find_newcomers (DhFamily *self)
{
  int first = self->newest_id + 1;

  self->newest_id = dh_proc_read_newest_id ();
  if (self->newest_id < first - 1 || self->newest_id - first > MAX_NEWCOMERS)
    {
      dh_family_scan (self);
      return;
    }

  for (int tid = first; tid <= self->newest_id; tid++)
    {
      g_autofree char *status = dh_proc_read (tid, "status");
      int pid = dh_find_keyed_number (status, "Tgid:");

      if (pid != getpid () && (find_process (self, pid) != NULL ||
                               find_process (self, dh_find_keyed_number (status, "PPid:")) != NULL))
        visit_thread (self, pid, tid);
    }
}

/* Clocks */

/* A child's time moves to its parent when it is reaped. With parents read first, a child that is reaped
 * meanwhile is missed, but never counted twice. */
static gint64
sum_cpu_ns (DhFamily *self)
{
  g_autoptr (GArray) pids = list_known_processes (self);
  gint64 sum_ns = 0;

  for (guint i = 0; i < pids->len; i++)
    {
      gint64 cpu_ns = dh_proc_read_family_cpu_ns (g_array_index (pids, int, i));

      sum_ns += MAX (cpu_ns, 0);
    }
  return sum_ns;
}

void
dh_family_read_clocks (DhFamily *self)
{
  gint64 family_ns = sum_cpu_ns (self) - self->base_cpu_ns;
  GHashTableIter iter;
  DhSchedule schedule;
  DhTask *task;

  g_hash_table_iter_init (&iter, self->tasks);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &task))
    {
      /* Under ptrace, what a thread has used since its last sample will go to its next. */
      if (task->ptrace.samples)
        schedule.cpu_ns = task->ptrace.sampled_cpu_ns;
      else if (!dh_task_read_schedule (task, &schedule))
        continue;
      dh_os_queue_add_value (self->queue, DH_OS_EVENT_THREAD_CLOCK, dh_monotonic_ns (), task->process->pid,
                             task->tid, schedule.cpu_ns - task->base_cpu_ns);
    }
  dh_os_queue_add_value (self->queue, DH_OS_EVENT_FAMILY_CLOCK, dh_monotonic_ns (), self->pid, self->pid,
                         family_ns);
}

DhFamily *
dh_family_new (int pid, DhOsQueue *queue)
{
  DhFamily *self = g_new0 (DhFamily, 1);
  GHashTableIter iter;
  DhTask *task;

  self->pid = pid;
  self->queue = queue;
  self->tasks = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) dh_task_free);
  self->processes = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) process_free);
  self->newest_id = dh_proc_read_newest_id ();
  dh_family_scan (self);

  self->base_cpu_ns = sum_cpu_ns (self);
  g_hash_table_iter_init (&iter, self->tasks);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &task))
    start_clock (task);
  return self;
}

void
dh_family_free (DhFamily *self)
{
  g_hash_table_unref (self->tasks);
  g_hash_table_unref (self->processes);
  g_free (self);
}
