/* The tree of calls by function, weighed under one filter. A node's id never changes within a session: not
 * with the filter, nor as the session grows, nor when names arrive. */
#pragma once

#include "diaghost/query/dh-weights.h"

typedef struct
{
  DhProfile *profile;  /* not owned */
  const DhNode *nodes; /* the key is the function; node 0 is above the roots */
  guint32 n_nodes;
  double *self, *total;

  /*< private >*/
  const struct _DhTreeShape *shape;
  guint32 *first_child, *next_sibling;
} DhCallTree;

/* It lives as long as the weights. */
const DhCallTree *dh_call_tree (const DhWeights *weights);

/* The id by which clients know a node, and back. */
guint32 dh_call_tree_get_id (const DhCallTree *self, guint32 node);
gboolean dh_call_tree_find (const DhCallTree *self, guint32 id, guint32 *out_node, GError **error);

/* The children that have weight, the heaviest first, as guint32. */
GArray *dh_call_tree_list_children (const DhCallTree *self, guint32 node);
guint dh_call_tree_count_children (const DhCallTree *self, guint32 node);

/* The next node on the hot path, or 0 where a node's own work outweighs each of its calls. */
guint32 dh_call_tree_get_hot_child (const DhCallTree *self, guint32 node);

const DhVisit *dh_call_tree_get_order (const DhCallTree *self);
