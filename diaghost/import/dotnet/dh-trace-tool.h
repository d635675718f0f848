/* A tool turns some of a process's events into samples, series and rows. It is one file that defines a
 * DhTraceTool, and one row in dh-trace-tools.c. */
#pragma once

#include "diaghost/import/dotnet/dh-event-values.h"
#include "diaghost/import/dotnet/dh-trace-providers.h"
#include "diaghost/model/dh-standard-tables.h"

#define DH_PROVIDER_METERS "System.Diagnostics.Metrics"
#define DH_PROVIDER_TASKS "System.Threading.Tasks.TplEventSource"

#define DH_NS_PER_MS ((gint64) 1000000)

/* One process of one stream. It outlives the tools. */
typedef struct
{
  DhBuilder *builder;
  DhCodeMap *code_map;
  const DhTraceOptions *options;
  const DhNettraceInfo *info;
  guint32 pid;
  gboolean is_file;
  gboolean is_child;
  gint64 restarted_ns; /* when tools were last made anew, or 0 */
  DhTraceImporter *importer;
} DhTraceContext;

/* Valid during a handler. */
typedef struct
{
  const DhNettraceEvent *raw;
  const DhTraceContext *context;
  gint64 time_ns; /* the builder's */
  guint32 thread;

  /*< private >*/
  gboolean decoded;
  gboolean has_stack;
  guint32 stack;
} DhTraceEvent;

/* Both are made on first use. */
const DhEventValues *dh_trace_event_values (DhTraceEvent *event);
guint32 dh_trace_event_thread_stack (DhTraceEvent *event);

/* The stack to show: the thread's, or within a task the one that leads from where that was started. */
guint32 dh_trace_event_stack (DhTraceEvent *event);

/* Whether the runtime left out the outermost frames. */
gboolean dh_trace_event_is_cut (const DhTraceEvent *event);

/* Whether the recording was paused: then the program's work is left out of the metrics. */
static inline gboolean
dh_trace_event_is_paused (const DhTraceEvent *event)
{
  const DhTraceOptions *options = event->context->options;

  return options->is_paused != NULL && options->is_paused (event->time_ns, options->pause_data);
}

/* The method of the event's nth frame, from the innermost; NULL when it is not known. */
const DhManagedMethod *dh_trace_event_method (const DhTraceEvent *event, guint nth);

/* The builder's thread for an id that the stream gave. */
guint32 dh_trace_context_thread (const DhTraceContext *context, guint64 tid);

/* Adds a value to the series that `info` describes; its id is made here, as "provider/name[tags]". */
void dh_trace_context_add_value (const DhTraceContext *context, const DhSeriesInfo *info, gint64 time_ns,
                                 double value);

/* Whether a file has such events anywhere. FALSE for a live stream. */
gboolean dh_trace_context_has (const DhTraceContext *context, const char *provider, const char *name);

/* The mean time between two samples of a thread by the runtime's sampler: in a live stream, so far. */
double dh_trace_context_get_sample_ns (const DhTraceContext *context);

typedef void (*DhTraceHandler) (gpointer self, DhTraceEvent *event);

/* An event goes to the first of a tool's routes that matches it. NULL matches any provider or name. */
typedef struct
{
  const char *provider;
  const char *name;
  DhTraceHandler handle; /* NULL ends the list */

  /* A file shows a tool only if it has an event that is not incidental to it. */
  gboolean incidental;
} DhTraceRoute;

typedef struct
{
  DhTools tools; /* it runs for any of them */
  gboolean (*add_providers) (GArray *providers, const DhTraceOptions *options,
                             GError **error); /* may be NULL */
  gpointer (*create) (const DhTraceContext *context);
  const DhTraceRoute *routes;

  /* Writes what has waited long enough at now_ns, or with `final` everything. May be NULL. */
  void (*flush) (gpointer self, gint64 now_ns, gboolean final);
  GDestroyNotify free;

  /* Whether events about the time before end_ns will come soon after it. May be NULL. */
  gboolean (*awaits_report) (gpointer self, gint64 end_ns);
} DhTraceTool;

#define DH_N_TRACE_TOOLS 11
extern const DhTraceTool *const dh_trace_tools[DH_N_TRACE_TOOLS];

static inline double
dh_to_ms (gint64 duration_ns)
{
  return (double) duration_ns / 1e6;
}
