/* Waste in the live objects of a dump: copies of strings, and arrays that are mostly empty. */

#include "base/dh-units.h"
#include "diaghost/heap/dump/dh-dump-values.h"
#include "diaghost/heap/inspections/dh-heap-findings.h"

#define MIN_WASTED_BYTES 4096
#define MIN_SPARSE_ARRAY_BYTES 512
#define MIN_EMPTY_SHARE 0.75
#define MAX_QUOTED_LENGTH 60

typedef struct
{
  const guint8 *text;
  guint32 n_bytes;
  guint32 node;
  guint64 hash;
} String;

static guint64
hash_bytes (const guint8 *data, gsize len)
{
  guint64 hash = len;

  for (gsize i = 0; i + 1 < len; i += 2)
    hash = (hash ^ (data[i] | data[i + 1] << 8)) * G_GUINT64_CONSTANT (0x100000001b3);
  return hash;
}

static int
compare_strings (gconstpointer a, gconstpointer b)
{
  const String *x = a, *y = b;

  if (x->hash != y->hash)
    return x->hash < y->hash ? -1 : 1;
  if (x->n_bytes != y->n_bytes)
    return x->n_bytes < y->n_bytes ? -1 : 1;
  return memcmp (x->text, y->text, x->n_bytes);
}

static void
report_duplicate_strings (GArray *findings, const DhHeapGraph *graph, const DhDump *dump, GArray *strings)
{
  g_autoptr (GArray) tallies = g_array_new (FALSE, FALSE, sizeof (DhHeapTally));

  g_array_sort (strings, compare_strings);
  for (guint first = 0, end; first < strings->len; first = end)
    {
      const String *string = &g_array_index (strings, String, first);
      DhHeapTally tally = { .example = string->node };

      for (end = first + 1; end < strings->len && compare_strings (string, string + (end - first)) == 0;)
        end++;
      tally.count = end - first;
      tally.bytes = (tally.count - 1) * dh_heap_graph_size_of (graph, string->node);
      if (tally.count > 1)
        g_array_append_val (tallies, tally);
    }

  for (gsize i = 0,
             n = dh_heap_tallies_select ((DhHeapTally *) tallies->data, tallies->len, MIN_WASTED_BYTES);
       i < n; i++)
    {
      const DhHeapTally *tally = &g_array_index (tallies, DhHeapTally, i);
      g_autofree char *text = NULL;
      DhDumpObject object;

      if (dh_dump_get_object (dump, graph->addresses[tally->example], &object) &&
          (text = dh_dump_dup_value (dump, &object, MAX_QUOTED_LENGTH)) != NULL)
        dh_heap_findings_add (findings, graph, "duplicateStrings", tally, "live copies of \"%s\". Share one.",
                              text);
    }
}

/* The bytes of the elements that are null or zero, if those are most of the array. */
static guint64
measure_emptiness (const guint8 *elements, guint64 n_bytes, guint32 element_size)
{
  guint64 n_empty = 0;

  for (guint64 at = 0; at + element_size <= n_bytes; at += element_size)
    {
      if (elements[at] == 0 && memcmp (elements + at, elements + at + 1, element_size - 1) == 0)
        n_empty += element_size;
      else if (at - n_empty > n_bytes * (1 - MIN_EMPTY_SHARE))
        return 0;
    }
  return n_empty >= n_bytes * MIN_EMPTY_SHARE ? n_empty : 0;
}

void
dh_heap_find_waste (GArray *findings, const DhHeapGraph *graph, const DhHeapDominators *dominators,
                    const DhDump *dump)
{
  g_autoptr (GArray) strings = g_array_new (FALSE, FALSE, sizeof (String));
  g_autofree DhHeapTally *tallies = g_new0 (DhHeapTally, graph->types->len);
  g_autofree const DhDumpType **types = g_new (const DhDumpType *, graph->types->len);

  for (guint32 type = 0; type < graph->types->len; type++)
    types[type] = dh_dump_find_type (dump, dh_heap_graph_type (graph, type)->runtime_id);

  for (guint32 place = 0; place < dominators->first_unreachable; place++)
    {
      guint32 node = dominators->nodes[place];
      const DhDumpType *type = types[graph->node_types[node]];
      const guint8 *elements;
      guint64 n_bytes, n_empty;
      DhDumpObject object;

      if (type == NULL || type->component_size == 0 ||
          (!dh_dump_type_is_string (type) && dh_heap_graph_size_of (graph, node) < MIN_SPARSE_ARRAY_BYTES) ||
          !dh_dump_get_object (dump, graph->addresses[node], &object))
        continue;
      elements = dh_dump_get_elements (&object, &n_bytes);
      if (dh_dump_type_is_string (type))
        g_array_append_vals (strings, &(String){ elements, n_bytes, node, hash_bytes (elements, n_bytes) },
                             1);
      else if ((n_empty = measure_emptiness (elements, n_bytes, type->component_size)) > 0)
        dh_heap_tally_add (&tallies[graph->node_types[node]], node, n_empty);
    }

  report_duplicate_strings (findings, graph, dump, strings);
  for (gsize i = 0, n = dh_heap_tallies_select (tallies, graph->types->len, MIN_WASTED_BYTES); i < n; i++)
    {
      g_autofree char *n_arrays =
          dh_format_quantity (dh_heap_graph_type_of (graph, tallies[i].example)->count, "count");

      dh_heap_findings_add (
          findings, graph, "sparseArrays", &tallies[i],
          "of %s arrays are at least %.0f %% null or zero. Start them smaller, or trim them.", n_arrays,
          100 * MIN_EMPTY_SHARE);
    }
}
