/* The .NET side of a recording: each runtime in the program and its descendants, with its EventPipe sessions.
 * Use it on the recorder's main thread. Whatever it returns lives as long as the recording. */
#pragma once

#include "diaghost/collect/dotnet/dh-dotnet-session.h"

typedef struct _DhDotnetRecording DhDotnetRecording;

typedef struct
{
  int pid;
  DhDotnetIpc *ipc;
  DhDotnetSession *session; /* the main one; it ends with the process */

  /*< private >*/
  char *trace_path;
  GHashTable *thread_ids; /* as the process knows them -> as we do, if they differ */
  gint64 rundown_due_ns;  /* 0 if none is needed */
} DhDotnetRuntime;

/* NULL if the recording can meet no .NET code. For instruments that are listed after the .NET one. */
DhDotnetRecording *dh_dotnet_recording_get (DhRecording *recording);

/* The DhDotnetRuntimes that are running. */
GPtrArray *dh_dotnet_recording_dup_runtimes (DhDotnetRecording *self);

/* Starts one more session, and waits for that. To end it early, request its stop and wait for its end. */
DhDotnetSession *dh_dotnet_recording_add_session (DhDotnetRecording *self, DhDotnetRuntime *runtime,
                                                  const DhTraceOptions *options, GError **error);

/* What each main session will be started with. Another instrument may change it in its create. */
DhTraceOptions *dh_dotnet_recording_get_options (DhDotnetRecording *self);
