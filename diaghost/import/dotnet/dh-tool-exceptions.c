/* exceptions: every throw, caught or not. Its row waits a moment for the catch, which names the frame at
 * which the unwinding ended. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

#define KEYWORD_EXCEPTIONS 0x8000
#define CATCH_TIMEOUT_NS (300 * DH_NS_PER_MS)

/* A finally block or a filter may throw and catch while another exception is on its way. */
#define MAX_IN_FLIGHT 16

typedef struct
{
  gint64 time_ns;
  guint32 thread;
  guint32 stack;
  char *type;
  char *message;
  GPtrArray *methods; /* DhManagedMethod or NULL, from the throwing one outwards */
} Throw;

typedef struct
{
  const DhTraceContext *context;
  DhTable *metric;
  DhTable *table;
  GHashTable *in_flight; /* thread -> GQueue of Throw, the newest last */
} Exceptions;

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, KEYWORD_EXCEPTIONS, DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static void
free_throw (gpointer data)
{
  Throw *thrown = data;

  g_free (thrown->type);
  g_free (thrown->message);
  g_ptr_array_unref (thrown->methods);
  g_free (thrown);
}

static void
free_throws (gpointer data)
{
  g_queue_free_full (data, free_throw);
}

static gpointer
create (const DhTraceContext *context)
{
  Exceptions *self = g_new (Exceptions, 1);

  self->context = context;
  self->metric = dh_builder_metric (context->builder, "exceptions", "count");
  self->table = dh_builder_table (context->builder, &dh_exceptions_table);
  self->in_flight = g_hash_table_new_full (NULL, NULL, NULL, free_throws);
  return self;
}

static void
free_exceptions (gpointer data)
{
  Exceptions *self = data;

  g_hash_table_unref (self->in_flight);
  g_free (self);
}

/* Writes and frees it. */
static void
settle (Exceptions *self, Throw *thrown, const char *caught_in, const char *unwound)
{
  DhCell row[DH_EXCEPTION_N_COLUMNS];

  dh_row_set_stack (row, &dh_exceptions_table, thrown->stack);
  row[DH_EXCEPTION_TIME].time_ns = thrown->time_ns;
  row[DH_EXCEPTION_THREAD].id = thrown->thread;
  row[DH_EXCEPTION_TYPE].text = thrown->type;
  row[DH_EXCEPTION_COUNT].number = 1;
  row[DH_EXCEPTION_MESSAGE].text = thrown->message;
  row[DH_EXCEPTION_CAUGHT_IN].text = caught_in;
  row[DH_EXCEPTION_UNWOUND].text = unwound;
  dh_table_append (self->table, row);
  free_throw (thrown);
}

static GPtrArray *
list_methods (const DhTraceEvent *event)
{
  guint n_frames = event->raw->stack != NULL ? event->raw->stack->n_frames : 0;
  GPtrArray *methods = g_ptr_array_sized_new (n_frames);

  for (guint i = 0; i < n_frames; i++)
    {
      const DhManagedMethod *method = dh_trace_event_method (event, i);

      /* The runtime's own dispatcher is on top. */
      if (methods->len > 0 || method == NULL || !g_str_equal (method->type_name, "System.Runtime.EH"))
        g_ptr_array_add (methods, (gpointer) method);
    }
  return methods;
}

static void
on_throw (gpointer data, DhTraceEvent *event)
{
  Exceptions *self = data;
  DhBuilder *builder = self->context->builder;
  const DhEventValues *values = dh_trace_event_values (event);
  GQueue *throws = g_hash_table_lookup (self->in_flight, GUINT_TO_POINTER (event->thread));
  Throw *thrown;
  guint32 typed_stack;

  if (dh_trace_event_is_paused (event))
    return;

  thrown = g_new (Throw, 1);
  *thrown = (Throw){ event->time_ns,
                     event->thread,
                     dh_trace_event_stack (event),
                     g_strdup (dh_event_values_text (values, "ExceptionType")),
                     g_strdup (dh_event_values_text (values, "ExceptionMessage")),
                     list_methods (event) };
  typed_stack = dh_builder_stack (builder, thrown->stack,
                                  dh_builder_marker_frame (builder, thrown->type, DH_CODE_TYPE));
  dh_builder_add_sample (builder, self->metric,
                         &(DhSample){ event->time_ns, event->thread, typed_stack, 0, 1 });

  if (throws == NULL)
    g_hash_table_insert (self->in_flight, GUINT_TO_POINTER (event->thread), throws = g_queue_new ());
  if (throws->length == MAX_IN_FLIGHT)
    settle (self, g_queue_pop_head (throws), NULL, NULL);
  g_queue_push_tail (throws, thrown);
}

/* NULL if the catcher is not on the stack. Of recursive calls, the innermost is taken to have caught it. */
static char *
describe_unwound (const Throw *thrown, const DhManagedMethod *catcher)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; catcher != NULL && i < thrown->methods->len; i++)
    {
      const DhManagedMethod *method = thrown->methods->pdata[i];

      if (method != NULL && g_str_equal (method->name, catcher->name))
        return g_string_free (g_steal_pointer (&text), FALSE);
      if (i > 0)
        g_string_append (text, " < ");
      g_string_append (text, method != NULL ? method->name : "[unknown]");
    }
  return NULL;
}

static void
on_catch (gpointer data, DhTraceEvent *event)
{
  Exceptions *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  GQueue *throws = g_hash_table_lookup (self->in_flight, GUINT_TO_POINTER (event->thread));
  Throw *thrown = throws != NULL ? g_queue_pop_tail (throws) : NULL;
  const DhManagedMethod *catcher;
  g_autofree char *unwound = NULL;

  if (thrown == NULL)
    return;

  catcher = dh_code_map_lookup (self->context->code_map, self->context->pid,
                                dh_event_values_integer (values, "EntryEIP"), event->time_ns);
  if (catcher == NULL)
    catcher = dh_code_map_lookup_method (self->context->code_map, self->context->pid,
                                         dh_event_values_integer (values, "MethodID"));
  unwound = describe_unwound (thrown, catcher);
  settle (self, thrown, catcher != NULL ? catcher->name : dh_event_values_text (values, "MethodName"),
          unwound);
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Exceptions *self = data;
  GHashTableIter iter;
  GQueue *throws;

  g_hash_table_iter_init (&iter, self->in_flight);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &throws))
    {
      while (throws->length > 0 &&
             (final || now_ns - ((Throw *) throws->head->data)->time_ns > CATCH_TIMEOUT_NS))
        settle (self, g_queue_pop_head (throws), NULL, NULL);
      if (throws->length == 0)
        g_hash_table_iter_remove (&iter);
    }
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "ExceptionThrown", on_throw },
  { DH_PROVIDER_RUNTIME, "ExceptionCatchStart", on_catch, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_exceptions = { DH_TOOL_EXCEPTIONS, add_providers, create, routes, flush,
                                               free_exceptions };
