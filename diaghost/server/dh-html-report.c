#include "diaghost/server/dh-html-report.h"

#define PLACEHOLDER "@DATA@"
#define FLAME_WIDTH_PX 8000
#define N_BUCKETS 200
#define N_FUNCTIONS 1000
#define N_FILES 30
#define N_ROWS 100

typedef struct
{
  DhCall *call;
  DhView *view;
  DhJson *json;
} Report;

/* Calls a method on the report's view, with a limit and one more parameter, which may be NULL. */
static GBytes *
ask (Report *self, const char *method, gint64 limit, const char *name, GVariant *value, GError **error)
{
  GVariant *filter = dh_call_get_object (self->call, "filter");
  GVariantDict params;

  g_variant_dict_init (&params, NULL);
  g_variant_dict_insert (&params, "session", "s", dh_session_get_id (self->view->session));
  g_variant_dict_insert (&params, "limit", "x", limit);
  if (filter != NULL)
    g_variant_dict_insert_value (&params, "filter", filter);
  if (name != NULL)
    g_variant_dict_insert_value (&params, name, value);
  return dh_host_invoke (self->call->context, method, g_variant_dict_end (&params), &self->call->progress,
                         error);
}

static gboolean
embed (Report *self, const char *key, GBytes *taken_reply)
{
  g_autoptr (GBytes) reply = taken_reply;

  if (reply != NULL)
    dh_json_raw (self->json, key, reply);
  return reply != NULL;
}

static gboolean
embed_hot_lines (Report *self, GError **error)
{
  g_autoptr (GBytes) reply = ask (self, "profile/hotFiles", N_FILES, NULL, NULL, error);
  g_autoptr (JsonNode) root = reply != NULL ? dh_json_parse_own (reply) : NULL;
  JsonArray *files;

  if (root == NULL)
    return FALSE;
  files = json_object_get_array_member (json_node_get_object (root), "files");
  dh_json_begin_array (self->json, "files");
  for (guint i = 0; i < json_array_get_length (files); i++)
    {
      const char *file = json_object_get_string_member (json_array_get_object_element (files, i), "file");

      dh_json_begin_object (self->json, NULL);
      dh_json_string (self->json, "file", file);
      if (!embed (self, "hot",
                  ask (self, "profile/hotLines", N_ROWS, "file", g_variant_new_string (file), error)))
        return FALSE;
      dh_json_end_object (self->json);
    }
  dh_json_end_array (self->json);
  return TRUE;
}

static gboolean
embed_stack_views (Report *self, GError **error)
{
  const DhTable *metric = self->view->filter.metric;

  if (metric == NULL)
    return TRUE;
  dh_json_string (self->json, "metric", metric->spec.name);
  dh_json_string (self->json, "unit", dh_metric_unit (metric));
  return embed (self, "functions", ask (self, "profile/functions", N_FUNCTIONS, NULL, NULL, error)) &&
         embed (self, "timeline",
                ask (self, "timeline/get", 1, "buckets", g_variant_new_int64 (N_BUCKETS), error)) &&
         embed (
             self, "flameGraph",
             ask (self, "profile/flameGraph", 1, "widthPx", g_variant_new_int64 (FLAME_WIDTH_PX), error)) &&
         embed_hot_lines (self, error);
}

/* Raw events are left out: they are many, and their payloads may hold what a report should not pass on. */
static gboolean
embed_tables (Report *self, GError **error)
{
  static const char *const names[] = { "allocations", "exceptions", "lockWaits", "gcs",
                                       "spans",       "files",      "calls" };

  dh_json_begin_array (self->json, "tables");
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      const DhTable *table = dh_profile_find_table (self->view->profile, DH_ROLE_TABLE, names[i]);

      if (table == NULL)
        continue;
      dh_json_begin_object (self->json, NULL);
      dh_json_string (self->json, "title", table->spec.title);
      if (!embed (self, "page",
                  ask (self, "table/rows", N_ROWS, "table", g_variant_new_string (names[i]), error)))
        return FALSE;
      dh_json_end_object (self->json);
    }
  dh_json_end_array (self->json);
  return TRUE;
}

static gboolean
write_diagnostic (gpointer diagnostic, gpointer value, gpointer json)
{
  g_autofree char *message = dh_diagnostic_dup_message (diagnostic);

  dh_json_string (json, NULL, message);
  return FALSE;
}

static gboolean
write_data (Report *self, const char *name, GError **error)
{
  const DhOverview *overview = self->view->profile->overview;
  g_autoptr (GVariant) no_filter = g_variant_ref_sink (g_variant_new ("a{sv}", NULL));

  dh_json_begin_object (self->json, NULL);
  dh_json_string (self->json, "name", name);
  dh_json_milliseconds (self->json, "durationMs", overview->duration_ns);
  dh_json_variant (self->json, "filter", dh_call_get_object (self->call, "filter") ?: no_filter);
  dh_json_begin_array (self->json, "diagnostics");
  g_tree_foreach (overview->diagnostics, write_diagnostic, self->json);
  dh_json_end_array (self->json);
  if (!embed_stack_views (self, error) || !embed_tables (self, error))
    return FALSE;
  dh_json_end_object (self->json);
  return TRUE;
}

gboolean
dh_write_html_report (DhCall *call, DhView *view, const char *name, DhOutput *output, GError **error)
{
  g_autoptr (GBytes) template = g_resources_lookup_data ("/diaghost/export/report.html", 0, NULL);
  g_autoptr (DhJson) json = dh_json_new ();
  g_autoptr (GBytes) data = NULL;
  const char *page = g_bytes_get_data (template, NULL), *place = strstr (page, PLACEHOLDER), *text;
  gsize size;

  if (!write_data (&(Report){ call, view, json }, name, error))
    return FALSE;
  data = dh_json_take (json);
  text = g_bytes_get_data (data, &size);
  dh_output_write (output, page, place - page);
  /* Without "<", no text can end the script element. */
  for (gsize i = 0; i < size; i++)
    if (text[i] == '<')
      dh_output_puts (output, "\\u003c");
    else
      dh_output_write (output, &text[i], 1);
  dh_output_puts (output, place + strlen (PLACEHOLDER));
  return TRUE;
}
