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
#define LOCK_POLL_US 100000

static char *
get_path (const char *root, const char *name)
{
  return g_build_filename (root, ".diaghost", "benchmarks", name, NULL);
}

static JsonArray *
get_results (JsonNode *document)
{
  JsonNode *results = document != NULL && JSON_NODE_HOLDS_OBJECT (document)
                          ? json_object_get_member (json_node_get_object (document), "results")
                          : NULL;

  return results != NULL && JSON_NODE_HOLDS_ARRAY (results) ? json_node_get_array (results) : NULL;
}

static void
add_run (DhBenchmarkHistory *self, JsonObject *record)
{
  DhBenchmarkRun run = {
    record,
    dh_manifest_get_text (record, "benchmark", ""),
    dh_manifest_get_text (record, "parameters", ""),
    dh_manifest_get_text (record, "project", ""),
    dh_manifest_get_number (record, "meanNs", NAN),
    dh_manifest_get_number (record, "errorNs", NAN),
    NAN,
    NAN,
    FALSE,
  };
  JsonNode *in_process = json_object_get_member (record, "inProcess");
  char *key = g_strjoin (
      "\n", run.project, run.benchmark, run.parameters, dh_manifest_get_text (record, "job", ""),
      in_process != NULL && JSON_NODE_HOLDS_VALUE (in_process) && json_node_get_boolean (in_process) ? "in"
                                                                                                     : "out",
      NULL);
  guint before = GPOINTER_TO_UINT (g_hash_table_lookup (self->last_runs, key));

  if (before != 0)
    {
      const DhBenchmarkRun *previous = &g_array_index (self->runs, DhBenchmarkRun, before - 1);

      run.change = run.mean_ns / previous->mean_ns - 1;
      run.change_error_ns = hypot (run.error_ns, previous->error_ns);
      run.is_significant = fabs (run.mean_ns - previous->mean_ns) > run.change_error_ns;
    }
  g_hash_table_insert (self->last_runs, key, GUINT_TO_POINTER (g_array_append_val (self->runs, run)->len));
}

static JsonNode *
read_document (const char *path, GError **error)
{
  g_autoptr (DhInput) input = dh_input_open (path, NULL, error);
  g_autoptr (JsonNode) document = NULL;
  DhReader all;

  if (input == NULL || !dh_input_read (input, dh_input_get_size (input), &all, error))
    return NULL;
  document = all.len > 0 ? dh_json_parse ((const char *) all.data, all.len, NULL) : NULL;
  if (get_results (document) != NULL &&
      dh_manifest_get_number (json_node_get_object (document), "version", 0) == VERSION)
    return g_steal_pointer (&document);

  dh_fail (error, DH_ERROR_BAD_FILE,
           "%s is damaged or from a newer diaghost; mend it, or move it away to start anew", path);
  return NULL;
}

DhBenchmarkHistory *
dh_benchmark_history_load (const char *root, GError **error)
{
  g_autoptr (DhBenchmarkHistory) self = g_new0 (DhBenchmarkHistory, 1);
  JsonArray *results;

  self->path = get_path (root, "history.json");
  self->runs = g_array_new (FALSE, FALSE, sizeof (DhBenchmarkRun));
  self->last_runs = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->document =
      g_file_test (self->path, G_FILE_TEST_EXISTS)
          ? read_document (self->path, error)
          : json_from_string ("{\"version\": " G_STRINGIFY (VERSION) ", \"results\": []}", error);
  if (self->document == NULL)
    return NULL;

  results = get_results (self->document);
  for (guint i = 0; i < json_array_get_length (results); i++)
    if (JSON_NODE_HOLDS_OBJECT (json_array_get_element (results, i)))
      add_run (self, json_array_get_object_element (results, i));
  return g_steal_pointer (&self);
}

void
dh_benchmark_history_free (DhBenchmarkHistory *self)
{
  g_array_unref (self->runs);
  g_hash_table_unref (self->last_runs);
  g_clear_pointer (&self->document, json_node_unref);
  g_free (self->path);
  g_free (self);
}

void
dh_benchmark_history_add (DhBenchmarkHistory *self, JsonObject *record)
{
  json_array_add_object_element (get_results (self->document), json_object_ref (record));
  add_run (self, record);
}

gboolean
dh_benchmark_history_save (DhBenchmarkHistory *self, GError **error)
{
  g_autofree char *text = json_to_string (self->document, TRUE);

  return g_file_set_contents_full (self->path, text, -1,
                                   G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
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
