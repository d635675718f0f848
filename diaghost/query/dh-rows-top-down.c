#include "diaghost/query/dh-rows.h"

#define MAX_BARS 20000

int
dh_row_compare_totals (gconstpointer a, gconstpointer b)
{
  double left = ((const DhRow *) a)->total, right = ((const DhRow *) b)->total;

  return (left < right) - (left > right);
}

static DhRow
row_of (const DhCallTree *tree, guint32 node, guint32 depth)
{
  return (DhRow){ .id = dh_call_tree_get_id (tree, node),
                  .parent = dh_call_tree_get_id (tree, tree->nodes[node].parent),
                  .function = tree->nodes[node].key,
                  .depth = depth,
                  .n_children = dh_call_tree_count_children (tree, node),
                  .self = tree->self[node],
                  .total = tree->total[node],
                  .node = node };
}

static gboolean
is_on_hot_path (const DhCallTree *tree, guint32 node, guint32 *out_depth)
{
  gboolean hot = TRUE;

  for (*out_depth = 0; node != 0; node = tree->nodes[node].parent, ++*out_depth)
    hot = hot && dh_call_tree_get_hot_child (tree, tree->nodes[node].parent) == node;
  return hot;
}

GArray *
dh_rows_top_down (const DhCallTree *tree, guint32 id, DhPaging paging, guint *out_count, GError **error)
{
  GArray *rows;
  guint32 node, depth;
  gboolean hot;
  guint position = 0;

  if (!dh_call_tree_find (tree, id, &node, error))
    return NULL;
  hot = is_on_hot_path (tree, node, &depth);
  rows = g_array_new (FALSE, FALSE, sizeof (DhRow));
  *out_count = dh_call_tree_count_children (tree, node);
  do
    {
      g_autoptr (GArray) children = dh_call_tree_list_children (tree, node);
      g_autoptr (GArray) page = g_array_new (FALSE, FALSE, sizeof (DhRow));

      node = hot && paging.offset == 0 && paging.limit > 0 ? dh_call_tree_get_hot_child (tree, node) : 0;
      for (guint64 i = paging.offset; i < dh_paging_end (paging, children->len); i++)
        {
          DhRow row = row_of (tree, g_array_index (children, guint32, i), depth);

          row.hot = row.node == node;
          g_array_append_val (page, row);
        }
      /* The hot child is the first, and its own children go right after it. */
      g_array_insert_vals (rows, position++, page->data, page->len);
      depth++;
    }
  while (id == 0 && node != 0 && rows->len < DH_MAX_HOT_PATH_ROWS);
  return rows;
}

static void
add_visible_children (const DhCallTree *tree, GArray *bars, DhRow parent, double from, double to,
                      double narrowest)
{
  g_autoptr (GArray) children = dh_call_tree_list_children (tree, parent.node);
  double start = parent.start;

  for (guint i = 0; i < children->len && start < to; i++)
    {
      guint32 child = g_array_index (children, guint32, i);
      DhRow bar;

      if (tree->total[child] < narrowest || tree->total[child] <= 0)
        break;
      bar = row_of (tree, child, parent.node != 0 ? parent.depth + 1 : 0);
      bar.start = start;
      start += bar.total;
      if (start > from)
        g_array_append_val (bars, bar);
    }
}

GArray *
dh_rows_flame (const DhCallTree *tree, const DhFlameWindow *window, GError **error)
{
  GArray *bars;
  guint32 node;
  double from, to, narrowest;

  if (!dh_call_tree_find (tree, window->id, &node, error))
    return NULL;
  from = window->from * tree->total[node];
  to = window->to * tree->total[node];
  bars = g_array_new (FALSE, FALSE, sizeof (DhRow));

  /* Stacks thousands deep could fill any reply, so the narrowest bars give way until it is a screenful. */
  for (narrowest = (to - from) / window->width_px;; narrowest *= 2)
    {
      DhRow top = row_of (tree, node, 0);

      g_array_set_size (bars, 0);
      if (node != 0)
        g_array_append_val (bars, top);
      else
        add_visible_children (tree, bars, top, from, to, narrowest);
      for (guint i = 0; i < bars->len && bars->len < MAX_BARS; i++)
        add_visible_children (tree, bars, g_array_index (bars, DhRow, i), from, to, narrowest);
      if (bars->len < MAX_BARS || !(narrowest > 0 && narrowest < (to - from) / 8))
        return bars;
    }
}
