/* Files that hold nothing but a heap. Opening one gives the bytes of each type as a profile; the heap's own
 * views go back to the file. */

#include "diaghost/heap/dh-gcdump.h"
#include "diaghost/heap/dh-heap.h"
#include "diaghost/import/dh-format.h"

static gboolean
load_heap (DhImport *import, GError **error)
{
  g_autoptr (DhHeapGraph) census =
      dh_heap_read_census (import->path, DH_CENSUS_KEEPING_HEAP, import->progress, error);
  DhBuilder *builder = import->builder;
  guint64 n_nodes = 0;
  DhTable *bytes, *objects;

  if (census == NULL)
    return FALSE;
  bytes = dh_builder_metric (builder, "liveBytes", "bytes");
  objects = dh_builder_metric (builder, "liveObjects", "count");

  for (guint32 i = 0; i < census->types->len; i++)
    {
      const DhHeapType *type = dh_heap_graph_type (census, i);
      guint32 stack;

      n_nodes += type->count;
      if (type->kind == DH_HEAP_MISSING && type->count > 0)
        dh_builder_count_loss (
            builder, "missingObjects", type->count,
            "objects are referred to but not in the file: string literals and other frozen "
            "objects, or objects that were lost when it was collected");
      if (type->bytes == 0)
        continue;
      stack = dh_builder_stack (builder, 0, dh_builder_marker_frame (builder, type->name, DH_CODE_TYPE));
      dh_builder_add_sample (builder, bytes, &(DhSample){ .stack = stack, .weight = type->bytes });
      dh_builder_add_sample (builder, objects, &(DhSample){ .stack = stack, .weight = type->count });
    }
  for (guint i = 0; i < census->notes->len; i++)
    dh_builder_diagnose (builder, "partialHeap", census->notes->pdata[i], "%s",
                         (char *) census->notes->pdata[i]);

  /* The unreachable marker is ours, not the file's. */
  dh_builder_count_samples (builder, n_nodes - 1);
  dh_builder_set_info (builder, DH_INFO_HEAP, "yes");
  return TRUE;
}

const DhFormat dh_format_gcdump = { "gcdump", ".NET heap graph (.gcdump)", dh_gcdump_sniff, load_heap };
const DhFormat dh_format_dump = { "dump", ".NET core dump (dotnet-dump)", dh_core_sniff, load_heap };
