/* One thread of a recorded program, as the sampling thread keeps it, and the way to look at it through
 * /proc without disturbing it. */
#pragma once

#include "symbols/dh-cpu.h"

typedef struct
{
  int pid;
  guint n_tasks;
  guint64 serial;        /* parents have lower ones than their children */
  guint64 stack_start;   /* to notice an exec, where the kernel does not report it */
  guint64 virtual_bytes; /* to notice new mappings, likewise */
  gint64 listed_ns;      /* when its mappings were last read */
  GArray *code;          /* the start and end of each executable mapping, as last read */
} DhProcess;

/* The scheduler's account of a thread. It is exact whenever the thread is off the CPU. */
typedef struct
{
  gint64 cpu_ns;
  gint64 ready_ns; /* spent waiting for a CPU */
  guint64 n_turns; /* how often it was given one */
} DhSchedule;

/* One waking of the sampling thread. */
typedef struct
{
  gint64 due_ns, began_ns;
} DhTurn;

typedef enum
{
  DH_TASK_UNSEEN,
  DH_TASK_RUNNING, /* or ready to */
  DH_TASK_BLOCKED,
  DH_TASK_GONE,
} DhTaskState;

typedef struct
{
  DhProcess *process;
  int tid;
  gint64 found_ns;
  gint64 base_cpu_ns; /* used before the recording began */
  guint scan;         /* the last scan that saw it */

  /* The last look. */
  DhTaskState state;
  DhSchedule schedule;
  gboolean has_moved; /* it ran between the last two looks */
  guint64 pc, sp;     /* where it is blocked; 0 if we may not know */
  gint64 moved_ns, next_look_ns, next_deep_check_ns;
  int schedule_fd, syscall_fd;

  struct
  {
    gint64 time_ns;
    DhSchedule schedule; /* as it was given out then */
    DhSchedule shift;    /* what is added to the kernel's numbers */
  } last_read;

  struct
  {
    guint group;            /* the set of events whose samples count, when several reach this thread */
    DhRegisters *registers; /* at its last context switch */
  } perf;

  struct
  {
    gboolean samples;     /* ptrace samples this thread, and perf events do not */
    gboolean is_stopping; /* seized, and not yet released */
    gint64 sampled_cpu_ns;
    DhTurn turn;                        /* in which it was seized */
    double call_share, fair_call_share; /* of its recent samples, how much is in system calls */
    guint64 n_fair;
    gint64 held_ns; /* kept off the CPU by us */
  } ptrace;

  struct
  {
    gboolean has_begun, has_stack;
    gint64 accounted_ns; /* the clock time, less the CPU time, up to which all is reported */
    gint64 ready_ns;
    gint64 unreported_ns; /* blocked where it was last reported */
    gint64 looked_ns;
  } waits;
} DhTask;

DhTask *dh_task_new (DhProcess *process, int tid);
void dh_task_free (DhTask *self);

gboolean dh_task_read_schedule (DhTask *self, DhSchedule *out);

/* Whether it is in a wait that signals do not end. After a no, it is not checked again for a while. */
gboolean dh_task_is_in_deep_wait (DhTask *self, gint64 now_ns);

/* Updates the last look. A thread that has long been idle is looked at less often: then this returns FALSE.
 */
gboolean dh_task_look (DhTask *self, gint64 now_ns);
