/* The recorder's side of its channels: the process that spawned it, and those that connect later.
 * Sending never waits for a peer, so one that stops reading holds up neither the recording nor the program.
 */
#pragma once

#include "diaghost/collect/dh-channel.h"

typedef struct _DhPeers DhPeers;

/* All are called on the main context. */
typedef struct
{
  GVariant *(*call) (gpointer user_data, const char *name, GVariant *params, GError **error);
  void (*stop) (gpointer user_data);
  void (*spawner_gone) (gpointer user_data);
} DhPeersFuncs;

/* Takes the channel. */
DhPeers *dh_peers_new (DhChannel *spawner, const DhPeersFuncs *funcs, gpointer user_data);

/* Waits for the spawner to take what is still to be sent, and gives the others a few seconds. */
void dh_peers_free (DhPeers *self);

gboolean dh_peers_accept (DhPeers *self, const char *folder, GError **error);

/* Sends to every peer that listens, from any thread. A later listener gets the `started` message too.
 * `output` and `changed` are dropped for a peer that is far behind; then this returns FALSE. */
gboolean dh_peers_announce (DhPeers *self, const char *kind, GVariant *body);
void dh_peers_announce_error (DhPeers *self, const GError *error);
