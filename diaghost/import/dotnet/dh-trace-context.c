/* What a tool can ask about an event and its process. */
#include "diaghost/import/dotnet/dh-trace-private.h"

#include <math.h>

double
dh_trace_context_get_sample_ns (const DhTraceContext *context)
{
  return dh_sample_interval_get_ns (context->importer->sample_interval, context->info);
}

guint32
dh_trace_context_thread (const DhTraceContext *context, guint64 tid)
{
  const DhTraceOptions *options = context->options;
  DhRecentThread *recent = &context->importer->recent_threads[tid % DH_N_RECENT_THREADS];

  if (recent->tid != tid || recent->pid != context->pid || recent->thread == 0)
    {
      guint64 own_tid =
          options->translate_tid != NULL ? options->translate_tid (tid, options->translate_data) : tid;

      *recent =
          (DhRecentThread){ tid, context->pid, dh_builder_thread (context->builder, context->pid, own_tid) };
    }
  return recent->thread;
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
make_stack (const DhTraceEvent *event, gboolean is_cut, gboolean is_sample)
{
  DhTraceImporter *self = event->context->importer;
  const DhNettraceStack *raw = event->raw->stack;

  if (self->system_code != NULL)
    return dh_system_code_stack (self->system_code, event->context->pid, raw);
  if (is_cut && self->cut_root == 0)
    self->cut_root = dh_builder_stack (self->builder, 0,
                                       dh_builder_marker_frame (self->builder, DH_CUT_STACK, DH_CODE_MARKER));
  return dh_code_map_stack (self->code_map, &(DhWalkedStack){
                                                .pid = event->context->pid,
                                                .thread = event->thread,
                                                .time_ns = event->time_ns,
                                                .root = is_cut ? self->cut_root : 0,
                                                .addresses = raw->frames,
                                                .n_addresses = raw->n_frames,
                                                .is_sample = is_sample,
                                            });
}

gboolean
dh_trace_event_is_cut (const DhTraceEvent *event)
{
  return event->raw->stack != NULL && event->raw->stack->n_frames == DH_NETTRACE_MAX_FRAMES &&
         event->context->importer->system_code == NULL;
}

guint32
dh_trace_event_thread_stack (DhTraceEvent *event)
{
  DhTraceImporter *self = event->context->importer;
  DhNettraceStack *raw = event->raw->stack;
  gboolean is_sample = event->raw->type->provider == DH_NETTRACE_SAMPLER;
  gboolean is_cut;
  guint64 conditions;

  if (event->has_stack || raw == NULL)
    return event->stack;

  is_cut = dh_trace_event_is_cut (event);
  conditions = (guint64) event->context->pid << 32 |
               dh_code_map_get_epoch (self->code_map, event->time_ns) << 2 | is_sample << 1 | 1;
  if (raw->made_for != conditions)
    {
      raw->made_for = conditions;
      raw->made = make_stack (event, is_cut, is_sample);
    }

  self->n_cut_stacks += is_cut;
  event->has_stack = TRUE;
  return event->stack = raw->made;
}

guint32
dh_trace_event_stack (DhTraceEvent *event)
{
  DhAsyncStacks *async_stacks = event->context->options->async_stacks;
  guint32 stack = dh_trace_event_thread_stack (event);

  return async_stacks != NULL ? dh_async_stacks_stitch (async_stacks, event->thread, event->time_ns, stack)
                              : stack;
}

const DhManagedMethod *
dh_trace_event_method (const DhTraceEvent *event, guint nth)
{
  return dh_code_map_lookup (event->context->code_map, event->context->pid,
                             event->raw->stack->frames[nth] - 1, event->time_ns);
}
