#include "diaghost/heap/dh-heap-inspections.h"

#include "diaghost/heap/dh-heap-growth.h"
#include "diaghost/heap/dump/dh-dump-values.h"

/* What is too little to mention. Every runtime has a few of each fault. */
#define MAX_FINDINGS_OF_A_KIND 20
#define MIN_GROWTH 10
#define MIN_FRAMEWORK_SUBSCRIBERS 10
#define MIN_FINALIZER_QUEUE 100
#define MIN_WASTED_BYTES 4096
#define MIN_SPARSE_ARRAY_BYTES 512
#define MIN_EMPTY_SHARE 0.75

#define MAX_QUOTED_LENGTH 60
#define MAX_QUOTED_COUNTS 8

static void
clear_finding (gpointer data)
{
  g_free (((DhHeapFinding *) data)->evidence);
}

static GArray *
new_findings (void)
{
  GArray *findings = g_array_new (FALSE, FALSE, sizeof (DhHeapFinding));

  g_array_set_clear_func (findings, clear_finding);
  return findings;
}

/* Findings of one kind being added up: one for each type, or for each text. */
typedef struct
{
  guint32 example;
  guint32 holder;
  guint64 count;
  guint64 bytes;
} Tally;

static void
add_to_tally (Tally *self, guint32 node, guint64 bytes)
{
  if (self->count++ == 0)
    self->example = node;
  self->bytes += bytes;
}

static int
compare_tallies (gconstpointer a, gconstpointer b)
{
  const Tally *x = a, *y = b;

  return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

/* Moves the tallies worth a finding to the front, the largest first, and returns their number. */
static gsize
select_tallies (Tally *tallies, gsize n_tallies, guint64 min_bytes)
{
  gsize n = 0;

  for (gsize i = 0; i < n_tallies; i++)
    if (tallies[i].count > 0 && tallies[i].bytes >= min_bytes)
      tallies[n++] = tallies[i];
  if (n > 0)
    qsort (tallies, n, sizeof *tallies, compare_tallies);
  return MIN (n, MAX_FINDINGS_OF_A_KIND);
}

static void
add_finding (GArray *findings, const DhHeapGraph *graph, const char *kind, const Tally *tally, char *evidence)
{
  DhHeapFinding finding = { kind,           graph->node_types[tally->example],
                            tally->example, tally->count,
                            tally->bytes,   evidence };

  g_array_append_val (findings, finding);
}

/* Event handlers */

enum
{
  IS_HANDLER = 1,
  IS_REACHED = 2,
};

/* A delegate is a handler if its type is named so, or if it is in the list that a delegate of its own type
 * keeps of an event's subscribers. Others are mostly callbacks and closures. */
static void
mark_handlers (const DhHeapGraph *graph, guint8 *marks)
{
  for (guint32 node = 0; node < graph->n_nodes; node++)
    {
      const DhHeapType *type = dh_heap_graph_type_of (graph, node);

      if (!type->is_delegate)
        continue;
      if (strstr (type->name, "Handler") != NULL)
        marks[node] |= IS_HANDLER;
      for (const guint32 *list = dh_heap_graph_targets (graph, node);
           list < dh_heap_graph_targets (graph, node + 1); list++)
        if (!(marks[*list] & IS_HANDLER) &&
            g_str_has_prefix (dh_heap_graph_type_of (graph, *list)->name, "System.Object[]"))
          {
            marks[*list] |= IS_HANDLER;
            for (const guint32 *item = dh_heap_graph_targets (graph, *list);
                 item < dh_heap_graph_targets (graph, *list + 1); item++)
              if (graph->node_types[*item] == graph->node_types[node])
                marks[*item] |= IS_HANDLER;
          }
    }
}

static gboolean
is_subscription (const DhHeapGraph *graph, const guint8 *marks, guint32 from, guint32 to)
{
  return (marks[from] & IS_HANDLER) && !(marks[to] & IS_HANDLER) &&
         dh_heap_graph_type_of (graph, from)->is_delegate;
}

static void
mark_reached_without_handlers (const DhHeapGraph *graph, guint8 *marks)
{
  g_autofree guint32 *queue = DH_HEAP_ARRAY (guint32, graph->n_nodes);
  guint32 tail = 0;

  marks[queue[tail++] = graph->top] |= IS_REACHED;
  for (guint32 head = 0; head < tail; head++)
    for (const guint32 *target = dh_heap_graph_targets (graph, queue[head]);
         target < dh_heap_graph_targets (graph, queue[head] + 1); target++)
      if (!(marks[*target] & IS_REACHED) && !is_subscription (graph, marks, queue[head], *target))
        marks[queue[tail++] = *target] |= IS_REACHED;
}

static gboolean
is_framework_type (const DhHeapType *type)
{
  return g_str_has_prefix (type->name, "System.") || g_str_has_prefix (type->module, "System.");
}

static void
find_subscribers (GArray *findings, const DhHeapGraph *graph, const DhHeapDominators *dominators)
{
  g_autofree guint8 *marks = DH_HEAP_ZEROS (guint8, graph->n_nodes);
  g_autofree guint32 *handlers = DH_HEAP_ZEROS (guint32, graph->n_nodes); /* by subscriber, plus 1 */
  g_autofree Tally *tallies = g_new0 (Tally, graph->types->len);

  mark_handlers (graph, marks);
  mark_reached_without_handlers (graph, marks);
  for (guint32 node = 0; node < graph->n_nodes; node++)
    if (marks[node] == (IS_HANDLER | IS_REACHED))
      for (const guint32 *target = dh_heap_graph_targets (graph, node);
           target < dh_heap_graph_targets (graph, node + 1); target++)
        if (!(marks[*target] & IS_REACHED) && dh_heap_graph_type_of (graph, *target)->kind == DH_HEAP_OBJECT)
          handlers[*target] = node + 1;

  for (guint32 place = 0; place < dominators->first_unreachable; place++)
    {
      guint32 node = dominators->nodes[place];

      if (handlers[node] == 0)
        continue;
      add_to_tally (&tallies[graph->node_types[node]], node, dominators->retained[place]);
      tallies[graph->node_types[node]].holder = handlers[node] - 1;
    }
  for (guint32 type = 0; type < graph->types->len; type++)
    if (tallies[type].count < MIN_FRAMEWORK_SUBSCRIBERS &&
        is_framework_type (dh_heap_graph_type (graph, type)))
      tallies[type].count = 0;

  for (gsize i = 0, n = select_tallies (tallies, graph->types->len, 0); i < n; i++)
    add_finding (
        findings, graph, "eventHandlers", &tallies[i],
        g_strdup_printf ("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                         " objects are kept only by event handlers of type %s. Unsubscribe them with -=.",
                         tallies[i].count, dh_heap_graph_type_of (graph, tallies[i].example)->count,
                         dh_heap_graph_type_of (graph, tallies[i].holder)->name));
}

/* The finalizer queue */

static void
find_long_finalizer_queue (GArray *findings, const DhHeapGraph *graph, const DhHeapDominators *dominators)
{
  g_autofree Tally *tallies = g_new0 (Tally, graph->types->len);
  Tally all = { 0 }, *most = tallies;

  for (guint32 place = 0; place < dominators->first_unreachable; place++)
    if (dh_heap_graph_type_of (graph, dominators->nodes[place])->kind == DH_HEAP_ROOT_FINALIZER)
      {
        all.bytes += dominators->retained[place];
        for (const guint32 *target = dh_heap_graph_targets (graph, dominators->nodes[place]);
             target < dh_heap_graph_targets (graph, dominators->nodes[place] + 1); target++)
          {
            Tally *tally = &tallies[graph->node_types[*target]];

            add_to_tally (tally, *target, 0);
            most = tally->count > most->count ? tally : most;
            all.count++;
          }
      }
  if (all.count < MIN_FINALIZER_QUEUE)
    return;

  all.example = most->example;
  add_finding (findings, graph, "finalizerQueue", &all,
               g_strdup_printf ("%" G_GUINT64_FORMAT " objects wait for their finalizers, %" G_GUINT64_FORMAT
                                " of them of this type. Dispose them, and check that no finalizer blocks.",
                                all.count, most->count));
}

/* Waste in the live objects of a dump */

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
  g_autoptr (GArray) tallies = g_array_new (FALSE, FALSE, sizeof (Tally));

  g_array_sort (strings, compare_strings);
  for (guint first = 0, end; first < strings->len; first = end)
    {
      const String *string = &g_array_index (strings, String, first);
      Tally tally = { .example = string->node };

      for (end = first + 1; end < strings->len && compare_strings (string, string + (end - first)) == 0;)
        end++;
      tally.count = end - first;
      tally.bytes = (tally.count - 1) * graph->sizes[string->node];
      if (tally.count > 1)
        g_array_append_val (tallies, tally);
    }

  for (gsize i = 0, n = select_tallies ((Tally *) tallies->data, tallies->len, MIN_WASTED_BYTES); i < n; i++)
    {
      const Tally *tally = &g_array_index (tallies, Tally, i);
      g_autofree char *text = NULL;
      DhDumpObject object;

      dh_dump_get_object (dump, graph->addresses[tally->example], &object);
      text = dh_dump_dup_value (dump, &object, MAX_QUOTED_LENGTH);
      add_finding (
          findings, graph, "duplicateStrings", tally,
          g_strdup_printf ("%" G_GUINT64_FORMAT " live copies of \"%s\". Share one.", tally->count, text));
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

static void
find_waste (GArray *findings, const DhHeapGraph *graph, const DhHeapDominators *dominators,
            const DhDump *dump)
{
  g_autoptr (GArray) strings = g_array_new (FALSE, FALSE, sizeof (String));
  g_autofree Tally *tallies = g_new0 (Tally, graph->types->len);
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
          (!dh_dump_type_is_string (type) && graph->sizes[node] < MIN_SPARSE_ARRAY_BYTES) ||
          !dh_dump_get_object (dump, graph->addresses[node], &object))
        continue;
      elements = dh_dump_get_elements (&object, &n_bytes);
      if (dh_dump_type_is_string (type))
        g_array_append_vals (strings, &(String){ elements, n_bytes, node, hash_bytes (elements, n_bytes) },
                             1);
      else if ((n_empty = measure_emptiness (elements, n_bytes, type->component_size)) > 0)
        add_to_tally (&tallies[graph->node_types[node]], node, n_empty);
    }

  report_duplicate_strings (findings, graph, dump, strings);
  for (gsize i = 0, n = select_tallies (tallies, graph->types->len, MIN_WASTED_BYTES); i < n; i++)
    add_finding (findings, graph, "sparseArrays", &tallies[i],
                 g_strdup_printf ("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                                  " arrays are at least %.0f %% null or "
                                  "zero. Start them smaller, or trim them.",
                                  tallies[i].count, dh_heap_graph_type_of (graph, tallies[i].example)->count,
                                  100 * MIN_EMPTY_SHARE));
}

GArray *
dh_heap_inspect (const DhHeapGraph *graph, const DhHeapDominators *dominators, const DhDump *dump)
{
  GArray *findings = new_findings ();

  find_subscribers (findings, graph, dominators);
  find_long_finalizer_queue (findings, graph, dominators);
  if (dump != NULL)
    find_waste (findings, graph, dominators, dump);
  return findings;
}

/* Growth */

/* Row i has the count of each of graph's types in snapshot i. The last row is graph's own. */
static guint64 *
tabulate_counts (GPtrArray *earlier, const DhHeapGraph *graph)
{
  guint64 *counts = g_new0 (guint64, (gsize) (earlier->len + 1) * graph->types->len);

  for (gsize i = 0; i <= earlier->len; i++)
    {
      g_autoptr (GArray) changes =
          dh_heap_compare (i < earlier->len ? earlier->pdata[i] : graph, graph, TRUE);

      for (guint j = 0; j < changes->len; j++)
        {
          const DhHeapChange *change = &g_array_index (changes, DhHeapChange, j);

          if (change->index != DH_HEAP_NONE)
            counts[i * graph->types->len + change->index] = change->now.count - change->delta.count;
        }
    }
  return counts;
}

/* NULL unless the counts, which lie stride apart, rise at every step. */
static char *
describe_growth (const guint64 *counts, gsize stride, guint n_counts)
{
  g_autoptr (GString) text = g_string_new ("Grew in every snapshot: ");

  for (guint i = 0; i < n_counts; i++)
    {
      if (i > 0 && counts[i * stride] <= counts[(i - 1) * stride])
        return NULL;
      if (i == 0 || i + MAX_QUOTED_COUNTS > n_counts)
        g_string_append_printf (text, "%s%" G_GUINT64_FORMAT, i > 0 ? " → " : "", counts[i * stride]);
      else if (i == 1)
        g_string_append (text, " → …");
    }
  return g_strconcat (text->str, " objects.", NULL);
}

GArray *
dh_heap_inspect_growth (GPtrArray *earlier, const DhHeapGraph *graph)
{
  GArray *findings = new_findings ();
  g_autofree guint64 *counts = tabulate_counts (earlier, graph);
  g_autoptr (GArray) changes = dh_heap_compare (earlier->len > 0 ? earlier->pdata[0] : graph, graph, TRUE);

  for (guint i = 0; i < changes->len && findings->len < MAX_FINDINGS_OF_A_KIND; i++)
    {
      const DhHeapChange *change = &g_array_index (changes, DhHeapChange, i);
      DhHeapFinding finding = { "growingType", change->index, DH_HEAP_NONE };

      if (change->delta.count < MIN_GROWTH || change->growth <= 0)
        continue;
      finding.count = change->delta.count;
      finding.bytes = change->growth;
      finding.evidence = describe_growth (counts + change->index, graph->types->len, earlier->len + 1);
      if (finding.evidence != NULL)
        g_array_append_val (findings, finding);
    }
  return findings;
}
