#include "diaghost/server/dh-benchmark-lenses.h"
#include "diaghost/server/dh-documents.h"
#include "diaghost/server/dh-methods.h"

static char *
read_root (DhCall *call)
{
  const char *uri = dh_call_get_string (call, "rootUri", NULL);
  g_autofree char *path = uri != NULL ? g_filename_from_uri (uri, NULL, NULL) : NULL;

  if (uri != NULL && path == NULL)
    dh_call_reject (call, "rootUri", "a file: URI");
  return uri != NULL ? g_steal_pointer (&path) : g_strdup (dh_call_get_string (call, "rootPath", NULL));
}

static GStrv
read_prefix_maps (DhCall *call)
{
  g_autoptr (GStrvBuilder) maps = g_strv_builder_new ();

  for (const char *const *pair = dh_call_get_pairs (call, "initializationOptions.prefixMaps");
       pair != NULL && *pair != NULL; pair += 2)
    {
      g_autofree char *map = g_strconcat (pair[0], "=", pair[1], NULL);

      g_strv_builder_add (maps, map);
    }
  return g_strv_builder_end (maps);
}

static void
write_capabilities (DhJson *json)
{
  g_autoptr (GPtrArray) methods = dh_methods_list ();

  dh_json_begin_object (json, "capabilities");
  dh_json_begin_object (json, "textDocumentSync");
  dh_json_bool (json, "openClose", TRUE);
  dh_json_int (json, "change", 1); /* whole texts */
  dh_json_end_object (json);
  dh_json_bool (json, "hoverProvider", TRUE);
  dh_json_bool (json, "inlayHintProvider", TRUE);
  dh_json_begin_object (json, "codeLensProvider");
  dh_json_end_object (json);

  dh_json_begin_object (json, "executeCommandProvider");
  dh_json_begin_array (json, "commands");
  for (const char *const *command = dh_benchmark_commands; *command != NULL; command++)
    dh_json_string (json, NULL, *command);
  dh_json_end_array (json);
  dh_json_end_object (json);

  dh_json_begin_object (json, "experimental");
  dh_json_begin_array (json, "methods");
  for (guint i = 0; i < methods->len; i++)
    dh_json_string (json, NULL, methods->pdata[i]);
  dh_json_end_array (json);
  dh_json_end_object (json);
  dh_json_end_object (json);
}

static gboolean
initialize (DhCall *call, GError **error)
{
  g_autofree char *root = read_root (call);
  g_auto (GStrv) prefix_maps = NULL;
  DhWorkspace workspace = { .root = root };

  workspace.sessions_dir = dh_call_get_string (call, "initializationOptions.sessionsDir", NULL);
  workspace.trusted = dh_call_get_bool (call, "initializationOptions.trusted", FALSE);
  workspace.prefix_maps = (const char *const *) (prefix_maps = read_prefix_maps (call));
  if (!dh_call_check (call, error))
    return FALSE;
  dh_host_set_workspace (call->context, &workspace);
  dh_documents_set_refresh_support (
      call->context, dh_call_get_bool (call, "capabilities.workspace.inlayHint.refreshSupport", FALSE),
      dh_call_get_bool (call, "capabilities.workspace.codeLens.refreshSupport", FALSE));
  /* A capability in a shape that is new to us is one that we do without. */
  g_clear_error (&call->bad_param);

  write_capabilities (call->result);
  dh_json_begin_object (call->result, "serverInfo");
  dh_json_string (call->result, "name", "diaghost");
  dh_json_string (call->result, "version", DH_VERSION);
  dh_json_end_object (call->result);
  return TRUE;
}

static gboolean
shut_down (DhCall *call, GError **error)
{
  dh_documents_set_refresh_support (call->context, FALSE, FALSE);
  dh_host_shut_down (call->context);
  return TRUE;
}

const DhMethod dh_methods_life_cycle[] = {
  { "initialize", initialize, DH_RESULT_OBJECT, .in_order = TRUE },
  { "shutdown", shut_down, DH_RESULT_VALUE, .in_order = TRUE },
  { NULL },
};
