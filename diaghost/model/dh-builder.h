/* The one thing that importers, recorders and the store feed. It belongs to one thread at a time.
 *
 *   module = dh_builder_module (builder, "/usr/bin/app", NULL);
 *   main   = dh_builder_function (builder, &(DhFunctionInfo){ .name = "main", .module = module });
 *   stack  = dh_builder_stack (builder, 0, dh_builder_source_frame (builder, main, 0, 0));
 *   dh_builder_add_sample (builder, dh_builder_metric (builder, "cpu", "nanoseconds"),
 *                          &(DhSample){ .time_ns = 5, .stack = stack, .weight = 1e6 });
 *
 * Asking twice for the same thing gives the same id, and id 0 means none. Strings are copied, may be NULL and
 * need not be valid UTF-8. Times are nanoseconds from the session's start, in any order. */
#pragma once

#include "diaghost/model/dh-profile.h"

typedef struct _DhBuilder DhBuilder;

DhBuilder *dh_builder_new (void);
void dh_builder_free (DhBuilder *self);

/* An immutable view of everything so far. It copies no samples, and outlives the builder. */
DhProfile *dh_builder_snapshot (DhBuilder *self);

/* Keeps samples compressed until a view needs them. Only before the first snapshot. */
void dh_builder_shrink_samples (DhBuilder *self);

/* Frees the look-up tables once nothing more is expected. They come back if they are needed. */
void dh_builder_drop_indexes (DhBuilder *self);

/* Code */

typedef struct
{
  const char *name;
  guint32 module;
  guint32 file; /* where it is declared */
  guint32 line;
  guint32 column;
  DhCodeKind kind;
} DhFunctionInfo;

/* A module is named after the last part of its path, in any OS's spelling. */
guint32 dh_builder_module (DhBuilder *self, const char *path, const char *build_id);
guint32 dh_builder_file (DhBuilder *self, const char *path);
guint32 dh_builder_function (DhBuilder *self, const DhFunctionInfo *info);

/* A frame of machine code, to be named now or later. Frames are numbered as they are first seen, and
 * `out_is_new` (may be NULL) says whether this one was. Until named it shows as "[unknown]". */
guint32 dh_builder_frame (DhBuilder *self, guint32 module, guint32 body, guint64 offset,
                          gboolean *out_is_new);

/* Says what a frame stands for, the innermost inlined call first. It may be said again, as symbols arrive.
 * A frame with no places is left out of every view. */
void dh_builder_name_frame (DhBuilder *self, guint32 frame, const DhPlace *places, guint n_places,
                            DhNamingKind kind);

/* A frame that is known by its source alone. */
guint32 dh_builder_source_frame (DhBuilder *self, guint32 function, guint32 file, guint32 line);

/* A frame that is only a name: a DH_CODE_MARKER such as DH_CUT_STACK, or a DH_CODE_TYPE. */
guint32 dh_builder_marker_frame (DhBuilder *self, const char *name, DhCodeKind kind);

/* The root of every stack whose real root was lost. */
#define DH_CUT_STACK "[cut stack]"

/* Time that a CPU clock counted and no sample saw. */
#define DH_UNSAMPLED "[unsampled]"

/* `caller`'s stack with one more frame. Stacks are built from the root, which is stack 0. */
guint32 dh_builder_stack (DhBuilder *self, guint32 caller, guint32 frame);

/* The reverse: its parent is the caller's stack, and its key the frame. */
DhNode dh_builder_get_stack (const DhBuilder *self, guint32 stack);

/* What a sample with stack 0 gets: under a root of its own its weight shows, and the roots add up. */
guint32 dh_builder_no_stack (DhBuilder *self);

/* Threads and labels */

guint32 dh_builder_thread (DhBuilder *self, guint32 pid, guint64 tid);

/* NULL leaves a name as it is. */
void dh_builder_name_thread (DhBuilder *self, guint32 thread, const char *name, const char *process_name);

/* The set `labels` with one more pair. */
guint32 dh_builder_labels (DhBuilder *self, guint32 labels, const char *key, const char *value);

/* Weighted stacks */

/* The metric `id`, made on first use; it lives as long as the builder. The unit is "nanoseconds", "bytes",
 * "count" or a file's own. The first metric with samples is the default. */
DhTable *dh_builder_metric (DhBuilder *self, const char *id, const char *unit);

/* A metric of what is alive at a range's end: a birth is a positive sample, and a death the same sample with
 * the time of death and the weight negated. */
DhTable *dh_builder_live_metric (DhBuilder *self, const char *id, const char *unit);

gboolean dh_builder_has_metric (const DhBuilder *self, const char *id);
void dh_builder_set_default_metric (DhBuilder *self, const char *id);

/* Does not count towards `sampleCount`, since one sample may weigh in several metrics. */
void dh_builder_add_sample (DhBuilder *self, DhTable *metric, const DhSample *sample);

/* Series */

typedef struct
{
  const char *id; /* unique in the session */
  const char *name;
  const char *unit;
  const char *provider;
  const char *tags;
  const char *kind; /* "gauge" (the default), "counter" for a change per interval, or "histogram" */
} DhSeriesInfo;

/* Every series is also a row of the `counters` table. */
guint32 dh_builder_series (DhBuilder *self, const DhSeriesInfo *info);
void dh_builder_add_value (DhBuilder *self, guint32 series, gint64 time_ns, double value);

/* Tables */

/* The table `spec->name`, made on first use; it lives as long as the builder. */
DhTable *dh_builder_table (DhBuilder *self, const DhTableSpec *spec);

/* Drops old samples, values and rows, in whole segments, to keep an endless recording bounded. */
void dh_builder_drop_before (DhBuilder *self, gint64 time_ns);

/* The summary */

void dh_builder_set_format (DhBuilder *self, const char *format);

/* The duration is at least this, and always covers every sample and row. */
void dh_builder_extend_duration (DhBuilder *self, gint64 duration_ns);

/* Add to `sampleCount` and `eventCount`. */
void dh_builder_count_samples (DhBuilder *self, guint64 n_samples);
void dh_builder_count_events (DhBuilder *self, guint64 n_events);

/* A fact about the run, such as "commandLine", "runtime", "os", "host" or "gitCommit". */
void dh_builder_set_info (DhBuilder *self, const char *key, const char *value);

/* Counts what was lost, cut or unresolved under `code`. Its diagnostic reads "<count> <what>", so `what` is
 * like "samples were dropped because the ring was full; lower frequencyHz". */
void dh_builder_count_loss (DhBuilder *self, const char *code, guint64 count, const char *what);

/* Sets the diagnostic of `code` about `subject` (a module, say, or NULL). A NULL format withdraws it. */
void dh_builder_diagnose (DhBuilder *self, const char *code, const char *subject, const char *format, ...)
    G_GNUC_PRINTF (4, 5);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhBuilder, dh_builder_free)
