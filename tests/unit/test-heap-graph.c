/* Dominators and paths against brute force, on seeded random graphs and on the shapes that hurt. */

#include "diaghost/heap/dh-heap-builder.h"
#include "diaghost/heap/dh-heap-paths.h"
#include "diaghost/heap/dh-heap-type-name.h"

#define N_TYPES 5

static guint64
address_of (guint32 object)
{
  return 0x10000 + 0x100 * (guint64) object;
}

/* Objects come in a shuffled order, as nothing promises another. */
static DhHeapGraph *
make_random_graph (GRand *random)
{
  g_autoptr (DhHeapBuilder) builder = dh_heap_builder_new (DH_HEAP_WHOLE_GRAPH);
  int n = g_rand_int_range (random, 1, 120), density = g_rand_int_range (random, 2, 7);
  int reach = g_rand_boolean (random) ? n : 4;
  int percent_fresh = 45 * g_rand_int_range (random, 0, 3); /* references to objects that have no other */
  guint32 n_held = 0;
  g_autofree guint32 *order = g_new (guint32, n);

  for (int i = 0; i < n; i++)
    {
      int other = g_rand_int_range (random, 0, i + 1);

      order[i] = other < i ? order[other] : 0;
      order[other] = i;
    }
  for (int i = 0; i < n; i++)
    {
      int n_references = g_rand_int_range (random, 0, density);

      dh_heap_builder_add_object (
          builder, address_of (order[i]), g_rand_int_range (random, 24, 256),
          dh_heap_builder_intern_type (builder, g_rand_int_range (random, 1, N_TYPES + 1)), n_references);
      while (n_references-- > 0)
        dh_heap_builder_add_reference (
            builder, address_of (g_rand_int_range (random, 0, 100) < percent_fresh
                                     ? n_held++ % n
                                     : (order[i] + n - 1 + g_rand_int_range (random, 0, reach)) % n));
    }
  for (int i = g_rand_int_range (random, 0, 5); i > 0; i--)
    dh_heap_builder_add_root (builder, DH_HEAP_ROOT_STATIC, "root",
                              address_of (g_rand_int_range (random, 0, n)) + 8, 0);
  for (int i = g_rand_int_range (random, 0, 3); i > 0; i--)
    dh_heap_builder_add_dependent (builder, address_of (g_rand_int_range (random, 0, n)),
                                   address_of (g_rand_int_range (random, 0, n)));
  return dh_heap_builder_finish (builder, NULL);
}

static void
mark (const DhHeapGraph *graph, guint32 node, guint32 removed, guint8 *reached)
{
  if (node == removed || reached[node])
    return;
  reached[node] = TRUE;
  for (guint32 edge = graph->first_edges[node]; edge < graph->first_edges[node + 1]; edge++)
    mark (graph, graph->edges[edge], removed, reached);
}

static guint8 *
reach_without (const DhHeapGraph *graph, guint32 removed)
{
  guint8 *reached = g_new0 (guint8, graph->n_nodes);

  mark (graph, graph->top, removed, reached);
  return reached;
}

/* An object retains what would die with it, and a type what would die with any one of its objects. */
static void
check_retained (const DhHeapGraph *graph)
{
  g_autoptr (DhHeapDominators) dominators = dh_heap_dominators_new (graph);
  g_autofree guint8 *live = reach_without (graph, DH_HEAP_NONE);
  g_autofree guint8 *held = g_new0 (guint8, (gsize) graph->types->len * graph->n_nodes);
  gboolean all_live = dominators->first_unreachable + 1 == graph->n_nodes;

  dh_heap_dominators_sum_objects (dominators, graph);
  g_assert_cmpuint (dominators->n_places, ==, graph->n_nodes);
  for (guint32 node = 0; node < graph->n_nodes; node++)
    {
      g_autofree guint8 *left = reach_without (graph, node);
      guint32 place = dh_heap_dominators_find (dominators, node);
      guint64 freed = 0;

      g_assert_cmpint (place < dominators->first_unreachable, ==, live[node]);
      for (guint32 other = 0; other < graph->n_nodes; other++)
        if (live[other] && !left[other])
          {
            freed += dh_heap_graph_size_of (graph, other);
            held[graph->node_types[node] * graph->n_nodes + other] = TRUE;
          }
      g_assert_true (place == 0 || dominators->parents[place] < place);
      if (live[node] && node != graph->top)
        g_assert_cmpuint (dominators->retained[place], ==, freed);
    }

  for (guint32 type = 0; type < graph->types->len; type++)
    {
      guint64 freed = 0;

      for (guint32 node = 0; node < graph->n_nodes; node++)
        freed += held[type * graph->n_nodes + node] ? dh_heap_graph_size_of (graph, node) : 0;
      if (all_live)
        g_assert_cmpuint (dominators->type_retained[type], ==, freed);
      g_assert_cmpuint (dominators->type_retained[type], >=,
                        MAX (freed, dh_heap_graph_type (graph, type)->bytes));
    }
}

static gboolean
has_reference (const DhHeapGraph *graph, guint32 from_type, guint32 to_type)
{
  for (guint32 node = 0; node < graph->n_nodes; node++)
    for (guint32 edge = graph->first_edges[node]; edge < graph->first_edges[node + 1]; edge++)
      if (graph->node_types[node] == from_type && graph->node_types[graph->edges[edge]] == to_type)
        return TRUE;
  return FALSE;
}

/* Every step is a reference that exists, and every leaf a root. Returns the leaves' count. */
static guint64
check_page (const DhHeapGraph *graph, DhHeapPathPage page)
{
  g_autoptr (DhHeapTypeTree) tree = page.tree;
  g_autoptr (DhHeapTypeChildren) children = dh_heap_type_children_new (tree);
  guint64 count = 0;

  for (guint32 i = 2; i < tree->rows->len; i++)
    {
      const DhHeapTypeRow *row = dh_heap_type_tree_row (tree, i);
      DhHeapKind kind = dh_heap_graph_type (graph, row->type)->kind;

      g_assert_cmpint (children->firsts[i] == children->firsts[i + 1], ==, dh_heap_kind_is_root (kind));
      g_assert_true (kind == DH_HEAP_UNREACHABLE ||
                     has_reference (graph, row->type, dh_heap_type_tree_row (tree, row->parent)->type));
      count += dh_heap_kind_is_root (kind) ? row->count : 0;
    }
  return count;
}

static void
check_paths (const DhHeapGraph *graph)
{
  g_autoptr (DhHeapTypeTree) paths = dh_heap_paths_new (graph);
  g_autoptr (DhFlowGraph) referrers = dh_heap_referrers_new (graph);
  guint64 n_roots = 0;

  for (guint32 type = 0; type < graph->types->len; type++)
    if (dh_heap_type_has_objects (dh_heap_graph_type (graph, type)))
      g_assert_cmpuint (check_page (graph, dh_heap_paths_of_type (paths, type, 0, G_MAXINT)), ==,
                        dh_heap_graph_type (graph, type)->count);

  for (guint32 node = 0; node < graph->n_nodes; node++)
    if (dh_heap_graph_type_of (graph, node)->kind == DH_HEAP_ROOT_STATIC)
      {
        g_autofree guint8 *reached = g_new0 (guint8, graph->n_nodes);

        mark (graph, node, DH_HEAP_NONE, reached);
        n_roots += reached[0];
      }
  g_assert_cmpuint (check_page (graph, dh_heap_paths_of_object (graph, referrers, 0, 0, G_MAXINT)), ==,
                    MAX (n_roots, 1));
}

static void
test_random_graphs (void)
{
  for (guint32 seed = 0; seed < 3000; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (DhHeapGraph) graph = make_random_graph (random);

      check_retained (graph);
      check_paths (graph);
    }
}

/* A long list whose items are also in an array, as in a cache: deep, and quadratic for some algorithms. */
static void
test_long_list (gconstpointer n_copies)
{
  const guint32 n = 500000, n_slots = n * GPOINTER_TO_UINT (n_copies);
  g_autoptr (DhHeapBuilder) builder = dh_heap_builder_new (DH_HEAP_WHOLE_GRAPH);
  guint32 link = dh_heap_builder_intern_type (builder, 1), item = dh_heap_builder_intern_type (builder, 2);
  g_autoptr (DhHeapDominators) dominators = NULL;
  g_autoptr (DhHeapTypeTree) tree = NULL;
  g_autoptr (DhHeapGraph) graph = NULL;

  for (guint32 i = 0; i < n; i++)
    {
      dh_heap_builder_add_object (builder, address_of (2 * i), 32, link, 2);
      dh_heap_builder_add_reference (builder, address_of (2 * i + 2));
      dh_heap_builder_add_reference (builder, address_of (2 * i + 1));
      dh_heap_builder_add_object (builder, address_of (2 * i + 1), 24, item, 0);
    }
  dh_heap_builder_add_object (builder, address_of (3 * n), 8 * n, dh_heap_builder_intern_type (builder, 3),
                              n_slots);
  for (guint32 i = 0; i < n_slots; i++)
    dh_heap_builder_add_reference (builder, address_of (2 * (i % n) + 1));
  dh_heap_builder_add_root (builder, DH_HEAP_ROOT_STATIC, "list", address_of (0), 0);
  dh_heap_builder_add_root (builder, DH_HEAP_ROOT_STATIC, "array", address_of (3 * n), 0);

  graph = dh_heap_builder_finish (builder, NULL);
  dominators = dh_heap_dominators_new (graph);
  dh_heap_dominators_sum_objects (dominators, graph);
  tree = dh_heap_type_tree_new_dominators (graph, dominators);
  g_assert_cmpuint (dominators->type_retained[link], ==, 32 * n);
  g_assert_cmpuint (dominators->type_retained[item], ==, 24 * n);
  g_assert_cmpuint (tree->rows->len, ==, 6);
}

static void
test_missing_references_are_an_error (void)
{
  g_autoptr (DhHeapBuilder) builder = dh_heap_builder_new (DH_HEAP_WHOLE_GRAPH);
  g_autoptr (GError) error = NULL;

  dh_heap_builder_add_object (builder, address_of (0), 24, dh_heap_builder_intern_type (builder, 1), 2);
  dh_heap_builder_add_reference (builder, address_of (0));
  g_assert_null (dh_heap_builder_finish (builder, &error));
  g_assert_nonnull (strstr (error->message, "incomplete"));
}

static void
test_type_names (void)
{
  static const char *const cases[][2] = {
    { "System.Int32[,][]", "System.Int32[,][]" },
    { "List`1[Shop.Order][]", "List<Shop.Order>[]" },
    { "Map`2+Entry[[System.Int32, core],[List`1[[A[], app]], core]][]",
      "Map+Entry<System.Int32, List<A[]>>[]" },
    { "Map`2[A[],List`1[B]]", "Map<A[], List<B>>" },
    { "]odd[", "]odd[" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *name = dh_heap_type_name_tidy (cases[i][0]);

      g_assert_cmpstr (name, ==, cases[i][1]);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/heap/random-graphs", test_random_graphs);
  g_test_add_data_func ("/heap/long-list/sparse", GUINT_TO_POINTER (1), test_long_list);
  g_test_add_data_func ("/heap/long-list/dense", GUINT_TO_POINTER (2), test_long_list);
  g_test_add_func ("/heap/missing-references", test_missing_references_are_an_error);
  g_test_add_func ("/heap/type-names", test_type_names);
  return g_test_run ();
}
