/* The heap's lists: its types, what the inspections found, and a dump's statics. */

#include "diaghost/heap/dh-heap-growth.h"
#include "diaghost/heap/dump/dh-dump-values.h"
#include "diaghost/heap/inspections/dh-heap-inspections.h"
#include "diaghost/server/dh-heap-view.h"
#include "diaghost/server/dh-table-providers.h"

#define NO_BASELINE "none"

static gboolean
has_heap (DhSession *session, DhProfile *profile)
{
  g_autoptr (GArray) entries = dh_heap_list_entries (session, profile);

  return entries->len > 0;
}

static gboolean
has_dump (DhSession *session, DhProfile *profile)
{
  g_autoptr (GArray) entries = dh_heap_list_entries (session, profile);

  return entries->len > 0 && dh_heap_pick_entry (entries, TRUE)->is_dump;
}

/* Types */

/* The last three are there only with a baseline. */
static const DhColumn type_columns[] = {
  { "id", "Id", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "type", "Type", NULL, DH_COLUMN_TEXT },
  { "module", "Module", NULL, DH_COLUMN_TEXT },
  { "count", "Count", "count", DH_COLUMN_NUMBER },
  { "bytes", "Size", "bytes", DH_COLUMN_NUMBER },
  { "retainedBytes", "Retained", "bytes", DH_COLUMN_NUMBER },
  { "countDelta", "Count change", "count", DH_COLUMN_NUMBER },
  { "bytesDelta", "Size change", "bytes", DH_COLUMN_NUMBER },
  { "growthBytes", "Growth", "bytes", DH_COLUMN_NUMBER },
};

/* By default it is the snapshot before. A dump has none, since its garbage would pass for growth. */
static gboolean
find_baseline (const DhHeapView *heap, DhCall *call, const DhHeapEntry **out_baseline, GError **error)
{
  GVariant *given = dh_call_get_value (call, "baseline");

  *out_baseline = NULL;
  if (given == NULL && !heap->entry->is_dump && heap->entry != (DhHeapEntry *) heap->entries->data)
    *out_baseline = heap->entry - 1;
  if (given == NULL || (g_variant_is_of_type (given, G_VARIANT_TYPE_STRING) &&
                        g_str_equal (g_variant_get_string (given, NULL), NO_BASELINE)))
    return TRUE;
  return (*out_baseline = dh_heap_find_entry (heap->entries, call, "baseline", error)) != NULL;
}

static DhTable *
build_types (DhCall *call, DhView *view, GError **error)
{
  g_auto (DhHeapView) heap = { 0 };
  g_autoptr (GArray) changes = NULL;
  const DhHeapGraph *before = NULL, *census;
  const DhHeapEntry *baseline;
  DhTable *table;

  /* The baseline goes first, so that the heap that stays loaded is the one being looked at. */
  if (!dh_heap_view_select (&heap, call, view, FALSE, error) ||
      !find_baseline (&heap, call, &baseline, error) ||
      (baseline != NULL && (before = dh_heap_get_census (view->session, baseline, DH_CENSUS_WITH_RETAINED,
                                                         &call->progress, error)) == NULL) ||
      (census = dh_heap_get_census (view->session, heap.entry, DH_CENSUS_WITH_RETAINED, &call->progress,
                                    error)) == NULL)
    return NULL;
  dh_json_string (call->result, "baseline", baseline != NULL ? baseline->id : NULL);
  dh_heap_write_notes (call->result, census);

  changes = dh_heap_compare (before, census, TRUE);
  table = dh_table_new (&(DhTableSpec){ "heapTypes", "Heap types", type_columns,
                                        G_N_ELEMENTS (type_columns) - (before != NULL ? 0 : 3),
                                        before != NULL ? "growthBytes" : "bytes", TRUE });
  for (guint i = 0; i < changes->len; i++)
    {
      const DhHeapChange *change = &g_array_index (changes, DhHeapChange, i);
      char id[DH_HEAP_ID_SIZE];

      dh_table_append (table,
                       (DhCell[]){ { .text = dh_heap_format_type_id (change->type, change->index, id) },
                                   { .text = change->type->name },
                                   { .text = change->type->module },
                                   { .number = change->now.count },
                                   { .number = change->now.bytes },
                                   { .number = change->now.retained },
                                   { .number = change->delta.count },
                                   { .number = change->delta.bytes },
                                   { .number = change->growth } });
    }
  dh_table_seal (table);
  return table;
}

/* Inspections */

static const DhColumn finding_columns[] = {
  { "kind", "Fault", NULL, DH_COLUMN_TEXT },
  { "type", "Type", NULL, DH_COLUMN_TEXT },
  { "typeId", "Type id", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "object", "Example", NULL, DH_COLUMN_TEXT, .hidden = TRUE },
  { "count", "Count", "count", DH_COLUMN_NUMBER },
  { "bytes", "Cost", "bytes", DH_COLUMN_NUMBER },
  { "evidence", "Evidence", NULL, DH_COLUMN_TEXT },
};
static const DhTableSpec findings_spec = {
  "heapInspections", "Heap inspections", finding_columns, G_N_ELEMENTS (finding_columns), "bytes", TRUE,
};

static void
add_findings (DhTable *table, const DhHeapGraph *graph, const GArray *findings)
{
  for (guint i = 0; i < findings->len; i++)
    {
      const DhHeapFinding *finding = &g_array_index (findings, DhHeapFinding, i);
      const DhHeapType *type = dh_heap_graph_type (graph, finding->type);
      char id[DH_HEAP_ID_SIZE], example[DH_HEAP_ID_SIZE] = "";

      if (finding->example != DH_HEAP_NONE)
        dh_heap_format_address (graph->addresses[finding->example], example);
      dh_table_append (table, (DhCell[]){ { .text = finding->kind },
                                          { .text = type->name },
                                          { .text = dh_heap_format_type_id (type, finding->type, id) },
                                          { .text = example },
                                          { .number = finding->count },
                                          { .number = finding->bytes },
                                          { .text = finding->evidence } });
    }
}

/* Over the snapshots up to the one selected; for the dump, over all of them. */
static gboolean
add_growth_findings (DhTable *table, const DhHeapView *heap, DhCall *call, DhSession *session, GError **error)
{
  const DhHeapEntry *first = (DhHeapEntry *) heap->entries->data;
  gssize n_snapshots = heap->entry - first + !heap->entry->is_dump;
  g_autoptr (GPtrArray) earlier = g_ptr_array_new ();
  g_autoptr (GArray) findings = NULL;
  const DhHeapGraph *census = NULL;

  if (n_snapshots < 2)
    return TRUE;
  for (gssize i = 0; i < n_snapshots; i++)
    {
      gboolean is_last = i == n_snapshots - 1;
      DhCensusKind kind = i == 0 || is_last ? DH_CENSUS_WITH_RETAINED : DH_CENSUS_ALONE;

      if ((census = dh_heap_get_census (session, first + i, kind, &call->progress, error)) == NULL)
        return FALSE;
      if (!is_last)
        g_ptr_array_add (earlier, (gpointer) census);
    }
  findings = dh_heap_inspect_growth (earlier, census);
  add_findings (table, census, findings);
  return TRUE;
}

static DhTable *
build_findings (DhCall *call, DhView *view, GError **error)
{
  g_autoptr (DhTable) table = dh_table_new (&findings_spec);
  g_auto (DhHeapView) heap = { 0 };

  if (!dh_heap_view_select (&heap, call, view, TRUE, error) ||
      !add_growth_findings (table, &heap, call, view->session, error) ||
      !dh_heap_view_open (&heap, call, error))
    return NULL;
  add_findings (table, heap.graph, dh_heap_get_findings (heap.heap));
  dh_table_seal (table);
  return g_steal_pointer (&table);
}

/* Statics */

static const DhColumn static_columns[] = {
  { "class", "Class", NULL, DH_COLUMN_TEXT },   { "name", "Field", NULL, DH_COLUMN_TEXT },
  { "type", "Type", NULL, DH_COLUMN_TEXT },     { "value", "Value", NULL, DH_COLUMN_TEXT },
  { "object", "Object", NULL, DH_COLUMN_TEXT }, { "thread", "Thread", NULL, DH_COLUMN_TEXT },
  { "module", "Module", NULL, DH_COLUMN_TEXT },
};
static const DhTableSpec statics_spec = { "heapStatics", "Statics", static_columns,
                                          G_N_ELEMENTS (static_columns), "class" };

static void
add_static (DhTable *table, const DhDump *dump, const DhDumpStatic *item)
{
  const DhDumpType *owner = dh_dump_find_type (dump, item->owner);
  g_autoptr (GArray) members = dh_dump_list_static (dump, item);
  const DhDumpMember *member = (DhDumpMember *) members->data;
  g_autofree char *thread = item->thread_id != 0 ? g_strdup_printf ("%u", item->thread_id) : NULL;
  char object[DH_HEAP_ID_SIZE];

  for (guint i = 0; i < members->len; i++, member++)
    dh_table_append (
        table,
        (DhCell[]){ { .text = owner->name },
                    { .text = member->name },
                    { .text = member->type },
                    { .text = member->value },
                    { .text = member->object != 0 ? dh_heap_format_address (member->object, object) : NULL },
                    { .text = thread },
                    { .text = owner->module } });
}

static DhTable *
build_statics (DhCall *call, DhView *view, GError **error)
{
  g_auto (DhHeapView) heap = { 0 };
  const DhDump *dump;
  DhTable *table;

  if (!dh_heap_view_select (&heap, call, view, TRUE, error) || !dh_heap_view_open (&heap, call, error))
    return NULL;
  if ((dump = dh_heap_get_dump (heap.heap)) == NULL)
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED, "A snapshot holds no values; take a full dump to see statics");
      return NULL;
    }

  table = dh_table_new (&statics_spec);
  for (guint i = 0; i < dump->statics->len; i++)
    add_static (table, dump, &g_array_index (dump->statics, DhDumpStatic, i));
  dh_table_seal (table);
  return table;
}

const DhTableProvider dh_table_providers_heap[] = {
  { "heapTypes", has_heap, build_types },
  { "heapInspections", has_heap, build_findings },
  { "heapStatics", has_dump, build_statics },
  { NULL },
};
