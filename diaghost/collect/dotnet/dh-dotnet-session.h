/* One EventPipe session of a recording. Its stream is read on the main context, saved, and fed to an
 * importer.
 *
 * Commands go from a thread of the session's own, since a runtime answers a stop only once its stream has
 * been read, and a paused one never answers. */
#pragma once

#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/dotnet/dh-dotnet-ipc.h"
#include "diaghost/import/dotnet/dh-trace-importer.h"

typedef struct _DhDotnetSession DhDotnetSession;

typedef enum
{
  DH_DOTNET_SESSION_EVENTS,  /* what the options ask for */
  DH_DOTNET_SESSION_MAIN,    /* the same, with the names of code as it is loaded */
  DH_DOTNET_SESSION_RUNDOWN, /* the names of the code that is loaded now; it ends by itself */
  DH_DOTNET_SESSION_NONE,    /* no session, only the resuming */
} DhDotnetSessionKind;

/* Its strings must outlive the session. */
typedef struct
{
  DhDotnetSessionKind kind;
  DhTraceOptions options;
  const char *path; /* to save the stream at, or NULL */
  gboolean ends_with_rundown;
  gboolean resumes;           /* the runtime waits for us */
  const char *children_ports; /* what it is to hand on as its diagnostic ports, or NULL for the same */
} DhDotnetSessionPlan;

DhDotnetSession *dh_dotnet_session_start (DhRecording *recording, DhCodeMap *code_map, DhDotnetIpc *ipc,
                                          const DhDotnetSessionPlan *plan);
void dh_dotnet_session_free (DhDotnetSession *self);

/* Keeps the events from the importer until @names, which must outlive this session, has ended. */
void dh_dotnet_session_hold_for (DhDotnetSession *self, DhDotnetSession *names);

/* Waits a moment until the events up to now have been handled. It iterates the main context. */
void dh_dotnet_session_wait_settled (DhDotnetSession *self);

/* The recording has ended at @end_ns of the builder's time. Waits, if that is soon, for what the runtime has
 * yet to report about the time before. It iterates the main context. */
void dh_dotnet_session_wait_reported (DhDotnetSession *self, gint64 end_ns);

void dh_dotnet_session_request_stop (DhDotnetSession *self);

/* These two iterate the main context. The second gives up on a runtime that has gone silent. */
gboolean dh_dotnet_session_wait_started (DhDotnetSession *self, GError **error);
void dh_dotnet_session_wait_ended (DhDotnetSession *self);

/* Call it before each commit. */
void dh_dotnet_session_flush (DhDotnetSession *self);

gboolean dh_dotnet_session_has_ended (DhDotnetSession *self);

/* The CLOCK_MONOTONIC time up to which its events can be taken to have been handled. */
gint64 dh_dotnet_session_get_settled_ns (DhDotnetSession *self);

/* NULL before the start and after the end. */
DhTraceImporter *dh_dotnet_session_get_importer (DhDotnetSession *self);
const DhTraceOptions *dh_dotnet_session_get_options (DhDotnetSession *self);
