#include "diaghost/import/dotnet/dh-trace-private.h"

#include "base/dh-error.h"

/* The runtime writes what it has in one burst, so after this long a silence the burst is whole. */
#define QUIET_US 30000

struct _DhTraceProcess
{
  DhTraceContext context;
  gpointer tools[DH_N_TRACE_TOOLS];
};

/* What to do with the events of one type. */
typedef struct
{
  gboolean is_made;
  gboolean teaches;
  gboolean describes_process;
  gboolean is_listed, is_listed_with_stack;
  guint n_handlers;
  struct
  {
    guint tool;
    DhTraceHandler handle;
  } handlers[DH_N_TRACE_TOOLS];
} Plan;

static void on_event (const DhNettraceEvent *raw, gpointer user_data);

static void
free_process (DhTraceProcess *process)
{
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    g_clear_pointer (&process->tools[i], dh_trace_tools[i]->free);
  g_free (process);
}

static DhTraceProcess *
ensure_process (DhTraceImporter *self, guint32 pid)
{
  DhTraceProcess *process = g_hash_table_lookup (self->processes, GUINT_TO_POINTER (pid));

  if (process != NULL)
    return process;

  process = g_new0 (DhTraceProcess, 1);
  process->context = (DhTraceContext){
    .builder = self->builder,
    .code_map = self->code_map,
    .options = &self->options,
    .info = self->info,
    .pid = pid,
    .is_file = self->surveyor != NULL,
    .is_child = self->options.is_child || g_hash_table_size (self->processes) > 0,
    .importer = self,
  };
  g_hash_table_insert (self->processes, GUINT_TO_POINTER (pid), process);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    if (self->tools[i].is_enabled)
      process->tools[i] = dh_trace_tools[i]->create (&process->context);
  return process;
}

static gboolean
names_code (const DhNettraceType *type, gpointer user_data)
{
  return dh_trace_type_names_code (type);
}

DhTraceImporter *
dh_trace_importer_new (DhBuilder *builder, DhCodeMap *code_map, const DhTraceOptions *options)
{
  DhTraceImporter *self = g_new0 (DhTraceImporter, 1);

  self->builder = builder;
  self->code_map = code_map;
  self->end_ns = G_MAXINT64;
  self->options = *options;
  self->options.counters = g_strdup (options->counters);
  self->reader = dh_nettrace_reader_new (on_event, self);
  self->info = dh_nettrace_reader_get_info (self->reader);
  self->plans = DH_ARRAY_OF (Plan);
  self->processes = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) free_process);
  self->values = dh_event_values_new ();
  self->surveyed_types = g_ptr_array_new ();
  self->sample_interval = dh_sample_interval_new ();

  if (options->names_only)
    {
      dh_nettrace_reader_skim (self->reader, names_code);
      return self;
    }

  if (!options->unlisted)
    self->events = dh_event_list_new (builder);
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    self->tools[i].is_enabled = (dh_trace_tools[i]->tools & options->tools) != 0;

  /* A tool that was asked for has its tables from the start, even if they stay empty. */
  if (options->pid != 0)
    ensure_process (self, options->pid);
  return self;
}

void
dh_trace_importer_free (DhTraceImporter *self)
{
  g_hash_table_unref (self->processes);
  g_clear_pointer (&self->events, dh_event_list_free);
  dh_array_clear (&self->plans);
  g_ptr_array_unref (self->surveyed_types);
  dh_sample_interval_free (self->sample_interval);
  g_clear_pointer (&self->surveyor, dh_nettrace_reader_free);
  g_clear_pointer (&self->system_code, dh_system_code_free);
  dh_nettrace_reader_free (self->reader);
  dh_event_values_free (self->values);
  g_clear_error (&self->damage);
  g_free ((char *) self->options.counters);
  g_free (self);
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

static void
make_plan (DhTraceImporter *self, const DhNettraceType *type, Plan *plan)
{
  gboolean is_file = self->surveyor != NULL;

  plan->is_made = TRUE;
  plan->teaches = !is_file && dh_trace_type_teaches (type);
  plan->describes_process =
      is_file && dh_trace_type_matches (type, "Microsoft-DotNETCore-EventPipe", "ProcessInfo");
  plan->is_listed = self->events != NULL && (!self->options.for_panel || is_news (type));
  plan->is_listed_with_stack = !dh_trace_type_names_code (type) && type->provider != DH_NETTRACE_RUNDOWN;
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    {
      const DhTraceRoute *route = dh_trace_tool_find_route (dh_trace_tools[i], type);

      if (route != NULL)
        {
          plan->handlers[plan->n_handlers].tool = i;
          plan->handlers[plan->n_handlers++].handle = route->handle;
        }
    }
}

static const Plan *
get_plan (DhTraceImporter *self, const DhNettraceType *type)
{
  Plan *plan;

  if (G_UNLIKELY (type->index >= self->plans.len))
    dh_array_fill_to (&self->plans, type->index + 1);
  plan = (Plan *) self->plans.data + type->index;
  if (G_UNLIKELY (!plan->is_made))
    make_plan (self, type, plan);
  return plan;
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
place_event (DhTraceImporter *self, DhTraceEvent *event)
{
  const DhNettraceEvent *raw = event->raw;
  guint32 pid = dh_trace_importer_pid_of (self, raw);

  if (self->process == NULL || self->process->context.pid != pid)
    self->process = ensure_process (self, pid);
  event->context = &self->process->context;
  event->thread = dh_trace_context_thread (event->context, raw->thread_id);
  if (raw->thread_name != NULL || self->system_code != NULL)
    dh_builder_name_thread (
        self->builder, event->thread, raw->thread_name,
        self->system_code != NULL ? dh_system_code_get_process_name (self->system_code, raw->pid) : NULL);
}

static void
on_event (const DhNettraceEvent *raw, gpointer user_data)
{
  DhTraceImporter *self = user_data;
  const Plan *plan = get_plan (self, raw->type);
  DhTraceEvent event = { .raw = raw, .time_ns = dh_trace_importer_time_of (self, self->info, raw) };
  gboolean is_late = event.time_ns > self->end_ns;

  event.time_ns = MIN (event.time_ns, self->end_ns);
  self->time_ns = MAX (self->time_ns, event.time_ns);
  if (plan->teaches)
    dh_trace_importer_learn (self, self->info, raw);
  if (self->options.names_only)
    return;

  place_event (self, &event);
  if (plan->describes_process)
    note_process (self, &event);
  for (guint i = 0; i < plan->n_handlers; i++)
    {
      guint tool = plan->handlers[i].tool;

      if (self->tools[tool].is_enabled && event.time_ns >= self->tools[tool].since_ns &&
          (!is_late || dh_trace_tools[tool]->awaits_report != NULL))
        plan->handlers[i].handle (self->process->tools[tool], &event);
    }
  if (plan->is_listed && !is_late)
    dh_event_list_add (self->events, raw, event.time_ns, event.thread,
                       plan->is_listed_with_stack ? dh_trace_event_thread_stack (&event) : 0);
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
  DhTraceProcess *process;

  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &process))
    for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
      if (self->tools[i].is_enabled && (dh_trace_tools[i]->tools & tools) && dh_trace_tools[i]->flush != NULL)
        dh_trace_tools[i]->flush (process->tools[i], now_ns, final);
}

static void
write_rows_and_counts (DhTraceImporter *self)
{
  guint64 n_lost = self->info->n_lost_events;

  if (self->events != NULL)
    dh_event_list_flush (self->events);
  dh_builder_count_loss (
      self->builder, "lostEvents", n_lost - self->n_lost_reported,
      "events were dropped by the runtime because its buffer was full, so totals are too low; "
      "record with fewer tools or a larger buffer");
  dh_builder_count_loss (
      self->builder, "cutStacks", self->n_cut_stacks,
      "stacks are too deep and lost their outermost frames; they stand under " DH_CUT_STACK);
  self->n_cut_stacks = 0;
  self->n_lost_reported = n_lost;
}

void
dh_trace_importer_flush (DhTraceImporter *self, gint64 now_ns)
{
  gboolean is_quiet = g_get_monotonic_time () - self->fed_us >= QUIET_US;

  if (is_quiet)
    dh_nettrace_reader_drain (self->reader);

  /* A busy stream may lag, and what is still to come must not count as overdue. */
  flush_tools (self, DH_TOOLS_ALL, is_quiet ? MIN (now_ns, self->end_ns) : self->time_ns, FALSE);
  write_rows_and_counts (self);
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
      self->tools[i].is_enabled = FALSE;
}

void
dh_trace_importer_restart (DhTraceImporter *self, DhTools tools, gint64 since_ns)
{
  for (guint i = 0; i < DH_N_TRACE_TOOLS; i++)
    {
      const DhTraceTool *tool = dh_trace_tools[i];
      GHashTableIter iter;
      DhTraceProcess *process;

      if (!(tool->tools & tools) || !(tool->tools & self->options.tools))
        continue;
      self->tools[i] = (DhTraceToolState){ TRUE, since_ns };
      g_hash_table_iter_init (&iter, self->processes);
      while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &process))
        {
          g_clear_pointer (&process->tools[i], tool->free);
          process->context.restarted_ns = since_ns;
          process->tools[i] = tool->create (&process->context);
        }
    }
}

gboolean
dh_trace_importer_awaits_report (DhTraceImporter *self, gint64 end_ns)
{
  for (guint i = 0; self->process != NULL && i < DH_N_TRACE_TOOLS; i++)
    if (self->tools[i].is_enabled && dh_trace_tools[i]->awaits_report != NULL &&
        dh_trace_tools[i]->awaits_report (self->process->tools[i], end_ns))
      {
        self->end_ns = end_ns;
        return TRUE;
      }
  return FALSE;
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
  write_rows_and_counts (self);
  if (!self->options.names_only && !self->options.unlisted)
    report_end (self, self->info);
  return TRUE;
}

const DhNettraceInfo *
dh_trace_importer_get_info (DhTraceImporter *self)
{
  return self->info;
}
