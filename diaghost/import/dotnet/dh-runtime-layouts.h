/* Names and payload layouts of the events that the runtime's native code writes. A stream describes
 * only the events of managed event sources, so a reader has to know these by provider and id. */
#pragma once

#include "diaghost/import/dotnet/dh-nettrace-reader.h"

#define DH_PROVIDER_DIAGNOSTIC_SOURCE "Microsoft-Diagnostics-DiagnosticSource"

/* Events of DH_PROVIDER_RUNTIME that tools act on. */
typedef enum
{
  DH_EVENT_GC_START = 1,
  DH_EVENT_GC_END = 2,
  DH_EVENT_RESTART_END = 3,
  DH_EVENT_GC_HEAP_STATS = 4,
  DH_EVENT_SUSPEND_BEGIN = 9,
  DH_EVENT_ALLOCATION_TICK = 10,
  DH_EVENT_SURVIVING_RANGES = 21,
  DH_EVENT_MOVED_RANGES = 22,
  DH_EVENT_GENERATION_RANGE = 23,
  DH_EVENT_GC_TRIGGERED = 35,
  DH_EVENT_WORKER_START = 50,
  DH_EVENT_WORKER_STOP = 51,
  DH_EVENT_WORKER_ADJUSTMENT = 55,
  DH_EVENT_WORKER_WAIT = 57,
  DH_EVENT_EXCEPTION_THROWN = 80,
  DH_EVENT_CONTENTION_START = 81,
  DH_EVENT_CONTENTION_STOP = 91,
  DH_EVENT_GC_PER_HEAP_HISTORY = 204,
  DH_EVENT_GC_GLOBAL_HISTORY = 205,
  DH_EVENT_CATCH_START = 250,
  DH_EVENT_ALLOCATION_SAMPLED = 303,
} DhRuntimeEvent;

/* Gives `type` the name and the fields that the stream left out, where they are known. */
void dh_runtime_layouts_complete (DhNettraceType *type);
