/* Builds a project's benchmarks and runs them. Many projects have a Main that ignores its arguments, or none,
 * so a small program of ours (Runner.cs) is built against the project and calls BenchmarkDotNet itself. */
#pragma once

#include <json-glib/json-glib.h>

#include "base/dh-progress.h"

/* The recording option that keeps only the samples of measured iterations, and how the runner learns of it.
 */
#define DH_BENCHMARK_GATE_OPTION "benchmarkGate"
#define DH_BENCHMARK_GATE_VARIABLE "DIAGHOST_BENCHMARK_GATE"

/* NULL-terminated. */
extern const char *const dh_benchmark_jobs[];
#define DH_BENCHMARK_DEFAULT_JOB 1

typedef struct
{
  char *file;
  guint line, column; /* from 1 */
  char *code;
  char *message;
} DhBuildError;

typedef struct
{
  const char *project;
  const char *job;
  gboolean in_process;
  const DhProgress *progress;
  void (*on_line) (const char *line, gpointer data);
  gpointer data;

  /* Set by the build. */
  GArray *build_errors; /* DhBuildError */
  GStrv command;        /* runs the benchmarks; start it in `folder` */
  char *folder;

  /* Set by reading the results. */
  JsonArray *results; /* an object for each case */
  char *note;         /* what of the project's configuration was not used, or "" */

  /*< private >*/
  char *results_path;
  char *first_complaint;
} DhBenchmarkRunner;

/* ids names the benchmarks that the command is to run; none means all. */
gboolean dh_benchmark_runner_build (DhBenchmarkRunner *self, const char *const *ids, GError **error);

/* Runs the command. Cancelling ends it and all that it started. */
gboolean dh_benchmark_runner_run (DhBenchmarkRunner *self, GError **error);

/* After the command has ended. It fails unless some case has figures. */
gboolean dh_benchmark_runner_read_results (DhBenchmarkRunner *self, GError **error);
gboolean dh_benchmark_result_has_figures (JsonObject *result);

void dh_benchmark_runner_clear (DhBenchmarkRunner *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhBenchmarkRunner, dh_benchmark_runner_clear)
