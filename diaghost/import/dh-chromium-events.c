#include "diaghost/import/dh-chromium-events.h"

#include <math.h>
#include <yajl/yajl_tree.h>

#include "diaghost/model/dh-standard-tables.h"

/* A counter's arguments are a few numbers. The bound also keeps the recursive yajl_tree_free () off deep
 * nesting. */
#define MAX_COUNTER_ARGS 2048

/* A slice or a span; at first also the mere beginning or end of one. */
typedef struct
{
  gint64 start_ns, end_ns;
  const DhChromiumEvent *event;
} Interval;

typedef struct
{
  gint64 end_ns;
  guint32 stack;
} OpenSlice;

typedef struct
{
  const DhChromiumEvents *events;
  DhMetricSink *sink;
  double weight_per_ns;
  GHashTable *frames; /* a name's text to its frame */
  gint64 end_ns;
  guint64 n_unpaired;
} Slicer;

static const DhColumn event_columns[] = {
  DH_TIME_COLUMN ("timeMs", "Time"),
  DH_DURATION_COLUMN,
  DH_THREAD_COLUMN,
  DH_TEXT_COLUMN ("provider", "Category"),
  DH_TEXT_COLUMN ("name", "Event"),
  DH_TEXT_COLUMN ("phase", "Phase"),
  DH_TEXT_COLUMN ("payload", "Payload"),
};
static const DhTableSpec events_table = DH_TABLE_SPEC ("events", "Events", event_columns, "timeMs", FALSE);

static const char *
text (const DhChromiumEvents *self, guint32 id)
{
  return dh_json_walk_text (self->walk, id);
}

static const char *
get_args (const DhChromiumEvents *self, const DhChromiumEvent *event)
{
  return &DH_ITEM (self->walk->kept, char, event->args);
}

static int
compare_starts (gconstpointer a, gconstpointer b, gpointer data)
{
  const Interval *x = a, *y = b;

  return (x->start_ns > y->start_ns) - (x->start_ns < y->start_ns);
}

static int
compare_nesting (gconstpointer a, gconstpointer b, gpointer data)
{
  const Interval *x = a, *y = b;

  return compare_starts (a, b, NULL) ?: (x->end_ns < y->end_ns) - (x->end_ns > y->end_ns);
}

/* Keeps the order of equals. Most threads are in order already. */
static inline void
sort_intervals (DhArray *intervals, GCompareDataFunc compare)
{
  Interval *items = intervals->data;

  for (gsize i = 1; i < intervals->len; i++)
    if (compare (&items[i - 1], &items[i], NULL) > 0)
      {
        g_qsort_with_data (items, (int) intervals->len, sizeof (Interval), compare, NULL);
        return;
      }
}

/* Gives each "B" the time of its "E", and drops the "E". */
static void
pair_slices (Slicer *self, DhArray *slices)
{
  g_auto (DhArray) open = DH_ARRAY_OF (gsize);
  Interval *items = slices->data;
  gsize n_kept = 0;

  sort_intervals (slices, compare_starts);
  for (gsize i = 0; i < slices->len; i++)
    {
      char phase = items[i].event->phase;

      if (phase == 'B')
        {
          items[i].end_ns = self->end_ns;
          DH_PUSH (open, gsize) = n_kept;
        }
      if (phase != 'E')
        items[n_kept++] = items[i];
      else if (open.len > 0)
        items[DH_ITEM (open, gsize, --open.len)].end_ns = items[i].start_ns;
      else
        self->n_unpaired++;
    }
  self->n_unpaired += open.len;
  slices->len = n_kept;
}

static guint32
find_frame (Slicer *self, guint32 name)
{
  guint32 frame = GPOINTER_TO_UINT (g_hash_table_lookup (self->frames, GUINT_TO_POINTER (name)));

  if (frame == 0)
    {
      frame = dh_frame_for_label (self->events->builder, text (self->events, name));
      g_hash_table_insert (self->frames, GUINT_TO_POINTER (name), GUINT_TO_POINTER (frame));
    }
  return frame;
}

/* Gives the time from `now` until `until_ns` to whichever slice is innermost, and ends those that are over.
 */
static void
advance (Slicer *self, DhArray *open, DhSample *now, gint64 until_ns)
{
  for (; open->len > 0; open->len--)
    {
      const OpenSlice *top = &DH_ITEM (*open, OpenSlice, open->len - 1);
      gint64 end_ns = MIN (top->end_ns, until_ns);

      if (end_ns > now->time_ns)
        {
          now->stack = top->stack;
          now->weight = (double) (end_ns - now->time_ns) * self->weight_per_ns;
          dh_metric_sink_spread (self->sink, now, end_ns, self->end_ns);
          now->time_ns = end_ns;
        }
      if (top->end_ns > until_ns)
        break;
    }
  now->time_ns = until_ns;
}

static void
add_slices (Slicer *self, guint32 thread, DhArray *slices)
{
  g_auto (DhArray) open = DH_ARRAY_OF (OpenSlice);
  DhSample now = { .thread = thread };

  pair_slices (self, slices);
  sort_intervals (slices, compare_nesting);
  for (gsize i = 0; i < slices->len; i++)
    {
      const Interval *slice = &DH_ITEM (*slices, Interval, i);
      guint32 caller;

      advance (self, &open, &now, slice->start_ns);
      caller = open.len > 0 ? DH_ITEM (open, OpenSlice, open.len - 1).stack : 0;
      DH_PUSH (open, OpenSlice) =
          (OpenSlice){ slice->end_ns, dh_builder_stack (self->events->builder, caller,
                                                        find_frame (self, slice->event->name)) };
    }
  advance (self, &open, &now, G_MAXINT64);
}

typedef struct
{
  gsize parent, n_children; /* a position plus 1 */
} Nesting;

static gboolean
begins_span (const Interval *edge)
{
  return edge->event->phase == 'b' || edge->event->phase == 'S';
}

/* Async events of one category and id nest like the slices of a thread. */
static void
pair_spans (DhArray *edges, Nesting *nesting)
{
  g_auto (DhRecords) tracks = { 0 };
  g_auto (DhArray) innermost = DH_ARRAY_OF (gsize); /* by track */
  Interval *items = edges->data;

  dh_records_init (&tracks, 4 * sizeof (guint32));
  for (gsize i = 0; i < edges->len; i++)
    {
      const DhChromiumEvent *event = items[i].event;
      guint32 legacy_name = g_ascii_isupper (event->phase) ? event->name : 0;
      guint32 track =
          dh_records_intern (&tracks, (guint32[]){ event->category, event->id,
                                                   event->is_id_local ? event->pid : 0, legacy_name });
      gsize *open;

      dh_array_fill_to (&innermost, track + 1);
      open = &DH_ITEM (innermost, gsize, track);
      if (begins_span (&items[i]))
        {
          items[i].end_ns = G_MININT64;
          nesting[i + 1].parent = *open;
          nesting[*open].n_children++;
          *open = i + 1;
        }
      else if (*open != 0)
        {
          items[*open - 1].end_ns = items[i].start_ns;
          *open = nesting[*open].parent;
        }
    }
}

/* From the category, or from the arguments that our own export writes. */
static const char *
find_kind (const char *category, const char *args)
{
  if (g_str_equal (category, "http") || strstr (args, "\"kind\":\"http\"") != NULL)
    return "http";
  return g_str_equal (category, "db") || strstr (args, "\"kind\":\"db\"") != NULL ? "db" : "span";
}

static void
add_spans (const DhChromiumEvents *self, DhArray *edges)
{
  g_autofree Nesting *nesting = g_new0 (Nesting, edges->len + 1);

  sort_intervals (edges, compare_starts);
  pair_spans (edges, nesting);
  for (gsize i = 0; i < edges->len; i++)
    {
      const Interval *span = &DH_ITEM (*edges, Interval, i);
      const char *category = text (self, span->event->category);
      DhCell row[DH_SPAN_N_COLUMNS];
      char id[24], parent[24];

      if (!begins_span (span))
        continue;
      g_snprintf (id, sizeof id, "%zu", i + 1);
      g_snprintf (parent, sizeof parent, "%zu", nesting[i + 1].parent);
      dh_row_init (row, &dh_spans_table);
      row[DH_SPAN_START].time_ns = span->start_ns;
      if (span->end_ns != G_MININT64)
        row[DH_SPAN_DURATION].number = (double) (span->end_ns - span->start_ns) / 1e6;
      row[DH_SPAN_KIND].text = find_kind (category, get_args (self, span->event));
      row[DH_SPAN_NAME].text = text (self, span->event->name);
      row[DH_SPAN_SOURCE].text = category;
      row[DH_SPAN_TAGS].text = get_args (self, span->event);
      row[DH_SPAN_ID].text = id;
      row[DH_SPAN_PARENT].text = nesting[i + 1].parent != 0 ? parent : "";
      row[DH_SPAN_CHILD_COUNT].number = (double) nesting[i + 1].n_children;
      row[DH_SPAN_THREAD].id = span->event->thread;
      dh_table_append (dh_builder_table (self->builder, &dh_spans_table), row);
    }
}

/* Each process has its own counters. The first to use a name keeps it, and the others add their pid. */
static char *
name_counter (const DhChromiumEvents *self, const DhChromiumEvent *event, const char *member,
              GHashTable *owners)
{
  gpointer name = GUINT_TO_POINTER (event->name), pid = GUINT_TO_POINTER (event->pid), owner = pid;

  if (!g_hash_table_lookup_extended (owners, name, NULL, &owner))
    g_hash_table_insert (owners, name, owner = pid);
  return g_strconcat (text (self, event->name), text (self, event->id), ".", member,
                      owner != pid ? " (process " : NULL, text (self, event->pid), ")", NULL);
}

static void
add_counter (const DhChromiumEvents *self, const DhChromiumEvent *event, gint64 time_ns, GHashTable *owners)
{
  const char *args = get_args (self, event);
  yajl_val root = strlen (args) < MAX_COUNTER_ARGS && g_utf8_validate (args, -1, NULL)
                      ? yajl_tree_parse (args, NULL, 0)
                      : NULL;

  for (gsize i = 0; YAJL_IS_OBJECT (root) && i < root->u.object.len; i++)
    if (YAJL_IS_DOUBLE (root->u.object.values[i]))
      {
        g_autofree char *name = name_counter (self, event, root->u.object.keys[i], owners);
        DhSeriesInfo info = { .id = name, .provider = "trace" };

        dh_builder_add_value (self->builder, dh_builder_series (self->builder, &info), time_ns,
                              YAJL_GET_DOUBLE (root->u.object.values[i]));
      }
  yajl_tree_free (root);
}

static void
add_row (const DhChromiumEvents *self, DhTable *table, const Interval *interval)
{
  const DhChromiumEvent *event = interval->event;
  char phase[] = { event->phase, '\0' };

  dh_table_append (table, (DhCell[]){ { .time_ns = interval->start_ns },
                                      { .number = event->duration_us / 1e3 },
                                      { .id = event->thread },
                                      { .text = text (self, event->category) },
                                      { .text = text (self, event->name) },
                                      { .text = phase },
                                      { .text = get_args (self, event) } });
}

void
dh_chromium_events_add (const DhChromiumEvents *self, DhMetricSink *slices)
{
  g_autoptr (GHashTable) frames = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) counter_owners = g_hash_table_new (NULL, NULL);
  g_auto (DhArray) by_thread = DH_ARRAY_OF (DhArray);
  g_auto (DhArray) span_edges = DH_ARRAY_OF (Interval);
  Slicer slicer = { self, slices, g_str_equal (slices->unit, "nanoseconds") ? 1 : 1e-3, frames };
  DhTable *table = dh_builder_table (self->builder, &events_table);

  for (gsize i = 0; i < self->n_items; i++)
    {
      const DhChromiumEvent *event = &self->items[i];
      gint64 start_ns = dh_to_ns ((event->time_us - self->origin_us) * 1e3);
      Interval interval = { start_ns, start_ns + MAX (dh_to_ns (event->duration_us * 1e3), 0), event };

      add_row (self, table, &interval);
      slicer.end_ns = MAX (slicer.end_ns, interval.end_ns);
      if (event->phase == 'X' || event->phase == 'B' || event->phase == 'E')
        {
          dh_array_fill_to (&by_thread, event->thread + 1);
          DH_ITEM (by_thread, DhArray, event->thread).item_size = sizeof (Interval);
          DH_PUSH (DH_ITEM (by_thread, DhArray, event->thread), Interval) = interval;
        }
      else if (strchr ("beSF", event->phase) != NULL)
        DH_PUSH (span_edges, Interval) = interval;
      else if (event->phase == 'C')
        add_counter (self, event, start_ns, counter_owners);
    }
  for (guint32 thread = 0; thread < by_thread.len; thread++)
    {
      add_slices (&slicer, thread, &DH_ITEM (by_thread, DhArray, thread));
      dh_array_clear (&DH_ITEM (by_thread, DhArray, thread));
    }
  add_spans (self, &span_edges);
  dh_builder_extend_duration (self->builder, slicer.end_ns);
  dh_builder_count_loss (self->builder, "unpairedSlices", slicer.n_unpaired,
                         "slices began before the trace or outlasted it, so their time is incomplete");
}
