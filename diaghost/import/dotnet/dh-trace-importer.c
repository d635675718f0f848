#include "diaghost/import/dotnet/dh-trace-importer.h"

#include "base/dh-error.h"
#include "diaghost/import/dotnet/dh-runtime-layouts.h"
#include "diaghost/import/dotnet/dh-system-code.h"
#include "diaghost/import/dotnet/dh-trace-tool.h"

#include <math.h>
#include <string.h>

/* The runtime writes what it has in one burst, so after this long a silence the burst is whole. */
#define QUIET_US 30000

#define DEFAULT_SAMPLE_NS 1000000

/* A longer gap between a thread's samples is no interval: samples were lost, or the thread was gone. */
#define MAX_SAMPLE_GAP_PERIODS 100

typedef struct
{
  DhTraceContext context;
  gpointer tools[DH_N_TRACE_TOOLS];
} Process;

/* What to do with the events of one type. */
typedef struct
{
  gboolean names_code;
  gboolean is_listed;
  guint n_handlers;
  struct
  {
    guint tool;
    DhTraceHandler handle;
  } handlers[DH_N_TRACE_TOOLS];

  /* Many events repeat the payload of the last one of their type. */
  guint8 payload[64];
  gsize payload_len;
  GString *text;
} Plan;

struct _DhTraceImporter
{
  DhBuilder *builder;
  DhCodeMap *code_map;
  DhTraceOptions options;
  DhNettraceReader *reader;
  GError *damage;
  gint64 fed_us;
  gint64 time_ns;

  GPtrArray *plans;
  GHashTable *processes;
  Process *process; /* of the last event */
  gboolean enabled[DH_N_TRACE_TOOLS];
  DhEventValues *values;
  DhTable *events;

  DhNettraceReader *surveyor;
  DhSystemCode *system_code; /* NULL unless the trace is machine-wide */
  GPtrArray *surveyed_types; /* by index; NULL for a type without events */

  GHashTable *sampled_at; /* thread id -> gint64 */
  double sample_gaps_ns;
  guint64 n_sample_gaps;

  guint64 n_events, n_cut_stacks; /* since the last flush */
  guint64 n_lost_reported;
};

static void on_event (const DhNettraceEvent *raw, gpointer user_data);

static void
free_plan (Plan *plan)
{
  if (plan == NULL)
    return;
  g_string_free (plan->text, TRUE);
  g_free (plan);
}

static void
free_process (Process *process)
{
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    g_clear_pointer (&process->tools[i], dh_trace_tools[i]->free);
  g_free (process);
}

static Process *
ensure_process (DhTraceImporter *self, guint32 pid)
{
  Process *process = g_hash_table_lookup (self->processes, GUINT_TO_POINTER (pid));

  if (process != NULL)
    return process;

  process = g_new0 (Process, 1);
  process->context = (DhTraceContext){ self->builder,
                                       self->code_map,
                                       &self->options,
                                       dh_nettrace_reader_get_info (self->reader),
                                       pid,
                                       self->surveyor != NULL,
                                       self->options.is_child || g_hash_table_size (self->processes) > 0,
                                       self };
  g_hash_table_insert (self->processes, GUINT_TO_POINTER (pid), process);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    if (self->enabled[i])
      process->tools[i] = dh_trace_tools[i]->create (&process->context);
  return process;
}

DhTraceImporter *
dh_trace_importer_new (DhBuilder *builder, DhCodeMap *code_map, const DhTraceOptions *options)
{
  DhTraceImporter *self = g_new0 (DhTraceImporter, 1);

  self->builder = builder;
  self->code_map = code_map;
  self->options = *options;
  self->options.counters = g_strdup (options->counters);
  self->reader = dh_nettrace_reader_new (on_event, self);
  self->plans = g_ptr_array_new_with_free_func ((GDestroyNotify) free_plan);
  self->processes = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) free_process);
  self->values = dh_event_values_new ();
  self->surveyed_types = g_ptr_array_new ();
  self->sampled_at = g_hash_table_new_full (NULL, NULL, NULL, g_free);

  if (options->names_only)
    {
      dh_nettrace_reader_skip_stacks (self->reader);
      return self;
    }

  if (!options->unlisted)
    self->events = dh_builder_table (builder, &dh_events_table);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    self->enabled[i] = (dh_trace_tools[i]->tools & options->tools) != 0;

  /* A tool that was asked for has its tables from the start, even if they stay empty. */
  if (options->pid != 0)
    ensure_process (self, options->pid);
  return self;
}

void
dh_trace_importer_free (DhTraceImporter *self)
{
  g_hash_table_unref (self->processes);
  g_ptr_array_unref (self->plans);
  g_ptr_array_unref (self->surveyed_types);
  g_hash_table_unref (self->sampled_at);
  g_clear_pointer (&self->surveyor, dh_nettrace_reader_free);
  g_clear_pointer (&self->system_code, dh_system_code_free);
  dh_nettrace_reader_free (self->reader);
  dh_event_values_free (self->values);
  g_clear_error (&self->damage);
  g_free ((char *) self->options.counters);
  g_free (self);
}

static gboolean
matches (const DhNettraceType *type, const char *provider, const char *name)
{
  return (provider == NULL || g_str_equal (provider, type->provider_name)) &&
         (name == NULL || g_str_equal (name, type->name));
}

static const DhTraceRoute *
find_route (const DhTraceTool *tool, const DhNettraceType *type)
{
  for (const DhTraceRoute *route = tool->routes; route->handle != NULL; route++)
    if (matches (type, route->provider, route->name))
      return route;
  return NULL;
}

static gboolean
names_code (const DhNettraceType *type)
{
  return (type->provider == DH_NETTRACE_RUNTIME || type->provider == DH_NETTRACE_RUNDOWN) &&
         dh_code_map_wants_event (type->provider == DH_NETTRACE_RUNDOWN, type->id);
}

/* The live panel lists what the program did, without the thousands of events that only feed its charts. */
static gboolean
is_news (const DhNettraceType *type)
{
  static const char *const news[] = { "GCStart",
                                      "ExceptionThrown",
                                      "ContentionStop",
                                      "AssemblyLoad",
                                      "AssemblyUnload",
                                      "ThreadPoolWorkerThreadAdjustmentAdjustment",
                                      NULL };

  if (type->provider == DH_NETTRACE_OTHER)
    return !g_str_equal (type->provider_name, DH_PROVIDER_METERS) &&
           !g_str_equal (type->name, "EventCounters");
  return type->provider == DH_NETTRACE_RUNTIME && g_strv_contains (news, type->name);
}

static gpointer *
ensure_slot (GPtrArray *array, guint index)
{
  if (index >= array->len)
    g_ptr_array_set_size (array, index + 1);
  return &array->pdata[index];
}

static Plan *
ensure_plan (DhTraceImporter *self, const DhNettraceType *type)
{
  Plan **slot = (Plan **) ensure_slot (self->plans, type->index);
  Plan *plan = *slot;

  if (G_LIKELY (plan != NULL))
    return plan;

  plan = *slot = g_new0 (Plan, 1);
  plan->names_code = names_code (type);
  plan->is_listed = self->events != NULL && (!self->options.for_panel || is_news (type));
  plan->text = g_string_new (NULL);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    {
      const DhTraceRoute *route = find_route (dh_trace_tools[i], type);

      if (route != NULL)
        {
          plan->handlers[plan->n_handlers].tool = i;
          plan->handlers[plan->n_handlers++].handle = route->handle;
        }
    }
  return plan;
}

static gint64
to_builder_time (DhTraceImporter *self, DhNettraceReader *reader, const DhNettraceEvent *raw)
{
  gint64 origin_ns = self->options.origin_ns;

  return MAX (0,
              raw->time_ns - (origin_ns != 0 ? origin_ns : dh_nettrace_reader_get_info (reader)->start_ns));
}

static guint32
pid_of (DhTraceImporter *self, const DhNettraceEvent *raw)
{
  return self->options.pid != 0 ? self->options.pid : raw->pid;
}

static void
name_code (DhTraceImporter *self, const DhNettraceEvent *raw, gint64 time_ns)
{
  dh_code_map_add_event (self->code_map, pid_of (self, raw), raw->type->provider == DH_NETTRACE_RUNDOWN,
                         raw->type->id, raw->type->version, time_ns, raw->payload, raw->payload_len);
}

static gint64
get_nominal_sample_ns (DhNettraceReader *reader)
{
  gint64 stated_ns = dh_nettrace_reader_get_info (reader)->sample_period_ns;

  return stated_ns > 0 ? stated_ns : DEFAULT_SAMPLE_NS;
}

/* The sampler sleeps for its period between rounds, so the true interval is longer, often by half. */
static void
time_sample (DhTraceImporter *self, DhNettraceReader *reader, const DhNettraceEvent *raw)
{
  gint64 *last_ns = g_hash_table_lookup (self->sampled_at, GSIZE_TO_POINTER (raw->thread_id));

  if (last_ns == NULL)
    g_hash_table_insert (self->sampled_at, GSIZE_TO_POINTER (raw->thread_id), last_ns = g_new (gint64, 1));
  else if (raw->time_ns > *last_ns &&
           raw->time_ns - *last_ns <= MAX_SAMPLE_GAP_PERIODS * get_nominal_sample_ns (reader))
    {
      self->sample_gaps_ns += (double) (raw->time_ns - *last_ns);
      self->n_sample_gaps++;
    }
  *last_ns = raw->time_ns;
}

double
dh_trace_context_get_sample_ns (const DhTraceContext *context)
{
  DhTraceImporter *self = context->importer;

  if (self->n_sample_gaps == 0)
    return (double) get_nominal_sample_ns (self->reader);
  return (double) (gint64) (self->sample_gaps_ns / (double) self->n_sample_gaps);
}

static void
name_system_code (DhTraceImporter *self, const DhNettraceEvent *raw)
{
  if (self->system_code == NULL)
    self->system_code = dh_system_code_new (self->builder);
  dh_event_values_decode (self->values, raw);
  dh_system_code_add_event (self->system_code, raw, self->values);
}

static void
on_surveyed_event (const DhNettraceEvent *raw, gpointer user_data)
{
  DhTraceImporter *self = user_data;
  gpointer *slot = ensure_slot (self->surveyed_types, raw->type->index);

  for (guint i = 0; *slot == NULL && i < DH_N_TRACE_TOOLS; i++)
    {
      const DhTraceRoute *route = find_route (dh_trace_tools[i], raw->type);

      if (route != NULL && !route->incidental && (dh_trace_tools[i]->tools & self->options.tools))
        self->enabled[i] = TRUE;
    }
  if (*slot == NULL && raw->type->provider == DH_NETTRACE_RUNTIME && raw->type->id == DH_EVENT_HEAP_NODES)
    dh_builder_set_info (self->builder, "heapSnapshot", "yes");
  *slot = (gpointer) raw->type;

  if (raw->type->provider == DH_NETTRACE_SAMPLER)
    time_sample (self, self->surveyor, raw);
  else if (raw->type->provider == DH_NETTRACE_SYSTEM)
    name_system_code (self, raw);
  else if (names_code (raw->type))
    name_code (self, raw, to_builder_time (self, self->surveyor, raw));
}

void
dh_trace_importer_survey (DhTraceImporter *self, const guint8 *data, gsize len)
{
  if (self->surveyor == NULL)
    {
      self->surveyor = dh_nettrace_reader_new (on_surveyed_event, self);
      dh_nettrace_reader_skip_stacks (self->surveyor);
      memset (self->enabled, 0, sizeof self->enabled);
    }
  if (len > 0)
    dh_nettrace_reader_feed (self->surveyor, data, len, NULL);
  else
    dh_nettrace_reader_finish (self->surveyor, NULL);
}

gboolean
dh_trace_context_has (const DhTraceContext *context, const char *provider, const char *name)
{
  GPtrArray *types = context->importer->surveyed_types;

  for (guint i = 0; i < types->len; i++)
    if (types->pdata[i] != NULL && matches (types->pdata[i], provider, name))
      return TRUE;
  return FALSE;
}

guint32
dh_trace_context_thread (const DhTraceContext *context, guint64 tid)
{
  const DhTraceOptions *options = context->options;

  if (options->translate_tid != NULL)
    tid = options->translate_tid (tid, options->translate_data);
  return dh_builder_thread (context->builder, context->pid, tid);
}

void
dh_trace_context_add_value (const DhTraceContext *context, const DhSeriesInfo *info, gint64 time_ns,
                            double value)
{
  g_autoptr (GString) tags = NULL;
  g_autofree char *id = NULL;
  DhSeriesInfo named = *info;

  if (!isfinite (value))
    return;
  tags = g_string_new (info->tags);
  if (context->is_child)
    g_string_append_printf (tags, "%spid=%u", tags->len > 0 ? "," : "", context->pid);
  named.tags = tags->str;
  named.id = id = tags->len > 0 ? g_strdup_printf ("%s/%s[%s]", info->provider, info->name, tags->str)
                                : g_strdup_printf ("%s/%s", info->provider, info->name);
  dh_builder_add_value (context->builder, dh_builder_series (context->builder, &named), time_ns, value);
}

const DhEventValues *
dh_trace_event_values (DhTraceEvent *event)
{
  DhEventValues *values = event->context->importer->values;

  if (!event->decoded)
    dh_event_values_decode (values, event->raw);
  event->decoded = TRUE;
  return values;
}

static guint32
make_stack (const DhTraceEvent *event, gboolean is_cut)
{
  const DhTraceContext *context = event->context;
  const DhNettraceStack *raw = event->raw->stack;
  guint32 root = 0;

  if (context->importer->system_code != NULL)
    return dh_system_code_stack (context->importer->system_code, context->pid, raw);
  if (is_cut)
    root = dh_builder_stack (context->builder, 0,
                             dh_builder_marker_frame (context->builder, DH_CUT_STACK, DH_CODE_MARKER));
  return dh_code_map_stack (context->code_map, context->pid, root, raw->frames, raw->n_frames, event->time_ns,
                            event->raw->type->provider == DH_NETTRACE_SAMPLER);
}

guint32
dh_trace_event_stack (DhTraceEvent *event)
{
  DhTraceImporter *self = event->context->importer;
  DhNettraceStack *raw = event->raw->stack;
  gboolean is_cut;
  guint32 key;

  if (event->has_stack || raw == NULL)
    return event->stack;

  /* The cookie holds the stack that was made last, and for which code, process and kind of event. */
  is_cut = raw->n_frames == DH_NETTRACE_MAX_FRAMES && self->system_code == NULL;
  key = (dh_code_map_get_epoch (self->code_map, event->time_ns) + (event->context->pid << 8)) << 2 |
        (event->raw->type->provider == DH_NETTRACE_SAMPLER) << 1 | 1;
  if (raw->cookie >> 32 != key)
    raw->cookie = (guint64) key << 32 | make_stack (event, is_cut);

  self->n_cut_stacks += is_cut;
  event->has_stack = TRUE;
  return event->stack = (guint32) raw->cookie;
}

const DhManagedMethod *
dh_trace_event_method (const DhTraceEvent *event, guint nth)
{
  return dh_code_map_lookup (event->context->code_map, event->context->pid,
                             event->raw->stack->frames[nth] - 1, event->time_ns);
}

static const char *
format_payload (Plan *plan, DhTraceEvent *event)
{
  const DhNettraceEvent *raw = event->raw;

  if (raw->payload_len != plan->payload_len || memcmp (raw->payload, plan->payload, raw->payload_len) != 0)
    {
      plan->payload_len = raw->payload_len <= sizeof plan->payload ? raw->payload_len : G_MAXSIZE;
      memcpy (plan->payload, raw->payload, MIN (raw->payload_len, sizeof plan->payload));
      dh_event_values_format (dh_trace_event_values (event), g_string_truncate (plan->text, 0));
    }
  return plan->text->str;
}

static void
list_event (DhTraceImporter *self, Plan *plan, DhTraceEvent *event)
{
  const DhNettraceType *type = event->raw->type;
  gboolean stack_matters = !plan->names_code && type->provider != DH_NETTRACE_RUNDOWN;
  DhCell row[] = {
    [DH_EVENTS_TIME].time_ns = event->time_ns,
    [DH_EVENTS_THREAD].id = event->thread,
    [DH_EVENTS_PROVIDER].text = type->provider_name,
    [DH_EVENTS_NAME].text = type->name,
    [DH_EVENTS_PAYLOAD].text = format_payload (plan, event),
    [DH_EVENTS_STACK].id = stack_matters ? dh_trace_event_stack (event) : 0,
  };

  dh_table_append (self->events, row);
  self->n_events++;
}

static void
note_process (DhTraceImporter *self, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);

  dh_builder_set_info (self->builder, "commandLine", dh_event_values_text (values, "CommandLine"));
  if (dh_event_values_has (values, "OSInformation"))
    dh_builder_set_info (self->builder, "os", dh_event_values_text (values, "OSInformation"));
}

static void
on_event (const DhNettraceEvent *raw, gpointer user_data)
{
  DhTraceImporter *self = user_data;
  Plan *plan = ensure_plan (self, raw->type);
  DhTraceEvent event = { .raw = raw, .time_ns = to_builder_time (self, self->reader, raw) };

  self->time_ns = MAX (self->time_ns, event.time_ns);
  if (self->surveyor == NULL && plan->names_code)
    name_code (self, raw, event.time_ns);
  if (self->surveyor == NULL && raw->type->provider == DH_NETTRACE_SAMPLER)
    time_sample (self, self->reader, raw);
  if (self->options.names_only)
    return;

  if (self->process == NULL || self->process->context.pid != pid_of (self, raw))
    self->process = ensure_process (self, pid_of (self, raw));
  event.context = &self->process->context;
  event.thread = dh_trace_context_thread (event.context, raw->thread_id);
  if (raw->thread_name != NULL || self->system_code != NULL)
    dh_builder_name_thread (
        self->builder, event.thread, raw->thread_name,
        self->system_code != NULL ? dh_system_code_get_process_name (self->system_code, raw->pid) : NULL);
  if (self->surveyor != NULL && raw->type->provider == DH_NETTRACE_OTHER &&
      matches (raw->type, "Microsoft-DotNETCore-EventPipe", "ProcessInfo"))
    note_process (self, &event);

  for (guint i = 0; i < plan->n_handlers; i++)
    if (self->enabled[plan->handlers[i].tool])
      plan->handlers[i].handle (self->process->tools[plan->handlers[i].tool], &event);
  if (plan->is_listed)
    list_event (self, plan, &event);
}

void
dh_trace_importer_feed (DhTraceImporter *self, const guint8 *data, gsize len)
{
  dh_nettrace_reader_feed (self->reader, data, len, self->damage == NULL ? &self->damage : NULL);
  self->fed_us = g_get_monotonic_time ();
}

static void
flush_tools (DhTraceImporter *self, DhTools tools, gint64 now_ns, gboolean final)
{
  GHashTableIter iter;
  Process *process;

  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &process))
    for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
      if (self->enabled[i] && (dh_trace_tools[i]->tools & tools) && dh_trace_tools[i]->flush != NULL)
        dh_trace_tools[i]->flush (process->tools[i], now_ns, final);
}

static void
report_counts (DhTraceImporter *self)
{
  guint64 n_lost = dh_nettrace_reader_get_info (self->reader)->n_lost_events;

  dh_builder_count_events (self->builder, self->n_events);
  dh_builder_count_loss (
      self->builder, "lostEvents", n_lost - self->n_lost_reported,
      "events were dropped by the runtime because its buffer was full, so totals are too low; "
      "record with fewer tools or a larger buffer");
  dh_builder_count_loss (
      self->builder, "cutStacks", self->n_cut_stacks,
      "stacks are too deep and lost their outermost frames; they stand under " DH_CUT_STACK);
  self->n_events = self->n_cut_stacks = 0;
  self->n_lost_reported = n_lost;
}

void
dh_trace_importer_flush (DhTraceImporter *self, gint64 now_ns)
{
  gboolean is_quiet = g_get_monotonic_time () - self->fed_us >= QUIET_US;

  if (is_quiet)
    dh_nettrace_reader_drain (self->reader);

  /* A busy stream may lag, and what is still to come must not count as overdue. */
  flush_tools (self, DH_TOOLS_ALL, is_quiet ? now_ns : self->time_ns, FALSE);
  report_counts (self);
}

gint64
dh_trace_importer_get_time (DhTraceImporter *self)
{
  return self->time_ns;
}

void
dh_trace_importer_pause (DhTraceImporter *self, DhTools tools)
{
  flush_tools (self, tools, self->time_ns, TRUE);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    if (dh_trace_tools[i]->tools & tools)
      self->enabled[i] = FALSE;
}

void
dh_trace_importer_restart (DhTraceImporter *self, DhTools tools)
{
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    {
      const DhTraceTool *tool = dh_trace_tools[i];
      GHashTableIter iter;
      Process *process;

      if (!(tool->tools & tools) || !(tool->tools & self->options.tools))
        continue;
      self->enabled[i] = TRUE;
      g_hash_table_iter_init (&iter, self->processes);
      while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &process))
        {
          g_clear_pointer (&process->tools[i], tool->free);
          process->tools[i] = tool->create (&process->context);
        }
    }
}

static void
report_end (DhTraceImporter *self, const DhNettraceInfo *info)
{
  g_autofree char *subject = g_strdup_printf ("%u", self->options.pid != 0 ? self->options.pid : info->pid);

  dh_builder_count_loss (self->builder, "orphanEvents", info->n_orphan_events,
                         "events were skipped because the trace never says what they are");
  if (self->damage != NULL)
    dh_builder_diagnose (self->builder, "damaged", subject,
                         "%s. Its last %" G_GUINT64_FORMAT " bytes were not read.", self->damage->message,
                         info->n_unread_bytes);
  else if (!info->ended)
    dh_builder_diagnose (
        self->builder, "truncated", subject,
        "The events of process %s end early, as when a program is killed or a file is cut: all "
        "up to the last whole event was read, and %" G_GUINT64_FORMAT " bytes after it were not",
        subject, info->n_unread_bytes);
}

gboolean
dh_trace_importer_finish (DhTraceImporter *self, GError **error)
{
  if (!dh_nettrace_reader_finish (self->reader, self->damage == NULL ? error : NULL))
    {
      if (self->damage != NULL)
        g_propagate_error (error, g_error_copy (self->damage));
      return FALSE;
    }

  flush_tools (self, DH_TOOLS_ALL, self->time_ns, TRUE);
  report_counts (self);
  if (!self->options.names_only && !self->options.unlisted)
    report_end (self, dh_nettrace_reader_get_info (self->reader));
  return TRUE;
}

const DhNettraceInfo *
dh_trace_importer_get_info (DhTraceImporter *self)
{
  return dh_nettrace_reader_get_info (self->reader);
}
