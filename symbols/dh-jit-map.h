/* Names for code that a runtime generated, from the two kinds of file that runtimes write for perf:
 * "perf-PID.map", a list of names, and "jit-PID.dump", which adds times and source lines. */
#pragma once

#include "symbols/dh-place.h"

typedef struct _DhJitMap DhJitMap;
typedef struct _DhJitCode DhJitCode;

/* Reads a file of either kind, up to its last whole record. NULL if it cannot be read. */
DhJitMap *dh_jit_map_open (const char *path);
void dh_jit_map_free (DhJitMap *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhJitMap, dh_jit_map_free)

/* The code that was at `address` at that time of CLOCK_MONOTONIC, or last of all for G_MAXINT64; or NULL. */
const DhJitCode *dh_jit_map_find (DhJitMap *self, guint64 address, gint64 time_ns);

DhSourcePlace dh_jit_code_get_place (const DhJitCode *self, guint64 address);
