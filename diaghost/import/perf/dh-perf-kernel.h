/* The kernel's frames in a perf.data file. They are named from the list of symbols that perf saved for that
 * kernel, or from this machine's if it runs the same build. */
#pragma once

#include "diaghost/model/dh-builder.h"

#define DH_PERF_KERNEL_PATH "[kernel.kallsyms]"

typedef struct _DhPerfKernel DhPerfKernel;

DhPerfKernel *dh_perf_kernel_new (DhBuilder *builder);
void dh_perf_kernel_free (DhPerfKernel *self);

/* The kernel's own path ends with the name of a symbol, whose address is in `offset`. */
void dh_perf_kernel_map (DhPerfKernel *self, guint64 start, guint64 length, guint64 offset, const char *path);

guint32 dh_perf_kernel_frame (DhPerfKernel *self, guint64 address);

/* Names the frames. `build_id` may be NULL. Adds the path of the list that it looks for to `dependencies`. */
void dh_perf_kernel_finish (DhPerfKernel *self, const char *build_id, gboolean is_this_host,
                            GPtrArray *dependencies);
