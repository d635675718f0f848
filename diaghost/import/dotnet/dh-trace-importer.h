/* Feeds one EventPipe stream, from a file or a live session, into a builder: method events to the code map,
 * every event to the `events` table, and to each tool (dh-trace-tool.h) the events that it wants. */
#pragma once

#include "diaghost/import/dotnet/dh-async-stacks.h"
#include "diaghost/import/dotnet/dh-code-map.h"
#include "diaghost/import/dotnet/dh-live-objects.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"
#include "diaghost/model/dh-tools.h"

/* The tools that events alone can serve. The runtime's sampler serves cpu and wall too, with a bias. */
#define DH_TRACE_TOOLS                                                                                       \
  (DH_TOOL_COUNTERS | DH_TOOL_ALLOCATIONS | DH_TOOL_ASYNC | DH_TOOL_CONTENTION | DH_TOOL_EXCEPTIONS |        \
   DH_TOOL_ACTIVITIES | DH_TOOL_GC | DH_TOOL_MEMORY)

/* What to ask a runtime for, and what to make of its answer. */
typedef struct
{
  /* With cpu or wall, the runtime's own sampler is used. With none, events are only listed. */
  DhTools tools;

  const char *counters;     /* as in "System.Runtime[cpu-usage;working-set], MyApp"; NULL for the default */
  double counter_seconds;   /* the interval; 0 means 1 */
  gboolean for_panel;       /* the live one: its counters are added, and few events are listed */
  gboolean has_stack_views; /* of any source, for the span filter to narrow */
  gboolean forces_gc;       /* the session makes the runtime collect as it starts */
  guint runtime_major;      /* 0 when unknown */
  DhAsyncStacks *async_stacks; /* the async tool feeds it, and it changes every stack; or NULL */

  /* The rest is for the importer alone. */
  gboolean names_only; /* only the code map is fed, as from a session that is opened for its rundown */
  gboolean unlisted;   /* events are neither listed nor counted, since another stream has them too */
  gboolean is_child;   /* its series are tagged with its pid, to keep them from the program's own */
  guint32 pid;         /* as we see the process; 0 takes the stream's word */
  gint64 origin_ns;    /* the builder's time 0 on the stream's clock; 0 takes the stream's start */
  guint64 (*translate_tid) (guint64 tid, gpointer data); /* for a process in another namespace; or NULL */
  gpointer translate_data;

  /* When set, every allocation comes from here and not from samples: add those made before until_ns. */
  void (*add_exact) (DhLiveObjects *objects, guint32 pid, gint64 until_ns, gpointer data);
  gpointer exact_data;

  /* Whether the recording was paused then; or NULL. */
  gboolean (*is_paused) (gint64 time_ns, gpointer data);
  gpointer pause_data;
} DhTraceOptions;

static inline double
dh_trace_options_get_counter_seconds (const DhTraceOptions *self)
{
  return self->counter_seconds != 0 ? self->counter_seconds : 1;
}

typedef struct _DhTraceImporter DhTraceImporter;

/* The code map is given builder times. It and the builder must outlive the importer. */
DhTraceImporter *dh_trace_importer_new (DhBuilder *builder, DhCodeMap *code_map,
                                        const DhTraceOptions *options);
void dh_trace_importer_free (DhTraceImporter *self);

/* For a file, whose names may come last: give all its bytes here first, ending with a len of 0, and then
 * again to feed. */
void dh_trace_importer_survey (DhTraceImporter *self, const guint8 *data, gsize len);

/* Damage is not an error: what came before it is kept, and the rest is counted by finish. */
void dh_trace_importer_feed (DhTraceImporter *self, const guint8 *data, gsize len);

/* For a live stream, before each commit; now_ns is the builder's time. */
void dh_trace_importer_flush (DhTraceImporter *self, gint64 now_ns);

/* The builder time up to which events have been handled. */
gint64 dh_trace_importer_get_time (DhTraceImporter *self);

/* Stops making anything of the events of these tools, and goes on with the others. */
void dh_trace_importer_pause (DhTraceImporter *self, DhTools tools);

/* Makes these tools forget what they have seen, and ignore the events from before since_ns that are still on
 * their way. */
void dh_trace_importer_restart (DhTraceImporter *self, DhTools tools, gint64 since_ns);

/* The recording has ended at end_ns. Returns whether a report about the time before is still due. If so,
 * later events serve that report alone, and count as of that time. */
gboolean dh_trace_importer_awaits_report (DhTraceImporter *self, gint64 end_ns);

/* Fails only if the stream has no usable header. */
gboolean dh_trace_importer_finish (DhTraceImporter *self, GError **error);

const DhNettraceInfo *dh_trace_importer_get_info (DhTraceImporter *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhTraceImporter, dh_trace_importer_free)
