/* Messages between a recorder and those who listen to it: a kind and an a{sv}, on a stream socket.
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

typedef struct
{
  char *kind;
  GVariant *body;
} DhMessage;

void dh_message_free (DhMessage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhMessage, dh_message_free)

/* The bytes of a message. body is consumed if floating, and may be NULL. */
GBytes *dh_message_encode (const char *kind, GVariant *body);
GBytes *dh_message_encode_error (const GError *error);

/* Sets error and returns TRUE if the message is one. */
gboolean dh_message_propagate_error (const DhMessage *self, GError **error);

/* Removes the first message from the bytes received so far; NULL until it is whole. */
DhMessage *dh_message_take (GByteArray *received, gboolean *out_is_garbled);

/* These block. */
gboolean dh_channel_write (GSocketConnection *channel, GBytes *message, GError **error);
gboolean dh_channel_send (GSocketConnection *channel, const char *kind, GVariant *body, GError **error);
DhMessage *dh_channel_receive (GSocketConnection *channel, GCancellable *cancellable, GError **error);

/* Takes a connected socket's descriptor. */
GSocketConnection *dh_channel_new_for_fd (int fd, GError **error);

/* The socket of a folder's recorder is named after the folder's identity, so a path of any length works,
 * nothing is left behind by a crash, and a copied folder leads nowhere. */
GSocket *dh_channel_listen (const char *folder, GError **error);
GSocketConnection *dh_channel_connect (const char *folder, GError **error);

/* Whether the other end runs as `uid` or as root. */
gboolean dh_channel_is_peer (GSocket *socket, uid_t uid);
