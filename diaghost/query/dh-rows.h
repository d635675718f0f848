/* The stack views. Each returns a GArray of DhRow, parents first. */
#pragma once

#include "diaghost/query/dh-call-tree.h"

typedef struct
{
  guint32 id;     /* a node of the view's tree; in a list, the function */
  guint32 parent; /* 0 for a root */
  guint32 function;
  guint32 depth;
  guint32 n_children;
  gboolean hot;
  double self, total;
  double start; /* of a bar, as a weight */
  guint32 node; /* of a bar, in the DhCallTree */
} DhRow;

/* One page of the children of the node `id`, and how many there are. With id 0, the roots, and below them the
 * first page of each node on the hot path. */
GArray *dh_rows_top_down (const DhCallTree *tree, guint32 id, DhPaging paging, guint *out_count,
                          GError **error);

/* The same inverted: a root is where samples ended, with their weight as both self and total, and a child is
 * a caller, with the part of that weight that came through it. */
GArray *dh_rows_bottom_up (const DhCallTree *tree, guint32 id, DhPaging paging, guint *out_count,
                           GError **error);

/* The hot path opens only so far, so that a reply stays small. */
#define DH_MAX_HOT_PATH_ROWS 10000

/* The functions with any weight, the most self weight first. With `search`, those whose name or module
 * contains it, and after them those whose name has its letters in order. */
GArray *dh_rows_functions (const DhWeights *weights, const char *search);

typedef enum
{
  DH_ORDER_SELF,
  DH_ORDER_TOTAL,
  DH_ORDER_NAME,
} DhRowOrder;

void dh_rows_sort (GArray *rows, const DhProfile *profile, DhRowOrder by, gboolean descending);

/* Who calls `function`, or whom it calls, the heaviest first. `self` is that of the callee in each pair. */
GArray *dh_rows_neighbours (const DhCallTree *tree, guint32 function, gboolean callers);

typedef struct
{
  guint32 id;      /* the node to show alone, or 0 */
  double from, to; /* the part of its width on screen, from 0 to 1 */
  double width_px;
} DhFlameWindow;

/* The bars that are on screen and a pixel wide at least. */
GArray *dh_rows_flame (const DhCallTree *tree, const DhFlameWindow *window, GError **error);

/* A GCompareFunc for rows. */
int dh_row_compare_totals (gconstpointer a, gconstpointer b);
