/* Reads a heap snapshot, a .gcdump or a core dump, and derives every view of what opens.
 * `PYTHONPATH=tests python3 -m support.heap_files FOLDER` writes seeds.
 *
 * A real dump needs the runtime's library and a hundred megabytes. So a core here also holds, at a fixed
 * offset, the layout that the library would have found, which the host must not trust either. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/dh-reader.h"
#include "diaghost/heap/dh-heap-census.h"
#include "diaghost/heap/dh-heap-growth.h"
#include "diaghost/heap/dh-heap.h"
#include "diaghost/heap/dump/dh-dump-values.h"
#include "diaghost/heap/inspections/dh-heap-inspections.h"

#define LAYOUT_OFFSET 2048
#define MAX_QUERIES 12

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static void
query_paths (const DhHeapGraph *graph)
{
  g_autoptr (DhHeapTypeTree) paths = dh_heap_paths_new (graph);
  g_autoptr (DhFlowGraph) referrers = dh_heap_referrers_new (graph);

  for (guint32 node = 0; node < MIN (graph->n_nodes, MAX_QUERIES); node++)
    if (dh_heap_graph_type_of (graph, node)->kind == DH_HEAP_OBJECT)
      {
        dh_heap_type_tree_free (dh_heap_paths_of_type (paths, graph->node_types[node], node % 2, 2).tree);
        dh_heap_type_tree_free (dh_heap_paths_of_object (graph, referrers, node, 0, 2).tree);
      }
}

static void
check_dominators (const DhHeapGraph *graph, const DhHeapDominators *dominators)
{
  guint64 bytes = 0;

  g_assert_cmpuint (dominators->n_places, ==, graph->n_nodes);
  for (guint32 type = 0; type < graph->types->len; type++)
    {
      bytes += dh_heap_graph_type (graph, type)->bytes;
      g_assert_cmpuint (dominators->type_retained[type], >=, dh_heap_graph_type (graph, type)->bytes);
    }
  g_assert_cmpuint (dominators->retained[0], ==, bytes);
}

static void
query_census (const DhHeapGraph *graph)
{
  g_autoptr (GBytes) packed = dh_heap_census_pack (graph);
  g_autoptr (DhHeapGraph) census = dh_heap_census_unpack (packed);

  g_assert_cmpuint (census->types->len, ==, graph->types->len);
  g_array_unref (dh_heap_compare (census, graph, FALSE));
}

static void
query_graph (const DhHeapGraph *graph, const DhDump *dump)
{
  g_autoptr (DhHeapDominators) dominators = dh_heap_dominators_new (graph);
  g_autoptr (DhHeapTypeTree) tree = NULL;

  dh_heap_dominators_sum_objects (dominators, graph);
  check_dominators (graph, dominators);
  tree = dh_heap_type_tree_new_dominators (graph, dominators);
  dh_heap_type_children_free (dh_heap_type_children_new (tree));
  g_array_unref (dh_heap_inspect (graph, dominators, dump));
  query_paths (graph);
  query_census (graph);
}

static void
query_values (const DhHeapGraph *graph, const DhDump *dump)
{
  DhDumpObject object;
  guint64 count;

  for (guint i = 0; i < dump->statics->len; i++)
    g_array_unref (dh_dump_list_static (dump, &g_array_index (dump->statics, DhDumpStatic, i)));
  for (guint32 node = 0; node < MIN (graph->n_nodes, MAX_QUERIES); node++)
    if (dh_dump_get_object (dump, graph->addresses[node], &object))
      {
        guint64 target = graph->addresses[(node + 1) % graph->n_nodes];

        g_free (dh_dump_dup_value (dump, &object, 10));
        g_array_unref (dh_dump_list_members (dump, &object, node % 2, 4, &count));
        g_free (dh_dump_dup_member_name (dump, &object, dh_dump_find_reference (&object, target, 0)));
      }
}

/* Numbers are varints, texts end with a zero, and an array starts with its length. */
static GVariant *
read_value (DhReader *input, const GVariantType *type)
{
  GVariantBuilder items;

  switch (*g_variant_type_peek_string (type))
    {
    case 't':
      return g_variant_new_uint64 (dh_reader_varint (input));
    case 'u':
      return g_variant_new_uint32 (dh_reader_varint (input));
    case 'y':
      return g_variant_new_byte (dh_reader_u8 (input));
    case 'b':
      return g_variant_new_boolean (dh_reader_u8 (input) != 0);
    case 's':
      return g_variant_new_take_string (g_utf8_make_valid (dh_reader_string (input), -1));
    default:
      g_variant_builder_init (&items, type);
    }
  if (g_variant_type_is_array (type))
    for (guint n = dh_reader_u8 (input) % 16; n > 0; n--)
      g_variant_builder_add_value (&items, read_value (input, g_variant_type_element (type)));
  else
    for (type = g_variant_type_first (type); type != NULL; type = g_variant_type_next (type))
      g_variant_builder_add_value (&items, read_value (input, type));
  return g_variant_builder_end (&items);
}

static void
read_core (const char *path, DhReader input)
{
  DhCore *core = dh_core_open (path, NULL);
  g_autoptr (GVariant) layout = NULL;
  g_autoptr (GBytes) bytes = NULL;
  g_autoptr (DhDump) dump = NULL;
  g_autoptr (DhHeapGraph) graph = NULL;

  if (core == NULL)
    return;
  dh_reader_seek (&input, LAYOUT_OFFSET);
  layout = g_variant_ref_sink (read_value (&input, G_VARIANT_TYPE (DH_DUMP_LAYOUT)));
  dump = dh_dump_new (core, bytes = g_variant_get_data_as_bytes (layout));
  if ((graph = dh_dump_build_graph (dump, NULL, NULL)) == NULL)
    return;
  query_graph (graph, dump);
  query_values (graph, dump);
}

/* Behind gzip or a byte order mark there might be a core, for which a child process would be started. */
static gboolean
is_wrapped (const guint8 *data, size_t size)
{
  return size > 0 && (data[0] == 0x1f || data[0] >= 0xef);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  int fd = memfd_create ("input", MFD_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);
  g_autoptr (DhHeap) heap = NULL;

  g_assert_cmpint (write (fd, data, size), ==, size);
  if (dh_core_sniff (data, size))
    read_core (path, dh_reader_new (data, size));
  else if (!is_wrapped (data, size) && (heap = dh_heap_open (path, NULL, NULL)) != NULL)
    query_graph (dh_heap_get_graph (heap), NULL);
  dh_heap_forget (path);
  close (fd);
  return 0;
}
