/* The open spans of one .NET process, and which of them each thread is working for.
 *
 * The runtime gives each started piece of work an activity id, which follows it across awaits and threads,
 * and says whenever a thread's id changes. So a span is tied to the id of its start event, and a thread
 * works for it for as long as it has that id. It fills the tables `spans` and `spanRuns`. */
#pragma once

#include "diaghost/import/dotnet/dh-trace-tool.h"

/* The caller sets the strings, which the span owns; any may be NULL. */
typedef struct
{
  char *id;
  char *parent;
  char *trace_id;
  char *name;
  char *status;
  char *source;
  char *operation;
  char *tags;
  const char *kind;
  const char *direction;

  gint64 start_ns;
  guint32 thread;
  guint32 stack;
  guint child_count;
  gboolean ends_with_request; /* no activity of a source stands behind it */

  /*< private >*/
  char *key;
  GPtrArray *activities;
} DhSpan;

typedef struct _DhSpanTracker DhSpanTracker;

DhSpanTracker *dh_span_tracker_new (const DhTraceContext *context);
void dh_span_tracker_free (DhSpanTracker *self);

/* Opens a span at this event, to be found again by `key`. Without an id it is given one. Its parent is the
 * span with `parent_id`, or if that is NULL the one that the event's activity came from. */
DhSpan *dh_span_tracker_start (DhSpanTracker *self, DhTraceEvent *event, const char *key, const char *id,
                               const char *parent_id);

/* The same for a span that is only heard of at its end, and so has no known work. */
DhSpan *dh_span_tracker_recall (DhSpanTracker *self, DhTraceEvent *event, gint64 start_ns, const char *id,
                                const char *parent_id);

DhSpan *dh_span_tracker_find (DhSpanTracker *self, const char *key);

/* Both free the span; only the first writes it. */
void dh_span_tracker_stop (DhSpanTracker *self, DhSpan *span, const DhTraceEvent *event);
void dh_span_tracker_discard (DhSpanTracker *self, DhSpan *span);

/* Makes the activity that starts at this event, which is no span, count for the span that it came from. */
void dh_span_tracker_adopt_activity (DhSpanTracker *self, const DhTraceEvent *event);

/* The event's thread now has this activity id (16 bytes), or with NULL none. */
void dh_span_tracker_switch (DhSpanTracker *self, const DhTraceEvent *event, const guint8 *activity_id);

void dh_span_tracker_flush (DhSpanTracker *self, gint64 now_ns, gboolean final);

/* Replaces a string of a span. */
void dh_span_set (char **member, const char *value);
