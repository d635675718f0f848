/* contention: when and why the thread pool changed its number of workers. */
#include "diaghost/import/dotnet/dh-trace-tool.h"

static const DhColumn columns[] = {
  DH_TIME_COLUMN ("timeMs", "Time"),
  DH_NUMBER_COLUMN ("threads", "Threads", "count"),
  DH_TEXT_COLUMN ("reason", "Reason"),
  DH_NUMBER_COLUMN ("starvation", "Starved", NULL),
  DH_NUMBER_COLUMN ("throughput", "Items per second", "count"),
};
static const DhTableSpec table = DH_TABLE_SPEC ("threadPool", "Thread pool", columns, "timeMs", FALSE);

static gboolean
add_providers (GArray *providers, const DhTraceOptions *options, GError **error)
{
  dh_trace_providers_add (providers, DH_PROVIDER_RUNTIME, DH_KEYWORD_THREADING, DH_LEVEL_INFORMATIONAL, NULL);
  return TRUE;
}

static gpointer
create (const DhTraceContext *context)
{
  return dh_table_ref (dh_builder_table (context->builder, &table));
}

static void
on_adjustment (gpointer data, DhTraceEvent *event)
{
  const DhEventValues *values = dh_trace_event_values (event);
  const char *reason = dh_event_values_text (values, "Reason");

  /* Both mean that work was queued while every worker was blocked; in the second, on a task. */
  gboolean starved = g_str_equal (reason, "Starvation") || g_str_equal (reason, "CooperativeBlocking");

  dh_table_append (data, (DhCell[]){ { .time_ns = event->time_ns },
                                     { .number = dh_event_values_number (values, "NewWorkerThreadCount") },
                                     { .text = reason },
                                     { .number = starved },
                                     { .number = dh_event_values_number (values, "AverageThroughput") } });
}

static void
on_worker (gpointer data, DhTraceEvent *event)
{
  dh_trace_context_add_value (
      event->context, &(DhSeriesInfo){ .provider = "threadPool", .name = "workers", .unit = "count" },
      event->time_ns, dh_event_values_number (dh_trace_event_values (event), "ActiveWorkerThreadCount"));
}

static const DhTraceRoute routes[] = {
  { DH_PROVIDER_RUNTIME, "ThreadPoolWorkerThreadAdjustmentAdjustment", on_adjustment },
  { DH_PROVIDER_RUNTIME, "ThreadPoolWorkerThreadStart", on_worker },
  { DH_PROVIDER_RUNTIME, "ThreadPoolWorkerThreadStop", on_worker },
  { NULL },
};

const DhTraceTool dh_trace_tool_thread_pool = {
  DH_TOOL_CONTENTION, add_providers, create, routes, NULL, (GDestroyNotify) dh_table_unref
};
