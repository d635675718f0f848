/* Finds the projects that reference BenchmarkDotNet, and their benchmarks, by reading text alone. */
#pragma once

#include "base/dh-progress.h"
#include "diaghost/benchmarks/dh-benchmark-source.h"

/* An array of the DhBenchmark in every such project under root, in order of path. */
GArray *dh_benchmarks_in_folder (const char *root, const DhProgress *progress, GError **error);

/* The project that a source file belongs to, if that references BenchmarkDotNet; else NULL. */
char *dh_benchmarks_find_project (const char *file);
