/* Hot lines through the Language Server Protocol's own methods, for any editor. */
#include "base/dh-units.h"
#include "diaghost/server/dh-benchmark-lenses.h"
#include "diaghost/server/dh-documents.h"
#include "diaghost/server/dh-hot-lines.h"

/* Anything less would read as 0.0%. */
#define MIN_SHARE 0.0005

/* A document with the weights of the session shown. Without a session, or samples in it, it has no lines. */
typedef struct
{
  char *path;
  DhView view;
  DhWeights *weights;
  DhSourceFile source;
  GArray *lines;
} Annotated;

static void
annotated_clear (Annotated *self)
{
  g_free (self->path);
  g_clear_pointer (&self->lines, g_array_unref);
  dh_source_file_clear (&self->source);
  g_clear_pointer (&self->weights, dh_weights_unref);
  dh_view_clear (&self->view);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Annotated, annotated_clear)

/* An unsaved buffer has no path, and goes by its URI. */
static char *
dup_document_path (DhCall *call)
{
  const char *uri = dh_call_require_string (call, "textDocument.uri");
  char *path = g_filename_from_uri (uri, NULL, NULL);

  return path != NULL ? path : g_strdup (uri);
}

static gboolean
read_shown_filter (DhView *view, DhCall *call, GVariant *shown_params, GError **error)
{
  GVariant *own_params = call->params;
  gboolean read;

  if (shown_params == NULL)
    {
      dh_filter_init (&view->filter, view->profile);
      return TRUE;
    }
  call->params = shown_params;
  read = dh_view_read_filter (view, call, "filter", error);
  call->params = own_params;
  return read;
}

static gboolean
annotate (Annotated *self, DhCall *call, GArray *(*list) (const DhSourceFile *, const DhWeights *),
          GError **error)
{
  g_autoptr (GVariant) shown_params = NULL;
  DhView *view = &self->view;

  self->path = dup_document_path (call);
  if (!dh_call_check (call, error))
    return FALSE;
  view->session = dh_documents_ref_shown (call->context, &shown_params);
  if (view->session != NULL && (view->profile = dh_session_ref_profile (view->session, error)) == NULL)
    return FALSE;
  if (view->profile != NULL)
    dh_source_file_init (&self->source, call->context, view, self->path);
  if (self->source.file != 0 &&
      (!read_shown_filter (view, call, shown_params, error) ||
       (self->weights = dh_weigh (view->profile, &view->filter, &call->progress, error)) == NULL))
    return FALSE;
  self->lines = self->source.file != 0 && self->weights->total[0] != 0
                    ? list (&self->source, self->weights)
                    : g_array_new (FALSE, FALSE, sizeof (DhHotLine));
  return TRUE;
}

static double
percent_of (const Annotated *self, double weight)
{
  return 100 * weight / self->weights->total[0];
}

static char *
format_shares (const Annotated *self, const DhHotLine *line)
{
  double own = percent_of (self, line->self), total = percent_of (self, line->total);

  if (total - own < 100 * MIN_SHARE)
    return g_strdup_printf ("%.1f%% self", own);
  if (own < 100 * MIN_SHARE)
    return g_strdup_printf ("%.1f%% total", total);
  return g_strdup_printf ("%.1f%% self, %.1f%% total", own, total);
}

static void
write_position (DhJson *json, const char *key, guint32 line, gsize character)
{
  dh_json_begin_object (json, key);
  dh_json_int (json, "line", line - 1);
  dh_json_int (json, "character", character);
  dh_json_end_object (json);
}

/* The protocol counts in UTF-16 units: one for each character, and two for one of four bytes. */
static gsize
measure_line (const char *text)
{
  gsize n_units = 0;

  for (; *text != '\0' && *text != '\n' && *text != '\r'; text++)
    n_units += ((*text & 0xc0) != 0x80) + ((*text & 0xf8) == 0xf0);
  return n_units;
}

static gboolean
inlay_hint (DhCall *call, GError **error)
{
  double first = dh_call_get_number (call, "range.start.line", 0) + 1,
         last = dh_call_get_number (call, "range.end.line", G_MAXINT32) + 1;
  g_auto (Annotated) document = { 0 };
  const char *text;
  guint32 number = 1;

  if (!annotate (&document, call, dh_hot_lines, error))
    return FALSE;
  text = document.source.text;
  dh_json_begin_array (call->result, NULL);
  for (guint i = 0; i < document.lines->len; i++)
    {
      const DhHotLine *line = &g_array_index (document.lines, DhHotLine, i);
      g_autofree char *label = format_shares (&document, line);

      for (; text != NULL && number < line->line; number++)
        text = strchr (text, '\n') != NULL ? strchr (text, '\n') + 1 : NULL;
      if (text == NULL || line->line < first || line->line > last ||
          percent_of (&document, line->total) < 100 * MIN_SHARE)
        continue;
      dh_json_begin_object (call->result, NULL);
      write_position (call->result, "position", line->line, measure_line (text));
      dh_json_string (call->result, "label", label);
      dh_json_bool (call->result, "paddingLeft", TRUE);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

static gboolean
hover (DhCall *call, GError **error)
{
  gint64 wanted = dh_call_require_int (call, "position.line", 0, G_MAXINT32) + 1;
  g_auto (Annotated) document = { 0 };

  if (!annotate (&document, call, dh_hot_lines, error))
    return FALSE;
  for (guint i = 0; i < document.lines->len; i++)
    {
      const DhHotLine *line = &g_array_index (document.lines, DhHotLine, i);
      const DhTable *metric = document.view.filter.metric;
      g_autofree char *own = NULL;
      g_autofree char *total = NULL;

      if (line->line != wanted)
        continue;
      own = dh_format_quantity (line->self, dh_metric_unit (metric));
      total = dh_format_quantity (line->total, dh_metric_unit (metric));
      dh_json_begin_object (call->result, NULL);
      dh_json_begin_object (call->result, "contents");
      /* Not Markdown: a metric's name comes from the trace. */
      dh_json_string (call->result, "kind", "plaintext");
      dh_json_printf (call->result, "value", "%s: %.1f%% self (%s), %.1f%% with its calls (%s)",
                      metric->spec.name, percent_of (&document, line->self), own,
                      percent_of (&document, line->total), total);
      dh_json_end_object (call->result);
      dh_json_end_object (call->result);
      break;
    }
  return TRUE;
}

static gboolean
code_lens (DhCall *call, GError **error)
{
  g_auto (Annotated) document = { 0 };
  g_autofree char *text = NULL;

  if (!annotate (&document, call, dh_hot_functions, error))
    return FALSE;
  dh_json_begin_array (call->result, NULL);
  for (guint i = 0; i < document.lines->len; i++)
    {
      const DhHotLine *line = &g_array_index (document.lines, DhHotLine, i);
      g_autofree char *shares = format_shares (&document, line);

      if (percent_of (&document, line->total) < 100 * MIN_SHARE)
        continue;
      dh_json_begin_object (call->result, NULL);
      dh_json_begin_object (call->result, "range");
      write_position (call->result, "start", line->line, 0);
      write_position (call->result, "end", line->line, 0);
      dh_json_end_object (call->result);
      dh_json_begin_object (call->result, "command");
      dh_json_printf (call->result, "title", "%s: %s",
                      dh_profile_function_name (document.view.profile, line->function), shares);
      dh_json_string (call->result, "command", "");
      dh_json_end_object (call->result);
      dh_json_end_object (call->result);
    }
  text = dh_documents_dup_text (call->context, document.path, NULL);
  if (text != NULL)
    dh_benchmark_write_lenses (call->context, document.path, text, call->result);
  dh_json_end_array (call->result);
  return TRUE;
}

static gboolean
execute_command (DhCall *call, GError **error)
{
  int index = dh_call_get_choice (call, "command", dh_benchmark_commands, -1);

  return dh_call_check (call, error) &&
         dh_benchmark_execute_command (call, dh_benchmark_commands[index], error);
}

static gboolean
show_session (DhCall *call, GError **error)
{
  g_auto (DhView) view = { 0 };

  if (!dh_view_init_named (&view, call, "session", "filter", error))
    return FALSE;
  dh_documents_show (call->context, view.session, call->params);
  return TRUE;
}

static gboolean
set_text (DhCall *call, const char *text, GError **error)
{
  g_autofree char *path = dup_document_path (call);

  if (!dh_call_check (call, error))
    return FALSE;
  dh_documents_set_text (call->context, path, text);
  return TRUE;
}

static gboolean
did_open (DhCall *call, GError **error)
{
  return set_text (call, dh_call_require_string (call, "textDocument.text"), error);
}

static gboolean
did_change (DhCall *call, GError **error)
{
  GVariant *changes = dh_call_get_value (call, "contentChanges");
  g_autoptr (GVariant) last = NULL;
  const char *text = NULL;

  if (changes != NULL && g_variant_is_of_type (changes, G_VARIANT_TYPE ("av")) &&
      g_variant_n_children (changes) > 0)
    g_variant_get_child (changes, g_variant_n_children (changes) - 1, "v", &last);
  if (last == NULL || !g_variant_is_of_type (last, G_VARIANT_TYPE_VARDICT) ||
      !g_variant_lookup (last, "text", "&s", &text))
    dh_call_reject (call, "contentChanges", "a list that ends with the whole text");
  return set_text (call, text, error);
}

static gboolean
did_close (DhCall *call, GError **error)
{
  return set_text (call, NULL, error);
}

const DhMethod dh_methods_documents[] = {
  { "textDocument/didOpen", did_open, DH_RESULT_VALUE, .in_order = TRUE },
  { "textDocument/didChange", did_change, DH_RESULT_VALUE, .in_order = TRUE },
  { "textDocument/didClose", did_close, DH_RESULT_VALUE, .in_order = TRUE },
  { "textDocument/inlayHint", inlay_hint, DH_RESULT_VALUE },
  { "textDocument/hover", hover, DH_RESULT_VALUE },
  { "textDocument/codeLens", code_lens, DH_RESULT_VALUE },
  { "workspace/executeCommand", execute_command, DH_RESULT_VALUE },
  { "workspace/showSession", show_session, DH_RESULT_VALUE },
  { NULL },
};
