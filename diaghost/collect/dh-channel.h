/* Messages between a recorder and those who listen to it: a kind and an a{sv}, on a stream socket.
 * jsonrpc-glib frames them, as GVariants, so that paths and arguments need not be UTF-8.
 *
 *   to the recorder     start {the request}    only from the process that spawned it, first
 *                       listen {}              asks for the messages marked *
 *                       call {name, params}    answered by result or error
 *                       stop {}
 *   from the recorder   started {folder, pid} *, or error {domain, code, message}
 *                       output {stream, text} *
 *                       changed {} *           after a commit
 *                       stopping {} *          sampling has ended
 *                       stopped {reason, exitCode, wasSignalled, message?} *    the folder is final
 */
#pragma once

#include <gio/gio.h>

typedef struct _DhChannel DhChannel;

typedef struct
{
  char *kind;
  GVariant *body;
} DhMessage;

/* What jsonrpc-glib reads at most, less some room for the kind. */
#define DH_MAX_MESSAGE_BYTES ((16 << 20) - 256)

/* body is consumed if floating, and may be NULL. */
DhMessage *dh_message_new (const char *kind, GVariant *body);
DhMessage *dh_message_new_for_error (const GError *error);
void dh_message_free (DhMessage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhMessage, dh_message_free)

/* Sets error and returns TRUE if the message is one. */
gboolean dh_message_propagate_error (const DhMessage *self, GError **error);

DhChannel *dh_channel_new (GSocket *socket);

/* Takes a connected socket's descriptor. NULL if it is none. */
DhChannel *dh_channel_new_for_fd (int fd);

void dh_channel_free (DhChannel *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhChannel, dh_channel_free)

/* Both block. Any thread may send, and one at a time may receive. Cancelling ends all receiving. */
gboolean dh_channel_send (DhChannel *self, const char *kind, GVariant *body, GError **error);
DhMessage *dh_channel_receive (DhChannel *self, GCancellable *cancellable, GError **error);

/* Makes those fail, now and later, also on other threads. */
void dh_channel_shut_down (DhChannel *self);

/* The socket of a folder's recorder is named after the folder's identity, so a path of any length works,
 * nothing is left behind by a crash, and a copied folder leads nowhere. */
GSocket *dh_channel_listen (const char *folder, GError **error);
DhChannel *dh_channel_connect (const char *folder, GError **error);

/* Whether the other end runs as `uid` or as root. */
gboolean dh_channel_is_peer (GSocket *socket, uid_t uid);
