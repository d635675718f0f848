/* Finds BenchmarkDotNet benchmarks by reading source text. Nothing is built or run, so it needs no trust. */
#pragma once

#include "base/dh-progress.h"

typedef struct
{
  char *id;         /* "Namespace.Outer+Class.Method" */
  char *class_id;   /* "Namespace.Outer+Class" */
  const char *name; /* the end of id */
  guint line;       /* of the method's name, from 1 */
  guint class_line;
  char *file;
  char *project;
} DhBenchmark;

/* An array of the DhBenchmark in one file's text. file and project are only copied. */
GArray *dh_benchmarks_in_text (const char *text, const char *file, const char *project);

/* The same for every project under root that references BenchmarkDotNet, in order of path. */
GArray *dh_benchmarks_in_folder (const char *root, const DhProgress *progress, GError **error);

/* The project that a source file belongs to, if that references BenchmarkDotNet; else NULL. */
char *dh_benchmarks_find_project (const char *file);
