/* The table of the benchmarks' methods, and those that only read. */

#include "diaghost/server/dh-benchmark-methods.h"

#include <math.h>

#include "base/dh-names.h"
#include "diaghost/benchmarks/dh-benchmark-search.h"
#include "diaghost/server/dh-view.h"

const char *
dh_benchmark_require_root (DhCall *call, GError **error)
{
  const char *root = dh_host_get_root (call->context);

  if (!dh_call_check (call, error))
    return NULL;
  if (root == NULL)
    dh_fail (error, DH_ERROR_NOT_FOUND,
             "Benchmarks belong to a workspace; open the folder that has the project");
  return root;
}

JsonObject *
dh_benchmark_parse_reply (GBytes *text)
{
  g_autoptr (JsonNode) root = dh_json_parse_own (text);

  return json_node_dup_object (root);
}

gboolean
dh_benchmark_matches (const char *id, const char *wanted)
{
  g_autofree char *class_id = g_strndup (id, strchr (id, '.') != NULL ? strrchr (id, '.') - id : 0);

  return dh_name_ends_with_parts (id, wanted) || dh_name_ends_with_parts (class_id, wanted) ||
         g_pattern_match_simple (wanted, id);
}

static char *
dup_project_path (const char *root, const DhBenchmarkRun *run)
{
  return g_canonicalize_filename (run->project, root);
}

void
dh_benchmark_write_run (DhJson *json, const char *root, const DhBenchmarkRun *run)
{
  static const char *const texts[] = { "benchmark", "parameters", "job", "time", "runtime" };
  static const char *const numbers[] = { "iterations", "meanNs", "errorNs", "stdDevNs", "allocatedBytes" };
  g_autofree char *project = dup_project_path (root, run);

  dh_json_begin_object (json, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (texts); i++)
    dh_json_string (json, texts[i], dh_manifest_get_text (run->record, texts[i], ""));
  dh_json_string (json, "project", project);
  dh_json_bool (json, "inProcess", run->in_process);
  dh_json_string (json, "commit", dh_manifest_get_text (run->record, "commit", NULL));
  dh_json_bool (json, "dirty", dh_benchmark_get_flag (run->record, "dirty"));
  for (guint i = 0; i < G_N_ELEMENTS (numbers); i++)
    dh_json_number (json, numbers[i], dh_manifest_get_number (run->record, numbers[i], NAN));
  dh_json_number (json, "change", run->change);
  dh_json_number (json, "changeErrorNs", run->change_error_ns);
  dh_json_bool (json, "significant", run->is_significant);
  dh_json_end_object (json);
}

char *
dh_benchmark_describe_change (JsonObject *result)
{
  double change = dh_manifest_get_number (result, "change", NAN);
  const char *verdict =
      dh_benchmark_get_flag (result, "significant") ? "beyond the error" : "within the error";

  if (isnan (dh_manifest_get_number (result, "changeErrorNs", NAN)))
    verdict = "error unknown";
  return isnan (change) ? g_strdup ("") : g_strdup_printf ("%+.1f %%, %s", 100 * change, verdict);
}

static const char *
get_time (const DhBenchmarkRun *run)
{
  return dh_manifest_get_text (run->record, "time", "");
}

/* For each project and benchmark, the results of its last run: one for each parameter set. */
static GHashTable *
find_last_results (const char *root, DhBenchmarkHistory *history)
{
  GHashTable *last =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_ptr_array_unref);

  for (guint i = 0; i < history->runs->len; i++)
    {
      DhBenchmarkRun *run = &g_array_index (history->runs, DhBenchmarkRun, i);
      g_autofree char *project = dup_project_path (root, run);
      g_autofree char *key = g_strjoin ("\n", project, run->benchmark, NULL);
      GPtrArray *results = g_hash_table_lookup (last, key);

      if (results == NULL || !g_str_equal (get_time (results->pdata[0]), get_time (run)))
        g_hash_table_insert (last, g_steal_pointer (&key), results = g_ptr_array_new ());
      g_ptr_array_add (results, run);
    }
  return last;
}

static void
write_benchmark (DhJson *json, const char *root, const DhBenchmark *benchmark, GHashTable *last_results)
{
  g_autofree char *key = g_strjoin ("\n", benchmark->project, benchmark->id, NULL);
  GPtrArray *results = last_results != NULL ? g_hash_table_lookup (last_results, key) : NULL;

  dh_json_begin_object (json, NULL);
  dh_json_string (json, "id", benchmark->id);
  dh_json_string (json, "name", benchmark->name);
  dh_json_string (json, "class", benchmark->class_id);
  dh_json_string (json, "project", benchmark->project);
  dh_json_string (json, "file", benchmark->file);
  dh_json_int (json, "line", benchmark->line);
  dh_json_int (json, "classLine", benchmark->class_line);
  dh_json_begin_array (json, "results");
  for (guint i = 0; results != NULL && i < results->len; i++)
    dh_benchmark_write_run (json, root, results->pdata[i]);
  dh_json_end_array (json);
  dh_json_end_object (json);
}

static gboolean
list_benchmarks (DhCall *call, GError **error)
{
  DhPaging paging = dh_call_get_paging (call);
  const char *root = dh_benchmark_require_root (call, error);
  g_autoptr (GArray) found = root != NULL ? dh_benchmarks_in_folder (root, &call->progress, error) : NULL;
  g_autoptr (DhBenchmarkHistory) history = NULL;
  g_autoptr (GHashTable) last_results = NULL;

  if (found == NULL)
    return FALSE;

  /* A damaged history is reported by whatever needs it; the benchmarks are there all the same. */
  if ((history = dh_benchmark_history_load (root, NULL)) != NULL)
    last_results = find_last_results (root, history);
  dh_json_begin_array (call->result, "benchmarks");
  for (guint64 i = paging.offset; i < dh_paging_end (paging, found->len); i++)
    write_benchmark (call->result, root, &g_array_index (found, DhBenchmark, i), last_results);
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", found->len);
  return TRUE;
}

static gboolean
list_history (DhCall *call, GError **error)
{
  const char *benchmark = dh_call_get_string (call, "benchmark", "*");
  const char *parameters = dh_call_get_string (call, "parameters", NULL);
  const char *project = dh_call_get_string (call, "project", NULL);
  DhPaging paging = dh_call_get_paging (call);
  const char *root = dh_benchmark_require_root (call, error);
  g_autoptr (DhBenchmarkHistory) history = root != NULL ? dh_benchmark_history_load (root, error) : NULL;
  guint64 count = 0;

  if (history == NULL)
    return FALSE;

  dh_json_begin_array (call->result, "results");
  for (guint i = history->runs->len; i-- > 0;)
    {
      const DhBenchmarkRun *run = &g_array_index (history->runs, DhBenchmarkRun, i);
      g_autofree char *path = project != NULL ? dup_project_path (root, run) : NULL;

      if (!dh_benchmark_matches (run->benchmark, benchmark) || g_strcmp0 (path, project) != 0 ||
          (parameters != NULL && !g_str_equal (run->parameters, parameters)))
        continue;
      if (dh_paging_covers (paging, count++))
        dh_benchmark_write_run (call->result, root, run);
    }
  dh_json_end_array (call->result);
  dh_json_int (call->result, "count", count);
  return TRUE;
}

const DhMethod dh_methods_benchmarks[] = {
  { "benchmark/list", list_benchmarks },
  { "benchmark/run", dh_benchmark_method_run },
  { "benchmark/profile", dh_benchmark_method_profile },
  { "benchmark/history", list_history },
  { NULL },
};
