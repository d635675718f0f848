/* Finding processes, and starting, steering and stopping recordings. */

#include "diaghost/collect/dh-control.h"
#include "diaghost/collect/dh-doctor.h"
#include "diaghost/collect/dh-process-list.h"
#include "diaghost/server/dh-live-private.h"
#include "diaghost/server/dh-view.h"

static gboolean
list_processes (DhCall *call, GError **error)
{
  const char *query = dh_call_get_string (call, "query", NULL);
  DhPaging paging = dh_call_get_paging (call);
  g_autoptr (GPtrArray) processes = NULL;

  if (!dh_call_check (call, error))
    return FALSE;

  processes = dh_process_list (query);
  dh_json_int (call->result, "count", processes->len);
  dh_json_begin_array (call->result, "processes");
  for (guint64 i = paging.offset; i < processes->len && i - paging.offset < paging.limit; i++)
    {
      const DhProcessInfo *info = processes->pdata[i];
      g_autofree char *command_line = dh_format_command_line ((const char *const *) info->argv);

      dh_json_begin_object (call->result, NULL);
      dh_json_int (call->result, "pid", info->pid);
      dh_json_int (call->result, "parentPid", info->parent_pid);
      dh_json_string (call->result, "name", info->name);
      dh_json_string (call->result, "commandLine", command_line);
      dh_json_string (call->result, "runtime", dh_process_info_find_runtime (info));
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

/* Leaves wanted->program NULL for an attach. */
static void
read_target (DhCall *call, DhRecordRequest *request, DhLaunchRequest *wanted)
{
  gboolean is_launch = dh_call_get_object (call, "target.launch") != NULL;
  gboolean is_attach = dh_call_get_object (call, "target.attach") != NULL;

  wanted->is_project = dh_call_get_object (call, "target.project") != NULL;
  if (is_launch + is_attach + wanted->is_project != 1)
    dh_call_reject (call, "target", "an object with one of launch, attach and project");
  else if (is_attach)
    request->pid = dh_call_require_int (call, "target.attach.pid", 1, G_MAXINT);
  else
    {
      wanted->program =
          dh_call_require_string (call, is_launch ? "target.launch.program" : "target.project.path");
      wanted->args = dh_call_get_strings (call, is_launch ? "target.launch.args" : "target.project.args");
      wanted->cwd = dh_call_get_string (call, is_launch ? "target.launch.cwd" : "target.project.cwd", NULL);
      wanted->env = dh_call_get_pairs (call, is_launch ? "target.launch.env" : "target.project.env");
      wanted->launch_profile = dh_call_get_string (call, "target.project.launchProfile", NULL);
    }
}

static DhRecordRequest *
read_request (DhCall *call, GError **error)
{
  DhHost *host = call->context;
  g_autoptr (DhRecordRequest) request = dh_record_request_new ();
  const char *const *tools = dh_call_get_strings (call, "tools");
  GVariant *options = dh_call_get_object (call, "options");
  DhLaunchRequest wanted = { 0 };

  read_target (call, request, &wanted);
  dh_record_request_set_workspace (request, dh_host_get_sources (host), dh_host_get_sessions_dir (host));
  request->name = g_strdup (dh_call_get_string (call, "name", NULL));
  request->tags = g_strdupv ((GStrv) dh_call_get_pairs (call, "tags"));
  request->options = options != NULL ? g_variant_ref (options) : NULL;
  request->frequency_hz =
      dh_call_get_int (call, "frequencyHz", 1, DH_MAX_FREQUENCY_HZ, DH_DEFAULT_FREQUENCY_HZ);
  request->duration_ms = dh_call_get_int (call, "durationMs", 1, DH_MAX_DURATION_MS, 0);
  request->detached = dh_call_get_bool (call, "detached", FALSE);

  if (!dh_call_check (call, error) || (tools != NULL && !dh_tools_parse (tools, &request->tools, error)))
    return NULL;
  if (wanted.program != NULL &&
      !(dh_host_require_trust (host, wanted.is_project ? "Building a project" : "Launching a program",
                               error) &&
        dh_record_request_launch (request, &wanted, call->progress.cancellable, error)))
    return NULL;
  return g_steal_pointer (&request);
}

static gboolean
start_session (DhCall *call, GError **error)
{
  DhHost *host = call->context;
  g_autoptr (DhRecordRequest) request = read_request (call, error);
  g_autoptr (DhRecorderLink) link =
      request != NULL ? dh_recorder_spawn (request, call->progress.cancellable, error) : NULL;
  g_autoptr (DhSession) session = NULL;
  DhLive *live;

  if (link == NULL)
    return FALSE;
  if ((session = dh_session_open (link->folder, dh_host_get_sources (host), NULL, error)) == NULL)
    {
      dh_recorder_link_stop (link);
      return FALSE;
    }

  dh_json_string (call->result, "session", dh_session_get_id (session));
  dh_json_string (call->result, "path", link->folder);
  dh_json_int (call->result, "pid", link->pid);

  /* A client must have the handle before it hears of the session. */
  live = dh_live_new (host, session, g_steal_pointer (&link), !request->detached);
  call->after_reply = dh_live_begin;
  call->after_reply_data = live;
  dh_host_add_session (host, session);
  return TRUE;
}

static gboolean
stop_session (DhCall *call, GError **error)
{
  g_autoptr (DhSession) session = dh_call_ref_session (call, error);

  return session != NULL && dh_live_release (call->context, session, FALSE, error) &&
         dh_write_summary (call->result, session, error);
}

static gboolean
send_command (DhCall *call, GError **error)
{
  const char *command = dh_call_require_string (call, "command");
  GVariant *params = dh_call_get_object (call, "params");
  g_autoptr (DhSession) session = dh_call_ref_session (call, error);
  g_autoptr (GVariant) result = NULL;

  if (session == NULL || (result = dh_control_call (dh_session_get_path (session), command, params,
                                                    call->progress.cancellable, error)) == NULL)
    return FALSE;
  dh_json_variant (call->result, NULL, result);
  return TRUE;
}

static gboolean
examine_host (DhCall *call, GError **error)
{
  int pid = dh_call_get_int (call, "pid", 1, G_MAXINT, 0);
  g_autoptr (DhProcessInfo) process = NULL;
  g_autoptr (GArray) checks = NULL;

  if (!dh_call_check (call, error) || (pid != 0 && (process = dh_process_info_require (pid, error)) == NULL))
    return FALSE;

  checks = dh_doctor_examine (pid);
  dh_json_begin_array (call->result, "checks");
  for (guint i = 0; i < checks->len; i++)
    {
      const DhCheck *check = &g_array_index (checks, DhCheck, i);

      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "id", check->id);
      dh_json_string (call->result, "title", check->title);
      dh_json_bool (call->result, "works", check->works);
      dh_json_string (call->result, "detail", check->detail);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_record[] = {
  { "host/doctor", examine_host },
  { "process/list", list_processes },
  { "session/start", start_session },
  { "session/stop", stop_session },
  { "session/command", send_command, DH_RESULT_VALUE },
  { NULL },
};
