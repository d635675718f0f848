#include "diaghost/collect/dh-channel.h"

#include "base/dh-error.h"

#include <errno.h>
#include <gio/gunixsocketaddress.h>
#include <glib/gstdio.h>
#include <jsonrpc-glib.h>

/* jsonrpc-glib blocks by iterating the thread's main context, so each direction has one of its own. */
struct _DhChannel
{
  GSocketConnection *connection;
  JsonrpcInputStream *input;
  JsonrpcOutputStream *output;
  GMainContext *receiving, *sending;
  GMutex send_lock;
};

DhMessage *
dh_message_new (const char *kind, GVariant *body)
{
  DhMessage message = { g_strdup (kind), g_variant_ref_sink (body ?: g_variant_new ("a{sv}", NULL)) };

  return g_memdup2 (&message, sizeof message);
}

DhMessage *
dh_message_new_for_error (const GError *error)
{
  g_autofree char *message = g_utf8_make_valid (error->message, -1);

  return dh_message_new ("error",
                         g_variant_new_parsed ("{'domain': <%s>, 'code': <%i>, 'message': <%s>}",
                                               g_quark_to_string (error->domain), error->code, message));
}

void
dh_message_free (DhMessage *self)
{
  g_free (self->kind);
  g_variant_unref (self->body);
  g_free (self);
}

gboolean
dh_message_propagate_error (const DhMessage *self, GError **error)
{
  const char *domain = "", *message = "";
  int code = 0;

  if (!g_str_equal (self->kind, "error"))
    return FALSE;
  g_variant_lookup (self->body, "domain", "&s", &domain);
  g_variant_lookup (self->body, "code", "i", &code);
  g_variant_lookup (self->body, "message", "&s", &message);
  g_set_error_literal (error, g_quark_from_string (domain), code, message);
  return TRUE;
}

DhChannel *
dh_channel_new (GSocket *socket)
{
  DhChannel *self = g_new0 (DhChannel, 1);

  self->connection = g_socket_connection_factory_create_connection (socket);
  self->input = jsonrpc_input_stream_new (g_io_stream_get_input_stream (G_IO_STREAM (self->connection)));
  self->output = jsonrpc_output_stream_new (g_io_stream_get_output_stream (G_IO_STREAM (self->connection)));
  jsonrpc_output_stream_set_use_gvariant (self->output, TRUE);
  self->receiving = g_main_context_new ();
  self->sending = g_main_context_new ();
  g_mutex_init (&self->send_lock);
  return self;
}

DhChannel *
dh_channel_new_for_fd (int fd)
{
  g_autoptr (GSocket) socket = g_socket_new_from_fd (fd, NULL);

  return socket != NULL ? dh_channel_new (socket) : NULL;
}

void
dh_channel_free (DhChannel *self)
{
  g_object_unref (self->input);
  g_object_unref (self->output);
  g_object_unref (self->connection);
  g_main_context_unref (self->receiving);
  g_main_context_unref (self->sending);
  g_mutex_clear (&self->send_lock);
  g_free (self);
}

gboolean
dh_channel_send (DhChannel *self, const char *kind, GVariant *body, GError **error)
{
  g_autoptr (GVariant) message = g_variant_ref_sink (g_variant_new_parsed (
      "{'method': <%s>, 'params': <%@a{sv}>}", kind, body ?: g_variant_new ("a{sv}", NULL)));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->send_lock);
  g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (self->sending);

  return jsonrpc_output_stream_write_message (self->output, message, NULL, error);
}

static void
stop_receiving (GCancellable *cancellable, gpointer data)
{
  g_socket_shutdown (g_socket_connection_get_socket (((DhChannel *) data)->connection), TRUE, FALSE, NULL);
}

/* Cancelling a read from another thread leaks a source in GLib 2.74, so the socket is shut instead. */
static GVariant *
read_message (DhChannel *self, GCancellable *cancellable)
{
  g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (self->receiving);
  gulong handler =
      cancellable != NULL ? g_cancellable_connect (cancellable, G_CALLBACK (stop_receiving), self, NULL) : 0;
  GVariant *message = NULL;

  if (!g_cancellable_is_cancelled (cancellable))
    jsonrpc_input_stream_read_message (self->input, NULL, &message, NULL);
  g_cancellable_disconnect (cancellable, handler);
  return message;
}

DhMessage *
dh_channel_receive (DhChannel *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (GVariant) message = read_message (self, cancellable), body = NULL;
  const char *kind;

  if (message != NULL && g_variant_is_of_type (message, G_VARIANT_TYPE_VARDICT) &&
      g_variant_lookup (message, "method", "&s", &kind) &&
      g_variant_lookup (message, "params", "@a{sv}", &body))
    return dh_message_new (kind, body);

  if (!g_cancellable_set_error_if_cancelled (cancellable, error))
    dh_fail (error, DH_ERROR_NOT_RECORDING,
             "The recorder ended before it answered: open its session to see what was recorded");
  return NULL;
}

void
dh_channel_shut_down (DhChannel *self)
{
  g_socket_shutdown (g_socket_connection_get_socket (self->connection), TRUE, TRUE, NULL);
}

static GSocketAddress *
find_address (const char *folder, uid_t *out_owner, GError **error)
{
  g_autofree char *name = NULL;
  GStatBuf status;

  if (g_stat (folder, &status) != 0)
    {
      dh_fail (error, DH_ERROR_NOT_FOUND,
               "Cannot find the session %s (%s): `diaghost list` shows the sessions", folder,
               g_strerror (errno));
      return NULL;
    }

  *out_owner = status.st_uid;
  name = g_strdup_printf ("diaghost/%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT, (guint64) status.st_dev,
                          (guint64) status.st_ino);
  return g_unix_socket_address_new_with_type (name, -1, G_UNIX_SOCKET_ADDRESS_ABSTRACT);
}

GSocket *
dh_channel_listen (const char *folder, GError **error)
{
  uid_t owner;
  g_autoptr (GSocketAddress) address = find_address (folder, &owner, error);
  g_autoptr (GSocket) socket =
      address != NULL ? g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error) : NULL;

  if (socket == NULL || !g_socket_bind (socket, address, FALSE, error) || !g_socket_listen (socket, error))
    return NULL;
  return g_steal_pointer (&socket);
}

gboolean
dh_channel_is_peer (GSocket *socket, uid_t uid)
{
  g_autoptr (GCredentials) credentials = g_socket_get_credentials (socket, NULL);
  uid_t peer = credentials != NULL ? g_credentials_get_unix_user (credentials, NULL) : (uid_t) -1;

  return peer == uid || peer == 0;
}

DhChannel *
dh_channel_connect (const char *folder, GError **error)
{
  uid_t owner;
  g_autoptr (GSocketAddress) address = find_address (folder, &owner, error);
  g_autoptr (GSocket) socket =
      address != NULL ? g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error) : NULL;

  if (socket == NULL)
    return NULL;
  if (!g_socket_connect (socket, address, NULL, NULL) ||
      !(dh_channel_is_peer (socket, owner) || dh_channel_is_peer (socket, geteuid ())))
    {
      dh_fail (error, DH_ERROR_NOT_RECORDING,
               "Nothing is recording into %s: this needs a session that is still running", folder);
      return NULL;
    }
  return dh_channel_new (socket);
}
