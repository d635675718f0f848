#include "diaghost/server/dh-compare-heap.h"

#include "diaghost/heap/dh-heap-growth.h"
#include "diaghost/server/dh-heap-view.h"

static const DhHeapGraph *
get_last_census (DhCall *call, DhView *view, GArray *entries, GError **error)
{
  if (!dh_session_check_trace (view->session, error))
    return NULL;
  return dh_heap_get_census (view->session, dh_heap_pick_entry (entries, FALSE), DH_CENSUS_WITH_RETAINED,
                             &call->progress, error);
}

static void
write_change (DhJson *json, const DhHeapChange *change)
{
  dh_json_begin_object (json, NULL);
  dh_json_string (json, "type", change->type->name);
  dh_json_string (json, "module", change->type->module);
  dh_json_number (json, "baselineCount", change->now.count - change->delta.count);
  dh_json_number (json, "candidateCount", change->now.count);
  dh_json_number (json, "baselineBytes", change->now.bytes - change->delta.bytes);
  dh_json_number (json, "candidateBytes", change->now.bytes);
  dh_json_number (json, "countDelta", change->delta.count);
  dh_json_number (json, "bytesDelta", change->delta.bytes);
  dh_json_number (json, "growthBytes", change->growth);
  dh_json_end_object (json);
}

static void
write_total (DhJson *json, const char *key, const DhHeapGraph *census)
{
  guint64 objects, bytes;

  dh_heap_graph_get_totals (census, &objects, &bytes);
  dh_json_number (json, key, bytes);
}

gboolean
dh_heap_write_growth (DhCall *call, DhView *baseline, DhView *candidate, GError **error)
{
  g_autoptr (GArray) baseline_entries = dh_heap_list_entries (baseline->session, baseline->profile);
  g_autoptr (GArray) candidate_entries = dh_heap_list_entries (candidate->session, candidate->profile);
  g_autoptr (GArray) changes = NULL;
  DhPaging paging = dh_call_get_paging (call);
  const DhHeapGraph *before, *after;
  guint64 count = 0;

  if (baseline_entries->len == 0 || candidate_entries->len == 0)
    return TRUE;
  if ((before = get_last_census (call, baseline, baseline_entries, error)) == NULL ||
      (after = get_last_census (call, candidate, candidate_entries, error)) == NULL)
    return FALSE;

  changes = dh_heap_compare (before, after, FALSE);
  dh_json_begin_object (call->result, "heap");
  write_total (call->result, "baselineBytes", before);
  write_total (call->result, "candidateBytes", after);
  dh_json_begin_array (call->result, "types");
  for (guint i = 0; i < changes->len; i++)
    {
      const DhHeapChange *change = &g_array_index (changes, DhHeapChange, i);

      if ((change->delta.count != 0 || change->delta.bytes != 0) && dh_paging_covers (paging, count++))
        write_change (call->result, change);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  dh_json_end_object (call->result);
  return TRUE;
}
