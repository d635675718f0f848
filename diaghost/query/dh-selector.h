/* A filter compiled against one profile, so that testing a sample is a few loads. */
#pragma once

#include "diaghost/query/dh-filter.h"

typedef struct
{
  gint64 start_ns, end_ns;
  /* One byte for each id; NULL when all pass. */
  guint8 *threads, *stacks, *label_sets;
  GArray *windows; /* when which thread worked for the span, or NULL */
} DhSelector;

gboolean dh_selector_init (DhSelector *self, const DhFilter *filter, DhProfile *profile, GError **error);
void dh_selector_clear (DhSelector *self);

gboolean dh_selector_is_in_span (const DhSelector *self, guint32 thread, gint64 time_ns);

/* Samples that passed, within a segment's columns. */
typedef struct
{
  guint32 n_samples;
  const gint64 *times_ns;
  const guint32 *threads, *stacks, *labels;
  const double *weights;
  const guint32 *picks; /* their indexes; NULL for all from the first */
} DhSampleRun;

/* The head of a loop in which `i` is each sample's index. */
#define DH_FOR_EACH_SAMPLE(i, run)                                                                           \
  for (guint32 pick_ = 0, i;                                                                                 \
       pick_ < (run)->n_samples && (i = (run)->picks != NULL ? (run)->picks[pick_] : pick_, TRUE); pick_++)

/* The form of dh_filter_foreach_sample () for loops that must be tight. */
typedef void (*DhSampleRunFunc) (const DhSampleRun *run, gpointer data);
gboolean dh_filter_foreach_run (const DhFilter *filter, DhProfile *profile, DhSampleRunFunc visit,
                                gpointer data, const DhProgress *progress, GError **error);

/* Unpacks the segments that overlap a range, on every core, and returns them. */
GPtrArray *dh_table_unpack_range (const DhTable *table, gint64 start_ns, gint64 end_ns, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhSelector, dh_selector_clear)
