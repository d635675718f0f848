/* One process that runs the agent, from its connection to its exit or next exec. It turns the process's
 * events into records with builder times, threads and stacks, and hands each to the tool that wants it. */
#pragma once

#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/linux/agent/dh-agent-link.h"
#include "diaghost/collect/linux/agent/dh-agent-stacks.h"
#include "diaghost/collect/linux/agent/dh-sums.h"
#include "diaghost/model/dh-builder.h"
#include "symbols/dotnet/dh-assembly.h"

typedef struct _DhAgentPeer DhAgentPeer;
typedef struct _DhAgentTool DhAgentTool;
typedef struct _DhCallFunctions DhCallFunctions;
typedef struct _DhExactObjects DhExactObjects;

/* What the processes of a recording share. */
typedef struct
{
  DhRecording *recording;
  DhBuilder *builder;
  DhAgentClock clock;
  guint64 sample_bytes;
  DhCallFunctions *functions;
  DhExactObjects *objects;
  GHashTable *assemblies; /* DhAssembly or NULL, by path */
  gboolean is_paused;
  gint64 paused_ns; /* since when */
} DhAgentShared;

typedef struct
{
  guint32 tid;
  guint32 id;  /* the builder's */
  guint32 run; /* changes whenever the thread turns to another span */
  guint n_name_checks;
} DhAgentThread;

typedef struct
{
  const DhAgentEvent *event; /* its text is terminated */
  DhAgentThread *thread;
  gint64 time_ns;
  guint32 stack;
} DhAgentRecord;

typedef enum
{
  DH_AGENT_END_EXIT,
  DH_AGENT_END_EXEC,
  DH_AGENT_END_STOP, /* of the recording */
} DhAgentEnd;

/* A tool has a state for each process. Only create and free are required. */
struct _DhAgentTool
{
  guint32 tools; /* it takes part if the process has any of these */
  gpointer (*create) (DhAgentPeer *peer);
  void (*handlers[DH_N_AGENT_EVENTS]) (gpointer self, const DhAgentRecord *record);
  void (*poll) (gpointer self);                        /* many times a second */
  void (*forget_code) (gpointer self);                 /* after a library has been unloaded */
  void (*end_pause) (gpointer self, gint64 paused_ns); /* by now, all from before it has been read */
  void (*flush) (gpointer self, gint64 now_ns);        /* before each commit; at the end with G_MAXINT64 */
  void (*end) (gpointer self, DhAgentEnd end, gint64 time_ns); /* before that last flush */
  void (*free) (gpointer self);
};

extern const DhAgentTool dh_agent_tool_memory;
extern const DhAgentTool dh_agent_tool_locks;
extern const DhAgentTool dh_agent_tool_throws;
extern const DhAgentTool dh_agent_tool_files;
extern const DhAgentTool dh_agent_tool_calls;
extern const DhAgentTool dh_agent_tool_objects;
extern const DhAgentTool dh_agent_tool_marks;

#define DH_N_AGENT_TOOLS 7

struct _DhAgentPeer
{
  DhAgentShared *shared;
  DhBuilder *builder;
  DhAgentLink *link;
  DhAgentRegion *region;
  DhAgentStacks *stacks;
  int pid;
  guint serial;

  /*< private >*/
  gpointer states[DH_N_AGENT_TOOLS];
  guint8 handler_of[DH_N_AGENT_EVENTS]; /* one more than the index of the tool */
  GHashTable *threads;
  DhAgentThread *last_thread;
  GHashTable *modules;
  guint64 n_events;
  guint64 n_dropped_events, n_dropped_calls;
};

DhAgentPeer *dh_agent_peer_new (DhAgentShared *shared, DhAgentLink *link);

/* These use the shared clock, which must have been read lately. */
void dh_agent_peer_drain (DhAgentPeer *self);
void dh_agent_peer_end_pause (DhAgentPeer *self);
void dh_agent_peer_flush (DhAgentPeer *self, gint64 now_ns);
void dh_agent_peer_end (DhAgentPeer *self, DhAgentEnd end, gint64 time_ns);

void dh_agent_peer_free (DhAgentPeer *self);

/* For the tools. */

DhAgentThread *dh_agent_peer_get_thread (DhAgentPeer *self, guint32 tid);

/* The .NET module that the agent has given this number: "" and NULL if it has no file that can be read. */
const char *dh_agent_peer_get_module_path (DhAgentPeer *self, guint32 number);
DhAssembly *dh_agent_peer_get_assembly (DhAgentPeer *self, guint32 number);

static inline double
dh_agent_peer_ticks_to_ns (const DhAgentPeer *self, guint64 ticks)
{
  return (double) (gint64) ((double) MIN (ticks, G_MAXINT64 / 1024) * self->shared->clock.ns_per_tick + 0.5);
}

static inline DhSumKey
dh_agent_record_get_key (const DhAgentRecord *self, guint32 subject)
{
  return (DhSumKey){ self->thread->id, self->stack, subject, self->thread->run };
}

/* Adds a sample for the entry, unless the weight is 0. */
void dh_agent_peer_add_sample (DhAgentPeer *self, DhTable *metric, const DhSum *entry, guint32 labels,
                               double weight);
