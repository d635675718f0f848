/* .NET projects as targets. */
#pragma once

#include <json-glib/json-glib.h>

#include "diaghost/collect/dh-launch.h"

/* Whether @path is a project file, a folder, a C# file or an assembly, and so cannot simply be executed. */
gboolean dh_project_recognize (const char *path);

/* Builds a project and says how to start it. It runs in the host, and only in a trusted workspace. launch
 * arrives with envp, and with the user's arguments, if any, as argv. launch_profile may be NULL. */
gboolean dh_project_resolve (const char *path, const char *launch_profile, DhLaunch *launch,
                             GCancellable *cancellable, GError **error);

char *dh_project_find_dotnet (GStrv envp, GError **error);

/* Of "net48;net8.0;net10.0;net10.0-windows", the newest that runs here: "net10.0". */
char *dh_project_choose_framework (const char *frameworks);

/* The properties that `dotnet build -getProperty:A,B` printed, or NULL. */
JsonObject *dh_project_parse_properties (const char *output);
