/* gc: a row for each collection, put together from the dozen events that describe it.
 *
 * A background collection stays open while younger ones come and go, so a detail belongs to the
 * collection that began last and has not ended. A row is written a moment after its end: the pause is
 * over only then, and the type that was being allocated is known only from the next sample of that site. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

#include <math.h>

#define N_GENERATIONS 5
#define LINGER_NS (100 * DH_NS_PER_MS)
#define MAX_LINGERING 32
#define MAX_KNOWN_SITES 100000

enum
{
  MECHANISM_COMPACTED = 0x2,
};

typedef struct
{
  gint64 start_ns;
  gint64 end_ns; /* -1 while it runs */
  gint64 pause_ns;
  guint32 number;
  guint generation;
  gboolean is_background;
  char *kind;
  char *reason;
  guint32 thread;
  guint32 stack;
  double before_bytes, after_bytes; /* NAN until a heap's history is seen */
  GString *details;
} Collection;

typedef struct
{
  const DhTraceContext *context;
  DhTable *gcs;
  GQueue collections; /* not yet written, the oldest first */
  Collection *ended;  /* the one that ended last, if it is not yet written */

  guint32 trigger_thread, trigger_stack;
  gint64 paused_ns;             /* since when the program stands still for a collection, or -1 */
  Collection *pause_owner;      /* the collection that began in this pause */
  GHashTable *other_suspenders; /* threads that suspended the program for another reason */
  GHashTable *types;            /* stack -> the type last allocated there */
} Gc;

static const char *const generation_names[N_GENERATIONS] = { "gen0", "gen1", "gen2", "loh", "poh" };

static const DhColumn heap_columns[] = {
  DH_TIME_COLUMN ("timeMs", "Time"),
  DH_NUMBER_COLUMN ("gc", "GC", NULL),
  DH_NUMBER_COLUMN ("heap", "Heap", NULL),
  DH_TEXT_COLUMN ("generation", "Generation"),
  DH_NUMBER_COLUMN ("beforeBytes", "Before", "bytes"),
  DH_NUMBER_COLUMN ("afterBytes", "After", "bytes"),
  DH_NUMBER_COLUMN ("fragmentedBytes", "Free after", "bytes"),
  DH_NUMBER_COLUMN ("inBytes", "Promoted in", "bytes"),
  DH_NUMBER_COLUMN ("survivedBytes", "Survived", "bytes"),
  DH_NUMBER_COLUMN ("pinnedBytes", "Pinned", "bytes"),
  DH_NUMBER_COLUMN ("budgetBytes", "Next budget", "bytes"),
};
static const DhTableSpec heaps_table =
    DH_TABLE_SPEC ("gcHeaps", "Collections by heap", heap_columns, "timeMs", FALSE);

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, DH_KEYWORD_GC, DH_LEVEL_VERBOSE, NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Gc *self = g_new0 (Gc, 1);

  self->context = context;
  self->gcs = dh_builder_table (context->builder, &dh_gcs_table);
  dh_builder_table (context->builder, &heaps_table);
  self->paused_ns = -1;
  self->other_suspenders = g_hash_table_new (NULL, NULL);
  self->types = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  return self;
}

static void
free_collection (gpointer data)
{
  Collection *gc = data;

  g_string_free (gc->details, TRUE);
  g_free (gc->kind);
  g_free (gc->reason);
  g_free (gc);
}

static void
free_gc (gpointer data)
{
  Gc *self = data;

  g_queue_clear_full (&self->collections, free_collection);
  g_hash_table_unref (self->other_suspenders);
  g_hash_table_unref (self->types);
  g_free (self);
}

static void
write_row (Gc *self, const Collection *gc)
{
  gboolean by_allocation =
      g_str_has_prefix (gc->reason, "Alloc") || g_str_has_prefix (gc->reason, "OutOfSpace");
  double freed = gc->before_bytes - gc->after_bytes;
  DhCell row[DH_GC_N_COLUMNS];

  dh_row_init (row, &dh_gcs_table);
  dh_row_set_stack (row, &dh_gcs_table, gc->stack);
  row[DH_GC_TIME].time_ns = gc->start_ns;
  row[DH_GC_NUMBER].number = gc->number;
  row[DH_GC_GENERATION].number = gc->generation;
  row[DH_GC_KIND].text = gc->kind;
  row[DH_GC_REASON].text = gc->reason;
  row[DH_GC_DURATION].number = gc->end_ns >= 0 ? dh_to_ms (gc->end_ns - gc->start_ns) : NAN;
  row[DH_GC_PAUSE].number = gc->pause_ns > 0 ? dh_to_ms (gc->pause_ns) : NAN;
  row[DH_GC_BEFORE].number = gc->before_bytes;
  row[DH_GC_AFTER].number = gc->after_bytes;
  row[DH_GC_FREED].number = freed < 0 ? 0 : freed;
  if (by_allocation && gc->stack != 0)
    row[DH_GC_ALLOCATION].text = g_hash_table_lookup (self->types, GUINT_TO_POINTER (gc->stack));
  row[DH_GC_DETAILS].text = gc->details->str;
  row[DH_GC_THREAD].id = gc->thread;
  dh_table_append (self->gcs, row);
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Gc *self = data;

  for (GList *link = self->collections.head, *next; link != NULL; link = next)
    {
      Collection *gc = link->data;
      gboolean lingers = now_ns - gc->end_ns < LINGER_NS && self->collections.length <= MAX_LINGERING;

      next = link->next;
      if (!final && (gc->end_ns < 0 || lingers || gc == self->pause_owner))
        continue;
      write_row (self, gc);
      if (self->ended == gc)
        self->ended = NULL;
      if (self->pause_owner == gc)
        self->pause_owner = NULL;
      g_queue_delete_link (&self->collections, link);
      free_collection (gc);
    }
}

static Collection *
find_running (Gc *self)
{
  for (GList *link = self->collections.tail; link != NULL; link = link->prev)
    if (((Collection *) link->data)->end_ns < 0)
      return link->data;
  return NULL;
}

static void
on_triggered (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;

  self->trigger_thread = event->thread;
  self->trigger_stack = dh_trace_event_stack (event);
}

static void
on_suspend (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;

  if (!g_str_has_prefix (dh_event_values_text (dh_trace_event_values (event), "Reason"), "GC"))
    {
      g_hash_table_add (self->other_suspenders, GUINT_TO_POINTER (event->thread));
      return;
    }
  g_hash_table_remove (self->other_suspenders, GUINT_TO_POINTER (event->thread));
  if (self->paused_ns < 0)
    self->paused_ns = event->time_ns;
}

static void
on_restart (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;
  Collection *gc;

  if (g_hash_table_remove (self->other_suspenders, GUINT_TO_POINTER (event->thread)) || self->paused_ns < 0)
    return;

  /* The end of one pause can be reported when the next has begun. */
  gc = self->pause_owner != NULL ? self->pause_owner : find_running (self);
  if (gc != NULL && !gc->is_background && gc->end_ns < 0)
    return;
  if (gc != NULL)
    gc->pause_ns += event->time_ns - self->paused_ns;
  self->paused_ns = -1;
  self->pause_owner = NULL;
  self->trigger_thread = self->trigger_stack = 0;
}

/* Only a background collection can still run when a young one begins; any other has lost its end. */
static void
abandon_overtaken (Gc *self, const Collection *next)
{
  for (GList *link = self->collections.head; link != NULL; link = link->next)
    {
      Collection *gc = link->data;

      if (gc->end_ns < 0 && (!gc->is_background || next->is_background || next->generation >= 2))
        gc->end_ns = gc->start_ns;
    }
}

static void
on_start (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  Collection *gc = g_new (Collection, 1);

  *gc = (Collection){
    .start_ns = event->time_ns,
    .end_ns = -1,
    .number = dh_event_values_integer (values, "Count"),
    .generation = dh_event_values_integer (values, "Depth"),
    .is_background = g_str_equal (dh_event_values_text (values, "Type"), "Background"),
    .kind = g_strdup (dh_event_values_text (values, "Type")),
    .reason = g_strdup (dh_event_values_text (values, "Reason")),
    .thread = self->trigger_thread,
    .stack = self->trigger_stack,
    .before_bytes = NAN,
    .after_bytes = NAN,
    .details = g_string_new (NULL),
  };
  abandon_overtaken (self, gc);

  /* A background collection often starts with a young one, in the same pause. */
  if (self->pause_owner != NULL)
    {
      self->pause_owner->pause_ns += event->time_ns - self->paused_ns;
      self->paused_ns = event->time_ns;
    }
  if (self->paused_ns < 0)
    self->paused_ns = event->time_ns;
  self->pause_owner = gc;
  g_queue_push_tail (&self->collections, gc);
  flush (self, event->time_ns, FALSE);
}

static void
on_end (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;
  guint32 number = dh_event_values_integer (dh_trace_event_values (event), "Count");

  self->ended = NULL;
  for (GList *link = self->collections.head; link != NULL; link = link->next)
    if (((Collection *) link->data)->number == number)
      self->ended = link->data;
  if (self->ended != NULL)
    self->ended->end_ns = event->time_ns;
}

/* Runtimes differ in whether a history comes before the end or after it. */
static Collection *
find_subject (Gc *self)
{
  Collection *running = self->pause_owner != NULL ? self->pause_owner : find_running (self);

  return running != NULL ? running : self->ended;
}

static void add_detail (Collection *gc, const char *format, ...) G_GNUC_PRINTF (2, 3);

static void
add_detail (Collection *gc, const char *format, ...)
{
  va_list args;

  if (gc->details->len > 0)
    g_string_append (gc->details, ", ");
  va_start (args, format);
  g_string_append_vprintf (gc->details, format, args);
  va_end (args);
}

static void
on_global_history (gpointer data, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  Collection *gc = find_subject (data);
  guint n_heaps = dh_event_values_integer (values, "NumHeaps");

  if (gc == NULL)
    return;
  add_detail (gc, dh_event_values_integer (values, "GlobalMechanisms") & MECHANISM_COMPACTED ? "compacted"
                                                                                             : "swept");
  if (n_heaps > 1)
    add_detail (gc, "%u heaps", n_heaps);
}

static double
add_known (double sum, double more)
{
  return isnan (sum) ? more : sum + more;
}

static void
add_generation (Gc *self, Collection *gc, const DhEventValues *values, guint n)
{
#define FIELD(name) dh_event_values_nth_number (values, name, n)
  double free_after = FIELD ("FreeListSpaceAfter") + FIELD ("FreeObjSpaceAfter");
  double before = FIELD ("SizeBefore") - FIELD ("FreeListSpaceBefore") - FIELD ("FreeObjSpaceBefore");
  double after = FIELD ("SizeAfter") - free_after;
  DhCell row[] = {
    { .time_ns = gc->start_ns },
    { .number = gc->number },
    { .number = dh_event_values_number (values, "HeapIndex") },
    { .text = generation_names[n] },
    { .number = before },
    { .number = after },
    { .number = free_after },
    { .number = FIELD ("In") },
    { .number = FIELD ("PinnedSurv") + FIELD ("NonePinnedSurv") },
    { .number = FIELD ("PinnedSurv") },
    { .number = FIELD ("NewAllocation") },
  };
#undef FIELD

  dh_table_append (dh_builder_table (self->context->builder, &heaps_table), row);
  gc->before_bytes = add_known (gc->before_bytes, before);
  gc->after_bytes = add_known (gc->after_bytes, after);
}

static void
on_heap_history (gpointer data, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  Collection *gc = find_subject (data);

  for (guint n = 0; gc != NULL && n < MIN (dh_event_values_integer (values, "Count"), N_GENERATIONS); n++)
    add_generation (data, gc, values, n);
}

static void
on_heap_stats (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  guint n_pinned = dh_event_values_integer (values, "PinnedObjectCount");
  guint n_finalizable = dh_event_values_integer (values, "FinalizationPromotedCount");

  for (guint n = 0; n < N_GENERATIONS; n++)
    {
      char field[] = "GenerationSize0";
      DhSeriesInfo info = { .provider = "gc", .name = generation_names[n], .unit = "bytes" };

      field[sizeof field - 2] += n;
      dh_trace_context_add_value (self->context, &info, event->time_ns,
                                  dh_event_values_number (values, field));
    }

  if (self->ended != NULL && n_pinned > 0)
    add_detail (self->ended, "%u pinned", n_pinned);
  if (self->ended != NULL && n_finalizable > 0)
    add_detail (self->ended, "%u to finalize", n_finalizable);
}

static void
on_allocation (gpointer data, DhTraceEvent *event)
{
  Gc *self = data;
  const char *type = dh_event_values_text (dh_trace_event_values (event), "TypeName");
  gpointer stack = GUINT_TO_POINTER (dh_trace_event_stack (event));

  if (g_hash_table_size (self->types) > MAX_KNOWN_SITES)
    g_hash_table_remove_all (self->types);
  if (g_strcmp0 (g_hash_table_lookup (self->types, stack), type) != 0)
    g_hash_table_insert (self->types, stack, g_strdup (type));
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "GCStart", on_start },
  { DH_PROVIDER_RUNTIME, "GCEnd", on_end, TRUE },
  { DH_PROVIDER_RUNTIME, "GCTriggered", on_triggered, TRUE },
  { DH_PROVIDER_RUNTIME, "GCSuspendEEBegin", on_suspend, TRUE },
  { DH_PROVIDER_RUNTIME, "GCRestartEEEnd", on_restart, TRUE },
  { DH_PROVIDER_RUNTIME, "GCGlobalHeapHistory", on_global_history, TRUE },
  { DH_PROVIDER_RUNTIME, "GCPerHeapHistory", on_heap_history, TRUE },
  { DH_PROVIDER_RUNTIME, "GCHeapStats", on_heap_stats, TRUE },
  { DH_PROVIDER_RUNTIME, "GCAllocationTick", on_allocation, TRUE },
  { DH_PROVIDER_RUNTIME, "AllocationSampled", on_allocation, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_gc = { DH_TOOL_GC, add_providers, create, routes, flush, free_gc };
