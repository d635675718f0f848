#include "diaghost/import/dotnet/dh-span-tracker.h"

#include <string.h>

/* A child may start after its parent has ended; this many of those parents are remembered, twice over. */
#define MAX_ENDED 32768

/* Work that goes on for longer is written in pieces, so that it can be filtered while it lasts. */
#define LONG_RUN_NS (1000 * DH_NS_PER_MS)

typedef struct
{
  guint32 thread;
  gint64 since_ns;
  char *span; /* its id, or NULL */
} Run;

struct _DhSpanTracker
{
  guint32 pid;
  DhTable *spans;
  DhTable *runs;
  GHashTable *by_key; /* owns the spans */
  GHashTable *by_id;
  GHashTable *by_activity;
  GHashTable *ended, *ended_earlier; /* ids */
  GHashTable *threads;               /* thread -> Run */
  guint32 n_made_up_ids;
};

void
dh_span_set (char **member, const char *value)
{
  char *copy = g_strdup (value);

  g_free (*member);
  *member = copy;
}

static void
free_span (gpointer data)
{
  DhSpan *span = data;
  char *strings[] = { span->id,     span->parent,    span->trace_id, span->name, span->status,
                      span->source, span->operation, span->tags,     span->key };

  for (guint i = 0; i < G_N_ELEMENTS (strings); i++)
    g_free (strings[i]);
  g_ptr_array_unref (span->activities);
  g_free (span);
}

static void
free_run (gpointer data)
{
  g_free (((Run *) data)->span);
  g_free (data);
}

static guint
hash_activity (gconstpointer key)
{
  guint hash = 0;

  for (guint i = 0; i < DH_GUID_SIZE; i++)
    hash = hash * 257 + ((const guint8 *) key)[i];
  return hash;
}

static gboolean
equal_activities (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, DH_GUID_SIZE) == 0;
}

static GHashTable *
new_id_set (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

DhSpanTracker *
dh_span_tracker_new (const DhTraceContext *context)
{
  DhSpanTracker *self = g_new0 (DhSpanTracker, 1);

  self->pid = context->pid;
  self->spans = dh_builder_table (context->builder, &dh_spans_table);
  self->runs = dh_builder_table (context->builder, &dh_span_runs_table);
  self->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, free_span);
  self->by_id = g_hash_table_new (g_str_hash, g_str_equal);
  self->by_activity = g_hash_table_new (hash_activity, equal_activities);
  self->ended = new_id_set ();
  self->ended_earlier = new_id_set ();
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, free_run);
  return self;
}

void
dh_span_tracker_free (DhSpanTracker *self)
{
  g_hash_table_unref (self->by_id);
  g_hash_table_unref (self->by_activity);
  g_hash_table_unref (self->by_key);
  g_hash_table_unref (self->ended);
  g_hash_table_unref (self->ended_earlier);
  g_hash_table_unref (self->threads);
  g_free (self);
}

static DhSpan *
find_by_activity (DhSpanTracker *self, const guint8 *activity_id)
{
  return activity_id != NULL ? g_hash_table_lookup (self->by_activity, activity_id) : NULL;
}

static void
write_run (DhSpanTracker *self, Run *run, gint64 end_ns)
{
  DhCell row[] = {
    [DH_SPAN_RUN_START].time_ns = run->since_ns,
    [DH_SPAN_RUN_DURATION].number = dh_to_ms (end_ns - run->since_ns),
    [DH_SPAN_RUN_THREAD].id = run->thread,
    [DH_SPAN_RUN_SPAN].text = run->span,
  };

  if (run->span != NULL && end_ns > run->since_ns)
    dh_table_append (self->runs, row);
  run->since_ns = MAX (run->since_ns, end_ns);
}

static Run *
ensure_run (DhSpanTracker *self, guint32 thread)
{
  Run *run = g_hash_table_lookup (self->threads, GUINT_TO_POINTER (thread));

  if (run == NULL)
    {
      run = g_new0 (Run, 1);
      run->thread = thread;
      g_hash_table_insert (self->threads, GUINT_TO_POINTER (thread), run);
    }
  return run;
}

static void
work_for (DhSpanTracker *self, const DhTraceEvent *event, const char *id)
{
  Run *run = ensure_run (self, event->thread);

  if (g_strcmp0 (run->span, id) == 0)
    return;
  write_run (self, run, event->time_ns);
  dh_span_set (&run->span, id);
}

void
dh_span_tracker_switch (DhSpanTracker *self, const DhTraceEvent *event, const guint8 *activity_id)
{
  const DhSpan *span = find_by_activity (self, activity_id);

  work_for (self, event, span != NULL ? span->id : NULL);
}

static void
tie (DhSpanTracker *self, DhSpan *span, const guint8 *activity_id)
{
  guint8 *copy;

  if (activity_id == NULL || g_hash_table_contains (self->by_activity, activity_id))
    return;
  copy = g_memdup2 (activity_id, DH_GUID_SIZE);
  g_ptr_array_add (span->activities, copy);
  g_hash_table_insert (self->by_activity, copy, span);
}

void
dh_span_tracker_adopt_activity (DhSpanTracker *self, const DhTraceEvent *event)
{
  DhSpan *span = find_by_activity (self, event->raw->related_activity_id);

  if (span != NULL)
    tie (self, span, event->raw->activity_id);
}

static gboolean
has_ended (DhSpanTracker *self, const char *id)
{
  return g_hash_table_contains (self->ended, id) || g_hash_table_contains (self->ended_earlier, id);
}

static void
find_parent (DhSpanTracker *self, DhSpan *span, const char *parent_id, const guint8 *parent_activity)
{
  DhSpan *parent = parent_id != NULL ? g_hash_table_lookup (self->by_id, parent_id)
                                     : find_by_activity (self, parent_activity);

  if (parent != NULL)
    {
      span->parent = g_strdup (parent->id);
      span->trace_id = g_strdup (parent->trace_id);
      parent->child_count++;
    }
  else if (parent_id != NULL && has_ended (self, parent_id))
    span->parent = g_strdup (parent_id);
}

static DhSpan *
open_span (DhSpanTracker *self, DhTraceEvent *event, const char *key, const char *id)
{
  DhSpan *span = g_new0 (DhSpan, 1);

  span->id = id != NULL && !g_hash_table_contains (self->by_id, id)
                 ? g_strdup (id)
                 : g_strdup_printf ("%u-%u", self->pid, ++self->n_made_up_ids);
  span->key = g_strdup (key != NULL ? key : span->id);
  span->kind = "span";
  span->start_ns = event->time_ns;
  span->thread = event->thread;
  span->stack = dh_trace_event_stack (event);
  span->activities = g_ptr_array_new_with_free_func (g_free);
  return span;
}

static void
discard_namesake (DhSpanTracker *self, GHashTable *spans, const char *name)
{
  DhSpan *namesake = g_hash_table_lookup (spans, name);

  if (namesake != NULL)
    dh_span_tracker_discard (self, namesake);
}

/* An open span of the same key has lost its end. */
static DhSpan *
keep_span (DhSpanTracker *self, DhSpan *span)
{
  discard_namesake (self, self->by_key, span->key);
  discard_namesake (self, self->by_id, span->id);
  g_hash_table_replace (self->by_key, span->key, span);
  g_hash_table_replace (self->by_id, span->id, span);
  return span;
}

DhSpan *
dh_span_tracker_start (DhSpanTracker *self, DhTraceEvent *event, const char *key, const char *id,
                       const char *parent_id)
{
  DhSpan *span = open_span (self, event, key, id);
  const guint8 *origin = event->raw->related_activity_id;

  /* An event that starts no activity of its own has that of its parent. */
  find_parent (self, span, parent_id, origin != NULL ? origin : event->raw->activity_id);
  tie (self, keep_span (self, span), event->raw->activity_id);
  work_for (self, event, span->id);
  return span;
}

DhSpan *
dh_span_tracker_recall (DhSpanTracker *self, DhTraceEvent *event, gint64 start_ns, const char *id,
                        const char *parent_id)
{
  DhSpan *span = open_span (self, event, NULL, id);

  span->start_ns = start_ns;
  find_parent (self, span, parent_id, NULL);
  return keep_span (self, span);
}

DhSpan *
dh_span_tracker_find (DhSpanTracker *self, const char *key)
{
  return g_hash_table_lookup (self->by_key, key);
}

static void
write_span (DhSpanTracker *self, const DhSpan *span, gint64 end_ns)
{
  DhCell row[DH_SPAN_N_COLUMNS] = {
    [DH_SPAN_START].time_ns = span->start_ns,
    [DH_SPAN_DURATION].number = dh_to_ms (end_ns - span->start_ns),
    [DH_SPAN_KIND].text = span->kind,
    [DH_SPAN_NAME].text = span->name != NULL ? span->name : span->operation,
    [DH_SPAN_STATUS].text = span->status,
    [DH_SPAN_DIRECTION].text = span->direction,
    [DH_SPAN_SOURCE].text = span->source,
    [DH_SPAN_OPERATION].text = span->operation,
    [DH_SPAN_TAGS].text = span->tags,
    [DH_SPAN_ID].text = span->id,
    [DH_SPAN_PARENT].text = span->parent,
    [DH_SPAN_TRACE_ID].text = span->trace_id,
    [DH_SPAN_CHILD_COUNT].number = span->child_count,
    [DH_SPAN_THREAD].id = span->thread,
  };

  dh_row_set_stack (row, &dh_spans_table, span->stack);
  dh_table_append (self->spans, row);
}

void
dh_span_tracker_discard (DhSpanTracker *self, DhSpan *span)
{
  for (guint i = 0; i < span->activities->len; i++)
    g_hash_table_remove (self->by_activity, span->activities->pdata[i]);
  g_hash_table_remove (self->by_id, span->id);
  g_hash_table_remove (self->by_key, span->key);
}

static void
remember_end (DhSpanTracker *self, const char *id)
{
  if (g_hash_table_size (self->ended) >= MAX_ENDED)
    {
      g_hash_table_unref (self->ended_earlier);
      self->ended_earlier = self->ended;
      self->ended = new_id_set ();
    }
  g_hash_table_add (self->ended, g_strdup (id));
}

void
dh_span_tracker_stop (DhSpanTracker *self, DhSpan *span, const DhTraceEvent *event)
{
  gboolean parent_is_open = span->parent != NULL && g_hash_table_contains (self->by_id, span->parent);

  write_span (self, span, event->time_ns);
  if (g_strcmp0 (ensure_run (self, event->thread)->span, span->id) == 0)
    work_for (self, event, parent_is_open ? span->parent : NULL);
  remember_end (self, span->id);
  dh_span_tracker_discard (self, span);
}

void
dh_span_tracker_flush (DhSpanTracker *self, gint64 now_ns, gboolean final)
{
  GHashTableIter iter;
  DhSpan *span;
  Run *run;

  g_hash_table_iter_init (&iter, self->threads);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &run))
    if (final || run->span == NULL)
      {
        write_run (self, run, now_ns);
        g_hash_table_iter_remove (&iter);
      }
    else if (now_ns - run->since_ns > 2 * LONG_RUN_NS)
      write_run (self, run, now_ns - LONG_RUN_NS);

  g_hash_table_iter_init (&iter, self->by_key);
  while (final && g_hash_table_iter_next (&iter, NULL, (gpointer *) &span))
    {
      dh_span_set (&span->status, "unfinished");
      write_span (self, span, now_ns);
    }
}
