/* Joins the native unwinder to the code map, so that one stack holds managed, runtime and native frames. */
#pragma once

#include "diaghost/collect/dh-recording.h"
#include "diaghost/import/dotnet/dh-code-map.h"

typedef struct _DhDotnetFrames DhDotnetFrames;

DhDotnetFrames *dh_dotnet_frames_new (DhRecording *recording, DhCodeMap *code_map);
void dh_dotnet_frames_free (DhDotnetFrames *self);

/* Says that the generated code of @pid is .NET's. Other processes are looked at when they first run any. */
void dh_dotnet_frames_add_process (DhDotnetFrames *self, int pid);

/* Call it now and then. */
void dh_dotnet_frames_release_ended (DhDotnetFrames *self);
