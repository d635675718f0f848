/* .NET projects as targets. dh_project_resolve (), in dh-instrument.h, builds one and says how to start it.
 */
#pragma once

#include <json-glib/json-glib.h>

#include "diaghost/collect/dh-instrument.h"

/* Whether @path is a project file, a folder, a C# file or an assembly, and so cannot simply be executed. */
gboolean dh_project_recognize (const char *path);

char *dh_project_find_dotnet (GStrv envp, GError **error);

/* Of "net48;net8.0;net10.0;net10.0-windows", the newest that runs here: "net10.0". */
char *dh_project_choose_framework (const char *frameworks);

/* The properties that `dotnet build -getProperty:A,B` printed, or NULL. */
JsonObject *dh_project_parse_properties (const char *output);
