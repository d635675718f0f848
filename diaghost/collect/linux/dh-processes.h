/* The followed processes as the main thread knows them: which are alive, and what each has mapped. */
#pragma once

#include "diaghost/collect/linux/dh-os-event.h"
#include "diaghost/import/dh-native-frames.h"

typedef struct _DhProcesses DhProcesses;

typedef struct
{
  void (*started) (int pid, int parent_pid, gpointer user_data); /* also for an exec */
  void (*exited) (int pid, gpointer user_data);
} DhProcessesFuncs;

DhProcesses *dh_processes_new (int pid, DhNativeFrames *frames, const DhProcessesFuncs *funcs,
                               gpointer user_data);
void dh_processes_free (DhProcesses *self);

/* The event's time is the builder's. Returns FALSE if it is not about a process or its mappings. */
gboolean dh_processes_apply (DhProcesses *self, const DhOsEvent *event);

/* Drops the address spaces of those that ended some seconds ago. Until then their stacks may still come. */
void dh_processes_forget_ended (DhProcesses *self, gint64 now_ns);

/* The program and its living descendants, parents first. */
GArray *dh_processes_dup_pids (DhProcesses *self);
