#include "diaghost/server/dh-documents.h"
#include "diaghost/server/dh-hot-lines.h"
#include "diaghost/server/dh-row-writer.h"

/* For each file, its line with most self weight, or else with most total weight. */
static DhHotLine *
find_hottest_lines (const DhWeights *weights)
{
  DhHotLine *hottest = g_new0 (DhHotLine, weights->profile->n_files);
  const DhTally *tally = dh_tally (weights, DH_BY_LINE);

  for (guint32 key = 1; key < tally->n_keys; key++)
    {
      const DhAmount *amount = &tally->amounts[key];
      DhHotLine *best = &hottest[tally->places[key].file];

      if (amount->self > best->self || (amount->self == best->self && amount->total > best->total))
        *best = (DhHotLine){ tally->places[key].line, 0, amount->self, amount->total };
    }
  return hottest;
}

static gboolean
hot_files (DhCall *call, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  g_auto (DhStackView) stacks = { 0 };
  const DhTally *tally;
  g_autoptr (GArray) ranked = NULL;
  g_autofree DhHotLine *hottest = NULL;

  if (!dh_stack_view_init (&stacks, call, error))
    return FALSE;
  tally = dh_tally (stacks.weights, DH_BY_FILE);
  ranked = dh_tally_rank (tally);
  for (guint i = 0; i < ranked->len; i++)
    if (g_array_index (ranked, guint32, i) == 0)
      g_array_remove_index (ranked, i);
  hottest = find_hottest_lines (stacks.weights);
  dh_json_int (call->result, "count", ranked->len);
  dh_json_begin_array (call->result, "files");
  for (guint64 i = paging.offset; i < dh_paging_end (paging, ranked->len); i++)
    {
      guint32 file = g_array_index (ranked, guint32, i);

      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "file", stacks.view.profile->locations[file].path);
      dh_json_number (call->result, "self", tally->amounts[file].self);
      dh_json_number (call->result, "total", tally->amounts[file].total);
      dh_json_bool (call->result, "user", stacks.view.profile->locations[file].is_user);
      if (hottest[file].line != 0)
        dh_json_int (call->result, "line", hottest[file].line);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

static gboolean
hot_lines (DhCall *call, GError **error)
{
  const char *path = dh_call_require_string (call, "file");
  g_auto (DhStackView) stacks = { 0 };
  g_auto (DhSourceFile) source = { 0 };
  g_autoptr (GArray) lines = NULL;

  if (!dh_stack_view_init (&stacks, call, error))
    return FALSE;
  dh_source_file_init (&source, call->context, &stacks.view, path);
  lines = dh_hot_lines (&source, stacks.weights);
  dh_json_string (call->result, "file", path);
  dh_json_bool (call->result, "edited", source.line_map != NULL);
  dh_json_bool (call->result, "stale", source.is_stale);
  dh_json_begin_array (call->result, "lines");
  for (guint i = 0; i < lines->len; i++)
    {
      const DhHotLine *line = &g_array_index (lines, DhHotLine, i);

      dh_json_begin_object (call->result, NULL);
      dh_json_int (call->result, "line", line->line);
      dh_json_number (call->result, "self", line->self);
      dh_json_number (call->result, "total", line->total);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

static gboolean
source_get (DhCall *call, GError **error)
{
  const char *path = dh_call_require_string (call, "file");
  gint64 line = dh_call_get_int (call, "line", 1, G_MAXINT32, 0);
  g_auto (DhView) view = { 0 };
  g_auto (DhSourceFile) source = { 0 };

  if (!dh_view_init (&view, call, error))
    return FALSE;
  dh_source_file_init (&source, call->context, &view, path);
  if (source.text == NULL && (source.text = dh_documents_dup_text (call->context, path, error)) == NULL)
    return FALSE;
  dh_json_string (call->result, "text", source.text);
  /* A line that was changed stands after the nearest one above it that was not. */
  for (gint64 above = line; line > 0; above--)
    if (above == 0 || dh_source_file_place (&source, above) != 0)
      {
        dh_json_int (call->result, "line", dh_source_file_place (&source, above) + (above != line));
        break;
      }
  return TRUE;
}

const DhMethod dh_methods_sources[] = {
  { "profile/hotFiles", hot_files },
  { "profile/hotLines", hot_lines },
  { "source/get", source_get },
  { NULL },
};
