/* Which samples and rows a view is about. */
#pragma once

#include "base/dh-progress.h"
#include "diaghost/model/dh-profile.h"

/* A list that is NULL lets everything pass.
 *
 * `span` keeps what was done for one span or any span below it. That is read from two tables:
 *   spans     text columns "id" and "parent"
 *   spanRuns  text "span", thread "thread", time "startMs", number "durationMs": when a thread worked for it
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

/* Milliseconds from anywhere as a time that sums do not overflow. NAN is 0. */
static inline gint64
dh_ns_from_ms (double milliseconds)
{
  return milliseconds > 0 ? (gint64) (MIN (milliseconds, 4e12) * 1e6 + 0.5) : 0;
}

/* The default metric, over the whole session. */
void dh_filter_init (DhFilter *self, const DhProfile *profile);
void dh_filter_clear (DhFilter *self);

/* Text that two filters share only if they mean the same. */
char *dh_filter_dup_key (const DhFilter *self);

/* Calls `visit` for every sample of the filter's metric that passes, in the order stored. For a live metric
 * the range begins at 0. */
typedef void (*DhSampleFunc) (const DhSample *sample, gpointer data);
gboolean dh_filter_foreach_sample (const DhFilter *self, DhProfile *profile, DhSampleFunc visit,
                                   gpointer data, const DhProgress *progress, GError **error);

typedef struct
{
  guint64 offset;
  guint64 limit;
} DhPaging;

/* The part of a list of `count` items that a page covers. */
static inline guint64
dh_paging_end (DhPaging self, guint64 count)
{
  return self.offset < count ? self.offset + MIN (self.limit, count - self.offset) : 0;
}

static inline gboolean
dh_paging_covers (DhPaging self, guint64 index)
{
  return index >= self.offset && index - self.offset < self.limit;
}

/* Ids travel as a letter and a number, so that one kind is never taken for another. */
enum
{
  DH_ID_FUNCTION = 'f',
  DH_ID_NODE = 'n',
  DH_ID_INVERTED_NODE = 'b',
  DH_ID_STACK = 'k',
  DH_ID_MODULE = 'm',
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhFilter, dh_filter_clear)
