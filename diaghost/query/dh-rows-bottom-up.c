/* The inverted tree is never built. A row is a slice of climbers: one for each call-tree node with self
 * weight, on its way to the root. A slice is split by next caller only when its row is opened. */
#include "diaghost/query/dh-rows.h"

#include "base/dh-error.h"

typedef struct
{
  guint32 node; /* the next to be climbed; 0 once past the root */
  double weight;
} Climber;

/* The ids given out so far, as paths of functions from the leaf. */
typedef struct
{
  GMutex lock;
  DhTrie paths;
} Ids;

typedef struct
{
  const DhCallTree *tree;
  Ids *ids;
  GArray *climbers;
  guint32 *row_of_function; /* one more than an index into the rows being made, else 0 */
} Climb;

static gpointer
ids_new (gpointer data, GError **error)
{
  Ids *self = g_new0 (Ids, 1);

  dh_trie_init (&self->paths);
  return self;
}

static void
ids_free (gpointer data)
{
  Ids *self = data;

  dh_trie_clear (&self->paths);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* Keeps the climbers whose next function this is, and moves them past it. */
static void
climb_past (Climb *self, guint32 function)
{
  Climber *climbers = (Climber *) self->climbers->data;
  guint n_kept = 0;

  for (guint i = 0; i < self->climbers->len; i++)
    if (climbers[i].node != 0 && self->tree->nodes[climbers[i].node].key == function)
      climbers[n_kept++] = (Climber){ self->tree->nodes[climbers[i].node].parent, climbers[i].weight };
  g_array_set_size (self->climbers, n_kept);
}

/* A row for each next function, the heaviest first. */
static GArray *
split (Climb *self, guint32 depth)
{
  const DhNode *nodes = self->tree->nodes;
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (DhRow));
  g_auto (DhRecords) pairs = { 0 };

  dh_records_init (&pairs, sizeof (DhNode));
  for (guint i = 0; i < self->climbers->len; i++)
    {
      const Climber *climber = &g_array_index (self->climbers, Climber, i);
      guint32 *index = &self->row_of_function[nodes[climber->node].key];
      guint32 caller = nodes[climber->node].parent;
      gsize n_pairs = pairs.items.len;
      DhRow *row;

      if (climber->node == 0)
        continue;
      if (*index == 0)
        *index =
            g_array_append_vals (rows, &(DhRow){ .function = nodes[climber->node].key, .depth = depth }, 1)
                ->len;
      row = &g_array_index (rows, DhRow, *index - 1);
      row->total += climber->weight;
      row->self += depth == 0 ? climber->weight : 0;
      row->n_children +=
          caller != 0 && dh_records_intern (&pairs, &(DhNode){ *index, nodes[caller].key }) == n_pairs;
    }
  for (guint i = 0; i < rows->len; i++)
    self->row_of_function[g_array_index (rows, DhRow, i).function] = 0;
  g_array_sort (rows, dh_row_compare_totals);
  return rows;
}

/* The path is hot while one caller brings half of its weight at least. */
static gboolean
leads (const GArray *rows, guint32 depth, double parent_total)
{
  return rows->len > 0 && (depth == 0 || g_array_index (rows, DhRow, 0).total >= parent_total / 2);
}

static GArray *
path_of (Climb *self, guint32 id, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->ids->lock);
  const DhNode *paths = self->ids->paths.nodes.items.data;
  GArray *path;

  if (id >= self->ids->paths.nodes.items.len)
    {
      dh_fail (error, DH_ERROR_UNKNOWN_ID, "The bottom-up tree has no such node: take an id from its rows");
      return NULL;
    }
  for (path = g_array_new (FALSE, FALSE, sizeof (guint32)); id != 0; id = paths[id].parent)
    g_array_prepend_val (path, paths[id].key);
  return path;
}

static void
add_page (Climb *self, GArray *rows, guint position, GArray *siblings, guint32 parent, DhPaging paging)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->ids->lock);
  guint64 end = dh_paging_end (paging, siblings->len);

  for (guint64 i = paging.offset; i < end; i++)
    {
      DhRow *row = &g_array_index (siblings, DhRow, i);

      row->parent = parent;
      row->id = dh_trie_child (&self->ids->paths, parent, row->function);
    }
  if (end > paging.offset)
    g_array_insert_vals (rows, position, &g_array_index (siblings, DhRow, paging.offset),
                         end - paging.offset);
}

GArray *
dh_rows_bottom_up (const DhCallTree *tree, guint32 id, DhPaging paging, guint *out_count, GError **error)
{
  g_autoptr (GArray) climbers = g_array_new (FALSE, FALSE, sizeof (Climber));
  g_autofree guint32 *row_of_function = g_new0 (guint32, tree->profile->n_functions);
  Climb climb = { tree, dh_memo_get (tree->profile->lineage, "bottom-up ids", ids_new, NULL, ids_free, NULL),
                  climbers, row_of_function };
  g_autoptr (GArray) path = path_of (&climb, id, error);
  gboolean hot = TRUE;
  DhRow parent = { .id = id };
  GArray *rows;

  if (path == NULL)
    return NULL;
  for (guint32 node = 1; node < tree->n_nodes; node++)
    if (tree->self[node] != 0)
      g_array_append_vals (climbers, &(Climber){ node, tree->self[node] }, 1);

  for (guint32 depth = 0; depth < path->len; depth++)
    {
      g_autoptr (GArray) siblings = hot ? split (&climb, depth) : NULL;

      hot = hot && leads (siblings, depth, parent.total) &&
            g_array_index (siblings, DhRow, 0).function == g_array_index (path, guint32, depth);
      parent.total = hot ? g_array_index (siblings, DhRow, 0).total : 0;
      climb_past (&climb, g_array_index (path, guint32, depth));
    }

  rows = g_array_new (FALSE, FALSE, sizeof (DhRow));
  for (guint level = 0;; level++)
    {
      g_autoptr (GArray) siblings = split (&climb, path->len + level);

      if (level == 0)
        *out_count = siblings->len;
      hot =
          hot && paging.offset == 0 && paging.limit > 0 && leads (siblings, path->len + level, parent.total);
      if (hot)
        g_array_index (siblings, DhRow, 0).hot = TRUE;
      add_page (&climb, rows, level, siblings, parent.id, paging);
      if (id != 0 || !hot || rows->len >= DH_MAX_HOT_PATH_ROWS)
        return rows;
      parent = g_array_index (siblings, DhRow, 0);
      climb_past (&climb, parent.function);
    }
}
