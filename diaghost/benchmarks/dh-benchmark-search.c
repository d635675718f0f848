#include "diaghost/benchmarks/dh-benchmark-search.h"

#include "diaghost/import/dh-input.h"

#define MAX_SOURCE_SIZE (32 << 20)

/* "" for a file that cannot be read. */
static char *
read_text (const char *path)
{
  g_autoptr (DhInput) input =
      g_file_test (path, G_FILE_TEST_IS_REGULAR) ? dh_input_open (path, NULL, NULL) : NULL;
  DhReader all;

  if (input == NULL || dh_input_get_size (input) > MAX_SOURCE_SIZE ||
      !dh_input_read (input, dh_input_get_size (input), &all, NULL) || all.len == 0)
    return g_strdup ("");
  return g_strndup ((const char *) all.data, all.len);
}

static gboolean
file_names_package (const char *folder, const char *name)
{
  /* In a project, outside comments; or in the list of all that a restore has brought in. */
  static const char pattern[] =
      "<!--.*?-->(*SKIP)(*FAIL)|Reference\\s[^<>]*Include\\s*=\\s*[\"'][^\"'<>]*\\bBenchmarkDotNet\\b"
      "|\"BenchmarkDotNet/[0-9]";
  g_autofree char *path = g_build_filename (folder, name, NULL);
  g_autofree char *text = read_text (path);

  return g_regex_match_simple (pattern, text, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_CASELESS, 0);
}

static gboolean
go_up (char **folder)
{
  g_autofree char *inner = *folder;

  *folder = g_path_get_dirname (inner);
  return !g_str_equal (*folder, inner);
}

static gboolean
references_package (const char *project_folder, const char *project_name)
{
  g_autofree char *folder = g_strdup (project_folder);

  if (file_names_package (folder, project_name) || file_names_package (folder, "obj/project.assets.json"))
    return TRUE;
  do
    if (file_names_package (folder, "Directory.Build.props") ||
        file_names_package (folder, "Directory.Build.targets"))
      return TRUE;
  while (go_up (&folder));
  return FALSE;
}

static int
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (*(char *const *) a, *(char *const *) b);
}

static GPtrArray *
list_folder (const char *folder)
{
  GPtrArray *names = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  for (const char *name; dir != NULL && (name = g_dir_read_name (dir)) != NULL;)
    g_ptr_array_add (names, g_strdup (name));
  g_ptr_array_sort (names, compare_names);
  return names;
}

/* Whether the folder has a project. out_project gets the first that has benchmarks, or NULL. */
static gboolean
find_project_among (const char *folder, GPtrArray *names, char **out_project)
{
  gboolean has_project = FALSE;

  for (guint i = 0; i < names->len && *out_project == NULL; i++)
    if (g_str_has_suffix (names->pdata[i], ".csproj"))
      {
        has_project = TRUE;
        if (references_package (folder, names->pdata[i]))
          *out_project = g_build_filename (folder, names->pdata[i], NULL);
      }
  return has_project;
}

char *
dh_benchmarks_find_project (const char *file)
{
  g_autofree char *folder = g_strdup (file);
  char *project = NULL;

  while (go_up (&folder))
    {
      g_autoptr (GPtrArray) names = list_folder (folder);

      if (find_project_among (folder, names, &project))
        break;
    }
  return project;
}

static gboolean
is_source_folder (const char *path, const char *name)
{
  return *name != '.' && !g_str_equal (name, "bin") && !g_str_equal (name, "obj") &&
         !g_str_equal (name, "node_modules") && g_file_test (path, G_FILE_TEST_IS_DIR) &&
         !g_file_test (path, G_FILE_TEST_IS_SYMLINK);
}

/* A file belongs to the nearest project above it. */
static gboolean
scan_folder (GArray *found, const char *folder, const char *project, const DhProgress *progress,
             GError **error)
{
  g_autoptr (GPtrArray) names = list_folder (folder);
  g_autofree char *own_project = NULL;

  if (!dh_progress_step (progress, "Looking for benchmarks", -1, error))
    return FALSE;
  if (find_project_among (folder, names, &own_project))
    project = own_project;

  for (guint i = 0; i < names->len; i++)
    {
      g_autofree char *path = g_build_filename (folder, names->pdata[i], NULL);
      g_autofree char *text = project != NULL && g_str_has_suffix (path, ".cs") ? read_text (path) : NULL;

      if (text != NULL)
        dh_benchmarks_add_text (found, text, path, project);
      if (is_source_folder (path, names->pdata[i]) && !scan_folder (found, path, project, progress, error))
        return FALSE;
    }
  return TRUE;
}

GArray *
dh_benchmarks_in_folder (const char *root, const DhProgress *progress, GError **error)
{
  g_autoptr (GArray) found = dh_benchmarks_in_text ("", NULL, NULL);
  g_autofree char *inside = g_build_filename (root, "any.cs", NULL);
  g_autofree char *project = dh_benchmarks_find_project (inside);

  return scan_folder (found, root, project, progress, error) ? g_steal_pointer (&found) : NULL;
}
