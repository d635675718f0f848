#include "diaghost/export/dh-export-table.h"
#include "diaghost/query/dh-stacks.h"
#include "diaghost/server/dh-row-writer.h"
#include "diaghost/server/dh-table-providers.h"

static const char *const column_types[DH_N_COLUMN_TYPES] = {
  [DH_COLUMN_NUMBER] = "number",  [DH_COLUMN_TIME] = "time",          [DH_COLUMN_TEXT] = "text",
  [DH_COLUMN_THREAD] = "thread",  [DH_COLUMN_LABELS] = "text",        [DH_COLUMN_SERIES] = "text",
  [DH_COLUMN_STACK] = "stack",    [DH_COLUMN_SITE_FUNCTION] = "text", [DH_COLUMN_SITE_FILE] = "file",
  [DH_COLUMN_SITE_LINE] = "line", [DH_COLUMN_FUNCTION] = "function",
};

static void
write_columns (DhJson *json, const DhTableSpec *spec)
{
  dh_json_begin_array (json, "columns");
  for (const DhColumn *column = spec->columns; column < spec->columns + spec->n_columns; column++)
    {
      dh_json_begin_object (json, NULL);
      dh_json_string (json, "id", column->id);
      dh_json_string (json, "title", column->title);
      dh_json_string (json, "unit", column->unit);
      dh_json_string (json, "type", column_types[column->type]);
      dh_json_bool (json, "hidden", column->hidden);
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

static gboolean
table_rows (DhCall *call, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhView) view = { 0 };
  g_autoptr (DhTablePage) page = NULL;
  const DhTableSpec *spec;

  if (!dh_view_init (&view, call, error) || (page = dh_call_query_table (call, &view, paging, error)) == NULL)
    return FALSE;
  spec = dh_table_page_get_spec (page);
  dh_json_string (call->result, "title", spec->title);
  dh_json_int (call->result, "count", dh_table_page_get_count (page));
  write_columns (call->result, spec);
  dh_json_begin_array (call->result, "rows");
  for (gsize row = 0; row < dh_table_page_get_n_rows (page); row++)
    {
      dh_json_begin_object (call->result, NULL);
      dh_export_cells (page, row, call->result);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

static gboolean
stack_get (DhCall *call, GError **error)
{
  g_auto (DhView) view = { 0 };
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (DhPlace));
  const char *id = dh_call_require_string (call, "stack");
  guint32 stack;

  if (!dh_view_init (&view, call, error) || !dh_call_get_id (call, "stack", DH_ID_STACK, &stack, error))
    return FALSE;
  if (stack >= view.profile->n_stacks)
    return dh_fail (error, DH_ERROR_UNKNOWN_ID, "The session has no stack '%s': take one from a table's rows",
                    id);
  dh_stack_expand (view.profile, stack, view.filter.just_my_code, places);
  dh_json_begin_array (call->result, "frames");
  for (guint i = 0; i < places->len; i++)
    {
      dh_json_begin_object (call->result, NULL);
      dh_write_place (call->result, view.profile, &g_array_index (places, DhPlace, i));
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_tables[] = { { "table/rows", table_rows }, { "stack/get", stack_get }, { NULL } };
