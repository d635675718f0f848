/* A sample's stack, from whichever it carries: a call chain, a copy of the stack, or the processor's calls.
 */
#pragma once

#include "diaghost/import/dh-native-frames.h"
#include "diaghost/import/perf/dh-perf-kernel.h"
#include "diaghost/import/perf/dh-perf-sample.h"

typedef struct
{
  DhBuilder *builder;
  const DhPerfHeader *header;
  DhNativeFrames *frames;
  DhPerfKernel *kernel;

  /*< private >*/
  guint64 user[G_MAXUINT16 / 8], in_kernel[G_MAXUINT16 / 8]; /* as many as fit a record */
  guint n_user, n_in_kernel;
} DhPerfStacks;

guint32 dh_perf_stacks_get (DhPerfStacks *self, const DhPerfRecord *record, DhPerfSample *sample);

gboolean dh_perf_record_is_from_kernel (const DhPerfRecord *record);
