/* What the importers of other tools' profiles share. */
#pragma once

#include <math.h>

#include "diaghost/import/dh-format.h"

/* How a file joins a recording that drove the profiler which wrote it. The file's stacks and rows go into the
 * recording's builder, but its samples go to `take`, since only the recording knows which are wanted and what
 * they weigh. */
typedef struct
{
  gint64 origin_ns; /* the recording's time 0, on the file's own clock */
  guint32 pid;
  guint64 tid; /* for a file that is about one thread and does not say which */
  void (*take) (const char *metric, const char *unit, const DhSample *sample, gpointer data);
  gpointer data;
} DhHandover;

/* `handover` is NULL when the file is opened by itself. */
typedef gboolean (*DhLoadFunc) (DhImport *import, const DhHandover *handover, GError **error);

gboolean dh_pprof_load (DhImport *import, const DhHandover *handover, GError **error);
gboolean dh_speedscope_load (DhImport *import, const DhHandover *handover, GError **error);
gboolean dh_cpuprofile_load (DhImport *import, const DhHandover *handover, GError **error);
gboolean dh_jfr_load (DhImport *import, const DhHandover *handover, GError **error);

gboolean dh_hand_over_file (const char *path, DhLoadFunc load, DhBuilder *builder, const DhHandover *handover,
                            GError **error);

/* A metric that is only made once it has a sample. */
typedef struct
{
  DhBuilder *builder;
  const char *id;
  const char *unit;
  const DhHandover *handover;
  DhTable *table;
} DhMetricSink;

void dh_metric_sink_add (DhMetricSink *self, const DhSample *sample);

#define DH_BLOCK_ROWS 256
#define DH_MAX_BLOCK_METRICS 3

/* Samples that weigh in several metrics. One that weighs NAN is left out of that metric. */
typedef struct
{
  gsize first, count; /* `first` is a multiple of DH_BLOCK_ROWS */
  DhSample samples[DH_BLOCK_ROWS];
  double weights[DH_MAX_BLOCK_METRICS][DH_BLOCK_ROWS];
} DhSampleBlock;

/* Sets the samples and weights. It is called on any thread, so it must leave the builder alone. */
typedef void (*DhFillBlockFunc) (DhSampleBlock *block, gpointer data);

/* Adds many samples to each of the sinks, on every core. */
void dh_metric_sinks_add (DhMetricSink *sinks, guint n_sinks, gsize n_samples, DhFillBlockFunc fill,
                          gpointer data);

/* Adds a sample that lasts until end_ns, in pieces, so that timelines and time ranges get their part of it.
 * `whole_ns` is the length of the whole trace. */
void dh_metric_sink_spread (DhMetricSink *self, const DhSample *sample, gint64 end_ns, gint64 whole_ns);

/* The metric `id`, as a live one if the protocol says that it is. */
DhTable *dh_ensure_metric (DhBuilder *builder, const char *id, const char *unit);

/* The protocol's name for a file's unit, and what to multiply values by: "milliseconds" is "nanoseconds". */
const char *dh_convert_unit (const char *unit, double *out_factor);

/* The metric for a file that gives a unit but not what was measured. Such a time is not called CPU time. */
const char *dh_name_bare_metric (const char *unit);

/* Any number from a file as a time or an id. What does not fit is cut, and NAN is 0. */
static inline gint64
dh_to_ns (double ns)
{
  /* Three such times can be added without overflow. */
  return isnan (ns) ? 0 : (gint64) (CLAMP (ns, -2.3e18, 2.3e18) + (ns < 0 ? -0.5 : 0.5));
}

static inline guint32
dh_to_u32 (double value)
{
  return value > 0 ? (guint32) MIN (value, G_MAXUINT32) : 0;
}

/* The file at a path or a URL; 0 for "". */
guint32 dh_file_for_url (DhBuilder *builder, const char *url);

/* The frame for a text such as "work (app.py:8)". The whole text is its name, and the place is its line. */
guint32 dh_frame_for_label (DhBuilder *builder, const char *label);

/* Frees what a large file was read into on another thread, since no view need wait for that. */
void dh_free_later (const DhImport *import, gpointer data, GDestroyNotify destroy);

/* Memory that went meanwhile would hide how much the next file takes. */
void dh_wait_until_freed (void);

/* Turns DH_ERROR_TRUNCATED into a diagnostic if something was read before the cut. Takes `cause`. */
gboolean dh_forgive_cut (DhBuilder *builder, gboolean has_data, GError *cause, GError **error);

#define DH_ITEM(array, Type, index) (((Type *) (array).data)[index])
#define DH_PUSH(array, Type) (*(Type *) dh_array_extend (&(array), 1))
