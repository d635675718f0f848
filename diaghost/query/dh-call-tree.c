#include "diaghost/query/dh-call-tree.h"

#include "base/dh-error.h"
#include "base/dh-memory.h"
#include "diaghost/query/dh-stacks.h"

/* The first node made: where stacks go of which nothing is shown. */
#define EXTERNAL_NODE 1

/* The nodes of all of a session's snapshots, which is what keeps their ids. */
typedef struct
{
  GMutex lock;
  DhTrie nodes;
} Lineage;

typedef struct _DhTreeShape
{
  DhArray nodes;
  guint32 *node_of_stack;
  /* Under "just my code" a node merges several of the whole tree, and takes the id of the first. */
  DhArray ids;
  guint32 *node_of_id;
  guint32 n_ids;
} Shape;

static gpointer
lineage_new (gpointer data, GError **error)
{
  Lineage *self = g_new0 (Lineage, 1);

  dh_trie_init (&self->nodes);
  dh_trie_child (&self->nodes, 0, DH_FUNCTION_EXTERNAL);
  return self;
}

static void
lineage_free (gpointer data)
{
  Lineage *self = data;

  dh_trie_clear (&self->nodes);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static void
shape_free (gpointer data)
{
  Shape *self = data;

  dh_array_clear (&self->nodes);
  dh_array_clear (&self->ids);
  g_free (self->node_of_stack);
  g_free (self->node_of_id);
  g_free (self);
}

static gpointer
make_whole_shape (gpointer data, GError **error)
{
  const DhProfile *profile = data;
  Lineage *lineage = dh_memo_get (profile->lineage, "call tree", lineage_new, NULL, lineage_free, NULL);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lineage->lock);
  Shape *self = g_new0 (Shape, 1);

  self->node_of_stack = g_new0 (guint32, profile->n_stacks);
  for (guint32 stack = 1; stack < profile->n_stacks; stack++)
    {
      guint32 frame = profile->stacks[stack].key, node = self->node_of_stack[profile->stacks[stack].parent];
      guint32 replaced = dh_profile_replaced_function (profile, frame);
      guint n_places;
      const DhPlace *places = dh_profile_places (profile, frame, &n_places);

      if (replaced != G_MAXUINT32 && node != 0 &&
          ((DhNode *) lineage->nodes.nodes.items.data)[node].key == replaced)
        n_places--;
      while (n_places-- > 0)
        node = dh_trie_child (&lineage->nodes, node, places[n_places].function);
      self->node_of_stack[stack] = node;
    }
  self->nodes = dh_array_snapshot (&lineage->nodes.nodes.items);
  self->n_ids = self->nodes.len;
  return self;
}

static const Shape *
get_whole_shape (DhProfile *profile)
{
  return dh_memo_get (profile->memo, "whole tree", make_whole_shape, profile, shape_free, NULL);
}

static gpointer
make_user_shape (gpointer data, GError **error)
{
  DhProfile *profile = data;
  const Shape *whole = get_whole_shape (profile);
  const DhNode *nodes = whole->nodes.data;
  const guint8 *shown = dh_shown_functions (profile);
  Shape *self = g_new0 (Shape, 1);
  g_auto (DhTrie) folded = { 0 };

  dh_trie_init (&folded);
  self->ids = DH_ARRAY_OF (guint32);
  dh_array_fill_to (&self->ids, 1);
  self->n_ids = whole->n_ids;
  self->node_of_id = g_new0 (guint32, self->n_ids);
  for (guint32 id = 1; id < self->n_ids; id++)
    {
      guint32 node = self->node_of_id[nodes[id].parent];

      /* A later snapshot may have added nodes for functions that this one lacks. */
      if (nodes[id].key < profile->n_functions && shown[nodes[id].key])
        node = dh_trie_child (&folded, node, nodes[id].key);
      if (node == self->ids.len)
        *(guint32 *) dh_array_extend (&self->ids, 1) = id;
      self->node_of_id[id] = node;
    }
  self->node_of_stack = g_new (guint32, profile->n_stacks);
  for (guint32 stack = 0; stack < profile->n_stacks; stack++)
    self->node_of_stack[stack] = self->node_of_id[whole->node_of_stack[stack]];
  self->nodes = dh_array_snapshot (&folded.nodes.items);
  return self;
}

/* Nodes without weight in or below them stay unlinked. */
static void
link_children (DhCallTree *self)
{
  self->first_child = dh_new0_populated (guint32, self->n_nodes);
  self->next_sibling = dh_new0_populated (guint32, self->n_nodes);
  for (guint32 child = self->n_nodes - 1; child > 0; child--)
    if (self->total[child] != 0 || self->self[child] != 0 || self->first_child[child] != 0)
      {
        self->next_sibling[child] = self->first_child[self->nodes[child].parent];
        self->first_child[self->nodes[child].parent] = child;
      }
}

static gpointer
make_call_tree (gpointer data, GError **error)
{
  const DhWeights *weights = data;
  DhProfile *profile = weights->profile;
  const Shape *shape = weights->just_my_code ? dh_memo_get (profile->memo, "user tree", make_user_shape,
                                                            profile, shape_free, NULL)
                                             : get_whole_shape (profile);
  DhCallTree *self = g_new (DhCallTree, 1);

  *self = (DhCallTree){
    profile, shape->nodes.data, shape->nodes.len, dh_new0_populated (double, shape->nodes.len), NULL, shape
  };
  self->total = dh_new0_populated (double, self->n_nodes);
  for (guint32 stack = 0; stack < profile->n_stacks; stack++)
    {
      double weight = dh_weights_get_self (weights, stack);
      guint32 node = MAX (shape->node_of_stack[stack], EXTERNAL_NODE);

      if (weight != 0)
        self->total[node] = self->self[node] += weight;
    }
  dh_roll_up (self->nodes, self->n_nodes, self->total);
  link_children (self);
  return self;
}

static void
call_tree_free (gpointer data)
{
  DhCallTree *self = data;

  g_free (self->self);
  g_free (self->total);
  g_free (self->first_child);
  g_free (self->next_sibling);
  g_free (self);
}

const DhCallTree *
dh_call_tree (const DhWeights *weights)
{
  return dh_memo_get (weights->memo, "call tree", make_call_tree, (gpointer) weights, call_tree_free, NULL);
}

guint32
dh_call_tree_get_id (const DhCallTree *self, guint32 node)
{
  return self->shape->node_of_id != NULL ? ((guint32 *) self->shape->ids.data)[node] : node;
}

gboolean
dh_call_tree_find (const DhCallTree *self, guint32 id, guint32 *out_node, GError **error)
{
  if (id < self->shape->n_ids)
    *out_node = self->shape->node_of_id != NULL ? self->shape->node_of_id[id] : id;
  return (id < self->shape->n_ids && self->nodes[*out_node].key < self->profile->n_functions) ||
         dh_fail (error, DH_ERROR_UNKNOWN_ID, "The call tree has no such node: take an id from its rows");
}

static int
heaviest_first (gconstpointer a, gconstpointer b, gpointer totals)
{
  double left = ((double *) totals)[*(const guint32 *) a], right = ((double *) totals)[*(const guint32 *) b];

  return (left < right) - (left > right);
}

GArray *
dh_call_tree_list_children (const DhCallTree *self, guint32 node)
{
  GArray *children = g_array_new (FALSE, FALSE, sizeof (guint32));

  for (guint32 child = self->first_child[node]; child != 0; child = self->next_sibling[child])
    g_array_append_val (children, child);
  g_array_sort_with_data (children, heaviest_first, self->total);
  return children;
}

guint
dh_call_tree_count_children (const DhCallTree *self, guint32 node)
{
  guint count = 0;

  for (guint32 child = self->first_child[node]; child != 0; child = self->next_sibling[child])
    count++;
  return count;
}

guint32
dh_call_tree_get_hot_child (const DhCallTree *self, guint32 node)
{
  guint32 heaviest = self->first_child[node];

  for (guint32 child = heaviest; child != 0; child = self->next_sibling[child])
    if (self->total[child] > self->total[heaviest])
      heaviest = child;
  return self->total[heaviest] >= self->self[node] ? heaviest : 0;
}

static gpointer
order_nodes (gpointer data, GError **error)
{
  return dh_preorder (((DhCallTree *) data)->nodes, ((DhCallTree *) data)->n_nodes);
}

const DhVisit *
dh_call_tree_get_order (const DhCallTree *self)
{
  return dh_memo_get (self->profile->memo,
                      self->shape->node_of_id != NULL ? "user tree order" : "whole tree order", order_nodes,
                      (gpointer) self, g_free, NULL);
}
