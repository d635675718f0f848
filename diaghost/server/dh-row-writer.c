#include "diaghost/server/dh-row-writer.h"

#include <math.h>

#include "diaghost/query/dh-stacks.h"
#include "diaghost/query/dh-tally.h"

gboolean
dh_stack_view_init (DhStackView *self, DhCall *call, GError **error)
{
  return dh_view_init (&self->view, call, error) && dh_stack_view_weigh (self, call, error);
}

gboolean
dh_stack_view_weigh (DhStackView *self, DhCall *call, GError **error)
{
  const DhFilter *filter = &self->view.filter;

  self->weights = dh_weigh (self->view.profile, filter, &call->progress, error);
  if (self->weights == NULL)
    return FALSE;
  dh_json_number (call->result, "total", self->weights->total[0]);
  dh_json_string (call->result, "unit", dh_metric_unit (filter->metric));
  return TRUE;
}

static gpointer
find_hottest (gpointer weights)
{
  return (gpointer) dh_hottest_places (weights);
}

void
dh_stack_view_expect_rows (DhStackView *self)
{
  if (self->view.profile->n_stacks > DH_MANY_STACKS)
    self->finding_hottest = g_thread_new ("hottest", find_hottest, self->weights);
}

void
dh_stack_view_clear (DhStackView *self)
{
  g_clear_pointer (&self->finding_hottest, g_thread_join);
  g_clear_pointer (&self->weights, dh_weights_unref);
  dh_view_clear (&self->view);
}

static void
write_id (DhJson *json, const char *key, char letter, guint32 id)
{
  char text[16];

  g_snprintf (text, sizeof text, "%c%u", letter, id);
  dh_json_string (json, key, text);
}

void
dh_write_place (DhJson *json, DhProfile *profile, const DhPlace *place)
{
  static const char *const kinds[DH_N_CODE_KINDS] = { "native", "managed", "script",
                                                      "kernel", "marker",  "type" };

  write_id (json, "function", DH_ID_FUNCTION, place->function);
  dh_json_string (json, "name", dh_profile_function_name (profile, place->function));
  dh_json_string (json, "module", dh_profile_module_name (profile, place->function));
  dh_json_string (json, "file", place->file != 0 ? profile->locations[place->file].path : NULL);
  dh_json_number (json, "line", place->file != 0 && place->line != 0 ? (double) place->line : NAN);
  dh_json_string (json, "kind", kinds[profile->functions[place->function].kind]);
  dh_json_bool (json, "user", dh_user_functions (profile)[place->function]);
}

void
dh_write_row (DhJson *json, DhStackView *view, const DhRow *row, DhRowShape shape)
{
  char letter = shape == DH_ROWS_LIST            ? DH_ID_FUNCTION
                : shape == DH_ROWS_INVERTED_TREE ? DH_ID_INVERTED_NODE
                                                 : DH_ID_NODE;

  write_id (json, "id", letter, row->id);
  dh_write_place (json, view->view.profile, &dh_hottest_places (view->weights)[row->function]);
  dh_json_number (json, "self", row->self);
  dh_json_number (json, "total", row->total);
  if (shape == DH_ROWS_LIST)
    return;
  if (row->parent != 0)
    write_id (json, "parent", letter, row->parent);
  else
    dh_json_null (json, "parent");
  dh_json_int (json, "depth", row->depth);
  dh_json_int (json, "childCount", row->n_children);
  if (shape == DH_ROWS_FLAME)
    dh_json_number (json, "start", row->start);
  else
    dh_json_bool (json, "hot", row->hot);
}

void
dh_write_rows (DhJson *json, const char *key, DhStackView *view, const GArray *rows, DhPaging paging,
               DhRowShape shape)
{
  dh_json_begin_array (json, key);
  for (guint64 i = paging.offset; i < dh_paging_end (paging, rows->len); i++)
    {
      dh_json_begin_object (json, NULL);
      dh_write_row (json, view, &g_array_index (rows, DhRow, i), shape);
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

gboolean
dh_call_get_flame_window (DhCall *call, DhFlameWindow *out_window, GError **error)
{
  out_window->width_px = dh_call_get_number (call, "widthPx", 0);
  out_window->from = dh_call_get_number (call, "from", 0);
  out_window->to = dh_call_get_number (call, "to", 1);
  if (out_window->width_px <= 0)
    dh_call_reject (call, "widthPx", "given, as a number above 0");
  if (out_window->to <= out_window->from)
    dh_call_reject (call, "to", "above 'from'");
  return dh_call_get_id (call, "node", DH_ID_NODE, &out_window->id, error);
}
