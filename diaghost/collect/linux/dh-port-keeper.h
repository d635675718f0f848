/* A .NET runtime that was told to wait at a diagnostic port waits for ever if nobody answers there, and the
 * programs below a recorded one may outlive the recorder. So a process of its own, the keeper, takes the port
 * over when the recorder ends or is killed, and lets every runtime go on.
 *
 * The program inherits a pipe, and the keeper lives for as long as any process holds that. */
#pragma once

#include "diaghost/collect/dotnet/dh-dotnet-port.h"

#define DH_PORT_KEEPER_COMMAND "port-keeper"

typedef struct _DhPortKeeper DhPortKeeper;

/* Call it before the program is launched. From here on the socket's file is the keeper's to remove. */
DhPortKeeper *dh_port_keeper_start (GSocket *listener, const char *path, GError **error);

/* Hands the port over. */
void dh_port_keeper_free (DhPortKeeper *self);

/* The keeper's process. FALSE if it was not started as one. */
gboolean dh_port_keeper_run (const char *path);
