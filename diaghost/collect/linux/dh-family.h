/* The processes and threads that a recording follows: a program and its descendants.
 *
 * Perf events report each change to it. Without them it is kept up to date from /proc, and then a process
 * that lives for less than a sampling period may be missed. Every change is put in the queue. */
#pragma once

#include "diaghost/collect/linux/dh-os-event.h"
#include "diaghost/collect/linux/dh-task.h"

typedef struct _DhFamily DhFamily;

/* Finds the threads, descendants and mappings that the program has now. */
DhFamily *dh_family_new (int pid, DhOsQueue *queue);
void dh_family_free (DhFamily *self);

/* DhTask by tid. */
GHashTable *dh_family_get_tasks (DhFamily *self);
DhTask *dh_family_find (DhFamily *self, int tid);

/* Adding a thread that is known, or removing one that is not, does nothing. */
DhTask *dh_family_add (DhFamily *self, gint64 time_ns, int pid, int tid, int parent_pid, int parent_tid);
void dh_family_remove (DhFamily *self, gint64 time_ns, int tid);

/* For an exec that the kernel reports. If another thread made it, that has become the first and only one. */
void dh_family_note_exec (DhFamily *self, gint64 time_ns, int pid);

/* Compares everything with /proc. Returns how many threads were new. */
guint dh_family_scan (DhFamily *self);

/* Finds the threads and processes created since the last call, far more cheaply than a scan. */
void dh_family_find_newcomers (DhFamily *self);

/* Reports the mappings of every process. */
void dh_family_list_mappings (DhFamily *self);

/* Reports an exec or new mappings, if the task's process, which is at pc, seems to have any. */
void dh_family_check_mappings (DhFamily *self, DhTask *task, guint64 pc);

/* Reports the CPU clock of each thread, and of all together. */
void dh_family_read_clocks (DhFamily *self);
