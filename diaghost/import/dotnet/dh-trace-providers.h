/* The providers that an EventPipe session must enable for a set of tools. */
#pragma once

#include "diaghost/collect/dotnet/dh-dotnet-ipc.h"
#include "diaghost/import/dotnet/dh-trace-importer.h"

/* An array of DhDotnetProvider, which owns their strings. It fails if the options make no sense. */
GArray *dh_trace_providers_new (const DhTraceOptions *options, GError **error);

/* A provider that is there already gets the keywords and the arguments too, and the higher level. */
void dh_trace_providers_add (GArray *providers, const char *name, guint64 keywords, guint32 level,
                             const char *arguments);
