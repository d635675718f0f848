#include <math.h>

#include "diaghost/query/dh-compare.h"
#include "diaghost/query/dh-search.h"
#include "diaghost/query/dh-tally.h"
#include "diaghost/server/dh-compare-heap.h"
#include "diaghost/server/dh-row-writer.h"

/* A side that names no metric takes the other's, so that like is compared with like. */
static gboolean
agree_on_metric (DhCall *call, DhView *baseline, DhView *candidate, GError **error)
{
  gboolean baseline_follows = dh_call_get_value (call, "baselineFilter.metric") == NULL;
  gboolean candidate_follows = dh_call_get_value (call, "candidateFilter.metric") == NULL;
  DhView *leader = baseline_follows && !candidate_follows ? candidate : baseline,
         *follower = leader == baseline ? candidate : baseline;
  const DhTable *same = NULL;

  if (leader->filter.metric == NULL || follower->filter.metric == NULL)
    return TRUE;
  if (baseline_follows || candidate_follows)
    same = dh_profile_find_table (follower->profile, DH_ROLE_METRIC, leader->filter.metric->spec.name);
  if (same != NULL)
    follower->filter.metric = same;
  if (same != NULL ||
      (dh_metric_samples_time (leader->filter.metric) && dh_metric_samples_time (follower->filter.metric)))
    return TRUE;
  /* Whoever names both may mean it, as with the time that locks were held and waited for. */
  if (!baseline_follows && !candidate_follows &&
      g_str_equal (dh_metric_unit (leader->filter.metric), dh_metric_unit (follower->filter.metric)))
    return TRUE;
  return dh_fail (error, DH_ERROR_UNKNOWN_METRIC,
                  "'%s' cannot be compared with '%s': choose a metric that both sessions have",
                  baseline->filter.metric->spec.name, candidate->filter.metric->spec.name);
}

static gboolean
weigh_both (DhCall *call, DhStackView *baseline, DhStackView *candidate, GError **error)
{
  if (!dh_view_init_named (&baseline->view, call, "baseline", "baselineFilter", error) ||
      !dh_view_init_named (&candidate->view, call, "candidate", "candidateFilter", error) ||
      !agree_on_metric (call, &baseline->view, &candidate->view, error) ||
      !dh_stack_view_weigh (candidate, call, error) ||
      (baseline->weights =
           dh_weigh (baseline->view.profile, &baseline->view.filter, &call->progress, error)) == NULL)
    return FALSE;
  dh_json_string (call->result, "baselineUnit", dh_metric_unit (baseline->view.filter.metric));
  dh_json_number (call->result, "baselineTotal", baseline->weights->total[0]);
  dh_json_number (call->result, "candidateTotal", candidate->weights->total[0]);
  return TRUE;
}

static DhSide
side_of (const DhChange *change)
{
  return change->function[DH_CANDIDATE] >= 0 ? DH_CANDIDATE : DH_BASELINE;
}

static void
write_change (DhJson *json, DhStackView *view, const DhChange *change)
{
  DhProfile *profile = view->view.profile;
  const DhPlace *place = &dh_hottest_places (view->weights)[change->function[side_of (change)]];

  dh_json_begin_object (json, NULL);
  dh_json_string (json, "name", dh_profile_function_name (profile, place->function));
  dh_json_string (json, "module", dh_profile_module_name (profile, place->function));
  dh_json_string (json, "file", place->file != 0 ? profile->locations[place->file].path : NULL);
  dh_json_number (json, "line", place->line != 0 ? (double) place->line : NAN);
  if (side_of (change) == DH_CANDIDATE)
    dh_json_printf (json, "function", "%c%u", DH_ID_FUNCTION, place->function);
  else
    dh_json_null (json, "function");
  dh_json_number (json, "baselineSelf", change->self[DH_BASELINE]);
  dh_json_number (json, "candidateSelf", change->self[DH_CANDIDATE]);
  dh_json_number (json, "baselineTotal", change->total[DH_BASELINE]);
  dh_json_number (json, "candidateTotal", change->total[DH_CANDIDATE]);
  dh_json_number (json, "baselineShare", change->share[DH_BASELINE]);
  dh_json_number (json, "candidateShare", change->share[DH_CANDIDATE]);
  dh_json_bool (json, "significant", change->significant);
  dh_json_end_object (json);
}

static gboolean
compare (DhCall *call, GError **error)
{
  gboolean by_weight = dh_call_get_choice (call, "sort", (const char *[]){ "share", "time", NULL }, 0) == 1;
  g_auto (DhSearch) search = dh_search_new (dh_call_get_string (call, "search", ""));
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhStackView) baseline = { 0 };
  g_auto (DhStackView) candidate = { 0 };
  DhStackView *views[DH_N_SIDES] = { &baseline, &candidate };
  g_autoptr (GArray) changes = NULL;
  double n_observations[DH_N_SIDES], largest_rise = 0;
  guint64 count = 0;

  if (!weigh_both (call, &baseline, &candidate, error))
    return FALSE;
  for (DhSide side = 0; side < DH_N_SIDES; side++)
    if (!dh_count_observations (views[side]->view.profile, &views[side]->view.filter, &n_observations[side],
                                &call->progress, error))
      return FALSE;
  changes = dh_compare_functions ((const DhWeights *[]){ baseline.weights, candidate.weights },
                                  n_observations, by_weight);

  dh_json_begin_array (call->result, "functions");
  for (guint i = 0; i < changes->len; i++)
    {
      const DhChange *change = &g_array_index (changes, DhChange, i);
      DhStackView *view = views[side_of (change)];

      if (!dh_search_is_in (
              &search, dh_profile_function_name (view->view.profile, change->function[side_of (change)])))
        continue;
      if (change->significant)
        largest_rise = MAX (largest_rise, change->share[DH_CANDIDATE] - change->share[DH_BASELINE]);
      if (dh_paging_covers (paging, count++))
        write_change (call->result, view, change);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  dh_json_number (call->result, "largestRise", largest_rise);
  return dh_heap_write_growth (call, &baseline.view, &candidate.view, error);
}

static gboolean
compare_flame_graph (DhCall *call, GError **error)
{
  g_auto (DhStackView) baseline = { 0 };
  g_auto (DhStackView) candidate = { 0 };
  g_autofree double *totals_before = NULL;
  g_autoptr (GArray) bars = NULL;
  DhFlameWindow window;

  if (!weigh_both (call, &baseline, &candidate, error) || !dh_call_get_flame_window (call, &window, error))
    return FALSE;
  dh_stack_view_expect_rows (&candidate);
  bars = dh_rows_flame (dh_call_tree (candidate.weights), &window, error);
  if (bars == NULL)
    return FALSE;
  totals_before = dh_compare_trees (dh_call_tree (baseline.weights), dh_call_tree (candidate.weights));
  dh_json_begin_array (call->result, "bars");
  for (guint i = 0; i < bars->len; i++)
    {
      dh_json_begin_object (call->result, NULL);
      dh_write_row (call->result, &candidate, &g_array_index (bars, DhRow, i), DH_ROWS_FLAME);
      dh_json_number (call->result, "baseline", totals_before[g_array_index (bars, DhRow, i).node]);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_compare[] = {
  { "session/compare", compare },
  { "session/compareFlameGraph", compare_flame_graph },
  { NULL },
};
