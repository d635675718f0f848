/* What a program says itself: spans, counters, and when to pause. */
#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/model/dh-standard-tables.h"

#include <math.h>
#include <string.h>

#define SOURCE "Program"

typedef struct
{
  guint64 id, parent;
  gint64 start_ns;
  guint32 thread, stack, n_children;
  char name[];
} Span;

/* A thread working for a span. */
typedef struct
{
  guint64 span;
  gint64 start_ns;
} Run;

typedef struct
{
  DhAgentPeer *peer;
  GHashTable *spans; /* the open ones, by id */
  GHashTable *runs;  /* by DhAgentThread */
} Marks;

typedef struct
{
  char text[32];
} SpanName;

static SpanName
format_id (Marks *self, guint64 id)
{
  SpanName name = { "" };

  if (id != 0)
    g_snprintf (name.text, sizeof name.text, "%x-%" G_GINT64_MODIFIER "x", self->peer->serial, id);
  return name;
}

static Span *
find_span (Marks *self, guint64 id)
{
  return g_hash_table_lookup (self->spans, GSIZE_TO_POINTER (id));
}

/* With a span that is not open, the thread works for none. */
static void
turn_to (Marks *self, DhAgentThread *thread, guint64 span, gint64 time_ns)
{
  const Run *run = g_hash_table_lookup (self->runs, thread);

  if (run != NULL && run->span == span)
    return;
  if (run != NULL)
    {
      SpanName name = format_id (self, run->span);
      DhCell row[DH_SPAN_RUN_N_COLUMNS] = {
        [DH_SPAN_RUN_START].time_ns = run->start_ns,
        [DH_SPAN_RUN_DURATION].number = (double) MAX (time_ns - run->start_ns, 0) / 1e6,
        [DH_SPAN_RUN_THREAD].id = thread->id,
        [DH_SPAN_RUN_SPAN].text = name.text,
      };

      dh_table_append (dh_builder_table (self->peer->builder, &dh_span_runs_table), row);
      g_hash_table_remove (self->runs, thread);
    }

  thread->run++;
  if (find_span (self, span) != NULL)
    g_hash_table_insert (self->runs, thread, g_memdup2 (&(Run){ span, time_ns }, sizeof (Run)));
}

static void
on_begin (gpointer state, const DhAgentRecord *record)
{
  Marks *self = state;
  const Run *run = g_hash_table_lookup (self->runs, record->thread);
  Span *parent = run != NULL ? find_span (self, run->span) : NULL, *span;
  gsize name_size = strlen (record->event->text) + 1;

  if (dh_recording_was_paused_at (self->peer->shared->recording, record->time_ns))
    return;

  span = g_malloc (sizeof *span + name_size);
  *span = (Span){ record->event->subject, parent != NULL ? parent->id : 0, record->time_ns,
                  record->thread->id, record->stack };
  memcpy (span->name, record->event->text, name_size);
  if (parent != NULL)
    parent->n_children++;
  g_hash_table_insert (self->spans, GSIZE_TO_POINTER (span->id), span);
  turn_to (self, record->thread, span->id, record->time_ns);
}

static void
write_span (Marks *self, const Span *span, gint64 end_ns, const char *status)
{
  SpanName id = format_id (self, span->id), parent = format_id (self, span->parent);
  DhCell row[DH_SPAN_N_COLUMNS];

  dh_row_init (row, &dh_spans_table);
  dh_row_set_stack (row, &dh_spans_table, span->stack);
  row[DH_SPAN_START].time_ns = span->start_ns;
  row[DH_SPAN_DURATION].number = (double) MAX (end_ns - span->start_ns, 0) / 1e6;
  row[DH_SPAN_KIND].text = "span";
  row[DH_SPAN_NAME].text = row[DH_SPAN_OPERATION].text = span->name;
  row[DH_SPAN_STATUS].text = status;
  row[DH_SPAN_SOURCE].text = SOURCE;
  row[DH_SPAN_ID].text = id.text;
  row[DH_SPAN_PARENT].text = parent.text;
  row[DH_SPAN_CHILD_COUNT].number = span->n_children;
  row[DH_SPAN_THREAD].id = span->thread;
  dh_table_append (dh_builder_table (self->peer->builder, &dh_spans_table), row);
}

static void
end_span (Marks *self, const Span *span, gint64 time_ns, const char *status)
{
  g_autoptr (GList) threads = g_hash_table_get_keys (self->runs);

  for (GList *each = threads; each != NULL; each = each->next)
    if (((const Run *) g_hash_table_lookup (self->runs, each->data))->span == span->id)
      turn_to (self, each->data, span->parent, time_ns);
  write_span (self, span, time_ns, status);
  g_hash_table_remove (self->spans, GSIZE_TO_POINTER (span->id));
}

static void
on_end (gpointer state, const DhAgentRecord *record)
{
  const Span *span = find_span (state, record->event->subject);

  if (span != NULL)
    end_span (state, span, record->time_ns, "");
}

static void
on_adopt (gpointer state, const DhAgentRecord *record)
{
  turn_to (state, record->thread, record->event->subject, record->time_ns);
}

static void
on_counter (gpointer state, const DhAgentRecord *record)
{
  DhAgentPeer *peer = ((Marks *) state)->peer;
  const char *name = record->event->text;
  gboolean is_child = peer->pid != dh_recording_get_pid (peer->shared->recording);
  g_autofree char *tags = is_child ? g_strdup_printf ("pid=%d", peer->pid) : NULL;
  g_autofree char *id = g_strjoin ("/", "program", name, tags, NULL);
  DhSeriesInfo series = { .id = id, .name = name, .provider = SOURCE, .tags = tags };
  double value;

  memcpy (&value, &record->event->subject, sizeof value);
  if (isfinite (value) && !dh_recording_was_paused_at (peer->shared->recording, record->time_ns))
    dh_builder_add_value (peer->builder, dh_builder_series (peer->builder, &series), record->time_ns, value);
}

static void
on_pause (gpointer state, const DhAgentRecord *record)
{
  DhRecording *recording = ((Marks *) state)->peer->shared->recording;

  dh_recording_set_paused (recording, record->event->subject != 0,
                           record->time_ns + dh_recording_get_origin_ns (recording));
}

static gpointer
marks_create (DhAgentPeer *peer)
{
  Marks *self = g_new (Marks, 1);

  self->peer = peer;
  self->spans = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->runs = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  return self;
}

static void
marks_end (gpointer state, DhAgentEnd end, gint64 time_ns)
{
  Marks *self = state;
  g_autoptr (GList) spans = g_hash_table_get_values (self->spans);

  for (GList *each = spans; each != NULL; each = each->next)
    end_span (self, each->data, time_ns, "unfinished");
}

static void
marks_free (gpointer state)
{
  Marks *self = state;

  g_hash_table_unref (self->spans);
  g_hash_table_unref (self->runs);
  g_free (self);
}

const DhAgentTool dh_agent_tool_marks = {
  .tools = DH_AGENT_MARKS,
  .create = marks_create,
  .handlers = { [DH_EVENT_SPAN_BEGIN] = on_begin,
                [DH_EVENT_SPAN_END] = on_end,
                [DH_EVENT_SPAN_ADOPT] = on_adopt,
                [DH_EVENT_COUNTER] = on_counter,
                [DH_EVENT_PAUSE] = on_pause },
  .end = marks_end,
  .free = marks_free,
};
