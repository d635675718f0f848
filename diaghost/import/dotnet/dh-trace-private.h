/* The parts of the importer: dh-trace-survey.c reads a file ahead, dh-trace-importer.c routes events to the
 * tools, and dh-trace-context.c serves those. */
#pragma once

#include "diaghost/import/dotnet/dh-event-list.h"
#include "diaghost/import/dotnet/dh-sample-interval.h"
#include "diaghost/import/dotnet/dh-system-code.h"
#include "diaghost/import/dotnet/dh-trace-tool.h"

#define DH_N_RECENT_THREADS 256

typedef struct _DhTraceProcess DhTraceProcess;

typedef struct
{
  guint64 tid;
  guint32 pid;
  guint32 thread; /* the builder's; 0 in an unused entry */
} DhRecentThread;

typedef struct
{
  gboolean is_enabled;
  gint64 since_ns; /* it was restarted then, and earlier events that still come are not for it */
} DhTraceToolState;

struct _DhTraceImporter
{
  DhBuilder *builder;
  DhCodeMap *code_map;
  DhTraceOptions options;
  DhNettraceReader *reader;
  const DhNettraceInfo *info; /* the reader's */
  GError *damage;
  gint64 fed_us;
  gint64 time_ns; /* of the newest event */
  gint64 end_ns;  /* of the recording, while a last report is awaited; else G_MAXINT64 */

  DhArray plans; /* by type */
  GHashTable *processes;
  DhTraceProcess *process; /* of the last event */
  DhTraceToolState tools[DH_N_TRACE_TOOLS];
  DhEventList *events; /* NULL if they are not listed */

  DhNettraceReader *surveyor; /* NULL unless it reads a file */
  GPtrArray *surveyed_types;  /* those that have events */
  DhSystemCode *system_code;  /* NULL unless the trace is machine-wide */
  DhSampleInterval *sample_interval;

  DhEventValues *values;
  DhRecentThread recent_threads[DH_N_RECENT_THREADS];
  guint32 cut_root;

  guint64 n_cut_stacks; /* since the last flush */
  guint64 n_lost_reported;
};

static inline gint64
dh_trace_importer_time_of (const DhTraceImporter *self, const DhNettraceInfo *info,
                           const DhNettraceEvent *raw)
{
  return MAX (0, raw->time_ns - (self->options.origin_ns ?: info->start_ns));
}

static inline guint32
dh_trace_importer_pid_of (const DhTraceImporter *self, const DhNettraceEvent *raw)
{
  return self->options.pid ?: raw->pid;
}

/* NULL matches any provider or name. */
gboolean dh_trace_type_matches (const DhNettraceType *type, const char *provider, const char *name);

/* NULL if the tool has none for the type. */
const DhTraceRoute *dh_trace_tool_find_route (const DhTraceTool *tool, const DhNettraceType *type);

gboolean dh_trace_type_names_code (const DhNettraceType *type);

/* Whether such events tell how to read others: they name code or time the samples. A survey learns from them
 * ahead, and a live importer as they come. */
gboolean dh_trace_type_teaches (const DhNettraceType *type);
void dh_trace_importer_learn (DhTraceImporter *self, const DhNettraceInfo *info, const DhNettraceEvent *raw);
