/* What the diagnostics tools need beyond tables, series and stack views. */

#include "diaghost/collect/dh-control.h"
#include "diaghost/export/dh-export-counters.h"
#include "diaghost/query/dh-thread-states.h"
#include "diaghost/server/dh-view.h"

#include <math.h>

#define MAX_BUCKETS 4000

/* The two share a bucket, since a thread spins for a moment before it blocks. */
static void
write_shares (DhJson *json, const char *key, const DhLane *lane, DhBuckets buckets, gboolean blocked)
{
  dh_json_begin_array (json, key);
  for (guint i = 0; i < buckets.n_buckets; i++)
    {
      double start_ns = dh_bucket_start_ns (buckets, i), end_ns = dh_bucket_start_ns (buckets, i + 1);
      double whole_ns = MAX (end_ns - start_ns, lane->running[i] + lane->blocked[i]);
      gboolean was_seen = (double) lane->first_ns < end_ns && (double) lane->last_ns > start_ns;

      dh_json_number (json, NULL,
                      was_seen ? round (1000 * (blocked ? lane->blocked : lane->running)[i] / whole_ns) / 1000
                               : NAN);
    }
  dh_json_end_array (json);
}

static gboolean
get_thread_states (DhCall *call, GError **error)
{
  guint n_buckets = dh_call_require_int (call, "buckets", 1, MAX_BUCKETS);
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhView) view = { 0 };
  g_autoptr (GArray) lanes = NULL;
  DhJson *json = call->result;
  DhBuckets buckets;

  if (!dh_view_init (&view, call, error))
    return FALSE;
  buckets = dh_buckets_new (view.profile, &view.filter, n_buckets);
  if ((lanes = dh_thread_states (view.profile, &view.filter, buckets, paging, &call->progress, error)) ==
      NULL)
    return FALSE;

  dh_json_milliseconds (json, "startMs", buckets.start_ns);
  dh_json_milliseconds (json, "endMs", buckets.end_ns);
  dh_json_int (json, "count", lanes->len);
  dh_json_begin_array (json, "threads");
  for (guint64 i = paging.offset; i < dh_paging_end (paging, lanes->len); i++)
    {
      const DhLane *lane = &g_array_index (lanes, DhLane, i);
      const DhThreadName *name = dh_profile_thread_name (view.profile, lane->thread);

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "id", dh_profile_text (view.profile, name->id));
      dh_json_string (json, "name", dh_profile_text (view.profile, name->name));
      if (dh_profile_find_table (view.profile, DH_ROLE_METRIC, "cpu") != NULL)
        write_shares (json, "running", lane, buckets, FALSE);
      write_shares (json, "blocked", lane, buckets, TRUE);
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
  return TRUE;
}

static gboolean
export_counters (DhCall *call, GError **error)
{
  static const char *const formats[] = { [DH_TABLE_CSV] = "csv", [DH_TABLE_JSON] = "json", NULL };
  DhTableFormat format = dh_call_get_choice (call, "format", formats, -1);
  const char *path = dh_call_require_path (call, "path");
  g_auto (DhView) view = { 0 };

  if (!dh_view_init (&view, call, error) ||
      !dh_export_counters (view.profile, &view.filter, format, path, &call->progress, error))
    return FALSE;
  dh_json_string (call->result, "path", path);
  return TRUE;
}

static gboolean
send_command (DhCall *call, const char *command, GError **error)
{
  g_autoptr (DhSession) session = dh_call_ref_session (call, error);
  g_autoptr (GVariant) result = session != NULL ? dh_control_call (dh_session_get_path (session), command,
                                                                   NULL, call->progress.cancellable, error)
                                                : NULL;

  if (result != NULL)
    dh_json_variant (call->result, NULL, result);
  return result != NULL;
}

static gboolean
start_allocations (DhCall *call, GError **error)
{
  return send_command (call, "allocations/start", error);
}

static gboolean
stop_allocations (DhCall *call, GError **error)
{
  return send_command (call, "allocations/stop", error);
}

static gboolean
reset_allocations (DhCall *call, GError **error)
{
  return send_command (call, "allocations/reset", error);
}

static gboolean
force_collection (DhCall *call, GError **error)
{
  return send_command (call, "gc/collect", error);
}

const DhMethod dh_methods_dotnet[] = {
  { "threads/states", get_thread_states },
  { "counters/export", export_counters },
  { "allocations/start", start_allocations, DH_RESULT_VALUE },
  { "allocations/stop", stop_allocations, DH_RESULT_VALUE },
  { "allocations/reset", reset_allocations, DH_RESULT_VALUE },
  { "gc/collect", force_collection, DH_RESULT_VALUE },
  { NULL },
};
