#include "diaghost/query/dh-timeline.h"
#include "diaghost/server/dh-view.h"

#define MAX_BUCKETS 100000
#define MAX_VALUES 10000000

static gboolean
read_buckets (DhCall *call, DhView *view, DhBuckets *out_buckets, GError **error)
{
  if (!dh_view_init (view, call, error))
    return FALSE;
  *out_buckets =
      dh_buckets_new (view->profile, &view->filter, dh_call_require_int (call, "buckets", 1, MAX_BUCKETS));
  dh_json_milliseconds (call->result, "startMs", out_buckets->start_ns);
  dh_json_milliseconds (call->result, "endMs", out_buckets->end_ns);
  return dh_call_check (call, error);
}

static void
write_values (DhJson *json, const double *values, guint n_values)
{
  dh_json_begin_array (json, "values");
  for (guint i = 0; i < n_values; i++)
    dh_json_number (json, NULL, values[i]);
  dh_json_end_array (json);
}

static gboolean
timeline_get (DhCall *call, GError **error)
{
  g_auto (DhView) view = { 0 };
  g_autofree double *values = NULL;
  DhBuckets buckets;
  double total;

  if (!read_buckets (call, &view, &buckets, error) ||
      (values = dh_timeline (view.profile, &view.filter, buckets, &total, &call->progress, error)) == NULL)
    return FALSE;
  dh_json_number (call->result, "total", total);
  dh_json_string (call->result, "unit", dh_metric_unit (view.filter.metric));
  write_values (call->result, values, buckets.n_buckets);
  return TRUE;
}

static gboolean
series_get (DhCall *call, GError **error)
{
  const char *const *ids = dh_call_get_strings (call, "ids");
  g_auto (DhView) view = { 0 };
  g_autoptr (GArray) chosen = g_array_new (FALSE, FALSE, sizeof (guint32));
  g_autofree double *values = NULL;
  DhBuckets buckets;

  if (!read_buckets (call, &view, &buckets, error))
    return FALSE;
  for (guint32 i = 1; i < view.profile->n_series; i++)
    if (ids == NULL || g_strv_contains (ids, dh_profile_text (view.profile, view.profile->series[i].id)))
      g_array_append_val (chosen, i);
  if ((guint64) chosen->len * buckets.n_buckets > MAX_VALUES)
    return dh_fail (error, DH_ERROR_TOO_LARGE, "That is more than %d values: ask for fewer series or buckets",
                    MAX_VALUES);
  values = dh_series_values (view.profile, chosen, buckets, error);
  if (values == NULL)
    return FALSE;

  dh_json_begin_array (call->result, "series");
  for (guint i = 0; i < chosen->len; i++)
    {
      const DhSeries *series = &view.profile->series[g_array_index (chosen, guint32, i)];

      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "id", dh_profile_text (view.profile, series->id));
      dh_json_string (call->result, "name", dh_profile_text (view.profile, series->name));
      dh_json_string (call->result, "unit", dh_profile_text (view.profile, series->unit));
      dh_json_string (call->result, "provider", dh_profile_text (view.profile, series->provider));
      dh_json_string (call->result, "tags", dh_profile_text (view.profile, series->tags));
      dh_json_string (call->result, "kind", dh_profile_text (view.profile, series->kind));
      write_values (call->result, values + (gsize) i * buckets.n_buckets, buckets.n_buckets);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_series[] = { { "timeline/get", timeline_get },
                                       { "series/get", series_get },
                                       { NULL } };
