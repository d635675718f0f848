/* allocations: the runtime's samples of allocated objects, and its reports of which survive.
 *
 * From .NET 10 on, each allocated byte is sampled with the same small chance. Before that there is only
 * a tick for about every 100 KB, which names the object that crossed the mark. */
#include "diaghost/import/dotnet/dh-live-objects.h"
#include "diaghost/import/dotnet/dh-trace-tool.h"

#include "base/dh-reader.h"

#include <math.h>

#define KEYWORD_SURVIVAL 0x400000
#define KEYWORD_SAMPLING 0x80000000000
#define FIRST_RUNTIME_WITH_SAMPLING 10
#define MEAN_BYTES_BETWEEN_SAMPLES 102400.0

/* A collection can have begun this long before a quiet stream tells of it. */
#define STREAM_DELAY_NS (500 * DH_NS_PER_MS)

typedef struct
{
  const DhTraceContext *context;
  DhLiveObjects *objects;
  gboolean has_samples;
  gboolean has_survivors;
  GHashTable *leftovers;    /* type -> the fraction of an object that its counts were rounded down by */
  GHashTable *nested_names; /* type id -> its name with the types around it, which samples leave out */
} Allocations;

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  gboolean needs_ticks = options->add_exact == NULL && options->runtime_major < FIRST_RUNTIME_WITH_SAMPLING;
  guint64 keywords = DH_KEYWORD_GC | KEYWORD_SURVIVAL |
                     (options->add_exact == NULL ? KEYWORD_SAMPLING | DH_KEYWORD_TYPE_LOADS : 0);

  dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, keywords,
                          needs_ticks ? DH_LEVEL_VERBOSE : DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Allocations *self = g_new0 (Allocations, 1);

  self->context = context;
  self->objects = dh_live_objects_new (context->builder, context->options->add_exact != NULL);
  dh_live_objects_ignore_before (self->objects, context->restarted_ns);
  self->has_samples = context->options->runtime_major >= FIRST_RUNTIME_WITH_SAMPLING ||
                      dh_trace_context_has (context, DH_PROVIDER_RUNTIME, "AllocationSampled");
  self->has_survivors =
      !context->is_file || dh_trace_context_has (context, DH_PROVIDER_RUNTIME, "GCGenerationRange");
  self->leftovers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  self->nested_names = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  if (!context->is_file)
    dh_live_objects_expect_survivors (self->objects);
  return self;
}

static void
free_allocations (gpointer data)
{
  Allocations *self = data;

  dh_live_objects_free (self->objects);
  g_hash_table_unref (self->leftovers);
  g_hash_table_unref (self->nested_names);
  g_free (self);
}

/* Whole objects, with what is rounded off carried to the type's next sample, so that sums stay unbiased. */
static double
round_objects (Allocations *self, const char *type, double objects)
{
  double *leftover = g_hash_table_lookup (self->leftovers, type);
  double whole;

  if (leftover == NULL)
    g_hash_table_insert (self->leftovers, g_strdup (type), leftover = g_new0 (double, 1));
  whole = round (objects + *leftover);
  *leftover += objects - whole;
  return whole;
}

/* Writes "List`1<A+<>c>" as samples do, "List`1[A+<>c]". A bracket that starts a name is the compiler's. */
static char *
respell_generics (const char *loaded_name)
{
  char *name = g_strdup (loaded_name);
  guint64 generic_levels = 0;

  for (char *c = name; *c != '\0'; c++)
    if (*c == '<')
      {
        generic_levels = generic_levels << 1 | (c > name && strchr ("+.,<[", c[-1]) == NULL);
        *c = generic_levels & 1 ? '[' : '<';
      }
    else if (*c == '>')
      {
        *c = generic_levels & 1 ? ']' : '>';
        generic_levels >>= 1;
      }
  return name;
}

static void
on_type_loaded (gpointer data, DhTraceEvent *event)
{
  Allocations *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  gpointer id = GSIZE_TO_POINTER (dh_event_values_integer (values, "TypeID"));
  const char *name = dh_event_values_text (values, "TypeName");

  if (strchr (name, '+') != NULL)
    g_hash_table_insert (self->nested_names, id, respell_generics (name));
  else
    g_hash_table_remove (self->nested_names, id);
}

static const char *
get_type_name (Allocations *self, const DhEventValues *values)
{
  const char *name =
      g_hash_table_lookup (self->nested_names, GSIZE_TO_POINTER (dh_event_values_integer (values, "TypeID")));

  return name != NULL ? name : dh_event_values_text (values, "TypeName");
}

static void
add_allocation (Allocations *self, DhTraceEvent *event, double bytes, double object_size)
{
  const DhEventValues *values = dh_trace_event_values (event);
  const char *type = get_type_name (self, values);
  DhAllocation allocation = {
    .time_ns = event->time_ns,
    .thread = event->thread,
    .stack = dh_trace_event_stack (event),
    .type = *type != '\0' ? type : "[unknown type]",
    .address = self->has_survivors ? dh_event_values_integer (values, "Address") : 0,
    .bytes = round (bytes),
    .objects = object_size > 0 ? round_objects (self, type, bytes / object_size) : NAN,
    .size = dh_event_values_integer (values, "ObjectSize"),
  };

  if (!dh_trace_event_is_paused (event))
    dh_live_objects_add (self->objects, &allocation);
}

static void
on_sample (gpointer data, DhTraceEvent *event)
{
  Allocations *self = data;
  double size = dh_event_values_number (dh_trace_event_values (event), "ObjectSize");

  /* An object is sampled if any of its bytes is, and stands for the inverse of that chance. */
  self->has_samples = TRUE;
  if (size > 0)
    add_allocation (self, event, size / -expm1 (-size / MEAN_BYTES_BETWEEN_SAMPLES), size);
}

static void
on_tick (gpointer data, DhTraceEvent *event)
{
  Allocations *self = data;
  const DhEventValues *values;
  double bytes;

  if (self->has_samples || self->context->options->add_exact != NULL)
    return;
  values = dh_trace_event_values (event);
  bytes = dh_event_values_number (values, "AllocationAmount64");
  if (isnan (bytes))
    bytes = dh_event_values_number (values, "AllocationAmount");
  if (bytes > 0)
    add_allocation (self, event, bytes, dh_event_values_number (values, "ObjectSize"));
}

static void
catch_up (Allocations *self, gint64 until_ns)
{
  const DhTraceOptions *options = self->context->options;

  if (options->add_exact != NULL)
    options->add_exact (self->objects, self->context->pid, until_ns, options->exact_data);
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Allocations *self = data;

  catch_up (self, final ? G_MAXINT64 : now_ns - STREAM_DELAY_NS);
  dh_live_objects_flush (self->objects);
}

static void
on_gc_start (gpointer data, DhTraceEvent *event)
{
  Allocations *self = data;
  const DhEventValues *values = dh_trace_event_values (event);

  catch_up (self, event->time_ns);
  dh_live_objects_begin_gc (self->objects, event->time_ns, dh_event_values_integer (values, "Count"),
                            dh_event_values_integer (values, "Depth"),
                            g_str_equal (dh_event_values_text (values, "Type"), "Background"));
}

static void
on_generation (gpointer data, DhTraceEvent *event)
{
  Allocations *self = data;
  const DhEventValues *values = dh_trace_event_values (event);

  dh_live_objects_add_generation (self->objects, dh_event_values_integer (values, "Generation"),
                                  dh_event_values_integer (values, "RangeStart"),
                                  dh_event_values_integer (values, "RangeReservedLength"));
}

static void
add_survivors (Allocations *self, const DhNettraceEvent *event, gboolean moved)
{
  DhReader payload = dh_reader_new (event->payload, event->payload_len);
  guint32 count;

  dh_reader_u32 (&payload); /* index */
  count = dh_reader_u32 (&payload);
  dh_reader_u16 (&payload); /* instance */
  while (count-- > 0)
    {
      guint64 old_start = dh_reader_word (&payload, event->pointer_size);
      guint64 new_start = moved ? dh_reader_word (&payload, event->pointer_size) : old_start;
      guint64 length = dh_reader_u64 (&payload);

      if (payload.failed)
        return;
      dh_live_objects_add_survivors (self->objects, old_start, new_start, length);
    }
}

static void
on_survived (gpointer data, DhTraceEvent *event)
{
  add_survivors (data, event->raw, FALSE);
}

static void
on_moved (gpointer data, DhTraceEvent *event)
{
  add_survivors (data, event->raw, TRUE);
}

static void
on_gc_end (gpointer data, DhTraceEvent *event)
{
  Allocations *self = data;

  catch_up (self, event->time_ns);
  dh_live_objects_end_gc (self->objects, event->time_ns,
                          dh_event_values_integer (dh_trace_event_values (event), "Count"));
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "AllocationSampled", on_sample },
  { DH_PROVIDER_RUNTIME, "GCAllocationTick", on_tick },
  { DH_PROVIDER_RUNTIME, "GCStart", on_gc_start, TRUE },
  { DH_PROVIDER_RUNTIME, "GCGenerationRange", on_generation, TRUE },
  { DH_PROVIDER_RUNTIME, "GCBulkSurvivingObjectRanges", on_survived, TRUE },
  { DH_PROVIDER_RUNTIME, "GCBulkMovedObjectRanges", on_moved, TRUE },
  { DH_PROVIDER_RUNTIME, "GCEnd", on_gc_end, TRUE },
  { DH_PROVIDER_RUNTIME, "TypeLoadStop", on_type_loaded, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_allocations = {
  DH_TOOL_ALLOCATIONS | DH_TOOL_MEMORY, add_providers, create, routes, flush, free_allocations
};
