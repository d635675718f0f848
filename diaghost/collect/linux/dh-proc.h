/* What /proc says about a process or a thread. A thread's id works wherever a process's does.
 * Anything may vanish at any moment, so every function can fail, and none says why. */
#pragma once

#include <glib.h>

typedef struct
{
  char name[64];
  char state; /* 'R', 'S', 'Z', ... */
  int parent_pid;
  int n_threads;
  gboolean is_kernel_thread;
  gint64 user_ns, system_ns; /* in whole clock ticks */
  gint64 reaped_children_ns;
  guint64 start_ticks; /* with the id, tells a process from a later one */
  guint64 stack_start; /* changes with each exec */
  guint64 virtual_bytes, resident_bytes;
} DhProcStat;

/* The text of /proc/ID/NAME, or NULL. */
char *dh_proc_read (int id, const char *name);

gboolean dh_proc_read_stat (int pid, DhProcStat *out);
gboolean dh_proc_read_thread_stat (int pid, int tid, DhProcStat *out);

static inline gboolean
dh_proc_stat_is_dead (const DhProcStat *stat)
{
  return stat->state == 'Z' || stat->state == 'X';
}

/* For a process. One whose first thread has ended shows as dead while the others run. */
static inline gboolean
dh_proc_stat_has_ended (const DhProcStat *stat)
{
  return dh_proc_stat_is_dead (stat) && stat->n_threads < 2;
}

/* FALSE once the process has ended, even if nobody has waited for it yet. */
gboolean dh_proc_is_running (int pid);

/* `pid`, or another of its threads once the first has ended: that one no longer leads to the process's memory
 * and files. */
int dh_proc_find_living_thread (int pid);

/* None of these returns NULL: what cannot be read is empty. */
GStrv dh_proc_read_argv (int pid);
GStrv dh_proc_read_environment (int pid);
char *dh_proc_read_executable (int pid);

/* The CPU time of all the threads that the process ever had, or -1. */
gint64 dh_proc_read_cpu_ns (int pid);

/* The same with the children that it has waited for. */
gint64 dh_proc_read_family_cpu_ns (int pid);

/* The process that a thread belongs to; `id` itself if that is unknown. */
int dh_proc_find_process (int id);

/* These return arrays of int. A family is a process and its descendants, parents first. */
GArray *dh_proc_list_processes (void);
GArray *dh_proc_list_threads (int pid);
GArray *dh_proc_list_family (int pid);

/* "/proc/PID/fd/N" of the first open file whose path matches a glob, or NULL. */
char *dh_proc_find_open_file (int pid, const char *pattern);

/* The id that the kernel gave out last, or -1. */
int dh_proc_read_newest_id (void);

/* A descriptor that becomes readable when the process ends, or -1 with errno set. */
int dh_proc_open_pidfd (int pid);
void dh_proc_signal_pidfd (int pidfd, int signal_number);

/* FALSE for a new descriptor that shows us to be near the limit on open files. What is left is for the
 * session and for symbols, not for what is kept open for each thread. */
gboolean dh_may_keep_open (int fd);

/* CLOCK_MONOTONIC, the clock of every recording. */
gint64 dh_monotonic_ns (void);

/* The CPU time of the calling thread. */
gint64 dh_own_thread_cpu_ns (void);

#define DH_MS G_GINT64_CONSTANT (1000000) /* in nanoseconds */
