#include "diaghost/server/dh-heap-view.h"

#include "base/dh-names.h"
#include "diaghost/heap/dh-heap-census.h"
#include "diaghost/heap/dh-heap-folder.h"
#include "diaghost/heap/dh-heap-names.h"
#include "diaghost/session/dh-index-cache.h"

static void
clear_entry (gpointer data)
{
  DhHeapEntry *entry = data;

  g_free (entry->id);
  g_free (entry->path);
}

static void
add_entry (GArray *entries, char *id, char *path)
{
  DhHeapEntry entry = { id, path, g_str_equal (id, DH_HEAP_DUMP_ID) };

  g_array_append_val (entries, entry);
}

static void
add_folder_entries (GArray *entries, const char *folder)
{
  g_autoptr (GArray) numbers = dh_heap_folder_list (folder);
  g_autofree char *dump = g_build_filename (folder, DH_HEAP_DUMP_FILE, NULL);

  for (guint i = 0; i < numbers->len; i++)
    add_entry (entries, g_strdup_printf ("%u", g_array_index (numbers, guint, i)),
               dh_heap_folder_snapshot_path (folder, g_array_index (numbers, guint, i)));
  if (g_file_test (dump, G_FILE_TEST_IS_REGULAR))
    add_entry (entries, g_strdup (DH_HEAP_DUMP_ID), g_steal_pointer (&dump));
}

static gpointer
copy_path (gpointer session, GError **error)
{
  return g_strdup (dh_session_get_path (session));
}

static void
forget_heaps (gpointer path)
{
  dh_heap_forget (path);
  g_free (path);
}

GArray *
dh_heap_list_entries (DhSession *session, const DhProfile *profile)
{
  GArray *entries = g_array_new (FALSE, FALSE, sizeof (DhHeapEntry));

  g_array_set_clear_func (entries, clear_entry);
  if (dh_session_get_folder (session) != NULL)
    add_folder_entries (entries, dh_session_get_folder (session));
  else if (g_tree_lookup (profile->overview->info, DH_INFO_HEAP) != NULL)
    add_entry (entries, g_strdup (g_strcmp0 (profile->overview->format, "dump") == 0 ? DH_HEAP_DUMP_ID : "1"),
               g_strdup (dh_session_get_path (session)));

  /* Closing the session gives its heaps' memory back. */
  dh_memo_get (dh_session_get_memo (session), "heaps", copy_path, session, forget_heaps, NULL);
  return entries;
}

const DhHeapEntry *
dh_heap_pick_entry (GArray *entries, gboolean prefer_dump)
{
  const DhHeapEntry *last = entries->len > 0 ? &g_array_index (entries, DhHeapEntry, entries->len - 1) : NULL;

  return entries->len > 1 && last->is_dump && !prefer_dump ? last - 1 : last;
}

const DhHeapEntry *
dh_heap_find_entry (GArray *entries, DhCall *call, const char *param, GError **error)
{
  GVariant *value = dh_call_get_value (call, param);
  g_autofree char *id = NULL;

  if (value == NULL)
    return NULL;
  id = g_variant_is_of_type (value, G_VARIANT_TYPE_STRING) ? g_variant_dup_string (value, NULL)
                                                           : g_variant_print (value, FALSE);
  for (guint i = 0; i < entries->len; i++)
    if (g_str_equal (g_array_index (entries, DhHeapEntry, i).id, id))
      return &g_array_index (entries, DhHeapEntry, i);
  dh_fail (error, DH_ERROR_UNKNOWN_ID,
           "The session has no heap snapshot '%s'; pick one from its list of snapshots", id);
  return NULL;
}

typedef struct
{
  const char *key;
  const char *path;
  DhCensusKind kind;
  const DhProgress *progress;
} CensusRequest;

static gpointer
read_census (gpointer data, GError **error)
{
  const CensusRequest *request = data;
  g_autoptr (GBytes) cached = dh_index_cache_get (request->key);
  DhHeapGraph *census = cached != NULL ? dh_heap_census_unpack (cached) : NULL;

  if (census == NULL &&
      (census = dh_heap_read_census (request->path, request->kind, request->progress, error)) != NULL)
    {
      g_autoptr (GBytes) packed = dh_heap_census_pack (census);

      dh_index_cache_put (request->key, packed);
    }
  return census;
}

const DhHeapGraph *
dh_heap_get_census (DhSession *session, const DhHeapEntry *entry, DhCensusKind kind,
                    const DhProgress *progress, GError **error)
{
  g_autofree char *names_path = dh_heap_names_path (entry->path);
  g_autofree char *key =
      dh_index_cache_make_key (kind == DH_CENSUS_WITH_RETAINED ? "census with retained sizes" : "census",
                               (const char *[]){ entry->path, names_path, NULL });

  return dh_memo_get (dh_session_get_memo (session), key, read_census,
                      &(CensusRequest){ key, entry->path, kind, progress },
                      (GDestroyNotify) dh_heap_graph_free, error);
}

gboolean
dh_heap_view_select (DhHeapView *self, DhCall *call, DhView *view, gboolean prefer_dump, GError **error)
{
  self->entries = dh_heap_list_entries (view->session, view->profile);
  if (self->entries->len == 0)
    return dh_fail (error, DH_ERROR_NOT_FOUND,
                    "The session has no heap snapshot; take one while a .NET program is being recorded");
  if (!dh_session_check_trace (view->session, error))
    return FALSE;

  self->entry = dh_call_get_value (call, "snapshot") != NULL
                    ? dh_heap_find_entry (self->entries, call, "snapshot", error)
                    : dh_heap_pick_entry (self->entries, prefer_dump);
  if (self->entry != NULL)
    dh_json_string (call->result, "snapshot", self->entry->id);
  return self->entry != NULL;
}

void
dh_heap_write_notes (DhJson *json, const DhHeapGraph *graph)
{
  dh_json_begin_array (json, "notes");
  for (guint i = 0; i < graph->notes->len; i++)
    dh_json_string (json, NULL, graph->notes->pdata[i]);
  dh_json_end_array (json);
}

gboolean
dh_heap_view_open (DhHeapView *self, DhCall *call, GError **error)
{
  if ((self->heap = dh_heap_open (self->entry->path, &call->progress, error)) == NULL)
    return FALSE;
  self->graph = dh_heap_get_graph (self->heap);
  dh_heap_write_notes (call->result, self->graph);
  return TRUE;
}

gboolean
dh_heap_view_init (DhHeapView *self, DhCall *call, gboolean prefer_dump, GError **error)
{
  g_auto (DhView) view = { 0 };

  return dh_view_init (&view, call, error) && dh_heap_view_select (self, call, &view, prefer_dump, error) &&
         dh_heap_view_open (self, call, error);
}

void
dh_heap_view_clear (DhHeapView *self)
{
  g_clear_pointer (&self->entries, g_array_unref);
  g_clear_pointer (&self->heap, dh_heap_unref);
}

const char *
dh_heap_format_address (guint64 address, char id[DH_HEAP_ID_SIZE])
{
  g_snprintf (id, DH_HEAP_ID_SIZE, "0x%" G_GINT64_MODIFIER "x", address);
  return id;
}

const char *
dh_heap_format_type_id (const DhHeapType *type, guint32 index, char id[DH_HEAP_ID_SIZE])
{
  if (type->runtime_id != 0)
    return dh_heap_format_address (type->runtime_id, id);
  g_snprintf (id, DH_HEAP_ID_SIZE, "t%u", index);
  return id;
}

guint32
dh_heap_view_find_type (const DhHeapView *self, const char *id, GError **error)
{
  guint32 found = DH_HEAP_NONE, n_found = 0;
  char text[DH_HEAP_ID_SIZE];

  for (int in_full = TRUE; in_full >= FALSE && n_found == 0; in_full--)
    for (guint32 i = 0; i < self->graph->types->len; i++)
      {
        const DhHeapType *type = dh_heap_graph_type (self->graph, i);

        if (!dh_heap_type_has_objects (type))
          continue;
        if (g_str_equal (dh_heap_format_type_id (type, i, text), id))
          return i;
        if ((in_full ? g_str_equal (type->name, id) : dh_name_ends_with_parts (type->name, id)) &&
            n_found++ == 0)
          found = i;
      }

  if (n_found == 1)
    return found;
  if (n_found == 0)
    dh_fail (error, DH_ERROR_UNKNOWN_ID, "Snapshot '%s' has no objects of type '%s'; pick one from its types",
             self->entry->id, id);
  else
    dh_fail (error, DH_ERROR_UNKNOWN_ID, "%u types are called '%s'; give the full name or the id of one",
             n_found, id);
  return DH_HEAP_NONE;
}

guint32
dh_heap_view_find_object (const DhHeapView *self, const char *address, GError **error)
{
  guint32 node = DH_HEAP_NONE;
  guint64 number;

  if (g_ascii_string_to_unsigned (address + (g_str_has_prefix (address, "0x") ? 2 : 0), 16, 1, G_MAXUINT64,
                                  &number, NULL))
    node = dh_heap_graph_find (self->graph, number);
  if (node == DH_HEAP_NONE)
    dh_fail (error, DH_ERROR_UNKNOWN_ID,
             "Snapshot '%s' has no object at '%s'; objects move, so use an address from this snapshot",
             self->entry->id, address);
  return node;
}

void
dh_heap_write_type (DhJson *json, const DhHeapGraph *graph, guint32 type)
{
  const DhHeapType *info = dh_heap_graph_type (graph, type);
  char id[DH_HEAP_ID_SIZE];

  dh_json_string (json, "name", info->name);
  dh_json_string (json, "kind", dh_heap_kind_name (info->kind));
  if (info->kind == DH_HEAP_OBJECT)
    dh_json_string (json, "typeId", dh_heap_format_type_id (info, type, id));
}
