/* Finds the .NET runtime inside a running process, through /proc. */
#pragma once

#include <gio/gio.h>

/* Whether @pid runs .NET. Cheap enough to ask of every process in a list. */
gboolean dh_dotnet_process_detect (int pid);

/* Connects to the diagnostics socket of @pid, which may live in other mount and pid namespaces. */
GSocket *dh_dotnet_process_connect (int pid, GCancellable *cancellable, GError **error);

/* Whether that runtime is linked into the program, which then holds its assemblies too. */
gboolean dh_dotnet_process_is_single_file (int pid);

/* Whether the file at @executable starts a .NET runtime. */
gboolean dh_dotnet_program_detect (const char *executable);

/* The id that a process or thread has in its own pid namespace. */
int dh_dotnet_process_get_inner_id (int pid);

/* Reads as much of the process's memory as is there; FALSE if none is. */
gboolean dh_dotnet_process_read (int pid, guint64 address, guint8 *buffer, gsize size);

/* The memory file that holds the code compiled by .NET 7 and later, which can be read even after the process
 * has ended; or -1. */
int dh_dotnet_process_open_code (int pid);
