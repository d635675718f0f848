/* The heap's trees, all merged by type: paths to roots, dominators, and the part of those that a treemap
 * shows. */

#include "diaghost/server/dh-heap-methods.h"

#define DEFAULT_PATHS 50
#define DEFAULT_TREEMAP_PARTS 2000
#define DEFAULT_TREEMAP_DEPTH 6

typedef struct
{
  DhJson *json;
  const DhHeapGraph *graph;
  const DhHeapTypeTree *tree;
  const DhHeapTypeChildren *children;
  const char *total_key;
} Writer;

static guint32
count_children (const Writer *self, guint32 row)
{
  return self->children->firsts[row + 1] - self->children->firsts[row];
}

static guint32
get_child (const Writer *self, guint32 row, guint32 index)
{
  return self->children->rows[self->children->firsts[row] + index];
}

static void
write_row (const Writer *self, guint32 id)
{
  const DhHeapTypeRow *row = dh_heap_type_tree_row (self->tree, id);

  dh_json_begin_object (self->json, NULL);
  dh_json_printf (self->json, "id", "%u", id);
  if (row->parent != 0)
    dh_json_printf (self->json, "parent", "%u", row->parent);
  else
    dh_json_null (self->json, "parent");
  dh_heap_write_type (self->json, self->graph, row->type);
  dh_json_int (self->json, "depth", row->depth - 1);
  dh_json_int (self->json, "childCount", count_children (self, id));
  dh_json_int (self->json, "count", row->count);
  dh_json_number (self->json, self->total_key, row->total_bytes);
  if (!g_str_equal (self->total_key, "bytes"))
    dh_json_number (self->json, "bytes", row->bytes);
  dh_json_end_object (self->json);
}

/* The rows below top, each followed by its own, as far as they are large and shallow enough. */
static void
write_subtree (const Writer *self, guint32 top, guint64 min_bytes, guint32 max_depth)
{
  g_autoptr (GArray) waiting = g_array_new (FALSE, FALSE, sizeof (guint32));

  dh_json_begin_array (self->json, "rows");
  for (g_array_append_val (waiting, top); waiting->len > 0;)
    {
      guint32 row = g_array_index (waiting, guint32, waiting->len - 1);

      g_array_set_size (waiting, waiting->len - 1);
      if (row != top)
        write_row (self, row);
      if (dh_heap_type_tree_row (self->tree, row)->depth - dh_heap_type_tree_row (self->tree, top)->depth ==
          max_depth)
        continue;
      for (guint32 i = count_children (self, row); i-- > 0;)
        if (dh_heap_type_tree_row (self->tree, get_child (self, row, i))->total_bytes >= min_bytes)
          g_array_append_vals (waiting, &(guint32){ get_child (self, row, i) }, 1);
    }
  dh_json_end_array (self->json);
}

gboolean
dh_heap_method_paths_to_roots (DhCall *call, GError **error)
{
  const char *object = dh_call_get_string (call, "object", NULL);
  const char *type = object == NULL ? dh_call_require_string (call, "type") : NULL;
  guint offset = dh_call_get_int (call, "offset", 0, G_MAXINT, 0);
  guint limit = dh_call_get_int (call, "limit", 0, G_MAXINT, DEFAULT_PATHS);
  g_autoptr (DhHeapTypeChildren) children = NULL;
  g_auto (DhHeapView) heap = { 0 };
  DhHeapPathPage page;
  guint32 found;

  if (!dh_heap_view_init (&heap, call, object != NULL, error))
    return FALSE;
  found = object != NULL ? dh_heap_view_find_object (&heap, object, error)
                         : dh_heap_view_find_type (&heap, type, error);
  if (found == DH_HEAP_NONE)
    return FALSE;

  page = object != NULL
             ? dh_heap_paths_of_object (heap.graph, dh_heap_get_referrers (heap.heap), found, offset, limit)
             : dh_heap_paths_of_type (dh_heap_get_paths (heap.heap), found, offset, limit);
  children = dh_heap_type_children_new (page.tree);
  write_subtree (&(Writer){ call->result, heap.graph, page.tree, children, "bytes" }, 0, 0, G_MAXUINT32);
  dh_json_int (call->result, "count", page.n_paths);
  dh_heap_type_tree_free (page.tree);
  return TRUE;
}

/* Opens the dominator tree, and finds the row that `node` names. */
static gboolean
start_dominators (DhCall *call, DhHeapView *heap, Writer *writer, guint32 *out_row, GError **error)
{
  const char *node = dh_call_get_string (call, "node", "0");
  guint64 row;

  if (!dh_heap_view_init (heap, call, FALSE, error))
    return FALSE;
  *writer = (Writer){ call->result, heap->graph, dh_heap_get_dominator_tree (heap->heap),
                      dh_heap_get_dominator_children (heap->heap), "retainedBytes" };
  if (!g_ascii_string_to_unsigned (node, 10, 0, writer->tree->rows->len - 1, &row, NULL))
    return dh_fail (error, DH_ERROR_UNKNOWN_ID,
                    "This snapshot's dominator tree has no node '%s'; start from its top", node);

  *out_row = row;
  dh_json_number (call->result, "total", dh_heap_type_tree_row (writer->tree, row)->total_bytes);
  return TRUE;
}

gboolean
dh_heap_method_dominators (DhCall *call, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhHeapView) heap = { 0 };
  Writer writer;
  guint32 row = 0;

  if (!start_dominators (call, &heap, &writer, &row, error))
    return FALSE;
  dh_json_begin_array (call->result, "rows");
  for (guint64 i = paging.offset; i < count_children (&writer, row) && dh_paging_covers (paging, i); i++)
    write_row (&writer, get_child (&writer, row, i));
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count_children (&writer, row));
  return TRUE;
}

gboolean
dh_heap_method_treemap (DhCall *call, GError **error)
{
  gint64 n_parts = dh_call_get_int (call, "parts", 1, 100000, DEFAULT_TREEMAP_PARTS);
  gint64 depth = dh_call_get_int (call, "depth", 1, 100, DEFAULT_TREEMAP_DEPTH);
  g_auto (DhHeapView) heap = { 0 };
  Writer writer;
  guint32 row = 0;

  if (!start_dominators (call, &heap, &writer, &row, error))
    return FALSE;
  write_subtree (&writer, row, dh_heap_type_tree_row (writer.tree, row)->total_bytes / n_parts, depth);
  return TRUE;
}
