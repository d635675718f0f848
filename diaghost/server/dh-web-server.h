/* The host over HTTP, on loopback only:
 *
 *   GET  /        the profiler page
 *   GET  /socket  a WebSocket with one JSON-RPC message in each frame, notifications included
 *   POST /rpc     one JSON-RPC request and its reply
 *
 * Whoever is let in can run programs as the user, so every request must bring the token, name a loopback host
 * (against DNS rebinding) and come from no other origin. The server runs on the main thread. */
#pragma once

#include "diaghost/server/dh-host.h"

typedef struct _DhWebServer DhWebServer;

/* Port 0 takes a free one. */
DhWebServer *dh_web_server_new (DhHost *host, guint port, GError **error);
void dh_web_server_free (DhWebServer *self);

/* The page's address, with the token. */
char *dh_web_server_dup_address (DhWebServer *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhWebServer, dh_web_server_free)
