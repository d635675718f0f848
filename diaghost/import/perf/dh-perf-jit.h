/* Names generated code from the jitdump files that a perf.data file's processes mapped. */
#pragma once

#include "diaghost/import/dh-format.h"
#include "diaghost/import/dh-native-frames.h"

typedef struct _DhPerfJit DhPerfJit;

/* Becomes the JIT resolver of `frames`. */
DhPerfJit *dh_perf_jit_new (DhImport *import, DhNativeFrames *frames);
void dh_perf_jit_free (DhPerfJit *self);

/* A runtime maps its jitdump so that perf notes the path. FALSE if `path` is some other file.
 * `has_times` says that the samples are on the dump's clock. */
gboolean dh_perf_jit_add_mapping (DhPerfJit *self, guint32 pid, const char *path, gboolean has_times);
