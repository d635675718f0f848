/* The providers that an EventPipe session must enable for a set of tools. */
#pragma once

#include "diaghost/import/dotnet/dh-trace-importer.h"

/* Of DH_PROVIDER_RUNTIME. */
#define DH_KEYWORD_GC 0x1
#define DH_KEYWORD_LOADER 0x8
#define DH_KEYWORD_THREADING 0x10000
#define DH_KEYWORD_TYPE_LOADS 0x8000000000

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
