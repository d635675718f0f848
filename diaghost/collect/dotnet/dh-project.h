/* .NET projects as targets. dh_project_resolve (), in dh-instrument.h, builds one and says how to start it.
 */

#pragma once

#include "diaghost/collect/dh-instrument.h"

G_BEGIN_DECLS

/* Whether @path is a project file, a folder, a C# file or an assembly, and so cannot simply be executed. */
gboolean dh_project_recognize (const char *path);

G_END_DECLS
