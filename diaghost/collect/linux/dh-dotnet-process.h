/* Finds the .NET runtime inside a running process, through /proc. */

#pragma once

#include <gio/gio.h>

G_BEGIN_DECLS

/* Whether @pid runs .NET. Cheap enough to ask of every process in a list. */
gboolean dh_dotnet_process_detect (int pid);

/* Connects to the diagnostics socket of @pid, which may live in other mount and pid namespaces. */
GSocket *dh_dotnet_process_connect (int pid, GCancellable *cancellable, GError **error);

/* FALSE once the process has exited, even if nobody has waited for it yet. */
gboolean dh_dotnet_process_is_alive (int pid);

/* The major version of the shared runtime that @pid has loaded, or 0 if its path does not tell. */
guint dh_dotnet_process_get_major_version (int pid);

G_END_DECLS
