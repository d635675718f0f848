/* Finds BenchmarkDotNet benchmarks in C# source text. Nothing is built or run, so it needs no trust. */
#pragma once

#include <glib.h>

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

/* The same, added to such an array. */
void dh_benchmarks_add_text (GArray *found, const char *text, const char *file, const char *project);
