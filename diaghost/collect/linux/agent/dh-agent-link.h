/* The recorder's end of the shared memory. The server gives each process that connects a region, and a thread
 * that answers it at once, however busy the main thread is. Everything here is for the main thread. */
#pragma once

#include "diaghost/agent/dh-agent-region.h"

#include <glib.h>

typedef struct _DhAgentServer DhAgentServer;
typedef struct _DhAgentLink DhAgentLink;

typedef struct
{
  guint32 tools;        /* DH_AGENT_*, for a native process */
  guint32 dotnet_tools; /* for one that runs .NET, whose runtime reports some things itself */
  guint64 sample_bytes;
  GSource *wakeup; /* made ready whenever a process wants attention */
} DhAgentSettings;

DhAgentServer *dh_agent_server_new (const DhAgentSettings *settings, GError **error);

/* Takes no more connections, and tells every process to stop for good. */
void dh_agent_server_stop (DhAgentServer *self);

/* After the links that were taken have been freed. */
void dh_agent_server_free (DhAgentServer *self);

/* The value for DH_AGENT_SOCKET_VARIABLE. */
const char *dh_agent_server_get_name (DhAgentServer *self);

/* The next process that has connected, or NULL. A process connects anew after each exec. */
DhAgentLink *dh_agent_server_take_link (DhAgentServer *self);

/* How many were turned away for want of memory or descriptors since this was last asked. */
guint dh_agent_server_take_n_refused (DhAgentServer *self);

/* Pauses these tools, in present and later processes, and resumes the others. */
void dh_agent_server_set_paused (DhAgentServer *self, guint32 tools);

/* From ticks to CLOCK_MONOTONIC, which holds for times near the last update. */
typedef struct
{
  guint64 ticks;
  gint64 monotonic_ns;
  double ns_per_tick;
  guint64 call_ticks; /* the same moment on the call tree's clock */
} DhAgentClock;

DhAgentClock dh_agent_server_read_clock (DhAgentServer *self);

void dh_agent_link_free (DhAgentLink *self);
int dh_agent_link_get_pid (DhAgentLink *self);
gint64 dh_agent_link_get_start_ns (DhAgentLink *self); /* CLOCK_MONOTONIC */
guint32 dh_agent_link_get_tools (DhAgentLink *self);
DhAgentRegion *dh_agent_link_get_region (DhAgentLink *self);

/* The text of /proc/PID/maps as it was when the process last asked for that, if not yet taken; else NULL. */
char *dh_agent_link_take_maps (DhAgentLink *self);

/* The same as it is now; NULL if the process has ended or called exec. */
char *dh_agent_link_read_maps (DhAgentLink *self);

/* Hands over the events that are ready, each as a private copy followed by a zero, whose size has been
 * checked. With is_last it skips those that a thread never finished. Returns how many were lost that way or
 * damaged. */
typedef void (*DhAgentEventFunc) (const DhAgentEventHeader *event, gpointer user_data);
guint dh_agent_link_drain (DhAgentLink *self, gboolean is_last, DhAgentEventFunc func, gpointer user_data);
