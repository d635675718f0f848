/* cpu and wall from the runtime's own sampler. It samples every managed thread, running or not, and says
 * only whether the thread was in managed code. So wall has all the samples, and cpu those that were. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

#include "base/dh-reader.h"

#define SAMPLE_IN_MANAGED_CODE 2

typedef struct
{
  DhTable *cpu;
  DhTable *wall;
} Samples;

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_SAMPLER, 0, DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  Samples *self = g_new0 (Samples, 1);

  if (context->options->tools & DH_TOOL_CPU)
    self->cpu = dh_builder_metric (context->builder, "cpu", "nanoseconds");
  if (context->options->tools & DH_TOOL_WALL)
    self->wall = dh_builder_metric (context->builder, "wall", "nanoseconds");
  dh_builder_diagnose (
      context->builder, "eventPipeSampler", NULL,
      "The samples are from the runtime's EventPipe sampler, which sees a thread only at a "
      "safepoint, so tight loops can be blamed on their callers; cpu leaves out the samples that "
      "were waiting or in native code, and wall has them all");
  return self;
}

static void
on_sample (gpointer data, DhTraceEvent *event)
{
  Samples *self = data;
  DhBuilder *builder = event->context->builder;
  DhReader payload = dh_reader_new (event->raw->payload, event->raw->payload_len);
  DhSample sample = { event->time_ns, event->thread, dh_trace_event_stack (event), 0,
                      dh_trace_context_get_sample_ns (event->context) };

  if (dh_trace_event_is_paused (event))
    return;
  if (self->cpu != NULL && dh_reader_u32 (&payload) == SAMPLE_IN_MANAGED_CODE)
    dh_builder_add_sample (builder, self->cpu, &sample);
  if (self->wall != NULL)
    dh_builder_add_sample (builder, self->wall, &sample);
  dh_builder_count_samples (builder, 1);
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_SAMPLER, NULL, on_sample },
  { NULL },
};

const DhTraceTool dh_trace_tool_samples = {
  DH_TOOL_CPU | DH_TOOL_WALL, add_providers, create, routes, NULL, g_free
};
