#include "diaghost/collect/linux/dh-proc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/dh-keyed-text.h"

#define KERNEL_THREAD_FLAG 0x00200000

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum
{
  FIELD_PARENT = 4,
  FIELD_FLAGS = 9,
  FIELD_USER = 14,
  FIELD_SYSTEM,
  FIELD_CHILDREN_USER,
  FIELD_CHILDREN_SYSTEM,
  FIELD_THREADS = 20,
  FIELD_START = 22,
  FIELD_VIRTUAL,
  FIELD_RESIDENT,
  FIELD_STACK_START = 28,
};

static gint64
read_clock_ns (clockid_t clock)
{
  struct timespec now;

  return clock_gettime (clock, &now) == 0 ? now.tv_sec * G_GINT64_CONSTANT (1000000000) + now.tv_nsec : -1;
}

gint64
dh_monotonic_ns (void)
{
  return read_clock_ns (CLOCK_MONOTONIC);
}

gint64
dh_own_thread_cpu_ns (void)
{
  return read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
}

static char *
read_with_length (int id, const char *name, gsize *out_length)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/%s", id, name);
  char *text = NULL;

  g_file_get_contents (path, &text, out_length, NULL);
  return text;
}

char *
dh_proc_read (int id, const char *name)
{
  return read_with_length (id, name, NULL);
}

static gboolean
read_stat_file (int pid, const char *file, DhProcStat *out)
{
  g_autofree char *text = dh_proc_read (pid, file);
  /* The name may itself hold parentheses and spaces. */
  char *name = text != NULL ? strchr (text, '(') : NULL;
  char *rest = name != NULL ? strrchr (name, ')') : NULL;
  gint64 tick_ns = 1000000000 / sysconf (_SC_CLK_TCK);
  guint64 fields[FIELD_STACK_START + 1] = { 0 };

  if (rest == NULL || strlen (rest) < 4)
    return FALSE;

  *rest = '\0';
  g_strlcpy (out->name, name + 1, sizeof out->name);
  out->state = rest[2];
  rest += 3;
  for (guint i = FIELD_PARENT; i < G_N_ELEMENTS (fields); i++)
    fields[i] = strtoull (rest, &rest, 10);

  out->parent_pid = fields[FIELD_PARENT];
  out->n_threads = fields[FIELD_THREADS];
  out->is_kernel_thread = (fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG) != 0;
  out->user_ns = fields[FIELD_USER] * tick_ns;
  out->system_ns = fields[FIELD_SYSTEM] * tick_ns;
  out->reaped_children_ns = (fields[FIELD_CHILDREN_USER] + fields[FIELD_CHILDREN_SYSTEM]) * tick_ns;
  out->start_ticks = fields[FIELD_START];
  out->stack_start = fields[FIELD_STACK_START];
  out->virtual_bytes = fields[FIELD_VIRTUAL];
  out->resident_bytes = fields[FIELD_RESIDENT] * sysconf (_SC_PAGESIZE);
  return TRUE;
}

gboolean
dh_proc_read_stat (int pid, DhProcStat *out)
{
  return read_stat_file (pid, "stat", out);
}

gboolean
dh_proc_read_thread_stat (int pid, int tid, DhProcStat *out)
{
  char file[32];

  g_snprintf (file, sizeof file, "task/%d/stat", tid);
  return read_stat_file (pid, file, out);
}

gboolean
dh_proc_is_running (int pid)
{
  DhProcStat stat;

  return dh_proc_read_thread_stat (pid, pid, &stat) && !dh_proc_stat_has_ended (&stat);
}

static gboolean
is_thread_alive (int pid, int tid)
{
  DhProcStat stat;

  return dh_proc_read_thread_stat (pid, tid, &stat) && !dh_proc_stat_is_dead (&stat);
}

int
dh_proc_find_living_thread (int pid)
{
  g_autoptr (GArray) tids = is_thread_alive (pid, pid) ? NULL : dh_proc_list_threads (pid);

  for (guint i = 0; tids != NULL && i < tids->len; i++)
    if (is_thread_alive (pid, g_array_index (tids, int, i)))
      return g_array_index (tids, int, i);
  return pid;
}

static GStrv
read_words (int pid, const char *name)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();
  gsize length = 0;
  g_autofree char *text = read_with_length (dh_proc_find_living_thread (pid), name, &length);

  /* A process that sets its title pads it with NULs. */
  while (length > 0 && text[length - 1] == '\0')
    length--;
  for (gsize at = 0; at < length; at += strlen (text + at) + 1)
    g_strv_builder_add (words, text + at);
  return g_strv_builder_end (words);
}

GStrv
dh_proc_read_argv (int pid)
{
  return read_words (pid, "cmdline");
}

GStrv
dh_proc_read_environment (int pid)
{
  return read_words (pid, "environ");
}

char *
dh_proc_read_executable (int pid)
{
  static const char deleted[] = " (deleted)";
  g_autofree char *link = g_strdup_printf ("/proc/%d/exe", dh_proc_find_living_thread (pid));
  char *path = g_file_read_link (link, NULL);

  if (path == NULL)
    return g_strdup ("");
  if (g_str_has_suffix (path, deleted))
    path[strlen (path) - strlen (deleted)] = '\0';
  return path;
}

gint64
dh_proc_read_cpu_ns (int pid)
{
  clockid_t clock;

  return clock_getcpuclockid (pid, &clock) == 0 ? read_clock_ns (clock) : -1;
}

gint64
dh_proc_read_family_cpu_ns (int pid)
{
  gint64 own_ns = dh_proc_read_cpu_ns (pid);
  DhProcStat stat;

  /* The thread's file has the children's times too, and spares the kernel a sum over all threads. */
  return own_ns >= 0 && dh_proc_read_thread_stat (pid, pid, &stat) ? own_ns + stat.reaped_children_ns : -1;
}

int
dh_proc_find_process (int id)
{
  g_autofree char *status = dh_proc_read (id, "status");

  return status != NULL ? dh_find_keyed_number (status, "Tgid:") : id;
}

static GArray *
list_numbered_entries (const char *path)
{
  GArray *ids = g_array_new (FALSE, FALSE, sizeof (int));
  g_autoptr (GDir) dir = g_dir_open (path, 0, NULL);
  const char *name;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    {
      int id = strtol (name, NULL, 10);

      if (id > 0)
        g_array_append_val (ids, id);
    }
  return ids;
}

GArray *
dh_proc_list_processes (void)
{
  return list_numbered_entries ("/proc");
}

GArray *
dh_proc_list_threads (int pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/task", pid);

  return list_numbered_entries (path);
}

static void
append_children (GArray *family, int pid)
{
  g_autoptr (GArray) threads = dh_proc_list_threads (pid);

  for (guint i = 0; i < threads->len; i++)
    {
      g_autofree char *file = g_strdup_printf ("task/%d/children", g_array_index (threads, int, i));
      g_autofree char *text = dh_proc_read (pid, file);
      char *at = text;
      int child;

      while (at != NULL && (child = strtol (at, &at, 10)) > 0)
        g_array_append_val (family, child);
    }
}

GArray *
dh_proc_list_family (int pid)
{
  GArray *family = g_array_new (FALSE, FALSE, sizeof (int));

  g_array_append_val (family, pid);
  for (guint i = 0; i < family->len; i++)
    append_children (family, g_array_index (family, int, i));
  return family;
}

char *
dh_proc_find_open_file (int pid, const char *pattern)
{
  g_autofree char *folder = g_strdup_printf ("/proc/%d/fd", pid);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const char *name;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *link = g_build_filename (folder, name, NULL);
      g_autofree char *path = g_file_read_link (link, NULL);

      if (path != NULL && g_pattern_match_simple (pattern, path))
        return g_steal_pointer (&link);
    }
  return NULL;
}

int
dh_proc_read_newest_id (void)
{
  g_autofree char *text = NULL;
  const char *last;

  if (!g_file_get_contents ("/proc/loadavg", &text, NULL, NULL) || (last = strrchr (text, ' ')) == NULL)
    return -1;
  return strtol (last, NULL, 10);
}

int
dh_proc_open_pidfd (int pid)
{
  return syscall (SYS_pidfd_open, pid, 0);
}

void
dh_proc_signal_pidfd (int pidfd, int signal_number)
{
  syscall (SYS_pidfd_send_signal, pidfd, signal_number, NULL, 0);
}

gboolean
dh_may_keep_open (int fd)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_NOFILE, &limit) != 0 || (rlim_t) fd < limit.rlim_cur / 4 * 3;
}
