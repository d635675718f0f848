/* Dead objects that wait for their finalizers. */

#include "base/dh-units.h"
#include "diaghost/heap/inspections/dh-heap-findings.h"

#define MIN_FINALIZER_QUEUE 100

void
dh_heap_find_long_finalizer_queue (GArray *findings, const DhHeapGraph *graph,
                                   const DhHeapDominators *dominators)
{
  g_autofree DhHeapTally *tallies = g_new0 (DhHeapTally, graph->types->len);
  g_autofree char *n_most = NULL;
  DhHeapTally all = { 0 }, *most = tallies;

  for (guint32 place = 0; place < dominators->first_unreachable; place++)
    if (dh_heap_graph_type_of (graph, dominators->nodes[place])->kind == DH_HEAP_ROOT_FINALIZER)
      {
        all.bytes += dominators->retained[place];
        DH_HEAP_FOR_EACH_TARGET (target, graph, dominators->nodes[place])
          {
            DhHeapTally *tally = &tallies[graph->node_types[*target]];

            dh_heap_tally_add (tally, *target, 0);
            most = tally->count > most->count ? tally : most;
            all.count++;
          }
      }
  if (all.count < MIN_FINALIZER_QUEUE)
    return;

  all.example = most->example;
  n_most = dh_format_quantity (most->count, "count");
  dh_heap_findings_add (findings, graph, "finalizerQueue", &all,
                        "objects wait for their finalizers, %s of them of this type. Dispose them, and check "
                        "that no finalizer blocks.",
                        n_most);
}
