/* Names and payload layouts of the events that the runtime's native code writes. A stream describes
 * only the events of managed event sources, so a reader has to know these by provider and id. */
#pragma once

#include "diaghost/import/dotnet/dh-nettrace-reader.h"

#define DH_PROVIDER_SYSTEM_SAMPLES "Universal.Events"
#define DH_PROVIDER_DIAGNOSTIC_SOURCE "Microsoft-Diagnostics-DiagnosticSource"

/* The ids, in DH_PROVIDER_RUNTIME, of the events that are told apart by number. */
typedef enum
{
  DH_EVENT_GC_START = 1,
  DH_EVENT_GC_END = 2,
  DH_EVENT_HEAP_NODES = 18,
} DhRuntimeEvent;

/* Gives `type` the name and the fields that the stream left out, where they are known. */
void dh_runtime_layouts_complete (DhNettraceType *type);
