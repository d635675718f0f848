#include "base/dh-memory-left.h"

#include <sys/resource.h>

#include "base/dh-keyed-text.h"
#include "base/dh-parallel.h"

#define KIB 1024

/* `ulimit` counts the whole stack of each thread that some work may start. */
#define STACKS_SIZE ((gint64) (dh_parallel_count_threads () + 2) * (8 << 20))

/* A container's limit, or a service's. */
typedef struct
{
  const char *key; /* before the group's path in /proc/self/cgroup */
  const char *folder, *limit_file;
  const char *own_key, *shared_key; /* in memory.stat; cached files are left out, since they give way */
} GroupKind;

static const GroupKind group_kinds[] = {
  { "0::", "sys/fs/cgroup", "memory.max", "anon ", "shmem " },
  { ":memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", "total_shmem " },
};

static char *
read_text (const char *folder, const char *name)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);
  char *text;

  return g_file_get_contents (path, &text, NULL, NULL) ? text : NULL;
}

static gint64
find_size (const char *text, const char *key, gint64 unit)
{
  return MAX (dh_find_keyed_number (text, key), 0) * unit;
}

static void
lower (gint64 *left, gint64 limit, gint64 used)
{
  *left = MIN (*left, MAX (limit - used, 0));
}

static void
lower_by_group (gint64 *left, const char *folder, const GroupKind *kind)
{
  g_autofree char *text = read_text (folder, kind->limit_file);
  gint64 limit = find_size (text, "", 1);
  g_autofree char *use = NULL;

  /* No limit is "max" or a huge number, and then the group's use, which is slow to read, does not matter. */
  if (limit == 0 || limit > G_MAXINT64 / 2)
    return;
  use = read_text (folder, "memory.stat");
  lower (left, limit, find_size (use, kind->own_key, 1) + find_size (use, kind->shared_key, 1));
}

/* Each group above this process's can have a limit of its own. */
static void
lower_by_groups (gint64 *left, const char *root, const char *groups, const GroupKind *kind)
{
  const char *line = groups != NULL ? strstr (groups, kind->key) : NULL;
  g_autofree char *path = NULL;

  if (line == NULL)
    return;
  line += strlen (kind->key);
  path = g_strndup (line, strcspn (line, "\n"));
  for (char *end = path + strlen (path); end != NULL; end = strrchr (path, '/'))
    {
      g_autofree char *folder = NULL;

      *end = '\0';
      folder = g_build_filename (root, kind->folder, path, NULL);
      lower_by_group (left, folder, kind);
    }
}

static void
lower_by_ulimit (gint64 *left, int resource, gint64 used)
{
  struct rlimit limit;

  if (getrlimit (resource, &limit) == 0 && limit.rlim_cur < G_MAXINT64)
    lower (left, (gint64) limit.rlim_cur, used + STACKS_SIZE);
}

gint64
dh_memory_get_used (void)
{
  g_autofree char *status = read_text ("/proc/self", "status");

  return find_size (status, "RssAnon:", KIB);
}

gint64
dh_memory_get_left (const char *root)
{
  g_autofree char *status = read_text (root, "proc/self/status");
  g_autofree char *groups = read_text (root, "proc/self/cgroup");
  g_autofree char *machine = read_text (root, "proc/meminfo");
  gint64 left = G_MAXINT64;

  if (dh_find_keyed_number (machine, "MemAvailable:") >= 0)
    left = find_size (machine, "MemAvailable:", KIB) + find_size (machine, "SwapFree:", KIB);
  lower_by_ulimit (&left, RLIMIT_DATA, find_size (status, "VmData:", KIB));
  lower_by_ulimit (&left, RLIMIT_AS, find_size (status, "VmSize:", KIB));
  for (const GroupKind *kind = group_kinds; kind < group_kinds + G_N_ELEMENTS (group_kinds); kind++)
    lower_by_groups (&left, root, groups, kind);
  return left;
}
