/* The providers that an EventPipe session must enable for a set of tools. */
#pragma once

#include "diaghost/import/dotnet/dh-trace-importer.h"

enum
{
  DH_LEVEL_CRITICAL = 1,
  DH_LEVEL_ERROR = 2,
  DH_LEVEL_INFORMATIONAL = 4,
  DH_LEVEL_VERBOSE = 5,
};

typedef struct
{
  const char *name;
  guint64 keywords;
  guint32 level;
  const char *arguments; /* "key=value;key=value", or NULL */
} DhDotnetProvider;

/* An array of DhDotnetProvider, which owns their strings. It fails if the options make no sense. */
GArray *dh_trace_providers_new (const DhTraceOptions *options, GError **error);

/* A provider that is there already gets the keywords and the arguments too, and the higher level. */
void dh_trace_providers_add (GArray *providers, const char *name, guint64 keywords, guint32 level,
                             const char *arguments);
