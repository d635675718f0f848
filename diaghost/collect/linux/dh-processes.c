#include "diaghost/collect/linux/dh-processes.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <unistd.h>

#define KEEP_ENDED_NS (5000 * DH_MS)

typedef struct
{
  int pid;
  gint64 time_ns;
} Ending;

struct _DhProcesses
{
  int pid;
  DhNativeFrames *frames;
  DhProcessesFuncs funcs;
  gpointer user_data;
  GArray *pids;    /* the program's is first, and stays */
  GArray *endings; /* the oldest first */
};

DhProcesses *
dh_processes_new (int pid, DhNativeFrames *frames, const DhProcessesFuncs *funcs, gpointer user_data)
{
  DhProcesses *self = g_new (DhProcesses, 1);

  *self = (DhProcesses){ pid,
                         frames,
                         *funcs,
                         user_data,
                         g_array_new (FALSE, FALSE, sizeof (int)),
                         g_array_new (FALSE, FALSE, sizeof (Ending)) };
  g_array_append_val (self->pids, pid);
  return self;
}

void
dh_processes_free (DhProcesses *self)
{
  g_array_unref (self->pids);
  g_array_unref (self->endings);
  g_free (self);
}

/* Its index, or -1. Those that end are mostly the newest. */
static int
find_pid (DhProcesses *self, int pid)
{
  int index = (int) self->pids->len - 1;

  while (index >= 0 && g_array_index (self->pids, int, index) != pid)
    index--;
  return index;
}

static DhAddressSpace *
get_space (DhProcesses *self, const DhOsEvent *event)
{
  return dh_native_frames_get_space (self->frames, event->pid);
}

/* Where the files of a process can be reached, in whatever container it is. One that has ended already has
 * most likely seen the same files as the program. */
static char *
find_proc_dir (DhProcesses *self, const DhOsEvent *event)
{
  g_autofree char *root = g_strdup_printf ("/proc/%d/root", event->tid);

  return g_strdup_printf ("/proc/%d", access (root, F_OK) == 0 ? event->tid : self->pid);
}

static void
add_mapping (DhProcesses *self, const DhOsEvent *event)
{
  g_autofree char *proc_dir = find_proc_dir (self, event);
  g_autofree char *root = g_build_filename (proc_dir, "root", NULL);
  g_autofree char *handle =
      g_strdup_printf ("/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", event->pid,
                       event->map.start, event->map.start + event->map.length);
  DhImageSource source = {
    .path = (const char *) event->data, .inode = event->map.inode, .root = root, .handle = handle
  };

  dh_address_space_map (get_space (self, event), event->time_ns, event->map.start, event->map.length,
                        event->map.offset, &source);
}

static void
add_listing (DhProcesses *self, const DhOsEvent *event)
{
  g_autofree char *proc_dir = find_proc_dir (self, event);

  dh_address_space_map_listing (get_space (self, event), event->time_ns, (const char *) event->data,
                                proc_dir);
}

static void
start_process (DhProcesses *self, const DhOsEvent *event)
{
  if (event->pid == self->pid)
    return;
  dh_native_frames_fork (self->frames, event->parent.pid, event->pid);
  g_array_append_val (self->pids, event->pid);
  self->funcs.started (event->pid, event->parent.pid, self->user_data);
}

static void
end_process (DhProcesses *self, const DhOsEvent *event)
{
  int index = find_pid (self, event->pid);

  if (index > 0)
    g_array_remove_index (self->pids, index);
  g_array_append_val (self->endings, ((Ending){ event->pid, event->time_ns }));
  self->funcs.exited (event->pid, self->user_data);
}

gboolean
dh_processes_apply (DhProcesses *self, const DhOsEvent *event)
{
  switch (event->kind)
    {
    case DH_OS_EVENT_PROCESS_START:
      start_process (self, event);
      return TRUE;
    case DH_OS_EVENT_PROCESS_EXEC:
      dh_address_space_exec (get_space (self, event), event->time_ns);
      self->funcs.started (event->pid, event->pid, self->user_data);
      return TRUE;
    case DH_OS_EVENT_PROCESS_END:
      end_process (self, event);
      return TRUE;
    case DH_OS_EVENT_MAP:
      add_mapping (self, event);
      return TRUE;
    case DH_OS_EVENT_LISTING:
      add_listing (self, event);
      return TRUE;
    default:
      return FALSE;
    }
}

void
dh_processes_forget_ended (DhProcesses *self, gint64 now_ns)
{
  guint n = 0;

  for (; n < self->endings->len && now_ns - g_array_index (self->endings, Ending, n).time_ns >= KEEP_ENDED_NS;
       n++)
    {
      int pid = g_array_index (self->endings, Ending, n).pid;

      if (find_pid (self, pid) < 0)
        dh_native_frames_exit (self->frames, pid);
    }
  if (n > 0)
    g_array_remove_range (self->endings, 0, n);
}

GArray *
dh_processes_dup_pids (DhProcesses *self)
{
  return g_array_copy (self->pids);
}
