/* exceptions: every throw, caught or not. Its row waits a moment for the catch, which names the frame at
 * which the unwinding ended.
 *
 * .NET 10 has no event for `throw;`. It shows as a catch without a throw, during another catch. */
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
  GPtrArray *methods; /* their names as GRefStrings, from the throwing one outwards */
} Throw;

/* Queues of Throw, the newest last. */
typedef struct
{
  GQueue in_flight;
  GQueue handled;    /* their catch blocks have begun, and were not seen to end */
  guint n_unawaited; /* throws that are on their way and in neither queue */
} Thread;

typedef struct
{
  const DhTraceContext *context;
  DhTable *metric;
  DhTable *table;
  GHashTable *threads;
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
free_thread (gpointer data)
{
  Thread *thread = data;

  g_queue_clear_full (&thread->in_flight, free_throw);
  g_queue_clear_full (&thread->handled, free_throw);
  g_free (thread);
}

static gpointer
create (const DhTraceContext *context)
{
  Exceptions *self = g_new (Exceptions, 1);

  self->context = context;
  self->metric = dh_builder_metric (context->builder, "exceptions", "count");
  self->table = dh_builder_table (context->builder, &dh_exceptions_table);
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, free_thread);
  return self;
}

static void
free_exceptions (gpointer data)
{
  Exceptions *self = data;

  g_hash_table_unref (self->threads);
  g_free (self);
}

static void
write_row (Exceptions *self, const Throw *thrown, const char *caught_in, const char *unwound)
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
}

static GPtrArray *
list_methods (const DhTraceEvent *event)
{
  guint n_frames = event->raw->stack != NULL ? event->raw->stack->n_frames : 0;
  GPtrArray *methods = g_ptr_array_new_full (n_frames, (GDestroyNotify) g_ref_string_release);

  for (guint i = 0; i < n_frames; i++)
    {
      const DhManagedMethod *method = dh_trace_event_method (event, i);

      /* The runtime's own dispatcher is on top. */
      if (methods->len > 0 || method == NULL || !g_str_equal (method->type_name, "System.Runtime.EH"))
        g_ptr_array_add (methods, method != NULL ? g_ref_string_acquire ((char *) method->name)
                                                 : g_ref_string_new ("[unknown]"));
    }
  return methods;
}

static Thread *
get_thread (Exceptions *self, const DhTraceEvent *event)
{
  Thread *thread = g_hash_table_lookup (self->threads, GUINT_TO_POINTER (event->thread));

  if (thread == NULL)
    g_hash_table_insert (self->threads, GUINT_TO_POINTER (event->thread), thread = g_new0 (Thread, 1));
  return thread;
}

static void
stop_waiting_for_oldest (Exceptions *self, Thread *thread)
{
  Throw *thrown = g_queue_pop_head (&thread->in_flight);

  write_row (self, thrown, NULL, NULL);
  free_throw (thrown);
  thread->n_unawaited++;
}

/* Takes `thrown`. */
static void
add_throw (Exceptions *self, const DhTraceEvent *event, Throw *thrown)
{
  DhBuilder *builder = self->context->builder;
  Thread *thread = get_thread (self, event);
  guint32 typed_stack;

  if (dh_trace_event_is_paused (event))
    {
      thread->n_unawaited++;
      free_throw (thrown);
      return;
    }

  thrown->time_ns = event->time_ns;
  typed_stack = dh_builder_stack (builder, thrown->stack,
                                  dh_builder_marker_frame (builder, thrown->type, DH_CODE_TYPE));
  dh_builder_add_sample (builder, self->metric,
                         &(DhSample){ event->time_ns, event->thread, typed_stack, 0, 1 });
  if (thread->in_flight.length == MAX_IN_FLIGHT)
    stop_waiting_for_oldest (self, thread);
  g_queue_push_tail (&thread->in_flight, thrown);
}

static void
on_throw (gpointer data, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  Throw thrown = {
    .thread = event->thread,
    .stack = dh_trace_event_stack (event),
    .type = g_strdup (dh_event_values_text (values, "ExceptionType")),
    .message = g_strdup (dh_event_values_text (values, "ExceptionMessage")),
    .methods = list_methods (event),
  };

  add_throw (data, event, g_memdup2 (&thrown, sizeof thrown));
}

/* The throw that a catch ends, or NULL. */
static Throw *
take_caught (Exceptions *self, Thread *thread, DhTraceEvent *event)
{
  if (thread->in_flight.length == 0 && thread->n_unawaited == 0 && thread->handled.length > 0)
    add_throw (self, event, g_queue_pop_tail (&thread->handled));
  if (thread->in_flight.length == 0 && thread->n_unawaited > 0)
    thread->n_unawaited--;
  return g_queue_pop_tail (&thread->in_flight);
}

/* Takes the methods above the catcher off, and lists them; NULL if it is not on the stack. Of recursive
 * calls, the innermost is taken to have caught it. */
static char *
unwind (Throw *thrown, const DhManagedMethod *catcher)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; catcher != NULL && i < thrown->methods->len; i++)
    {
      const char *name = thrown->methods->pdata[i];

      if (g_str_equal (name, catcher->name))
        {
          g_ptr_array_remove_range (thrown->methods, 0, i);
          return g_string_free (g_steal_pointer (&text), FALSE);
        }
      if (i > 0)
        g_string_append (text, " < ");
      g_string_append (text, name);
    }
  return NULL;
}

static void
on_catch (gpointer data, DhTraceEvent *event)
{
  Exceptions *self = data;
  const DhEventValues *values = dh_trace_event_values (event);
  Thread *thread = get_thread (self, event);
  Throw *thrown = take_caught (self, thread, event);
  const DhManagedMethod *catcher;
  g_autofree char *unwound = NULL;

  if (thrown == NULL)
    return;

  catcher = dh_code_map_lookup (self->context->code_map, self->context->pid,
                                dh_event_values_integer (values, "EntryEIP"), event->time_ns);
  if (catcher == NULL)
    catcher = dh_code_map_lookup_method (self->context->code_map, self->context->pid,
                                         dh_event_values_integer (values, "MethodID"));
  unwound = unwind (thrown, catcher);
  write_row (self, thrown, catcher != NULL ? catcher->name : dh_event_values_text (values, "MethodName"),
             unwound);

  thrown->stack = dh_trace_event_stack (event);
  if (thread->handled.length == MAX_IN_FLIGHT)
    free_throw (g_queue_pop_head (&thread->handled));
  g_queue_push_tail (&thread->handled, thrown);
}

static void
on_catch_end (gpointer data, DhTraceEvent *event)
{
  Thread *thread = get_thread (data, event);

  if (thread->handled.length > 0)
    free_throw (g_queue_pop_tail (&thread->handled));
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Exceptions *self = data;
  GHashTableIter iter;
  Thread *thread;

  g_hash_table_iter_init (&iter, self->threads);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &thread))
    {
      while (thread->in_flight.length > 0 &&
             (final || now_ns - ((Throw *) thread->in_flight.head->data)->time_ns > CATCH_TIMEOUT_NS))
        stop_waiting_for_oldest (self, thread);
      if (thread->in_flight.length == 0 && thread->handled.length == 0 && thread->n_unawaited == 0)
        g_hash_table_iter_remove (&iter);
    }
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "ExceptionThrown", on_throw },
  { DH_PROVIDER_RUNTIME, "ExceptionCatchStart", on_catch, TRUE },
  { DH_PROVIDER_RUNTIME, "ExceptionCatchStop", on_catch_end, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_exceptions = { DH_TOOL_EXCEPTIONS, add_providers, create, routes, flush,
                                               free_exceptions };
