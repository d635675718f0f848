#include "diaghost/heap/dh-heap-type-tree.h"

#define N_RECENT_STEPS 4096

/* Objects that lie deeper than this add to the totals above them, but get no rows. */
#define MAX_DOMINATOR_DEPTH 100

typedef struct _DhHeapTypeStep
{
  guint32 parent;
  guint32 type;
  guint32 row;
} Step;

static guint
hash_step (gconstpointer data)
{
  const Step *step = data;

  return (step->parent * 2654435761u + step->type * 2246822519u) >> 4;
}

static gboolean
equal_steps (gconstpointer a, gconstpointer b)
{
  const Step *x = a, *y = b;

  return x->parent == y->parent && x->type == y->type;
}

DhHeapTypeTree *
dh_heap_type_tree_new (guint fold)
{
  DhHeapTypeTree *self = g_new0 (DhHeapTypeTree, 1);
  DhHeapTypeRow top = { .type = DH_HEAP_NONE };

  self->rows = g_array_new (FALSE, FALSE, sizeof (DhHeapTypeRow));
  g_array_append_val (self->rows, top);
  self->fold = fold;
  self->steps = g_hash_table_new_full (hash_step, equal_steps, g_free, NULL);
  self->recent_steps = g_new0 (Step, N_RECENT_STEPS);
  return self;
}

void
dh_heap_type_tree_free (DhHeapTypeTree *self)
{
  g_array_unref (self->rows);
  g_hash_table_unref (self->steps);
  g_free (self->recent_steps);
  g_free (self);
}

guint32
dh_heap_type_tree_find (const DhHeapTypeTree *self, guint32 parent, guint32 type)
{
  const Step *step = g_hash_table_lookup (self->steps, &(Step){ parent, type, 0 });

  return step != NULL ? step->row : DH_HEAP_NONE;
}

static guint32
fold_or_add_row (DhHeapTypeTree *self, guint32 parent, guint32 type)
{
  DhHeapTypeRow row = { parent, type, .depth = dh_heap_type_tree_row (self, parent)->depth + 1 };

  for (guint32 above = parent, i = 0; above != 0 && i < self->fold; i++)
    {
      if (dh_heap_type_tree_row (self, above)->type == type)
        return above;
      above = dh_heap_type_tree_row (self, above)->parent;
    }
  g_array_append_val (self->rows, row);
  return self->rows->len - 1;
}

guint32
dh_heap_type_tree_step (DhHeapTypeTree *self, guint32 parent, guint32 type)
{
  Step step = { parent, type, 0 };
  Step *recent = &self->recent_steps[hash_step (&step) % N_RECENT_STEPS];

  if (recent->row != 0 && equal_steps (recent, &step))
    return recent->row;

  step.row = dh_heap_type_tree_find (self, parent, type);
  if (step.row == DH_HEAP_NONE)
    {
      step.row = fold_or_add_row (self, parent, type);
      g_hash_table_add (self->steps, g_memdup2 (&step, sizeof step));
    }
  *recent = step;
  return step.row;
}

DhHeapTypeTree *
dh_heap_type_tree_new_dominators (const DhHeapGraph *graph, const DhHeapDominators *dominators)
{
  DhHeapTypeTree *self = dh_heap_type_tree_new (1);
  g_autofree guint32 *rows = DH_HEAP_ZEROS (guint32, dominators->n_places);

  dh_heap_type_tree_row (self, 0)->total_bytes = dominators->retained[0];
  for (guint32 place = 1; place < dominators->n_places; place++)
    {
      guint32 node = dominators->nodes[place], parent = rows[dominators->parents[place]];
      DhHeapTypeRow *row;

      if (parent == DH_HEAP_NONE || dh_heap_type_tree_row (self, parent)->depth == MAX_DOMINATOR_DEPTH ||
          dominators->retained[place] == 0)
        {
          rows[place] = DH_HEAP_NONE;
          continue;
        }

      rows[place] = dh_heap_type_tree_step (self, parent, graph->node_types[node]);
      row = dh_heap_type_tree_row (self, rows[place]);
      row->count++;
      row->bytes += dh_heap_graph_size_of (graph, node);
      if (rows[place] != parent)
        row->total_bytes += dominators->retained[place];
    }
  return self;
}

static int
compare_rows (gconstpointer a, gconstpointer b, gpointer tree)
{
  const DhHeapTypeRow *x = dh_heap_type_tree_row (tree, *(const guint32 *) a);
  const DhHeapTypeRow *y = dh_heap_type_tree_row (tree, *(const guint32 *) b);

  if (x->parent != y->parent)
    return x->parent < y->parent ? -1 : 1;
  return (x->total_bytes < y->total_bytes) - (x->total_bytes > y->total_bytes);
}

DhHeapTypeChildren *
dh_heap_type_children_new (const DhHeapTypeTree *tree)
{
  DhHeapTypeChildren *self = g_new0 (DhHeapTypeChildren, 1);
  guint32 n_rows = tree->rows->len;

  self->firsts = g_new0 (guint32, n_rows + 1);
  self->rows = g_new (guint32, n_rows);
  for (guint32 row = 1; row < n_rows; row++)
    {
      self->rows[row - 1] = row;
      self->firsts[dh_heap_type_tree_row (tree, row)->parent + 1]++;
    }
  for (guint32 row = 0; row < n_rows; row++)
    self->firsts[row + 1] += self->firsts[row];
  g_qsort_with_data (self->rows, n_rows - 1, sizeof (guint32), compare_rows, (gpointer) tree);
  return self;
}

void
dh_heap_type_children_free (DhHeapTypeChildren *self)
{
  g_free (self->firsts);
  g_free (self->rows);
  g_free (self);
}
