/* A client of the .NET runtime's diagnostics IPC protocol.
 *
 * Every command takes a connection of its own. For an attached process we connect to the runtime's socket;
 * a launched one connects to our diagnostic port (dh-dotnet-port.h), and commands use those connections.
 * All calls block, and any thread may make them. */
#pragma once

#include <gio/gio.h>

#include "diaghost/import/dotnet/dh-trace-providers.h"

typedef struct _DhDotnetIpc DhDotnetIpc;

/* The stacks and rundown settings are wishes: a runtime too old to take one sends more than was asked. */
typedef struct
{
  const DhDotnetProvider *providers;
  guint n_providers;
  guint32 buffer_mb; /* the runtime drops events when this fills; 0 means 256 */
  gboolean stacks;
  gboolean rundown; /* list all loaded code when the session ends */
} DhEventPipeConfig;

typedef struct
{
  char *command_line;
  char *os;
  char *arch;
  char *entry_assembly;  /* NULL before .NET 6 */
  char *runtime_version; /* NULL before .NET 6 */
} DhDotnetInfo;

typedef enum
{
  DH_DOTNET_DUMP_WITH_HEAP = 2,
  DH_DOTNET_DUMP_FULL = 4,
} DhDotnetDumpType;

/* @pid is as we see it; the process may live in other mount and pid namespaces. */
DhDotnetIpc *dh_dotnet_ipc_new_for_pid (int pid, GError **error);

/* For a diagnostic port: commands wait for the connections given to dh_dotnet_ipc_offer_connection (). */
DhDotnetIpc *dh_dotnet_ipc_new_reversed (int pid);
void dh_dotnet_ipc_offer_connection (DhDotnetIpc *self, GSocket *connection);
void dh_dotnet_ipc_drop_connections (DhDotnetIpc *self);

DhDotnetIpc *dh_dotnet_ipc_ref (DhDotnetIpc *self);
void dh_dotnet_ipc_unref (DhDotnetIpc *self);
int dh_dotnet_ipc_get_pid (DhDotnetIpc *self);

/* Returns the socket on which the session's nettrace stream arrives, without a timeout. The stream ends
 * after dh_dotnet_ipc_stop_session () or when the process does. */
GSocket *dh_dotnet_ipc_start_session (DhDotnetIpc *self, const DhEventPipeConfig *config,
                                      guint64 *out_session_id, GCancellable *cancellable, GError **error);

/* The runtime answers only after it has written the whole stream, so another thread must be reading that. */
gboolean dh_dotnet_ipc_stop_session (DhDotnetIpc *self, guint64 session_id, GCancellable *cancellable,
                                     GError **error);

/* The runtime writes the file itself: @path is in its mount namespace, and its user must be able to write
 * there. */
gboolean dh_dotnet_ipc_write_dump (DhDotnetIpc *self, const char *path, DhDotnetDumpType type,
                                   GCancellable *cancellable, GError **error);

/* These need .NET 5, and setting a variable .NET 6; older runtimes give G_IO_ERROR_NOT_SUPPORTED. */
DhDotnetInfo *dh_dotnet_ipc_get_info (DhDotnetIpc *self, GCancellable *cancellable, GError **error);
gboolean dh_dotnet_ipc_resume (DhDotnetIpc *self, GCancellable *cancellable, GError **error);
gboolean dh_dotnet_ipc_set_variable (DhDotnetIpc *self, const char *name, const char *value,
                                     GCancellable *cancellable, GError **error);

void dh_dotnet_info_free (DhDotnetInfo *self);

/* Reads exactly @length bytes. */
gboolean dh_dotnet_socket_receive (GSocket *socket, guint8 *buffer, gsize length, GCancellable *cancellable,
                                   GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhDotnetIpc, dh_dotnet_ipc_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhDotnetInfo, dh_dotnet_info_free)
