/* A tree of nodes merged by type: two nodes fall in one row when their types match all the way up.
 *
 *   static Cache - Dictionary - Entry[] - Order, Order, Order     becomes
 *   static Cache - Dictionary - Entry[] - Order x 3
 *
 * Dominators and paths to roots are both shown this way, since no one reads millions of objects. */
#pragma once

#include "diaghost/heap/dh-heap-dominators.h"

typedef struct
{
  guint32 parent; /* an earlier row; row 0 stands above all, and has no type */
  guint32 type;
  guint32 depth;
  guint32 count;
  guint64 bytes;
  guint64 total_bytes; /* with the rows below */
} DhHeapTypeRow;

typedef struct
{
  GArray *rows; /* DhHeapTypeRow */

  /*< private >*/
  guint fold;
  GHashTable *steps;
  struct _DhHeapTypeStep *recent_steps;
} DhHeapTypeTree;

/* A type that is among the nearest `fold` rows of its path goes back to that row. So 1 makes a single row of
 * a linked list, and more also shortens a chain that alternates between types. */
DhHeapTypeTree *dh_heap_type_tree_new (guint fold);
void dh_heap_type_tree_free (DhHeapTypeTree *self);

/* The row for a node of this type below a node of the row parent. */
guint32 dh_heap_type_tree_step (DhHeapTypeTree *self, guint32 parent, guint32 type);

/* The same if that row exists, else DH_HEAP_NONE. */
guint32 dh_heap_type_tree_find (const DhHeapTypeTree *self, guint32 parent, guint32 type);

/* The dominator tree. A row's total is what its objects retain. */
DhHeapTypeTree *dh_heap_type_tree_new_dominators (const DhHeapGraph *graph,
                                                  const DhHeapDominators *dominators);

/* The rows of a tree grouped by parent, the largest total first. */
typedef struct
{
  guint32 *firsts; /* row i's children are rows[firsts[i] .. firsts[i + 1]) */
  guint32 *rows;
} DhHeapTypeChildren;

DhHeapTypeChildren *dh_heap_type_children_new (const DhHeapTypeTree *tree);
void dh_heap_type_children_free (DhHeapTypeChildren *self);

static inline DhHeapTypeRow *
dh_heap_type_tree_row (const DhHeapTypeTree *self, guint32 row)
{
  return &g_array_index (self->rows, DhHeapTypeRow, row);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapTypeTree, dh_heap_type_tree_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHeapTypeChildren, dh_heap_type_children_free)
