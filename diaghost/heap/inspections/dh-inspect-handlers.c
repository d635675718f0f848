/* Objects that nothing keeps but the events that they subscribed to. */

#include "base/dh-units.h"
#include "diaghost/heap/inspections/dh-heap-findings.h"

/* Every runtime has a few. */
#define MIN_FRAMEWORK_SUBSCRIBERS 10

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
      DH_HEAP_FOR_EACH_TARGET (list, graph, node)
        if (!(marks[*list] & IS_HANDLER) &&
            g_str_has_prefix (dh_heap_graph_type_of (graph, *list)->name, "System.Object[]"))
          {
            marks[*list] |= IS_HANDLER;
            DH_HEAP_FOR_EACH_TARGET (item, graph, *list)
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
    DH_HEAP_FOR_EACH_TARGET (target, graph, queue[head])
      if (!(marks[*target] & IS_REACHED) && !is_subscription (graph, marks, queue[head], *target))
        marks[queue[tail++] = *target] |= IS_REACHED;
}

static gboolean
is_framework_type (const DhHeapType *type)
{
  return g_str_has_prefix (type->name, "System.") || g_str_has_prefix (type->module, "System.");
}

void
dh_heap_find_subscribers (GArray *findings, const DhHeapGraph *graph, const DhHeapDominators *dominators)
{
  g_autofree guint8 *marks = DH_HEAP_ZEROS (guint8, graph->n_nodes);
  g_autofree guint32 *handlers = DH_HEAP_ZEROS (guint32, graph->n_nodes); /* by subscriber, plus 1 */
  g_autofree DhHeapTally *tallies = g_new0 (DhHeapTally, graph->types->len);

  mark_handlers (graph, marks);
  mark_reached_without_handlers (graph, marks);
  for (guint32 node = 0; node < graph->n_nodes; node++)
    if (marks[node] == (IS_HANDLER | IS_REACHED))
      DH_HEAP_FOR_EACH_TARGET (target, graph, node)
        if (!(marks[*target] & IS_REACHED) && dh_heap_graph_type_of (graph, *target)->kind == DH_HEAP_OBJECT)
          handlers[*target] = node + 1;

  for (guint32 place = 0; place < dominators->first_unreachable; place++)
    {
      guint32 node = dominators->nodes[place];

      if (handlers[node] == 0)
        continue;
      dh_heap_tally_add (&tallies[graph->node_types[node]], node, dominators->retained[place]);
      tallies[graph->node_types[node]].holder = handlers[node] - 1;
    }
  for (guint32 type = 0; type < graph->types->len; type++)
    if (tallies[type].count < MIN_FRAMEWORK_SUBSCRIBERS &&
        is_framework_type (dh_heap_graph_type (graph, type)))
      tallies[type].count = 0;

  for (gsize i = 0, n = dh_heap_tallies_select (tallies, graph->types->len, 0); i < n; i++)
    {
      g_autofree char *n_objects =
          dh_format_quantity (dh_heap_graph_type_of (graph, tallies[i].example)->count, "count");

      dh_heap_findings_add (
          findings, graph, "eventHandlers", &tallies[i],
          "of %s objects are kept only by event handlers of type %s. Unsubscribe them with -=.", n_objects,
          dh_heap_graph_type_of (graph, tallies[i].holder)->name);
    }
}
