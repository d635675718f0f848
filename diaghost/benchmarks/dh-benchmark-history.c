#include "diaghost/benchmarks/dh-benchmark-history.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <unistd.h>

#include "diaghost/import/dh-input.h"
#include "diaghost/session/dh-session-folder.h"
#include "protocol/dh-json.h"

#define VERSION 1
#define HISTORY_NAME "history.json"
#define LOCK_POLL_US 100000

/* A result is 15 values. */
#define MAX_RESULTS 10000
G_STATIC_ASSERT (MAX_RESULTS * 20 < DH_MAX_JSON_VALUES);

static char *
get_path (const char *root, const char *name)
{
  return g_build_filename (root, ".diaghost", "benchmarks", name, NULL);
}

gboolean
dh_benchmark_get_flag (JsonObject *record, const char *member)
{
  JsonNode *node = json_object_get_member (record, member);

  return node != NULL && JSON_NODE_HOLDS_VALUE (node) && json_node_get_boolean (node);
}

static gboolean
has_results (JsonNode *document)
{
  JsonNode *results = JSON_NODE_HOLDS_OBJECT (document)
                          ? json_object_get_member (json_node_get_object (document), "results")
                          : NULL;

  if (results == NULL || !JSON_NODE_HOLDS_ARRAY (results))
    return FALSE;
  for (guint i = 0; i < json_array_get_length (json_node_get_array (results)); i++)
    if (!JSON_NODE_HOLDS_OBJECT (json_array_get_element (json_node_get_array (results), i)))
      return FALSE;
  return TRUE;
}

JsonObject *
dh_benchmark_read_file (const char *path, GError **error)
{
  g_autoptr (DhInput) input = dh_input_open (path, NULL, error);
  g_autoptr (JsonNode) document = NULL;
  g_autoptr (GError) failure = NULL;
  DhReader all;

  if (input == NULL || !dh_input_read (input, dh_input_get_size (input), &all, error))
    return NULL;
  document = all.len > 0 ? dh_json_parse ((const char *) all.data, all.len, &failure) : NULL;
  if (document != NULL && has_results (document))
    return json_node_dup_object (document);

  dh_fail (error, DH_ERROR_BAD_FILE, "%s is %s; mend it, or move it away to start anew", path,
           g_error_matches (failure, DH_ERROR, DH_ERROR_TOO_LARGE) ? "too large" : "damaged");
  return NULL;
}

static void
compare_runs (DhBenchmarkRun *run, const DhBenchmarkRun *previous)
{
  run->change = run->mean_ns / previous->mean_ns - 1;
  run->change_error_ns = hypot (run->error_ns, previous->error_ns);
  run->is_significant = fabs (run->mean_ns - previous->mean_ns) > run->change_error_ns;
}

void
dh_benchmark_history_add (DhBenchmarkHistory *self, JsonObject *record)
{
  DhBenchmarkRun run = {
    .record = json_object_ref (record),
    .benchmark = dh_manifest_get_text (record, "benchmark", ""),
    .parameters = dh_manifest_get_text (record, "parameters", ""),
    .project = dh_manifest_get_text (record, "project", ""),
    .in_process = dh_benchmark_get_flag (record, "inProcess"),
    .mean_ns = dh_manifest_get_number (record, "meanNs", NAN),
    .error_ns = dh_manifest_get_number (record, "errorNs", NAN),
    .change = NAN,
    .change_error_ns = NAN,
  };
  char *key = g_strjoin ("\n", run.project, run.benchmark, run.parameters,
                         dh_manifest_get_text (record, "job", ""), run.in_process ? "in" : "out", NULL);
  guint before = GPOINTER_TO_UINT (g_hash_table_lookup (self->last_runs, key));

  if (before != 0)
    compare_runs (&run, &g_array_index (self->runs, DhBenchmarkRun, before - 1));
  g_hash_table_insert (self->last_runs, key, GUINT_TO_POINTER (g_array_append_val (self->runs, run)->len));
}

static gboolean
add_saved_runs (DhBenchmarkHistory *self, const char *path, GError **error)
{
  g_autoptr (JsonObject) document = dh_benchmark_read_file (path, error);
  JsonArray *results;

  if (document == NULL)
    return FALSE;
  if (dh_manifest_get_number (document, "version", 0) != VERSION)
    return dh_fail (error, DH_ERROR_BAD_FILE,
                    "%s is from a newer diaghost; upgrade, or move it away to start anew", path);
  results = json_object_get_array_member (document, "results");
  for (guint i = 0; i < json_array_get_length (results); i++)
    dh_benchmark_history_add (self, json_array_get_object_element (results, i));
  return TRUE;
}

static void
clear_run (gpointer run)
{
  json_object_unref (((DhBenchmarkRun *) run)->record);
}

DhBenchmarkHistory *
dh_benchmark_history_load (const char *root, GError **error)
{
  g_autoptr (DhBenchmarkHistory) self = g_new0 (DhBenchmarkHistory, 1);
  g_autofree char *path = get_path (root, HISTORY_NAME);

  self->root = g_strdup (root);
  self->runs = g_array_new (FALSE, FALSE, sizeof (DhBenchmarkRun));
  g_array_set_clear_func (self->runs, clear_run);
  self->last_runs = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return !g_file_test (path, G_FILE_TEST_EXISTS) || add_saved_runs (self, path, error)
             ? g_steal_pointer (&self)
             : NULL;
}

void
dh_benchmark_history_free (DhBenchmarkHistory *self)
{
  g_array_unref (self->runs);
  g_hash_table_unref (self->last_runs);
  g_free (self->root);
  g_free (self);
}

static gboolean
write_runs (const DhBenchmarkHistory *self, const char *name, guint first, guint end, GError **error)
{
  g_autoptr (JsonNode) document =
      json_from_string ("{\"version\": " G_STRINGIFY (VERSION) ", \"results\": []}", NULL);
  JsonArray *results = json_object_get_array_member (json_node_get_object (document), "results");
  g_autofree char *path = get_path (self->root, name);
  g_autofree char *text = NULL;

  for (guint i = first; i < end; i++)
    json_array_add_object_element (results,
                                   json_object_ref (g_array_index (self->runs, DhBenchmarkRun, i).record));
  text = json_to_string (document, TRUE);
  return g_file_set_contents_full (path, text, -1,
                                   G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

gboolean
dh_benchmark_history_save (DhBenchmarkHistory *self, GError **error)
{
  if (self->runs->len - self->n_archived > MAX_RESULTS)
    {
      g_autoptr (GDateTime) now = g_date_time_new_now_utc ();
      g_autofree char *name = g_date_time_format (now, "history-%Y%m%d-%H%M%S.json");
      guint end = self->runs->len - MAX_RESULTS / 2;

      if (!write_runs (self, name, self->n_archived, end, error))
        return FALSE;
      self->n_archived = end;
    }
  return write_runs (self, HISTORY_NAME, self->n_archived, self->runs->len, error);
}

int
dh_benchmark_lock (const char *root, const DhProgress *progress, GError **error)
{
  g_autofree char *folder = get_path (root, NULL);
  g_autofree char *path = get_path (root, "lock");
  int fd;

  if (!dh_make_private_dir (folder, error))
    return -1;
  if ((fd = open (path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) < 0)
    {
      dh_fail_errno (error, "open %s", path);
      return -1;
    }

  while (flock (fd, LOCK_EX | LOCK_NB) != 0)
    {
      if (errno != EWOULDBLOCK ? !dh_fail_errno (error, "lock %s", path)
                               : !dh_progress_step (progress, "Waiting for another benchmark run", -1, error))
        {
          close (fd);
          return -1;
        }
      g_usleep (LOCK_POLL_US);
    }
  return fd;
}
