/* Joins the native unwinder to the code map, so that one stack holds managed, runtime and native frames. */
#pragma once

#include "diaghost/collect/dh-recording.h"
#include "diaghost/import/dotnet/dh-code-map.h"

typedef struct _DhDotnetFrames DhDotnetFrames;

DhDotnetFrames *dh_dotnet_frames_new (DhRecording *recording, DhCodeMap *code_map);
void dh_dotnet_frames_free (DhDotnetFrames *self);

/* Says that the generated code of @pid is .NET's. Other processes are looked at when they first run any. */
void dh_dotnet_frames_add_process (DhDotnetFrames *self, int pid);

/* Frees what is known of unloaded code and ended processes. Call it often, with the builder's time up to
 * which all events have been handled. */
void dh_dotnet_frames_forget_old_code (DhDotnetFrames *self, gint64 settled_ns);
