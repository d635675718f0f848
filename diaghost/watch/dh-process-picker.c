#include "diaghost/watch/dh-process-picker.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* A process that does not match is looked at again, ever less often, since it may yet call exec. */
#define MAX_PICKS_BETWEEN_LOOKS 128
#define MAX_ANCESTORS 256

struct _DhProcessPicker
{
  GPtrArray *names, *texts;
  GPtrArray *originals; /* DhProcessInfo: for each pid given, the process that now stands for it */
  GHashTable *ages;     /* by pid: for how many picks it has lived without matching */
  char *own_executable;
};

DhProcessPicker *
dh_process_picker_new (void)
{
  DhProcessPicker *self = g_new0 (DhProcessPicker, 1);

  self->names = g_ptr_array_new_with_free_func (g_free);
  self->texts = g_ptr_array_new_with_free_func (g_free);
  self->originals = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_process_info_free);
  self->ages = g_hash_table_new (NULL, NULL);
  self->own_executable = dh_proc_read_executable (getpid ());
  return self;
}

void
dh_process_picker_free (DhProcessPicker *self)
{
  g_ptr_array_unref (self->names);
  g_ptr_array_unref (self->texts);
  g_ptr_array_unref (self->originals);
  g_hash_table_unref (self->ages);
  g_free (self->own_executable);
  g_free (self);
}

void
dh_process_picker_add_name (DhProcessPicker *self, const char *name)
{
  g_ptr_array_add (self->names,
                   strchr (name, '/') != NULL ? g_canonicalize_filename (name, NULL) : g_strdup (name));
}

void
dh_process_picker_add_text (DhProcessPicker *self, const char *text)
{
  g_ptr_array_add (self->texts, g_strdup (text));
}

gboolean
dh_process_picker_add_pid (DhProcessPicker *self, int pid, GError **error)
{
  DhProcessInfo *info = dh_process_info_require (pid, error);

  if (info == NULL)
    return FALSE;
  g_ptr_array_add (self->originals, info);
  return TRUE;
}

/* Matching */

static gboolean
is_named (const char *path, const char *name)
{
  const char *base = strrchr (path, '/') != NULL ? strrchr (path, '/') + 1 : path;

  return g_str_equal (path, name) || g_str_equal (base, name);
}

static gboolean
has_name (const DhProcessInfo *info, const char *name)
{
  g_autofree char *title = dh_process_info_dup_title (info);
  gboolean runs_script = !g_str_equal (title, info->name);

  return g_str_equal (info->name, name) || g_str_equal (title, name) || is_named (info->executable, name) ||
         (info->argv[0] != NULL && is_named (info->argv[0], name)) ||
         (runs_script && is_named (info->argv[1], name));
}

static gboolean
is_same_process (const DhProcessInfo *info, const DhProcessInfo *other)
{
  return other != NULL && other->pid == info->pid && other->start_ticks == info->start_ticks;
}

typedef enum
{
  MATCH_NO,
  MATCH_NOT_YET, /* a twin of a process that still runs, which may be about to replace it */
  MATCH_YES,
} Match;

static Match
match_original (const DhProcessInfo *info, DhProcessInfo *original)
{
  g_autoptr (DhProcessInfo) current = NULL;

  if (is_same_process (info, original))
    return MATCH_YES;
  if (info->start_ticks < original->start_ticks || !g_str_equal (info->executable, original->executable) ||
      !g_strv_equal ((const char *const *) info->argv, (const char *const *) original->argv))
    return MATCH_NO;

  current = dh_process_info_new (original->pid);
  if (is_same_process (original, current))
    return MATCH_NOT_YET;
  original->pid = info->pid;
  original->start_ticks = info->start_ticks;
  return MATCH_YES;
}

static Match
match (DhProcessPicker *self, const DhProcessInfo *info)
{
  g_autofree char *command_line = g_strjoinv (" ", info->argv);
  Match best = MATCH_NO;

  for (guint i = 0; i < self->originals->len && best != MATCH_YES; i++)
    {
      Match found = match_original (info, self->originals->pdata[i]);

      best = MAX (best, found);
    }
  if (g_str_equal (info->executable, self->own_executable))
    return best;

  for (guint i = 0; i < self->names->len; i++)
    if (has_name (info, self->names->pdata[i]))
      return MATCH_YES;
  for (guint i = 0; i < self->texts->len; i++)
    if (strstr (command_line, self->texts->pdata[i]) != NULL)
      return MATCH_YES;
  return best;
}

/* Picking */

static GArray *
list_ancestors (int pid)
{
  GArray *ancestors = g_array_new (FALSE, FALSE, sizeof (int));
  DhProcStat stat = { .parent_pid = pid };

  while (ancestors->len < MAX_ANCESTORS &&
         dh_proc_read_thread_stat (stat.parent_pid, stat.parent_pid, &stat) && stat.parent_pid > 0)
    g_array_append_val (ancestors, stat.parent_pid);
  return ancestors;
}

static gboolean
descends_from (int pid, GHashTable *pids)
{
  g_autoptr (GArray) ancestors = list_ancestors (pid);

  for (guint i = 0; i < ancestors->len; i++)
    if (g_hash_table_contains (pids, GINT_TO_POINTER (g_array_index (ancestors, int, i))))
      return TRUE;
  return FALSE;
}

/* The shell or sudo that started us has our patterns in its command line. */
static gboolean
has_started_us (DhProcessPicker *self, const DhProcessInfo *info)
{
  g_autoptr (GHashTable) just_it = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < self->originals->len; i++)
    if (is_same_process (info, self->originals->pdata[i]))
      return FALSE;
  g_hash_table_add (just_it, GINT_TO_POINTER (info->pid));
  return descends_from (getpid (), just_it);
}

static gboolean
is_due (guint age)
{
  return (age & (age - 1)) == 0 || age % MAX_PICKS_BETWEEN_LOOKS == 0;
}

/* A pick is about a second. What has no info is the kernel's, or has ended. */
static guint
find_age (const DhProcessInfo *info)
{
  struct timespec uptime;

  clock_gettime (CLOCK_BOOTTIME, &uptime);
  return info != NULL ? MAX (uptime.tv_sec - (gint64) (info->start_ticks / sysconf (_SC_CLK_TCK)) - 1, 0)
                      : MAX_PICKS_BETWEEN_LOOKS;
}

static GPtrArray *
find_matches (DhProcessPicker *self, GHashTable *followed)
{
  GPtrArray *matches = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_process_info_free);
  g_autoptr (GHashTable) old_ages = g_steal_pointer (&self->ages);
  g_autoptr (GArray) pids = dh_proc_list_processes ();

  self->ages = g_hash_table_new (NULL, NULL);
  for (guint i = 0; i < pids->len; i++)
    {
      int pid = g_array_index (pids, int, i);
      guint age = GPOINTER_TO_UINT (g_hash_table_lookup (old_ages, GINT_TO_POINTER (pid)));
      g_autoptr (DhProcessInfo) info = NULL;
      Match found = MATCH_NO;

      if (g_hash_table_contains (followed, GINT_TO_POINTER (pid)))
        continue;
      if (is_due (age) && (info = dh_process_info_new (pid)) != NULL)
        found = match (self, info);
      if (age == 0)
        age = find_age (info);
      if (found == MATCH_YES && !has_started_us (self, info))
        g_ptr_array_add (matches, g_steal_pointer (&info));
      else if (found != MATCH_NOT_YET)
        g_hash_table_insert (self->ages, GINT_TO_POINTER (pid), GUINT_TO_POINTER (age + 1));
    }
  return matches;
}

GPtrArray *
dh_process_picker_pick (DhProcessPicker *self, GHashTable *followed)
{
  GPtrArray *matches = find_matches (self, followed);
  g_autoptr (GHashTable) matched = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < matches->len; i++)
    g_hash_table_add (matched, GINT_TO_POINTER (((DhProcessInfo *) matches->pdata[i])->pid));
  for (guint i = matches->len; i > 0; i--)
    {
      int pid = ((DhProcessInfo *) matches->pdata[i - 1])->pid;

      if (descends_from (pid, followed) || descends_from (pid, matched))
        g_ptr_array_remove_index (matches, i - 1);
    }
  return matches;
}
