#include "diaghost/query/dh-rows.h"

#include <string.h>

#include "diaghost/query/dh-search.h"
#include "diaghost/query/dh-tally.h"

static DhRow
row_of (guint32 function, const DhAmount *amount)
{
  return (DhRow){ .id = function, .function = function, .self = amount->self, .total = amount->total };
}

GArray *
dh_rows_functions (const DhWeights *weights, const char *search)
{
  const DhTally *tally = dh_tally (weights, DH_BY_FUNCTION);
  g_auto (DhSearch) wanted = dh_search_new (search != NULL ? search : "");
  g_autoptr (GArray) ranked = NULL;
  g_autoptr (GArray) loose = g_array_new (FALSE, FALSE, sizeof (DhRow));
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (DhRow));

  ranked = dh_tally_rank (tally);
  for (guint i = 0; i < ranked->len; i++)
    {
      guint32 function = g_array_index (ranked, guint32, i);
      const char *name = dh_profile_function_name (weights->profile, function);
      DhRow row = row_of (function, &tally->amounts[function]);

      if (dh_search_is_in (&wanted, name) ||
          dh_search_is_in (&wanted, dh_profile_module_name (weights->profile, function)))
        g_array_append_val (rows, row);
      else if (dh_search_is_scattered_in (&wanted, name))
        g_array_append_val (loose, row);
    }
  return g_array_append_vals (rows, loose->data, loose->len);
}

typedef struct
{
  const DhProfile *profile;
  DhRowOrder by;
  int sign;
} Order;

static int
compare_rows (gconstpointer a, gconstpointer b, gpointer data)
{
  const DhRow *left = a, *right = b;
  const Order *order = data;
  double gap = order->by == DH_ORDER_SELF ? left->self - right->self : left->total - right->total;

  if (order->by == DH_ORDER_NAME)
    gap = g_ascii_strcasecmp (dh_profile_function_name (order->profile, left->function),
                              dh_profile_function_name (order->profile, right->function));
  return order->sign * ((gap > 0) - (gap < 0));
}

void
dh_rows_sort (GArray *rows, const DhProfile *profile, DhRowOrder by, gboolean descending)
{
  g_array_sort_with_data (rows, compare_rows, &(Order){ profile, by, descending ? -1 : 1 });
}

GArray *
dh_rows_neighbours (const DhCallTree *tree, guint32 function, gboolean callers)
{
  const DhVisit *order = dh_call_tree_get_order (tree);
  g_autofree DhAmount *amounts = g_new0 (DhAmount, tree->profile->n_functions);
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (DhRow));

  for (guint32 position = 1; position < tree->n_nodes; position++)
    {
      guint32 node = order[position].node, parent = tree->nodes[node].parent;
      guint32 callee = tree->nodes[node].key, caller = tree->nodes[parent].key;

      if (parent == 0 || (callers ? callee : caller) != function || tree->total[node] == 0)
        continue;
      amounts[callers ? caller : callee].self += tree->self[node];
      dh_amount_add_once (&amounts[callers ? caller : callee], order, position, tree->total[node]);
    }
  for (guint32 neighbour = 0; neighbour < tree->profile->n_functions; neighbour++)
    if (amounts[neighbour].total != 0)
      g_array_append_vals (rows, (DhRow[]){ row_of (neighbour, &amounts[neighbour]) }, 1);
  g_array_sort (rows, dh_row_compare_totals);
  return rows;
}
