/* What the benchmarks' methods and their code lenses share. */
#pragma once

#include "diaghost/benchmarks/dh-benchmark-history.h"
#include "diaghost/server/dh-host.h"

/* The workspace's root; NULL with an error if there is none. */
const char *dh_benchmark_require_root (DhCall *call, GError **error);

/* Writes one result of the history as an element of the open array. */
void dh_benchmark_write_run (DhJson *json, const char *root, const DhBenchmarkRun *run);

/* Whether a benchmark is meant by its id, its class, the end of either, or a pattern with * and ?. */
gboolean dh_benchmark_matches (const char *id, const char *wanted);

/* Such as "+12.0 %, beyond the error", for a result as the protocol gives it; "" for a first run. */
char *dh_benchmark_describe_change (JsonObject *result);

/* A reply or a message of our own. */
JsonObject *dh_benchmark_parse_reply (GBytes *text);

/* Writes an empty LSP `range`. */
void dh_benchmark_write_range (DhJson *json, guint line, guint character);

/* dh-benchmark-runs.c */
gboolean dh_benchmark_method_run (DhCall *call, GError **error);
gboolean dh_benchmark_method_profile (DhCall *call, GError **error);
