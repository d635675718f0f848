#include "diaghost/heap/dh-heap-paths.h"

#define FOLD 64

/* A breadth-first search that gives each node a row. Row 0 means that it has none yet. */
typedef struct
{
  const DhHeapGraph *graph;
  DhHeapTypeTree *tree;
  guint32 *rows;
  guint32 *queue;
  guint32 head;
  guint32 tail;
} Search;

static void
reach (Search *self, guint32 node, guint32 parent_row)
{
  DhHeapTypeRow *row;

  self->rows[node] = dh_heap_type_tree_step (self->tree, parent_row, self->graph->node_types[node]);
  row = dh_heap_type_tree_row (self->tree, self->rows[node]);
  row->count++;
  row->bytes += dh_heap_graph_size_of (self->graph, node);
  self->queue[self->tail++] = node;
}

static gboolean
is_root (const DhHeapGraph *graph, guint32 node)
{
  return dh_heap_kind_is_root (dh_heap_graph_type_of (graph, node)->kind);
}

static void
spread (Search *self)
{
  const DhHeapGraph *graph = self->graph;

  while (self->head < self->tail)
    {
      guint32 node = self->queue[self->head++];

      DH_HEAP_FOR_EACH_TARGET (target, graph, node)
        if (self->rows[*target] == 0 && !is_root (graph, *target))
          reach (self, *target, self->rows[node]);
    }
}

DhHeapTypeTree *
dh_heap_paths_new (const DhHeapGraph *graph)
{
  g_autofree guint32 *rows = DH_HEAP_ZEROS (guint32, graph->n_nodes);
  g_autofree guint32 *queue = DH_HEAP_ARRAY (guint32, graph->n_nodes);
  g_autoptr (GArray) roots = g_array_new (FALSE, FALSE, sizeof (guint32));
  Search search = { graph, dh_heap_type_tree_new (FOLD), rows, queue, 0, 0 };

  for (guint32 node = 0; node < graph->n_nodes; node++)
    if (is_root (graph, node))
      g_array_append_val (roots, node);

  for (DhHeapKind kind = DH_HEAP_ROOT_STATIC; kind <= DH_HEAP_UNREACHABLE; kind++)
    {
      for (guint i = 0; i < roots->len; i++)
        if (dh_heap_graph_type_of (graph, g_array_index (roots, guint32, i))->kind == kind)
          reach (&search, g_array_index (roots, guint32, i), 0);
      spread (&search);
    }

  for (guint32 node = 0; node < graph->n_nodes; node++)
    if (rows[node] == 0)
      reach (&search, node, rows[graph->unreachable]);
  return search.tree;
}

static int
compare_bytes (gconstpointer a, gconstpointer b, gpointer tree)
{
  guint64 x = dh_heap_type_tree_row (tree, *(const guint32 *) a)->bytes;
  guint64 y = dh_heap_type_tree_row (tree, *(const guint32 *) b)->bytes;

  return (x < y) - (x > y);
}

/* Adds the weight of the path that ends at end to page, as far as page has its rows or may get them. */
static void
add_turned_path (DhHeapTypeTree *page, const DhHeapTypeTree *paths, guint32 end, gboolean may_add_rows)
{
  const DhHeapTypeRow *weight = dh_heap_type_tree_row (paths, end);
  guint32 at = 0;

  for (guint32 row = end; row != 0; row = dh_heap_type_tree_row (paths, row)->parent)
    {
      guint32 type = dh_heap_type_tree_row (paths, row)->type;

      at = may_add_rows ? dh_heap_type_tree_step (page, at, type) : dh_heap_type_tree_find (page, at, type);
      if (at == DH_HEAP_NONE)
        return;
      dh_heap_type_tree_row (page, at)->count += weight->count;
      dh_heap_type_tree_row (page, at)->total_bytes += weight->bytes;
    }
}

DhHeapPathPage
dh_heap_paths_of_type (const DhHeapTypeTree *paths, guint32 type, guint offset, guint limit)
{
  g_autoptr (GArray) ends = g_array_new (FALSE, FALSE, sizeof (guint32));
  DhHeapTypeTree *page = dh_heap_type_tree_new (0);

  for (guint32 row = 1; row < paths->rows->len; row++)
    if (dh_heap_type_tree_row (paths, row)->type == type)
      g_array_append_val (ends, row);
  g_array_sort_with_data (ends, compare_bytes, (gpointer) paths);

  /* The paths of other pages go last, and add to the rows that they share with this one. */
  for (int on_page = TRUE; on_page >= FALSE; on_page--)
    for (guint i = 0; i < ends->len; i++)
      if ((i >= offset && i - offset < limit) == on_page)
        add_turned_path (page, paths, g_array_index (ends, guint32, i), on_page);
  return (DhHeapPathPage){ page, ends->len };
}

DhFlowGraph *
dh_heap_referrers_new (const DhHeapGraph *graph)
{
  DhFlowGraph flow = dh_heap_graph_get_flow (graph);

  return dh_flow_graph_new_reversed (&flow);
}

/* Searches against the references from start. Returns the rows of the roots found, the nearest first. */
static GArray *
search_roots (Search *self, const DhFlowGraph *referrers, guint32 start)
{
  const DhHeapGraph *graph = self->graph;
  GArray *roots = g_array_new (FALSE, FALSE, sizeof (guint32));

  reach (self, start, 0);
  while (self->head < self->tail)
    {
      guint32 node = self->queue[self->head++];

      if (is_root (graph, node))
        g_array_append_val (roots, self->rows[node]);
      else
        for (guint32 i = referrers->firsts[node]; i < referrers->firsts[node + 1]; i++)
          if (self->rows[referrers->targets[i]] == 0)
            reach (self, referrers->targets[i], self->rows[node]);
    }
  return roots;
}

static int
compare_kinds (gconstpointer a, gconstpointer b, gpointer data)
{
  const Search *search = data;
  guint32 x = dh_heap_type_tree_row (search->tree, *(const guint32 *) a)->type;
  guint32 y = dh_heap_type_tree_row (search->tree, *(const guint32 *) b)->type;

  return (int) dh_heap_graph_type (search->graph, x)->kind -
         (int) dh_heap_graph_type (search->graph, y)->kind;
}

static void
copy_path (DhHeapTypeTree *page, const DhHeapTypeTree *paths, guint32 end, guint64 bytes)
{
  g_autoptr (GArray) types = g_array_new (FALSE, FALSE, sizeof (guint32));
  guint32 at = 0;

  for (guint32 row = end; row != 0; row = dh_heap_type_tree_row (paths, row)->parent)
    g_array_append_val (types, dh_heap_type_tree_row (paths, row)->type);
  for (guint i = types->len; i-- > 0;)
    {
      at = dh_heap_type_tree_step (page, at, g_array_index (types, guint32, i));
      dh_heap_type_tree_row (page, at)->count = 1;
      dh_heap_type_tree_row (page, at)->total_bytes = bytes;
    }
}

DhHeapPathPage
dh_heap_paths_of_object (const DhHeapGraph *graph, const DhFlowGraph *referrers, guint32 node, guint offset,
                         guint limit)
{
  g_autofree guint32 *rows = g_new0 (guint32, graph->n_nodes); /* most searches touch little of it */
  g_autofree guint32 *queue = DH_HEAP_ARRAY (guint32, graph->n_nodes);
  g_autoptr (DhHeapTypeTree) paths = dh_heap_type_tree_new (FOLD);
  Search search = { graph, paths, rows, queue, 0, 0 };
  g_autoptr (GArray) roots = search_roots (&search, referrers, node);
  DhHeapTypeTree *page = dh_heap_type_tree_new (0);

  if (roots->len == 0)
    {
      guint32 marker = dh_heap_type_tree_step (paths, rows[node], graph->node_types[graph->unreachable]);

      g_array_append_val (roots, marker);
    }
  g_array_sort_with_data (roots, compare_kinds, &search);
  for (guint i = offset; i < roots->len && i - offset < limit; i++)
    copy_path (page, paths, g_array_index (roots, guint32, i), dh_heap_graph_size_of (graph, node));
  return (DhHeapPathPage){ page, roots->len };
}
