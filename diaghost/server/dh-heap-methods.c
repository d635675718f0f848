/* The heap's methods: the table of them all, and those that ask a running recording for something. */

#include "diaghost/server/dh-heap-methods.h"

#include "diaghost/collect/dh-control.h"
#include "diaghost/heap/dh-heap-folder.h"
#include "diaghost/session/dh-session-folder.h"

#define MAX_DUMP_ATTEMPTS 5

static GVariant *
send_command (DhCall *call, const char *command, char **out_folder, GError **error)
{
  static const char *const sizes[] = { "bufferMb", "maxBufferMb" };
  g_auto (GVariantDict) params = G_VARIANT_DICT_INIT (NULL);
  g_autoptr (DhSession) session = NULL;
  const char *folder;

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++)
    if (dh_call_get_value (call, sizes[i]) != NULL)
      g_variant_dict_insert (&params, sizes[i], "x", dh_call_require_int (call, sizes[i], 1, 1 << 20));
  if ((session = dh_call_ref_session (call, error)) == NULL)
    return NULL;

  folder = dh_session_get_folder (session);
  if (folder == NULL || !dh_session_folder_is_recording (folder))
    {
      dh_fail (error, DH_ERROR_NOT_RECORDING,
               "The session is not being recorded, so there is no heap to look at; record the program again");
      return NULL;
    }
  if (out_folder != NULL)
    *out_folder = g_strdup (folder);
  return dh_progress_step (&call->progress, "Reading the program's heap", -1, error)
             ? dh_control_call (folder, command, g_variant_dict_end (&params), call->progress.cancellable,
                                error)
             : NULL;
}

static void
write_figures (DhJson *json, GVariant *reply)
{
  static const char *const keys[] = { "snapshot", "path", "objects", "bytes", "pauseMs", "attempts" };

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    {
      g_autoptr (GVariant) value = g_variant_lookup_value (reply, keys[i], NULL);

      if (value != NULL)
        dh_json_variant (json, keys[i], value);
    }
}

static gboolean
take_snapshot (DhCall *call, GError **error)
{
  g_autoptr (GVariant) reply = send_command (call, DH_HEAP_COMMAND_SNAPSHOT, NULL, error);

  if (reply != NULL)
    write_figures (call->result, reply);
  return reply != NULL;
}

/* A dump that catches the collector at work cannot be walked, so it is taken again. Any other reason why it
 * does not open here, such as a runtime that is not installed, leaves it good to open elsewhere. */
static gboolean
take_dump (DhCall *call, GError **error)
{
  for (guint attempt = 1;; attempt++)
    {
      g_autofree char *folder = NULL;
      g_autofree char *path = NULL;
      g_autoptr (GVariant) reply = send_command (call, DH_HEAP_COMMAND_DUMP, &folder, error);
      g_autoptr (GError) failure = NULL;
      g_autoptr (DhDump) dump = NULL;

      if (reply == NULL)
        return FALSE;
      path = g_build_filename (folder, DH_HEAP_DUMP_FILE, NULL);
      dump = dh_dump_open (path, &call->progress, &failure);
      if (!g_error_matches (failure, DH_ERROR, DH_ERROR_BUSY))
        {
          write_figures (call->result, reply);
          return TRUE;
        }
      if (attempt == MAX_DUMP_ATTEMPTS)
        {
          g_propagate_error (error, g_steal_pointer (&failure));
          return FALSE;
        }
    }
}

static gboolean
count_live_objects (DhCall *call, GError **error)
{
  const char *search = dh_call_get_string (call, "search", "");
  DhPaging paging = dh_call_get_paging (call);
  g_autoptr (GVariant) reply = send_command (call, DH_HEAP_COMMAND_CENSUS, NULL, error);
  g_autofree char *wanted = g_utf8_casefold (search, -1);
  g_autoptr (GVariantIter) types = NULL;
  guint64 id, count, bytes, n_rows = 0;
  char text[DH_HEAP_ID_SIZE];
  const char *name, *module;

  if (reply == NULL)
    return FALSE;
  write_figures (call->result, reply);
  g_variant_lookup (reply, "types", "a" DH_HEAP_CENSUS_ROW, &types);

  dh_json_begin_array (call->result, "rows");
  while (types != NULL && g_variant_iter_next (types, "(t&s&stt)", &id, &name, &module, &count, &bytes))
    {
      g_autofree char *folded = g_utf8_casefold (name, -1);

      if (strstr (folded, wanted) == NULL || !dh_paging_covers (paging, n_rows++))
        continue;
      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "id", dh_heap_format_address (id, text));
      dh_json_string (call->result, "type", name);
      dh_json_string (call->result, "module", module);
      dh_json_number (call->result, "count", count);
      dh_json_number (call->result, "bytes", bytes);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", n_rows);
  return TRUE;
}

/* Adds what the recorder noted when it took the entry. A dump has a row for each time that it was taken. */
static void
write_recorded_figures (DhJson *json, DhTablePage *page, const DhHeapEntry *entry)
{
  const DhTableSpec *spec = dh_table_page_get_spec (page);

  for (gsize row = dh_table_page_get_n_rows (page); row-- > 0;)
    if (g_strcmp0 (dh_table_page_get (page, row, 0).text, entry->id) == 0)
      {
        for (guint column = 1; column < spec->n_columns; column++)
          dh_json_number (json, spec->columns[column].id, dh_table_page_get (page, row, column).number);
        return;
      }
}

static gboolean
list_heaps (DhCall *call, GError **error)
{
  g_auto (DhView) view = { 0 };
  g_autoptr (GArray) entries = NULL;
  g_autoptr (DhTablePage) page = NULL;
  DhTableQuery query = { &view.filter, .limit = G_MAXINT };
  DhTable *recorded;

  if (!dh_view_init (&view, call, error))
    return FALSE;
  recorded = dh_profile_find_table (view.profile, DH_ROLE_TABLE, DH_HEAP_SNAPSHOTS_TABLE);
  if (recorded != NULL && (page = dh_table_query (view.profile, recorded, &query, NULL, error)) == NULL)
    return FALSE;

  entries = dh_heap_list_entries (view.session, view.profile);
  dh_json_begin_array (call->result, "snapshots");
  for (guint i = 0; i < entries->len; i++)
    {
      const DhHeapEntry *entry = &g_array_index (entries, DhHeapEntry, i);

      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "snapshot", entry->id);
      dh_json_string (call->result, "path", entry->path);
      if (page != NULL)
        write_recorded_figures (call->result, page, entry);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_heap[] = {
  { "heap/snapshot", take_snapshot },
  { "heap/dump", take_dump },
  { "heap/liveCounts", count_live_objects },
  { "heap/list", list_heaps },
  { "heap/pathsToRoots", dh_heap_method_paths_to_roots },
  { "heap/dominators", dh_heap_method_dominators },
  { "heap/treemap", dh_heap_method_treemap },
  { "heap/instances", dh_heap_method_instances },
  { "heap/object", dh_heap_method_object },
  { "heap/references", dh_heap_method_references },
  { NULL },
};
