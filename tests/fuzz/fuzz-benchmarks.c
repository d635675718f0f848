/* Takes an input as C# source, as the results of a run, and as a workspace's history, and lists what is
 * found. Seed it with the .cs files under tests/programs, and with a history.json. */
#include "diaghost/benchmarks/dh-benchmark-runner.h"
#include "diaghost/benchmarks/dh-benchmark-source.h"
#include "diaghost/server/dh-benchmark-methods.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static gpointer
make_host (gpointer unused)
{
  g_autofree char *root = g_dir_make_tmp ("fuzz-benchmarks-XXXXXX", NULL);
  g_autofree char *folder = g_build_filename (root, ".diaghost", "benchmarks", NULL);
  DhHost *host = dh_host_new ();

  g_mkdir_with_parents (folder, 0700);
  dh_host_set_workspace (host, &(DhWorkspace){ root });
  return host;
}

static void
ask (DhHost *host, const char *method)
{
  g_autoptr (GBytes) reply = dh_host_invoke (host, method, NULL, NULL, NULL);

  if (reply != NULL)
    json_object_unref (dh_benchmark_parse_reply (reply));
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  static GOnce once = G_ONCE_INIT;
  DhHost *host = g_once (&once, make_host, NULL);
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_auto (DhBenchmarkRunner) runner = { 0 };

  g_array_unref (dh_benchmarks_in_text (text, "file", "project"));
  if (*text != '{')
    return 0;

  runner.results_path = g_build_filename (dh_host_get_root (host), ".diaghost/benchmarks/history.json", NULL);
  g_assert_true (
      g_file_set_contents_full (runner.results_path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
  dh_benchmark_runner_read_results (&runner, NULL);
  ask (host, "benchmark/history");
  ask (host, "benchmark/list");
  return 0;
}
