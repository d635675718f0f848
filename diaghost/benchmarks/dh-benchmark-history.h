/* Every benchmark result of a workspace, in .diaghost/benchmarks/history.json:
 *
 *   { "version": 1, "results": [ { "benchmark", "parameters", "project", "job", "meanNs", ... }, ... ] }
 *
 * docs/benchmarks.md has all the members. The oldest result comes first. `project` is relative to the
 * workspace, and a figure that is not known is null. */
#pragma once

#include <json-glib/json-glib.h>

#include "base/dh-progress.h"

typedef struct
{
  JsonObject *record;
  const char *benchmark, *parameters, *project;
  gboolean in_process;
  double mean_ns, error_ns; /* NAN if unknown */

  /* Against the run before with the same benchmark, parameters and job. NAN if there is none. */
  double change;          /* 0.1 for 10 % slower */
  double change_error_ns; /* what noise could explain; NAN if either run has no error */
  gboolean is_significant;
} DhBenchmarkRun;

typedef struct
{
  GArray *runs; /* DhBenchmarkRun */

  /*< private >*/
  char *root;
  guint n_archived; /* the first runs, which have left the file since it was loaded */
  GHashTable *last_runs;
} DhBenchmarkHistory;

/* A missing file is an empty history. One that cannot be understood is an error, so that it is never lost. */
DhBenchmarkHistory *dh_benchmark_history_load (const char *root, GError **error);
void dh_benchmark_history_free (DhBenchmarkHistory *self);

void dh_benchmark_history_add (DhBenchmarkHistory *self, JsonObject *record);

/* Replaces the file in one step, after moving the oldest results of a long history to a file beside it. Hold
 * the lock from loading to saving. */
gboolean dh_benchmark_history_save (DhBenchmarkHistory *self, GError **error);

/* FALSE unless the member is true. */
gboolean dh_benchmark_get_flag (JsonObject *record, const char *member);

/* A history, or the results of one run: an object whose `results` is an array of objects. */
JsonObject *dh_benchmark_read_file (const char *path, GError **error);

/* Waits until no other run is under way in the workspace, since two would spoil each other's timings. Returns
 * a descriptor whose closing ends the turn, or -1. */
int dh_benchmark_lock (const char *root, const DhProgress *progress, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhBenchmarkHistory, dh_benchmark_history_free)
