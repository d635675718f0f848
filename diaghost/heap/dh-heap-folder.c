#include "diaghost/heap/dh-heap-folder.h"

char *
dh_heap_folder_snapshot_path (const char *folder, guint number)
{
  return g_strdup_printf ("%s" G_DIR_SEPARATOR_S "heap-%u.nettrace", folder, number);
}

static int
compare_numbers (gconstpointer a, gconstpointer b)
{
  return (*(const guint *) a > *(const guint *) b) - (*(const guint *) a < *(const guint *) b);
}

GArray *
dh_heap_folder_list (const char *folder)
{
  GArray *numbers = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (GDir) files = g_dir_open (folder, 0, NULL);

  for (const char *name; files != NULL && (name = g_dir_read_name (files)) != NULL;)
    if (g_str_has_prefix (name, "heap-") &&
        g_regex_match_simple ("^heap-[1-9][0-9]{0,8}\\.nettrace\\z", name, 0, 0))
      {
        guint number = g_ascii_strtoull (name + strlen ("heap-"), NULL, 10);

        g_array_append_val (numbers, number);
      }
  g_array_sort (numbers, compare_numbers);
  return numbers;
}
