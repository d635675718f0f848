/* async: tasks and async methods, from their start to their completion. An async method becomes a task only
 * at its first await that has to wait, so one that never waits is not seen. It also tells the async stacks
 * which task each thread is running. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

#include "symbols/dotnet/dh-managed-name.h"

#include <string.h>

#define KEYWORD_OPERATIONS 0x8
#define KEYWORD_RUNS 0x20
#define WORK_EXECUTION 2 /* the other kinds of work only notify */

/* How far down the stack of its start an async method's own frame can be. */
#define MAX_PLUMBING_FRAMES 24

typedef struct
{
  gint64 start_ns;
  guint32 id;
  guint32 thread;
  guint32 stack;
  const char *kind;
  const char *name;
  DhAsyncOrigin origin;
} Task;

/* What all the tasks have in common that one stack starts in one way. */
typedef struct
{
  char *name;
  guint32 caller; /* the stack, without an async method's own frame */
} Start;

typedef struct
{
  DhTable *table;
  DhAsyncStacks *stacks; /* or NULL */
  GHashTable *running;   /* by id */
  GHashTable *starts;    /* by "<stack> <operation>" */
} Async;

static const DhColumn columns[] = {
  DH_TIME_COLUMN ("startMs", "Start"),
  DH_DURATION_COLUMN,
  DH_TEXT_COLUMN ("name", "Name"),
  DH_TEXT_COLUMN ("kind", "Kind"),
  DH_TEXT_COLUMN ("status", "Status"),
  DH_NUMBER_COLUMN ("id", "Id", NULL),
  DH_SITE_COLUMNS ("Started in"),
  DH_THREAD_COLUMN,
  DH_STACK_COLUMN,
};
static const DhTableSpec table = DH_TABLE_SPEC ("tasks", "Tasks", columns, "durationMs", TRUE);

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_TASKS,
                          KEYWORD_OPERATIONS | (options->async_stacks != NULL ? KEYWORD_RUNS : 0),
                          DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static void
free_start (gpointer start)
{
  g_free (((Start *) start)->name);
  g_free (start);
}

static gpointer
create (const DhTraceContext *context)
{
  Async *self = g_new (Async, 1);

  self->table = dh_builder_table (context->builder, &table);
  self->running = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->starts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_start);
  self->stacks = context->options->async_stacks;
  return self;
}

static void
free_async (gpointer data)
{
  Async *self = data;

  g_hash_table_unref (self->running);
  g_hash_table_unref (self->starts);
  g_free (self);
}

static char *
name_without_type (const char *type_name, const char *method_name)
{
  g_autofree char *name = dh_managed_name_for_method (type_name, method_name);

  return g_strdup (name + (*name == '.'));
}

static guint
count_frames (const DhBuilder *builder, guint32 stack)
{
  guint depth = 0;

  for (; stack != 0; stack = dh_builder_get_stack (builder, stack).parent)
    depth++;
  return depth;
}

static guint32
keep_outer_frames (const DhBuilder *builder, guint32 stack, guint n_frames)
{
  for (guint depth = count_frames (builder, stack); depth > n_frames; depth--)
    stack = dh_builder_get_stack (builder, stack).parent;
  return stack;
}

/* The event names only the state machine, as in "<Pay>d__3". Its frame on the stack has the rest. */
static void
describe_async_method (const DhTraceEvent *event, const char *state_machine, Start *start)
{
  guint n_frames = event->raw->stack != NULL ? event->raw->stack->n_frames : 0;
  g_autofree char *nested = g_strconcat ("+", state_machine, NULL);

  for (guint i = 0; i < MIN (n_frames, MAX_PLUMBING_FRAMES); i++)
    {
      const DhManagedMethod *method = dh_trace_event_method (event, i);

      if (method != NULL && g_str_equal (method->method_name, "MoveNext") &&
          strstr (method->type_name, nested) != NULL)
        {
          start->name = g_strdup (method->name);
          start->caller = keep_outer_frames (event->context->builder, start->caller,
                                             n_frames - i - 1 + dh_trace_event_is_cut (event));
          return;
        }
    }
  start->name = name_without_type (nested, "MoveNext");
}

/* An operation is "Async: <state machine>", "Task: <method>", "Task.ContinueWith: <method>" or "Task.Delay".
 */
static void
describe_operation (const DhTraceEvent *event, const char *operation, Start *start)
{
  const char *colon = strstr (operation, ": ");

  if (colon == NULL)
    start->name = g_strdup (operation);
  else if (g_str_has_prefix (operation, "Async: "))
    describe_async_method (event, colon + 2, start);
  else
    {
      g_autofree char *method = name_without_type ("", colon + 2);

      start->name = g_strdup_printf ("%.*s: %s", (int) (colon - operation), operation, method);
    }
}

static const Start *
get_start (Async *self, DhTraceEvent *event, const char *operation)
{
  g_autofree char *key = g_strdup_printf ("%u %s", dh_trace_event_thread_stack (event), operation);
  Start *start = g_hash_table_lookup (self->starts, key);

  if (start == NULL)
    {
      start = g_memdup2 (&(Start){ .caller = dh_trace_event_thread_stack (event) }, sizeof (Start));
      describe_operation (event, operation, start);
      g_hash_table_insert (self->starts, g_steal_pointer (&key), start);
    }
  return start;
}

static guint32
get_task_id (DhTraceEvent *event)
{
  return dh_event_values_integer (dh_trace_event_values (event), "TaskID");
}

static void
on_begin (gpointer data, DhTraceEvent *event)
{
  Async *self = data;
  const char *operation = dh_event_values_text (dh_trace_event_values (event), "OperationName");
  const Start *start = get_start (self, event, operation);
  Task *task = g_new (Task, 1);

  *task = (Task){ event->time_ns,
                  get_task_id (event),
                  event->thread,
                  dh_trace_event_stack (event),
                  g_str_has_prefix (operation, "Async") ? "async" : "task",
                  start->name };
  if (self->stacks != NULL)
    task->origin = dh_async_stacks_make_origin (self->stacks, event->thread, start->caller);
  g_hash_table_insert (self->running, GUINT_TO_POINTER (task->id), task);
}

static gboolean
is_run (Async *self, DhTraceEvent *event)
{
  return self->stacks != NULL &&
         dh_event_values_integer (dh_trace_event_values (event), "Work") == WORK_EXECUTION;
}

static void
on_run_begin (gpointer data, DhTraceEvent *event)
{
  Async *self = data;
  DhAsyncRun run = { get_task_id (event) };
  const Task *task = g_hash_table_lookup (self->running, GUINT_TO_POINTER (run.task));

  if (!is_run (self, event))
    return;
  if (task != NULL)
    run.origin = task->origin;
  run.dispatcher = dh_trace_event_thread_stack (event);
  run.depth = dh_trace_event_is_cut (event) ? 0 : count_frames (event->context->builder, run.dispatcher);
  dh_async_stacks_enter (self->stacks, event->thread, event->time_ns, &run);
}

static void
on_run_end (gpointer data, DhTraceEvent *event)
{
  Async *self = data;

  if (is_run (self, event))
    dh_async_stacks_leave (self->stacks, event->thread, event->time_ns);
}

static void
write_row (Async *self, const Task *task, gint64 end_ns, const char *status)
{
  DhCell row[] = {
    { .time_ns = task->start_ns },
    { .number = dh_to_ms (end_ns - task->start_ns) },
    { .text = task->name },
    { .text = task->kind },
    { .text = status },
    { .number = task->id },
    { .id = task->stack },
    { .id = task->stack },
    { .id = task->stack },
    { .id = task->thread },
    { .id = task->stack },
  };

  dh_table_append (self->table, row);
}

static void
on_end (gpointer data, DhTraceEvent *event)
{
  static const char *const statuses[] = { "started", "completed", "canceled", "failed" };
  Async *self = data;
  guint32 id = get_task_id (event);
  guint64 status = dh_event_values_integer (dh_trace_event_values (event), "Status");
  g_autofree Task *task = NULL;

  if (self->stacks != NULL)
    dh_async_stacks_complete (self->stacks, event->thread, id);
  if (g_hash_table_steal_extended (self->running, GUINT_TO_POINTER (id), NULL, (gpointer *) &task))
    write_row (self, task, event->time_ns, status < G_N_ELEMENTS (statuses) ? statuses[status] : "");
}

static void
flush (gpointer data, gint64 now_ns, gboolean final)
{
  Async *self = data;
  GHashTableIter iter;
  Task *task;

  if (!final)
    return;
  g_hash_table_iter_init (&iter, self->running);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &task))
    write_row (self, task, now_ns, "unfinished");
  g_hash_table_remove_all (self->running);
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_TASKS, "TraceOperationBegin", on_begin },
  { DH_PROVIDER_TASKS, "TraceOperationEnd", on_end, TRUE },
  { DH_PROVIDER_TASKS, "TraceSynchronousWorkBegin", on_run_begin, TRUE },
  { DH_PROVIDER_TASKS, "TraceSynchronousWorkEnd", on_run_end, TRUE },
  { NULL },
};

const DhTraceTool dh_trace_tool_async = { DH_TOOL_ASYNC, add_providers, create, routes, flush, free_async };
