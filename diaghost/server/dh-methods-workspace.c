/* What a client with no view of the host's files needs in order to choose one. */
#include "diaghost/fleet/dh-clickhouse.h"
#include "diaghost/server/dh-view.h"
#include "diaghost/session/dh-manifest.h"

/* The search for programs is for a list to pick from, so it gives up rather than make the user wait. */
#define MAX_SEARCHED_FILES 20000
#define MAX_PROGRAMS 500

#define FILE_ATTRIBUTES "standard::name,standard::type,standard::is-symlink,unix::mode"

static gboolean
handle_info (DhCall *call, GError **error)
{
  dh_json_string (call->result, "root", dh_host_get_root (call->context));
  dh_json_bool (call->result, "trusted", dh_host_require_trust (call->context, "Launching a program", NULL));
  dh_json_bool (call->result, "hasFleet", *dh_clickhouse_get_default_urls () != '\0');
  return TRUE;
}

static gboolean
is_folder (GFileInfo *info)
{
  return g_file_info_get_file_type (info) == G_FILE_TYPE_DIRECTORY;
}

static int
compare_entries (gconstpointer a, gconstpointer b)
{
  GFileInfo *first = *(GFileInfo **) a;
  GFileInfo *second = *(GFileInfo **) b;

  if (is_folder (first) != is_folder (second))
    return is_folder (first) ? -1 : 1;
  return g_ascii_strcasecmp (g_file_info_get_name (first), g_file_info_get_name (second));
}

/* Its GFileInfos by name, folders first. */
static GPtrArray *
list_folder (const char *path, GError **error)
{
  g_autoptr (GFile) folder = g_file_new_for_path (path);
  g_autoptr (GFileEnumerator) children = g_file_enumerate_children (folder, FILE_ATTRIBUTES, 0, NULL, error);
  GPtrArray *entries;
  GFileInfo *info;

  if (children == NULL)
    return NULL;
  entries = g_ptr_array_new_with_free_func (g_object_unref);
  while ((info = g_file_enumerator_next_file (children, NULL, NULL)) != NULL)
    g_ptr_array_add (entries, info);
  g_ptr_array_sort (entries, compare_entries);
  return entries;
}

static const char *
entry_kind (const char *folder, GFileInfo *info)
{
  g_autofree char *manifest = g_build_filename (folder, g_file_info_get_name (info), DH_MANIFEST_NAME, NULL);

  if (!is_folder (info))
    return "file";
  return g_file_test (manifest, G_FILE_TEST_IS_REGULAR) ? "session" : "folder";
}

static gboolean
handle_browse (DhCall *call, GError **error)
{
  const char *path = dh_call_require_path (call, "path");
  const char *prefix = dh_call_get_string (call, "prefix", "");
  DhPaging paging = dh_call_get_paging (call);
  g_autoptr (GPtrArray) entries = NULL;
  gint64 count = 0;

  if (!dh_call_check (call, error) || (entries = list_folder (path, error)) == NULL)
    return FALSE;

  dh_json_begin_array (call->result, "rows");
  for (guint i = 0; i < entries->len; i++)
    {
      const char *name = g_file_info_get_name (entries->pdata[i]);

      if (g_ascii_strncasecmp (name, prefix, strlen (prefix)) != 0 || !dh_paging_covers (paging, count++))
        continue;
      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "name", name);
      dh_json_string (call->result, "kind", entry_kind (path, entries->pdata[i]));
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  return TRUE;
}

/* "project", "program" or NULL. */
static const char *
target_kind (GFileInfo *info)
{
  const char *name = g_file_info_get_name (info);

  if (g_file_info_get_file_type (info) != G_FILE_TYPE_REGULAR)
    return NULL;
  if (g_str_has_suffix (name, ".csproj") || g_str_has_suffix (name, ".fsproj") ||
      g_str_has_suffix (name, ".vbproj"))
    return "project";
  if (g_str_has_suffix (name, ".so") || strstr (name, ".so.") != NULL || g_str_has_suffix (name, ".dll"))
    return NULL;
  return (g_file_info_get_attribute_uint32 (info, G_FILE_ATTRIBUTE_UNIX_MODE) & 0111) != 0 ? "program" : NULL;
}

static gboolean
is_worth_searching (GFileInfo *info)
{
  static const char *const generated[] = { "node_modules", "obj",  "CMakeFiles", "meson-private",
                                           "deps",         "venv", NULL };
  const char *name = g_file_info_get_name (info);

  return is_folder (info) && name[0] != '.' && !g_strv_contains (generated, name) &&
         !g_file_info_get_attribute_boolean (info, G_FILE_ATTRIBUTE_STANDARD_IS_SYMLINK);
}

/* Breadth first, so that what is cut off is what lies deepest. */
static gboolean
handle_targets (DhCall *call, GError **error)
{
  g_autoptr (GPtrArray) folders = g_ptr_array_new_with_free_func (g_free);
  const char *root = dh_host_get_root (call->context);
  guint n_searched = 0;
  guint n_found = 0;

  if (root != NULL)
    g_ptr_array_add (folders, g_strdup (root));

  dh_json_begin_array (call->result, "targets");
  for (guint i = 0; i < folders->len && n_searched < MAX_SEARCHED_FILES; i++)
    {
      g_autoptr (GPtrArray) entries = list_folder (folders->pdata[i], NULL);

      for (guint j = 0; entries != NULL && j < entries->len; j++, n_searched++)
        {
          g_autofree char *path =
              g_build_filename (folders->pdata[i], g_file_info_get_name (entries->pdata[j]), NULL);
          const char *kind = target_kind (entries->pdata[j]);

          if (is_worth_searching (entries->pdata[j]))
            g_ptr_array_add (folders, g_steal_pointer (&path));
          else if (kind != NULL && n_found++ < MAX_PROGRAMS)
            {
              dh_json_begin_object (call->result, NULL);
              dh_json_string (call->result, "kind", kind);
              dh_json_string (call->result, "path", path);
              dh_json_end_object (call->result);
            }
        }
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_workspace[] = {
  { "workspace/info", handle_info },
  { "workspace/browse", handle_browse },
  { "workspace/targets", handle_targets },
  { NULL },
};
