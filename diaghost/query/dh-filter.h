/* Which samples and rows a view is about. */
#pragma once

#include "base/dh-progress.h"
#include "diaghost/model/dh-profile.h"

/* A list that is NULL lets everything pass.
 *
 * `span` keeps what was done for one span or any span below it. That is read from two tables:
 *   spans     text columns "id" and "parent"
 *   spanRuns  text "span", thread "thread", time "startMs", number "durationMs": when a thread worked for a
 * span
 */
typedef struct
{
  const DhTable *metric; /* NULL only when the profile has none */
  gint64 start_ns;
  gint64 end_ns;
  GArray *threads;   /* guint32 */
  GArray *focus;     /* guint32 functions: any of them */
  GPtrArray *labels; /* key, value, key, value...: for each key, any of its values */
  char *span;
  gboolean just_my_code;
} DhFilter;

/* The default metric, over the whole session. */
void dh_filter_init (DhFilter *self, const DhProfile *profile);
void dh_filter_clear (DhFilter *self);

/* Calls `visit` for every sample of the filter's metric that passes, in the order stored. For a live metric
 * the range begins at 0. */
typedef void (*DhSampleFunc) (const DhSample *sample, gpointer data);
gboolean dh_filter_foreach_sample (const DhFilter *self, DhProfile *profile, DhSampleFunc visit,
                                   gpointer data, const DhProgress *progress, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhFilter, dh_filter_clear)
