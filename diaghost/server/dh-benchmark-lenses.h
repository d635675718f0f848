/* The benchmarks' part of `textDocument/codeLens` and `workspace/executeCommand`. */
#pragma once

#include "diaghost/server/dh-host.h"

/* The commands that the lenses name; NULL-terminated. */
extern const char *const dh_benchmark_commands[];

/* Adds a CodeLens to the open array for each benchmark in `text`, the document at `path`. */
void dh_benchmark_write_lenses (DhHost *host, const char *path, const char *text, DhJson *json);

/* Runs one of dh_benchmark_commands, and writes one whole value or nothing. */
gboolean dh_benchmark_execute_command (DhCall *call, const char *command, GError **error);
