/* Types that have more objects in each snapshot than in the one before. */

#include "base/dh-units.h"
#include "diaghost/heap/dh-heap-growth.h"
#include "diaghost/heap/inspections/dh-heap-findings.h"

#define MIN_GROWTH 10
#define MAX_QUOTED_COUNTS 8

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
      g_autofree char *count = dh_format_quantity (counts[i * stride], "count");

      if (i > 0 && counts[i * stride] <= counts[(i - 1) * stride])
        return NULL;
      if (i == 0 || i + MAX_QUOTED_COUNTS > n_counts)
        g_string_append_printf (text, "%s%s", i > 0 ? " → " : "", count);
      else if (i == 1)
        g_string_append (text, " → …");
    }
  return g_strconcat (text->str, " objects.", NULL);
}

GArray *
dh_heap_inspect_growth (GPtrArray *earlier, const DhHeapGraph *graph)
{
  GArray *findings = dh_heap_findings_new ();
  g_autofree guint64 *counts = tabulate_counts (earlier, graph);
  g_autoptr (GArray) changes = dh_heap_compare (earlier->len > 0 ? earlier->pdata[0] : graph, graph, TRUE);

  for (guint i = 0; i < changes->len && findings->len < DH_HEAP_MAX_FINDINGS; i++)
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
