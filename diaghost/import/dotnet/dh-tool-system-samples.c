/* cpu and wall from the kernel's samples in a machine-wide trace. Only files have them. */
#include "diaghost/import/dotnet/dh-runtime-layouts.h"
#include "diaghost/import/dotnet/dh-trace-tool.h"

typedef struct
{
  gboolean has_waits;
} SystemSamples;

static gpointer
create (const DhTraceContext *context)
{
  SystemSamples *self = g_new (SystemSamples, 1);

  self->has_waits = dh_trace_context_has (context, DH_PROVIDER_SYSTEM_SAMPLES, "cswitch");
  if (dh_trace_context_has (context, DH_PROVIDER_SYSTEM_SAMPLES, "cpu"))
    dh_builder_metric (context->builder, "cpu", "nanoseconds");
  return self;
}

static void
add_sample (DhTraceEvent *event, const char *metric, gint64 time_ns, double weight_ns)
{
  DhBuilder *builder = event->context->builder;

  dh_builder_add_sample (builder, dh_builder_metric (builder, metric, "nanoseconds"),
                         &(DhSample){ time_ns, event->thread, dh_trace_event_stack (event), 0, weight_ns });
}

static double
read_value (DhTraceEvent *event)
{
  return (double) dh_event_values_integer (dh_trace_event_values (event), "Value");
}

/* Its value is in milliseconds. */
static void
on_cpu (gpointer data, DhTraceEvent *event)
{
  SystemSamples *self = data;

  add_sample (event, "cpu", event->time_ns, read_value (event) * 1e6);
  if (self->has_waits)
    add_sample (event, "wall", event->time_ns, read_value (event) * 1e6);
  dh_builder_count_samples (event->context->builder, 1);
}

/* A thread runs again; its value is how many ticks it waited. */
static void
on_switch (gpointer data, DhTraceEvent *event)
{
  double waited_ns = read_value (event) * 1e9 / (double) event->context->info->ticks_per_second;

  add_sample (event, "wall", event->time_ns - (gint64) MIN (waited_ns, (double) event->time_ns), waited_ns);
  dh_builder_count_samples (event->context->builder, 1);
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_SYSTEM_SAMPLES, "cpu", on_cpu },
  { DH_PROVIDER_SYSTEM_SAMPLES, "cswitch", on_switch },
  { NULL },
};

const DhTraceTool dh_trace_tool_system_samples = {
  DH_TOOL_CPU | DH_TOOL_WALL, NULL, create, routes, NULL, g_free
};
