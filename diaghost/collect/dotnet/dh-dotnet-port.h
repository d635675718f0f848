/* A diagnostic port: the socket that every .NET runtime below a launched program connects to as it starts.
 *
 * A runtime connects again after each command, so a thread of the port's own accepts the connections and
 * passes each to the DhDotnetIpc of its runtime. */
#pragma once

#include "diaghost/collect/dotnet/dh-dotnet-ipc.h"

#define DH_DOTNET_PORTS_VARIABLE "DOTNET_DiagnosticPorts"

typedef struct _DhDotnetPort DhDotnetPort;

/* Called once for each runtime, on the port's thread, which must not wait for a command. */
typedef void (*DhDotnetPortFunc) (DhDotnetIpc *ipc, gpointer user_data);

/* A socket at @path to which only our own user can connect. */
GSocket *dh_dotnet_port_listen (const char *path, GError **error);

DhDotnetPort *dh_dotnet_port_new (GSocket *listener, DhDotnetPortFunc on_runtime, gpointer user_data);
void dh_dotnet_port_free (DhDotnetPort *self);
