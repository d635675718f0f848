/* Joins one WebSocket, or one POST, to the host. A client lives until its connection ends. */
#pragma once

#include "diaghost/server/dh-host.h"

#include <libsoup/soup.h>

/* `clients` is the set of those alive, which each client adds itself to and removes itself from. */
GHashTable *dh_web_clients_new (void);

void dh_web_client_serve_socket (GHashTable *clients, DhHost *host, SoupWebsocketConnection *socket);
void dh_web_client_serve_post (GHashTable *clients, DhHost *host, SoupServerMessage *post);
