/* Running benchmarks for their figures, and for a profile. */

#include <unistd.h>

#include "diaghost/benchmarks/dh-benchmark-runner.h"
#include "diaghost/benchmarks/dh-benchmark-search.h"
#include "diaghost/server/dh-benchmark-methods.h"
#include "diaghost/session/dh-session-folder.h"

#define POLL_US 50000

/* One request, from its parameters to the end of its turn. */
typedef struct
{
  DhCall *call;
  const char *root;
  const char *job;
  gboolean in_process;
  gboolean is_everything;
  GArray *benchmarks; /* DhBenchmark: those selected */
  GPtrArray *notes;
  int lock;
} Request;

static void
clear_request (Request *self)
{
  g_clear_pointer (&self->benchmarks, g_array_unref);
  g_clear_pointer (&self->notes, g_ptr_array_unref);
  if (self->lock >= 0)
    close (self->lock);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Request, clear_request)

static gboolean
is_any_exactly (GArray *benchmarks, const char *wanted)
{
  for (guint i = 0; i < benchmarks->len; i++)
    if (g_str_equal (g_array_index (benchmarks, DhBenchmark, i).id, wanted) ||
        g_str_equal (g_array_index (benchmarks, DhBenchmark, i).class_id, wanted))
      return TRUE;
  return FALSE;
}

/* A full name means only itself, even if it is the end of another. */
static gboolean
select_benchmarks (GArray *benchmarks, const char *const *wanted, const char *project, GError **error)
{
  g_autofree gboolean *selected = g_new0 (gboolean, benchmarks->len);

  for (; *wanted != NULL; wanted++)
    {
      gboolean is_exact = is_any_exactly (benchmarks, *wanted), is_found = FALSE;

      for (guint i = 0; i < benchmarks->len; i++)
        {
          const DhBenchmark *item = &g_array_index (benchmarks, DhBenchmark, i);

          if ((project == NULL || g_str_equal (project, item->project)) &&
              (is_exact ? g_str_equal (item->id, *wanted) || g_str_equal (item->class_id, *wanted)
                        : dh_benchmark_matches (item->id, *wanted)))
            is_found = selected[i] = TRUE;
        }
      if (!is_found)
        return dh_fail (
            error, DH_ERROR_NOT_FOUND,
            "No saved [Benchmark] method in a project that references BenchmarkDotNet matches '%s'; save "
            "the file, or pick one from the list",
            *wanted);
    }
  for (guint i = benchmarks->len; i-- > 0;)
    if (!selected[i])
      g_array_remove_index (benchmarks, i);
  return TRUE;
}

static gboolean
begin_request (Request *self, const char *const *wanted, GError **error)
{
  DhCall *call = self->call;
  const char *project = dh_call_get_string (call, "project", NULL);

  self->job =
      dh_benchmark_jobs[dh_call_get_choice (call, "job", dh_benchmark_jobs, DH_BENCHMARK_DEFAULT_JOB)];
  self->notes = g_ptr_array_new_with_free_func (g_free);
  self->is_everything = wanted == NULL || *wanted == NULL;
  return (self->root = dh_benchmark_require_root (call, error)) != NULL &&
         dh_host_require_trust (call->context, "Running a benchmark", error) &&
         (self->benchmarks = dh_benchmarks_in_folder (self->root, &call->progress, error)) != NULL &&
         select_benchmarks (self->benchmarks, self->is_everything ? (const char *[]){ "*", NULL } : wanted,
                            project, error) &&
         (self->lock = dh_benchmark_lock (self->root, &call->progress, error)) >= 0;
}

static void
send_output (const char *line, gpointer host)
{
  g_autoptr (DhJson) params = dh_json_new ();

  dh_json_begin_object (params, NULL);
  dh_json_printf (params, "text", "%s\n", line);
  dh_json_end_object (params);
  dh_host_notify (host, "benchmark/output", params);
}

/* Build errors */

static void
publish_file (DhHost *host, const char *file, GArray *errors)
{
  g_autoptr (DhJson) params = dh_json_new ();
  g_autofree char *uri = g_filename_to_uri (file, NULL, NULL);

  dh_json_begin_object (params, NULL);
  dh_json_string (params, "uri", uri);
  dh_json_begin_array (params, "diagnostics");
  for (guint i = 0; i < errors->len; i++)
    {
      const DhBuildError *item = &g_array_index (errors, DhBuildError, i);

      if (!g_str_equal (item->file, file))
        continue;
      dh_json_begin_object (params, NULL);
      dh_benchmark_write_range (params, item->line - 1, item->column - 1);
      dh_json_int (params, "severity", 1);
      dh_json_string (params, "code", item->code);
      dh_json_string (params, "source", "diaghost");
      dh_json_string (params, "message", item->message);
      dh_json_end_object (params);
    }
  dh_json_end_array (params);
  dh_json_end_object (params);
  dh_host_notify (host, "textDocument/publishDiagnostics", params);
}

static gpointer
new_file_set (gpointer data, GError **error)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

/* Replaces those of the build before. The workspace's lock guards the set of files. */
static void
publish_errors (DhHost *host, GArray *errors)
{
  GHashTable *marked = dh_memo_get (dh_host_get_memo (host), "benchmark errors", new_file_set, NULL,
                                    (GDestroyNotify) g_hash_table_unref, NULL);
  GHashTableIter iter;
  gpointer file, has_errors;

  for (guint i = 0; i < errors->len; i++)
    g_hash_table_insert (marked, g_strdup (g_array_index (errors, DhBuildError, i).file),
                         GINT_TO_POINTER (TRUE));
  for (g_hash_table_iter_init (&iter, marked); g_hash_table_iter_next (&iter, &file, &has_errors);)
    {
      publish_file (host, file, errors);
      if (has_errors)
        g_hash_table_iter_replace (&iter, GINT_TO_POINTER (FALSE));
      else
        g_hash_table_iter_remove (&iter);
    }
}

static gboolean
build (Request *self, DhBenchmarkRunner *runner, const char *project, GError **error)
{
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();
  gboolean ok;

  for (guint i = 0; i < self->benchmarks->len && !self->is_everything; i++)
    if (g_str_equal (g_array_index (self->benchmarks, DhBenchmark, i).project, project))
      g_ptr_array_add (ids, g_array_index (self->benchmarks, DhBenchmark, i).id);
  g_ptr_array_add (ids, NULL);

  *runner = (DhBenchmarkRunner){ project,     self->job,          self->in_process, &self->call->progress,
                                 send_output, self->call->context };
  ok = dh_benchmark_runner_build (runner, (const char *const *) ids->pdata, error);
  publish_errors (self->call->context, runner->build_errors);
  return ok;
}

/* Running */

static gboolean
read_results (Request *self, DhBenchmarkRunner *runner, GError **error)
{
  if (!dh_benchmark_runner_read_results (runner, error))
    return FALSE;
  if (*runner->note != '\0')
    g_ptr_array_add (self->notes, g_steal_pointer (&runner->note));
  return TRUE;
}

static void
write_notes (const Request *self)
{
  dh_json_begin_array (self->call->result, "notes");
  for (guint i = 0; i < self->notes->len; i++)
    dh_json_string (self->call->result, NULL, self->notes->pdata[i]);
  dh_json_end_array (self->call->result);
}

/* What a result is stamped with: the state of things before the build. */
static JsonObject *
make_stamp (const Request *self, const char *project)
{
  const char *argv[] = { "git", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*", NULL };
  g_autoptr (GDateTime) now = g_date_time_new_now_utc ();
  g_autofree char *time = g_date_time_format_iso8601 (now);
  g_autofree char *folder = g_path_get_dirname (project);
  g_autoptr (GFile) root = g_file_new_for_path (self->root);
  g_autoptr (GFile) file = g_file_new_for_path (project);
  g_autofree char *relative = g_file_get_relative_path (root, file);
  g_autofree char *commit = NULL;
  JsonObject *stamp = json_object_new ();

  json_object_set_string_member (stamp, "project", relative != NULL ? relative : project);
  json_object_set_string_member (stamp, "job", self->job);
  json_object_set_boolean_member (stamp, "inProcess", self->in_process);
  json_object_set_string_member (stamp, "time", time);

  g_spawn_sync (folder, (char **) argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                &commit, NULL, NULL, NULL);
  json_object_set_boolean_member (stamp, "dirty", commit != NULL && strstr (commit, "-dirty") != NULL);
  if (commit != NULL)
    commit[strcspn (commit, "-\n")] = '\0';
  json_object_set_string_member (stamp, "commit", commit != NULL && *commit != '\0' ? commit : NULL);
  return stamp;
}

static void
copy_member (JsonObject *stamp, const char *name, JsonNode *value, gpointer record)
{
  json_object_set_member (record, name, json_node_copy (value));
}

static void
notify_change (DhHost *host)
{
  g_autoptr (DhJson) params = dh_json_new ();

  dh_json_begin_object (params, NULL);
  dh_json_end_object (params);
  dh_host_notify (host, "benchmark/didChange", params);
}

static gboolean
run_project (Request *self, const char *project, DhBenchmarkHistory *history, JsonArray *failures,
             GError **error)
{
  g_autoptr (JsonObject) stamp = make_stamp (self, project);
  g_auto (DhBenchmarkRunner) runner = { 0 };

  if (!build (self, &runner, project, error) || !dh_benchmark_runner_run (&runner, error) ||
      !read_results (self, &runner, error))
    return FALSE;

  for (guint i = 0; i < json_array_get_length (runner.results); i++)
    {
      JsonObject *record = json_array_get_object_element (runner.results, i);

      json_object_foreach_member (stamp, copy_member, record);
      if (!dh_benchmark_result_has_figures (record))
        json_array_add_object_element (failures, json_object_ref (record));
      else
        dh_benchmark_history_add (history, record);
    }
  if (!dh_benchmark_history_save (history, error))
    return FALSE;
  notify_change (self->call->context);
  return TRUE;
}

static void
write_failures (DhJson *json, JsonArray *failures)
{
  dh_json_begin_array (json, "failures");
  for (guint i = 0; i < json_array_get_length (failures); i++)
    {
      JsonObject *record = json_array_get_object_element (failures, i);

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "benchmark", dh_manifest_get_text (record, "benchmark", ""));
      dh_json_string (json, "parameters", dh_manifest_get_text (record, "parameters", ""));
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

gboolean
dh_benchmark_method_run (DhCall *call, GError **error)
{
  g_auto (Request) request = { call, .in_process = dh_call_get_bool (call, "inProcess", FALSE), .lock = -1 };
  const char *one[] = { dh_call_get_string (call, "benchmark", NULL), NULL };
  g_autoptr (GHashTable) done = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (JsonArray) failures = json_array_new ();
  g_autoptr (DhBenchmarkHistory) history = NULL;
  guint n_earlier;

  if (!begin_request (&request, one[0] != NULL ? one : dh_call_get_strings (call, "benchmarks"), error) ||
      (history = dh_benchmark_history_load (request.root, error)) == NULL)
    return FALSE;

  n_earlier = history->runs->len;
  for (guint i = 0; i < request.benchmarks->len; i++)
    {
      char *project = g_array_index (request.benchmarks, DhBenchmark, i).project;

      if (g_hash_table_add (done, project) && !run_project (&request, project, history, failures, error))
        return FALSE;
    }

  dh_json_begin_array (call->result, "results");
  for (guint i = n_earlier; i < history->runs->len; i++)
    dh_benchmark_write_run (call->result, request.root, &g_array_index (history->runs, DhBenchmarkRun, i));
  dh_json_end_array (call->result);
  write_failures (call->result, failures);
  write_notes (&request);
  return TRUE;
}

/* Profiling */

static JsonObject *
invoke (DhCall *call, const char *method, GVariant *params, GError **error)
{
  g_autoptr (GBytes) text = dh_host_invoke (call->context, method, params, NULL, error);

  return text != NULL ? dh_benchmark_parse_reply (text) : NULL;
}

static GVariant *
make_start_params (const DhBenchmarkRunner *runner, const DhBenchmark *benchmark, gint64 frequency_hz)
{
  GVariantBuilder args;

  g_variant_builder_init (&args, G_VARIANT_TYPE ("av"));
  for (char **arg = runner->command + 1; *arg != NULL; arg++)
    g_variant_builder_add (&args, "v", g_variant_new_string (*arg));
  return g_variant_new_parsed ("{'target': <{'launch': <{'program': <%s>, 'args': <%*>, 'cwd': <%s>}>}>,"
                               " 'name': <%s>, 'tags': <{'benchmark': <%s>}>, 'frequencyHz': <%x>,"
                               " 'options': <{'paused': <true>, '" DH_BENCHMARK_GATE_OPTION "': <true>}>}",
                               runner->command[0], g_variant_builder_end (&args), runner->folder,
                               benchmark->id, benchmark->id, frequency_hz);
}

gboolean
dh_benchmark_method_profile (DhCall *call, GError **error)
{
  g_auto (Request) request = { call, .in_process = TRUE, .lock = -1 };
  const char *wanted[] = { dh_call_require_string (call, "benchmark"), NULL };
  gint64 frequency_hz = dh_call_get_int (call, "frequencyHz", 1, 20000, 1000);
  g_auto (DhBenchmarkRunner) runner = { 0 };
  g_autoptr (JsonObject) started = NULL;
  g_autoptr (JsonObject) stopped = NULL;
  const DhBenchmark *first;
  const char *session, *path;

  if (!begin_request (&request, wanted, error))
    return FALSE;
  first = (DhBenchmark *) request.benchmarks->data;
  if (!build (&request, &runner, first->project, error) ||
      (started = invoke (call, "session/start", make_start_params (&runner, first, frequency_hz), error)) ==
          NULL)
    return FALSE;

  session = json_object_get_string_member (started, "session");
  path = json_object_get_string_member (started, "path");
  while (dh_session_folder_is_recording (path) && dh_progress_step (&call->progress, "Profiling", -1, NULL))
    g_usleep (POLL_US);
  stopped = invoke (call, "session/stop", g_variant_new_parsed ("{'session': <%s>}", session), error);
  if (stopped == NULL || g_cancellable_set_error_if_cancelled (call->progress.cancellable, error) ||
      !read_results (&request, &runner, error))
    return FALSE;

  write_notes (&request);
  dh_json_string (call->result, "session", session);
  dh_json_string (call->result, "path", path);
  dh_json_string (call->result, "file", first->file);
  dh_json_int (call->result, "line", first->line);
  return TRUE;
}
