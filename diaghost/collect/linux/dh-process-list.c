#include "diaghost/collect/dh-process-list.h"

#include "base/dh-error.h"
#include "diaghost/collect/dh-instrument.h"
#include "diaghost/collect/linux/dh-proc.h"

#include <string.h>
#include <unistd.h>

/* The kernel keeps 15 bytes of a name; the command line often has the rest. */
static char *
find_full_name (const char *short_name, char *const *argv)
{
  for (guint i = 0; strlen (short_name) == 15 && i < 2 && argv[i] != NULL; i++)
    {
      g_autofree char *base = g_path_get_basename (argv[i]);

      if (g_str_has_prefix (base, short_name))
        return g_utf8_make_valid (base, -1);
    }
  return g_utf8_make_valid (short_name, -1);
}

DhProcessInfo *
dh_process_info_new (int pid)
{
  DhProcessInfo *self;
  DhProcStat stat;

  if (!dh_proc_read_thread_stat (pid, pid, &stat) || stat.is_kernel_thread || dh_proc_stat_has_ended (&stat))
    return NULL;

  self = g_new0 (DhProcessInfo, 1);
  self->pid = pid;
  self->parent_pid = stat.parent_pid;
  self->start_ticks = stat.start_ticks;
  self->executable = dh_proc_read_executable (pid);
  self->argv = dh_proc_read_argv (pid);
  self->name = find_full_name (stat.name, self->argv);
  return self;
}

DhProcessInfo *
dh_process_info_require (int pid, GError **error)
{
  DhProcessInfo *self = dh_process_info_new (pid);

  if (self == NULL)
    dh_fail (error, DH_ERROR_NO_SUCH_PROCESS,
             "No program with the id %d is running: `diaghost ps` lists those that are", pid);
  return self;
}

void
dh_process_info_free (DhProcessInfo *self)
{
  g_free (self->name);
  g_free (self->executable);
  g_strfreev (self->argv);
  g_free (self);
}

const char *
dh_process_info_find_runtime (const DhProcessInfo *self)
{
  return dh_instruments_find_runtime (
      &(DhProgram){ self->pid, self->executable, (const char *const *) self->argv });
}

char *
dh_process_info_dup_title (const DhProcessInfo *self)
{
  static const char *const extensions[] = { ".dll", ".py", ".js", ".mjs", ".jl" };

  for (guint i = 0; i < G_N_ELEMENTS (extensions) && self->argv[0] != NULL && self->argv[1] != NULL; i++)
    if (g_str_has_suffix (self->argv[1], extensions[i]) &&
        !g_str_equal (dh_process_info_find_runtime (self), "native"))
      {
        g_autofree char *stem = g_strndup (self->argv[1], strlen (self->argv[1]) - strlen (extensions[i]));

        return g_filename_display_basename (stem);
      }
  return g_strdup (self->name);
}

static char *
fold (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  return g_utf8_casefold (valid, -1);
}

static gboolean
contains (const DhProcessInfo *info, const char *folded_query)
{
  g_autofree char *command_line = g_strjoinv (" ", info->argv);
  g_autofree char *text = g_strconcat (info->name, "\n", command_line, NULL);
  g_autofree char *folded = fold (text);

  return strstr (folded, folded_query) != NULL;
}

static int
compare_starts (gconstpointer a, gconstpointer b)
{
  const DhProcessInfo *left = *(DhProcessInfo *const *) a, *right = *(DhProcessInfo *const *) b;

  if (left->start_ticks != right->start_ticks)
    return left->start_ticks < right->start_ticks ? 1 : -1;
  return right->pid - left->pid;
}

GPtrArray *
dh_process_list (const char *query)
{
  GPtrArray *list = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_process_info_free);
  g_autoptr (GArray) pids = dh_proc_list_processes ();
  g_autofree char *folded_query = fold (query != NULL ? query : "");
  guint64 wanted_pid = 0;

  g_ascii_string_to_unsigned (folded_query, 10, 1, G_MAXINT, &wanted_pid, NULL);
  for (guint i = 0; i < pids->len; i++)
    {
      int pid = g_array_index (pids, int, i);
      g_autoptr (DhProcessInfo) info = NULL;

      if ((wanted_pid != 0 ? (guint64) pid == wanted_pid : pid != getpid ()) &&
          (info = dh_process_info_new (pid)) != NULL && (wanted_pid != 0 || contains (info, folded_query)))
        g_ptr_array_add (list, g_steal_pointer (&info));
    }
  g_ptr_array_sort (list, compare_starts);
  return list;
}
