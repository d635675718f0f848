#include "diaghost/server/dh-web-client.h"

#include "diaghost/server/dh-methods.h"

typedef struct
{
  GHashTable *clients;
  DhHost *host;
  DhDispatcher *dispatcher;
  GObject *peer; /* the WebSocket or the POST; NULL once the client has ended */
  gsize backlog; /* what was sent since the socket last had room */
} Client;

typedef struct
{
  Client *client;
  GBytes *message;
} Delivery;

static void
end_client (gpointer data)
{
  Client *self = data;

  if (SOUP_IS_WEBSOCKET_CONNECTION (self->peer))
    dh_host_disconnect (self->host, self->dispatcher);
  else
    dh_dispatcher_close (self->dispatcher);
  g_signal_handlers_disconnect_by_data (self->peer, self);
  g_clear_object (&self->peer);
  g_atomic_rc_box_release (self);
}

GHashTable *
dh_web_clients_new (void)
{
  return g_hash_table_new_full (NULL, NULL, end_client, NULL);
}

static void
on_peer_gone (Client *self)
{
  g_hash_table_remove (self->clients, self);
}

static Client *
add_client (GHashTable *clients, DhHost *host, gpointer peer, const char *gone_signal)
{
  Client *self = g_atomic_rc_box_new0 (Client);

  *self = (Client){ .clients = clients, .host = host, .peer = g_object_ref (peer) };
  g_hash_table_add (clients, self);
  g_signal_connect_swapped (peer, gone_signal, G_CALLBACK (on_peer_gone), self);
  return self;
}

static void
answer_post (SoupServerMessage *post, GBytes *reply)
{
  soup_message_headers_set_content_type (soup_server_message_get_response_headers (post), "application/json",
                                         NULL);
  soup_message_body_append_bytes (soup_server_message_get_response_body (post), reply);
  soup_server_message_set_status (post, SOUP_STATUS_OK, NULL);
  soup_server_message_unpause (post);
}

/* libsoup queues without bound, and a frozen tab must not hold up the other clients: it is dropped instead.
 */
static void
send_frame (Client *self, SoupWebsocketConnection *socket, GBytes *message)
{
  GOutputStream *output = g_io_stream_get_output_stream (soup_websocket_connection_get_io_stream (socket));

  self->backlog = g_pollable_output_stream_is_writable (G_POLLABLE_OUTPUT_STREAM (output))
                      ? 0
                      : self->backlog + g_bytes_get_size (message);
  if (self->backlog > DH_MAX_BACKLOG)
    on_peer_gone (self);
  else
    soup_websocket_connection_send_message (socket, SOUP_WEBSOCKET_DATA_TEXT, message);
}

static gboolean
deliver (gpointer data)
{
  g_autofree Delivery *delivery = data;
  g_autoptr (GBytes) message = delivery->message;
  gpointer peer = delivery->client->peer;

  if (SOUP_IS_SERVER_MESSAGE (peer))
    answer_post (peer, message);
  else if (peer != NULL && soup_websocket_connection_get_state (peer) == SOUP_WEBSOCKET_STATE_OPEN)
    send_frame (delivery->client, peer, message);
  g_atomic_rc_box_release (delivery->client);
  return G_SOURCE_REMOVE;
}

/* On any thread. Idle sources of one priority run in the order they were added. */
static void
send_message (GBytes *message, gpointer data)
{
  Delivery *delivery = g_new (Delivery, 1);

  *delivery = (Delivery){ g_atomic_rc_box_acquire (data), g_bytes_ref (message) };
  g_idle_add_full (G_PRIORITY_DEFAULT, deliver, delivery, NULL);
}

static void
on_socket_message (SoupWebsocketConnection *socket, int type, GBytes *message, Client *self)
{
  dh_dispatcher_receive (self->dispatcher, message);
}

void
dh_web_client_serve_socket (GHashTable *clients, DhHost *host, SoupWebsocketConnection *socket)
{
  Client *self = add_client (clients, host, socket, "closed");

  self->dispatcher = dh_host_connect (host, send_message, self, FALSE);
  soup_websocket_connection_set_max_incoming_payload_size (socket, DH_MAX_MESSAGE_SIZE);
  g_signal_connect (socket, "message", G_CALLBACK (on_socket_message), self);
}

/* A POST has room for its reply alone, so it is not connected to the host's notifications. */
void
dh_web_client_serve_post (GHashTable *clients, DhHost *host, SoupServerMessage *post)
{
  g_autoptr (GBytes) body = soup_message_body_flatten (soup_server_message_get_request_body (post));
  Client *self = add_client (clients, host, post, "finished");

  self->dispatcher = dh_dispatcher_new (&(DhDispatcherSetup){ .find_method = dh_methods_find,
                                                              .context = host,
                                                              .send = send_message,
                                                              .data = self,
                                                              .replies_only = TRUE });
  if (dh_dispatcher_receive (self->dispatcher, body))
    soup_server_message_pause (post);
  else
    soup_server_message_set_status (post, SOUP_STATUS_NO_CONTENT, NULL);
}
