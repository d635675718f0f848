#include "diaghost/query/dh-tally.h"
#include "diaghost/query/dh-timeline.h"
#include "diaghost/server/dh-row-writer.h"
#include "diaghost/server/dh-summary.h"

enum
{
  GROUP_BY_NONE,
  GROUP_BY_MODULE,
  GROUP_BY_THREAD,
};

static void
write_group (DhJson *json, const char *id, const char *name, const DhAmount *amount)
{
  dh_json_begin_object (json, NULL);
  dh_json_string (json, "id", id);
  dh_json_string (json, "name", name);
  dh_json_number (json, "self", amount->self);
  dh_json_number (json, "total", amount->total);
  dh_json_end_object (json);
}

static void
write_modules (DhJson *json, const DhWeights *weights)
{
  const DhProfile *profile = weights->profile;
  const DhTally *tally = dh_tally (weights, DH_BY_MODULE);
  g_autoptr (GArray) ranked = dh_tally_rank (tally);

  for (guint i = 0; i < ranked->len; i++)
    {
      guint32 module = g_array_index (ranked, guint32, i);
      g_autofree char *id = g_strdup_printf ("%c%u", DH_ID_MODULE, module);

      write_group (json, id,
                   module != 0 ? dh_profile_text (profile, profile->modules[module].name) : "[no module]",
                   &tally->amounts[module]);
    }
}

static gboolean
write_threads (DhCall *call, const DhView *view, GError **error)
{
  DhProfile *profile = view->profile;
  g_autofree double *weights = dh_weigh_threads (profile, &view->filter, &call->progress, error);
  g_autofree DhAmount *amounts = g_new0 (DhAmount, profile->n_threads);
  g_autoptr (GArray) ranked = NULL;

  if (weights == NULL)
    return FALSE;
  for (guint32 thread = 1; thread < profile->n_threads; thread++)
    amounts[thread] = (DhAmount){ weights[thread], weights[thread] };
  ranked = dh_tally_rank (&(DhTally){ profile->n_threads, amounts });
  for (guint i = 0; i < ranked->len; i++)
    {
      guint32 thread = g_array_index (ranked, guint32, i);

      write_group (call->result, dh_profile_text (profile, dh_profile_thread_name (profile, thread)->id),
                   dh_thread_title (profile, thread), &amounts[thread]);
    }
  return TRUE;
}

static gboolean
write_groups (DhCall *call, const DhStackView *stacks, int group_by, GError **error)
{
  dh_json_begin_array (call->result, "groups");
  if (group_by == GROUP_BY_MODULE)
    write_modules (call->result, stacks->weights);
  else if (!write_threads (call, &stacks->view, error))
    return FALSE;
  dh_json_end_array (call->result);
  return TRUE;
}

static void
keep_module (GArray *rows, const DhProfile *profile, guint32 module)
{
  guint n_kept = 0;

  for (guint i = 0; i < rows->len; i++)
    if (profile->functions[g_array_index (rows, DhRow, i).function].module == module)
      g_array_index (rows, DhRow, n_kept++) = g_array_index (rows, DhRow, i);
  g_array_set_size (rows, n_kept);
}

static gboolean
functions (DhCall *call, GError **error)
{
  const char *search = dh_call_get_string (call, "search", NULL);
  int group_by = dh_call_get_choice (call, "groupBy", (const char *[]){ "none", "module", "thread", NULL },
                                     GROUP_BY_NONE);
  int column = dh_call_get_choice (call, "sort.column", (const char *[]){ "self", "total", "name", NULL },
                                   DH_ORDER_SELF);
  gboolean descending = dh_call_get_bool (call, "sort.descending", dh_call_get_value (call, "sort") == NULL);
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhStackView) stacks = { 0 };
  g_autoptr (GArray) rows = NULL;
  guint32 module;

  if (!dh_call_get_id (call, "module", DH_ID_MODULE, &module, error) ||
      !dh_stack_view_init (&stacks, call, error))
    return FALSE;
  dh_stack_view_expect_rows (&stacks);
  rows = dh_rows_functions (stacks.weights, search);
  if (dh_call_get_value (call, "module") != NULL)
    keep_module (rows, stacks.view.profile, module);
  if (dh_call_get_value (call, "sort") != NULL)
    dh_rows_sort (rows, stacks.view.profile, column, descending);
  dh_json_int (call->result, "count", rows->len);
  dh_write_rows (call->result, "rows", &stacks, rows, paging, DH_ROWS_LIST);
  return group_by == GROUP_BY_NONE || write_groups (call, &stacks, group_by, error);
}

static gboolean
write_tree (DhCall *call, gboolean inverted, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhStackView) stacks = { 0 };
  g_autoptr (GArray) rows = NULL;
  guint32 id;
  guint count;

  if (!dh_stack_view_init (&stacks, call, error) ||
      !dh_call_get_id (call, "node", inverted ? DH_ID_INVERTED_NODE : DH_ID_NODE, &id, error))
    return FALSE;
  dh_stack_view_expect_rows (&stacks);
  rows = (inverted ? dh_rows_bottom_up : dh_rows_top_down) (dh_call_tree (stacks.weights), id, paging, &count,
                                                            error);
  if (rows == NULL)
    return FALSE;
  dh_json_int (call->result, "count", count);
  dh_write_rows (call->result, "rows", &stacks, rows, DH_ALL_ROWS,
                 inverted ? DH_ROWS_INVERTED_TREE : DH_ROWS_TREE);
  return TRUE;
}

static gboolean
call_tree (DhCall *call, GError **error)
{
  return write_tree (call, FALSE, error);
}

static gboolean
bottom_up (DhCall *call, GError **error)
{
  return write_tree (call, TRUE, error);
}

static gboolean
callers_callees (DhCall *call, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhStackView) stacks = { 0 };
  const DhTally *tally;
  g_autoptr (GArray) callers = NULL;
  g_autoptr (GArray) callees = NULL;
  DhRow own = { 0 };

  if (!dh_stack_view_init (&stacks, call, error) ||
      !dh_call_get_function (call, "function", stacks.view.profile, &own.function, error))
    return FALSE;
  dh_stack_view_expect_rows (&stacks);
  tally = dh_tally (stacks.weights, DH_BY_FUNCTION);
  own.id = own.function;
  own.self = tally->amounts[own.function].self;
  own.total = tally->amounts[own.function].total;
  dh_json_begin_object (call->result, "row");
  dh_write_row (call->result, &stacks, &own, DH_ROWS_LIST);
  dh_json_end_object (call->result);

  callers = dh_rows_neighbours (dh_call_tree (stacks.weights), own.function, TRUE);
  callees = dh_rows_neighbours (dh_call_tree (stacks.weights), own.function, FALSE);
  dh_json_int (call->result, "callerCount", callers->len);
  dh_json_int (call->result, "calleeCount", callees->len);
  dh_write_rows (call->result, "callers", &stacks, callers, paging, DH_ROWS_LIST);
  dh_write_rows (call->result, "callees", &stacks, callees, paging, DH_ROWS_LIST);
  return TRUE;
}

static gboolean
flame_graph (DhCall *call, GError **error)
{
  g_auto (DhStackView) stacks = { 0 };
  g_autoptr (GArray) bars = NULL;
  DhFlameWindow window;

  if (!dh_stack_view_init (&stacks, call, error) || !dh_call_get_flame_window (call, &window, error))
    return FALSE;
  dh_stack_view_expect_rows (&stacks);
  bars = dh_rows_flame (dh_call_tree (stacks.weights), &window, error);
  if (bars != NULL)
    dh_write_rows (call->result, "bars", &stacks, bars, DH_ALL_ROWS, DH_ROWS_FLAME);
  return bars != NULL;
}

const DhMethod dh_methods_stacks[] = {
  { "profile/functions", functions },    { "profile/callTree", call_tree },
  { "profile/bottomUp", bottom_up },     { "profile/callersCallees", callers_callees },
  { "profile/flameGraph", flame_graph }, { NULL },
};
