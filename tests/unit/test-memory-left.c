/* The limits on memory, read from a folder that stands in for the system's. */
#include <glib/gstdio.h>

#include "base/dh-memory-left.h"
#include "diaghost/collect/dh-scratch.h"

#define MACHINE "proc/meminfo", "MemTotal: 9000 kB\nMemFree: 1 kB\nMemAvailable:  700 kB\nSwapFree:\t300 kB\n"

typedef struct
{
  const char *name;
  gint64 left;
  const char *files[16]; /* a path, then its text */
} System;

static const System systems[] = {
  { "/memory-left/untold", G_MAXINT64 },
  { "/memory-left/machine", 1024000, { MACHINE } },
  { "/memory-left/container",
    4400,
    { MACHINE, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", "5000\n",
      "sys/fs/cgroup/memory.stat", "inactive_anon 7\nanon 500\nfile 4000\nshmem 100\nanon_thp 9\n" } },
  { "/memory-left/group-above",
    2000,
    { MACHINE, "proc/self/cgroup", "0::/a/b/c\n", "sys/fs/cgroup/a/b/c/memory.max", "max\n",
      "sys/fs/cgroup/a/b/memory.max", "8000\n", "sys/fs/cgroup/a/memory.max", "9000\n",
      "sys/fs/cgroup/a/memory.stat", "anon 7000\n" } },
  { "/memory-left/machine-before-group",
    1024000,
    { MACHINE, "proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", "2000000\n" } },
  { "/memory-left/version-1-past-its-limit",
    0,
    { MACHINE, "proc/self/cgroup", "5:cpu:/\n4:memory:/docker/absent\n0::/\n",
      "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n", "sys/fs/cgroup/memory/memory.stat",
      "rss 1\ntotal_rss 4000\ntotal_shmem 2000\n" } },
};

static void
test_system (gconstpointer data)
{
  const System *system = data;
  g_autofree char *root = g_dir_make_tmp (NULL, NULL);

  for (const char *const *file = system->files; *file != NULL; file += 2)
    {
      g_autofree char *path = g_build_filename (root, file[0], NULL);
      g_autofree char *folder = g_path_get_dirname (path);

      g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
      g_assert_true (g_file_set_contents (path, file[1], -1, NULL));
    }
  g_assert_cmpint (dh_memory_get_left (root), ==, system->left);
  dh_remove_tree (root, FALSE);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (const System *system = systems; system < systems + G_N_ELEMENTS (systems); system++)
    g_test_add_data_func (system->name, system, test_system);
  return g_test_run ();
}
