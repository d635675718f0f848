/* Traced calls: pausing and resuming, and their tables for a part of the run. */
#include "diaghost/collect/dh-control.h"
#include "diaghost/query/dh-call-tables.h"
#include "diaghost/server/dh-table-providers.h"

static gboolean
send_command (DhCall *call, const char *command, gboolean needs_recording, GError **error)
{
  g_autoptr (DhSession) session = dh_call_ref_session (call, error);
  g_autoptr (GError) failure = NULL;
  g_autoptr (GVariant) result = NULL;
  gboolean is_paused = FALSE;

  if (session == NULL)
    return FALSE;

  result =
      dh_control_call (dh_session_get_path (session), command, NULL, call->progress.cancellable, &failure);
  if (result != NULL)
    g_variant_lookup (result, "paused", "b", &is_paused);
  else if (needs_recording || !g_error_matches (failure, DH_ERROR, DH_ERROR_NOT_RECORDING))
    {
      g_propagate_error (error, g_steal_pointer (&failure));
      return FALSE;
    }

  dh_json_bool (call->result, "recording", result != NULL);
  dh_json_bool (call->result, "paused", is_paused);
  return TRUE;
}

static gboolean
handle_status (DhCall *call, GError **error)
{
  return send_command (call, "callsStatus", FALSE, error);
}

static gboolean
handle_pause (DhCall *call, GError **error)
{
  return send_command (call, "pauseCalls", TRUE, error);
}

static gboolean
handle_resume (DhCall *call, GError **error)
{
  return send_command (call, "resumeCalls", TRUE, error);
}

const DhMethod dh_methods_agent[] = {
  { "calls/status", handle_status },
  { "calls/pause", handle_pause },
  { "calls/resume", handle_resume },
  { NULL },
};

static gboolean
has_calls (DhSession *session, DhProfile *profile)
{
  return dh_profile_find_table (profile, DH_ROLE_TABLE, "calls") != NULL &&
         dh_profile_find_table (profile, DH_ROLE_TABLE, "callTypes") != NULL &&
         dh_profile_find_table (profile, DH_ROLE_TABLE, "callModules") != NULL;
}

static DhTable *
build_calls (DhCall *call, DhView *view, GError **error)
{
  DhTable *whole =
      dh_profile_find_table (view->profile, DH_ROLE_TABLE, dh_call_require_string (call, "table"));

  return dh_call_table_for_filter (view->profile, whole, &view->filter, &call->progress, error);
}

const DhTableProvider dh_table_providers_agent[] = {
  { "calls", has_calls, build_calls },
  { "callTypes", has_calls, build_calls },
  { "callModules", has_calls, build_calls },
  { NULL },
};
