#include "diaghost/heap/inspections/dh-heap-findings.h"

#include "base/dh-units.h"

static void
clear_finding (gpointer data)
{
  g_free (((DhHeapFinding *) data)->evidence);
}

GArray *
dh_heap_findings_new (void)
{
  GArray *findings = g_array_new (FALSE, FALSE, sizeof (DhHeapFinding));

  g_array_set_clear_func (findings, clear_finding);
  return findings;
}

void
dh_heap_tally_add (DhHeapTally *self, guint32 node, guint64 bytes)
{
  if (self->count++ == 0)
    self->example = node;
  self->bytes += bytes;
}

static int
compare_tallies (gconstpointer a, gconstpointer b)
{
  const DhHeapTally *x = a, *y = b;

  return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

gsize
dh_heap_tallies_select (DhHeapTally *tallies, gsize n_tallies, guint64 min_bytes)
{
  gsize n = 0;

  for (gsize i = 0; i < n_tallies; i++)
    if (tallies[i].count > 0 && tallies[i].bytes >= min_bytes)
      tallies[n++] = tallies[i];
  if (n > 0)
    qsort (tallies, n, sizeof *tallies, compare_tallies);
  return MIN (n, DH_HEAP_MAX_FINDINGS);
}

void
dh_heap_findings_add (GArray *findings, const DhHeapGraph *graph, const char *kind, const DhHeapTally *tally,
                      const char *format, ...)
{
  g_autofree char *count = dh_format_quantity (tally->count, "count");
  DhHeapFinding finding = { kind, graph->node_types[tally->example], tally->example, tally->count,
                            tally->bytes };
  g_autofree char *rest = NULL;
  va_list args;

  va_start (args, format);
  rest = g_strdup_vprintf (format, args);
  va_end (args);
  finding.evidence = g_strconcat (count, " ", rest, NULL);
  g_array_append_val (findings, finding);
}

GArray *
dh_heap_inspect (const DhHeapGraph *graph, const DhHeapDominators *dominators, const DhDump *dump)
{
  GArray *findings = dh_heap_findings_new ();

  dh_heap_find_subscribers (findings, graph, dominators);
  dh_heap_find_long_finalizer_queue (findings, graph, dominators);
  if (dump != NULL)
    dh_heap_find_waste (findings, graph, dominators, dump);
  return findings;
}
