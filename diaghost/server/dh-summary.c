#include "diaghost/server/dh-summary.h"

#include "diaghost/server/dh-table-providers.h"
#include "diaghost/session/dh-session-folder.h"

#define MAX_LABEL_VALUES 100

static gboolean
is_text (JsonNode *node)
{
  return json_node_get_value_type (node) == G_TYPE_STRING;
}

static void
write_tag (JsonObject *tags, const char *key, JsonNode *value, gpointer json)
{
  if (is_text (value))
    dh_json_node (json, key, value);
}

static void
write_tool (JsonArray *tools, guint index, JsonNode *tool, gpointer json)
{
  write_tag (NULL, NULL, tool, json);
}

/* A manifest may come from anyone, so each member is passed on only with the type that the protocol promises.
 */
void
dh_write_manifest (DhJson *json, JsonObject *manifest, const char *path)
{
  g_autofree char *file_name = g_path_get_basename (path);
  JsonNode *tags = json_object_get_member (manifest, "tags"),
           *tools = json_object_get_member (manifest, "tools");
  JsonNode *target = json_object_get_member (manifest, "target");

  dh_json_string (json, "name", dh_manifest_get_text (manifest, "name", file_name));
  dh_json_string (json, "startedAt", dh_manifest_get_text (manifest, "startedAt", NULL));
  dh_json_string (json, "notes", dh_manifest_get_text (manifest, "notes", ""));
  dh_json_begin_object (json, "tags");
  if (tags != NULL && JSON_NODE_HOLDS_OBJECT (tags))
    json_object_foreach_member (json_node_get_object (tags), write_tag, json);
  dh_json_end_object (json);
  dh_json_begin_array (json, "tools");
  if (tools != NULL && JSON_NODE_HOLDS_ARRAY (tools))
    json_array_foreach_element (json_node_get_array (tools), write_tool, json);
  dh_json_end_array (json);
  if (target != NULL && JSON_NODE_HOLDS_OBJECT (target))
    dh_json_node (json, "target", target);
}

static void
write_metrics (DhJson *json, const DhProfile *profile)
{
  dh_json_begin_array (json, "metrics");
  for (guint i = 0; i < profile->tables[DH_ROLE_METRIC]->len; i++)
    {
      const DhTable *metric = profile->tables[DH_ROLE_METRIC]->pdata[i];

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "id", metric->spec.name);
      dh_json_string (json, "unit", dh_metric_unit (metric));
      dh_json_number (json, "total", dh_metric_total (metric));
      dh_json_int (json, "count", dh_table_count (metric));
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

const char *
dh_thread_title (const DhProfile *profile, guint32 thread)
{
  const DhThreadName *name = dh_profile_thread_name (profile, thread);

  return dh_profile_text (profile, name->name != 0      ? name->name
                                   : name->process != 0 ? name->process
                                                        : name->id);
}

static void
write_threads (DhJson *json, const DhProfile *profile)
{
  dh_json_begin_array (json, "threads");
  for (guint32 thread = 1; thread < profile->n_threads; thread++)
    {
      const DhThreadName *name = dh_profile_thread_name (profile, thread);

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "id", dh_profile_text (profile, name->id));
      dh_json_string (json, "name", dh_thread_title (profile, thread));
      dh_json_int (json, "pid", profile->threads[thread].pid);
      dh_json_string (json, "process", dh_profile_text (profile, name->process));
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

static int
compare_label_keys (gconstpointer a, gconstpointer b)
{
  return (((const DhLabel *) a)->key > ((const DhLabel *) b)->key) -
         (((const DhLabel *) a)->key < ((const DhLabel *) b)->key);
}

static void
write_labels (DhJson *json, const DhProfile *profile)
{
  g_autoptr (GArray) sorted = g_array_append_vals (g_array_new (FALSE, FALSE, sizeof (DhLabel)),
                                                   profile->labels + 1, profile->n_labels - 1);
  const DhLabel *labels = (DhLabel *) sorted->data;

  g_array_sort (sorted, compare_label_keys);
  dh_json_begin_object (json, "labels");
  for (guint first = 0, i = 0; first < sorted->len; first = i)
    {
      dh_json_begin_array (json, dh_profile_text (profile, labels[first].key));
      for (; i < sorted->len && labels[i].key == labels[first].key; i++)
        if (i - first < MAX_LABEL_VALUES)
          dh_json_string (json, NULL, dh_profile_text (profile, labels[i].value));
      dh_json_end_array (json);
    }
  dh_json_end_object (json);
}

static void
write_overview (DhJson *json, const DhOverview *overview)
{
  dh_json_string (json, "format", overview->format);
  dh_json_milliseconds (json, "durationMs", overview->duration_ns);
  dh_json_number (json, "sampleCount", (double) overview->sample_count);
  dh_json_number (json, "eventCount", (double) overview->event_count);
  dh_json_begin_object (json, "info");
  for (GTreeNode *node = g_tree_node_first (overview->info); node != NULL; node = g_tree_node_next (node))
    dh_json_string (json, g_tree_node_key (node), g_tree_node_value (node));
  dh_json_end_object (json);

  dh_json_begin_array (json, "diagnostics");
  for (GTreeNode *node = g_tree_node_first (overview->diagnostics); node != NULL;
       node = g_tree_node_next (node))
    {
      const DhDiagnostic *diagnostic = g_tree_node_key (node);
      g_autofree char *message = dh_diagnostic_dup_message (diagnostic);

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "code", diagnostic->code);
      dh_json_string (json, "message", message);
      if (*diagnostic->subject != '\0')
        dh_json_string (json, "subject", diagnostic->subject);
      if (diagnostic->count > 0)
        dh_json_number (json, "count", (double) diagnostic->count);
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

gboolean
dh_write_summary (DhJson *json, DhSession *session, GError **error)
{
  const char *folder = dh_session_get_folder (session);
  gboolean recording = folder != NULL && dh_session_folder_is_recording (folder);
  g_autoptr (DhProfile) profile = dh_session_ref_profile (session, error);
  g_autoptr (JsonObject) manifest = folder != NULL ? dh_manifest_read (folder, NULL) : NULL;
  g_autoptr (GPtrArray) tables = NULL;

  if (profile == NULL)
    return FALSE;
  if (manifest == NULL)
    manifest = json_object_new ();
  dh_json_string (json, "session", dh_session_get_id (session));
  dh_json_string (json, "path", dh_session_get_path (session));
  dh_json_int (json, "revision", profile->revision);
  dh_json_bool (json, "recording", recording && dh_manifest_says_recording (manifest));
  dh_write_manifest (json, manifest, dh_session_get_path (session));
  write_overview (json, profile->overview);
  write_metrics (json, profile);
  write_threads (json, profile);
  write_labels (json, profile);

  tables = dh_list_tables (session, profile);
  dh_json_begin_array (json, "tables");
  for (guint i = 0; i < tables->len; i++)
    dh_json_string (json, NULL, tables->pdata[i]);
  dh_json_end_array (json);
  return TRUE;
}
