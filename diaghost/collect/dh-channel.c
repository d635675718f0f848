#include "diaghost/collect/dh-channel.h"

#include "base/dh-error.h"

#include <errno.h>
#include <gio/gunixsocketaddress.h>
#include <glib/gstdio.h>

#define MESSAGE_TYPE "(sa{sv})"
#define MAX_MESSAGE_BYTES (256 << 20)

void
dh_message_free (DhMessage *self)
{
  g_free (self->kind);
  g_variant_unref (self->body);
  g_free (self);
}

GBytes *
dh_message_encode (const char *kind, GVariant *body)
{
  g_autoptr (GVariant) message = g_variant_ref_sink (
      g_variant_new ("(s@a{sv})", kind, body != NULL ? body : g_variant_new ("a{sv}", NULL)));
  guint64 size = g_variant_get_size (message);
  guint64 *bytes = g_malloc (sizeof size + size);

  bytes[0] = size;
  g_variant_store (message, bytes + 1);
  return g_bytes_new_take (bytes, sizeof size + size);
}

GBytes *
dh_message_encode_error (const GError *error)
{
  g_autofree char *message = g_utf8_make_valid (error->message, -1);

  return dh_message_encode ("error",
                            g_variant_new_parsed ("{'domain': <%s>, 'code': <%i>, 'message': <%s>}",
                                                  g_quark_to_string (error->domain), error->code, message));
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

gboolean
dh_channel_write (GSocketConnection *channel, GBytes *message, GError **error)
{
  return g_output_stream_write_all (g_io_stream_get_output_stream (G_IO_STREAM (channel)),
                                    g_bytes_get_data (message, NULL), g_bytes_get_size (message), NULL, NULL,
                                    error);
}

gboolean
dh_channel_send (GSocketConnection *channel, const char *kind, GVariant *body, GError **error)
{
  g_autoptr (GBytes) message = dh_message_encode (kind, body);

  return dh_channel_write (channel, message, error);
}

static gboolean
read_exactly (GSocketConnection *channel, void *buffer, gsize size, GCancellable *cancellable)
{
  gsize n_read = 0;

  g_input_stream_read_all (g_io_stream_get_input_stream (G_IO_STREAM (channel)), buffer, size, &n_read,
                           cancellable, NULL);
  return n_read == size;
}

/* Takes the bytes. */
static DhMessage *
decode (void *bytes, gsize size)
{
  g_autoptr (GVariant) variant = g_variant_ref_sink (
      g_variant_new_from_data (G_VARIANT_TYPE (MESSAGE_TYPE), bytes, size, FALSE, g_free, bytes));
  DhMessage *message = g_new (DhMessage, 1);

  g_variant_get (variant, "(s@a{sv})", &message->kind, &message->body);
  return message;
}

DhMessage *
dh_message_take (GByteArray *received, gboolean *out_is_garbled)
{
  DhMessage *message;
  guint64 size;

  if (received->len < sizeof size)
    return NULL;
  memcpy (&size, received->data, sizeof size);
  *out_is_garbled = size > MAX_MESSAGE_BYTES;
  if (size > received->len - sizeof size)
    return NULL;

  message = decode (g_memdup2 (received->data + sizeof size, size), size);
  g_byte_array_remove_range (received, 0, sizeof size + size);
  return message;
}

DhMessage *
dh_channel_receive (GSocketConnection *channel, GCancellable *cancellable, GError **error)
{
  g_autofree void *bytes = NULL;
  guint64 size = 0;

  if (read_exactly (channel, &size, sizeof size, cancellable) && size <= MAX_MESSAGE_BYTES)
    bytes = g_malloc (size);
  if (bytes != NULL && read_exactly (channel, bytes, size, cancellable))
    return decode (g_steal_pointer (&bytes), size);

  if (!g_cancellable_set_error_if_cancelled (cancellable, error))
    dh_fail (error, DH_ERROR_NOT_RECORDING,
             "The recorder ended before it answered: open its session to see what was recorded");
  return NULL;
}

GSocketConnection *
dh_channel_new_for_fd (int fd, GError **error)
{
  g_autoptr (GSocket) socket = g_socket_new_from_fd (fd, error);

  return socket != NULL ? g_socket_connection_factory_create_connection (socket) : NULL;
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

GSocketConnection *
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
  return g_socket_connection_factory_create_connection (socket);
}
