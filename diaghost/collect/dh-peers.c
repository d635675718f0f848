#include "diaghost/collect/dh-peers.h"

#include <stdatomic.h>

#define MAX_BACKLOG_BYTES ((gsize) 256 << 20)
#define PATIENCE_US (10 * G_USEC_PER_SEC) /* at the end, for a listener that takes nothing */

typedef struct
{
  DhPeers *peers;
  GSocketConnection *channel;
  GSource *source;
  GByteArray *received;
  GThreadPool *writer; /* of one thread, so that messages keep their order */
  atomic_size_t backlog_bytes;
  gboolean is_spawner, listens;
} Peer;

struct _DhPeers
{
  DhPeersFuncs funcs;
  gpointer user_data;
  GSource *acceptor;
  GMutex lock; /* for the list, `listens` and `started` */
  GPtrArray *list;
  GBytes *started;
};

static void
write_message (gpointer data, gpointer user_data)
{
  g_autoptr (GBytes) message = data;
  Peer *peer = user_data;

  dh_channel_write (peer->channel, message, NULL);
  peer->backlog_bytes -= g_bytes_get_size (message);
}

static void
peer_send (Peer *peer, GBytes *message)
{
  peer->backlog_bytes += g_bytes_get_size (message);
  g_thread_pool_push (peer->writer, g_bytes_ref (message), NULL);
}

static void
peer_free (Peer *peer)
{
  g_source_destroy (peer->source);
  g_source_unref (peer->source);
  g_socket_shutdown (g_socket_connection_get_socket (peer->channel), TRUE, TRUE, NULL);
  g_thread_pool_free (peer->writer, FALSE, TRUE);
  g_object_unref (peer->channel);
  g_byte_array_unref (peer->received);
  g_free (peer);
}

static void
answer_call (Peer *peer, GVariant *call)
{
  g_autoptr (GVariant) params = g_variant_lookup_value (call, "params", G_VARIANT_TYPE_VARDICT);
  g_autoptr (GVariant) result = NULL;
  g_autoptr (GBytes) answer = NULL;
  g_autoptr (GError) error = NULL;
  const char *name = "";

  g_variant_lookup (call, "name", "&s", &name);
  if (params == NULL)
    params = g_variant_ref_sink (g_variant_new ("a{sv}", NULL));
  result = peer->peers->funcs.call (peer->peers->user_data, name, params, &error);
  answer = result != NULL ? dh_message_encode ("result", g_variant_take_ref (result))
                          : dh_message_encode_error (error);
  peer_send (peer, answer);
}

static void
add_listener (Peer *peer)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&peer->peers->lock);

  if (!peer->listens && peer->peers->started != NULL)
    peer_send (peer, peer->peers->started);
  peer->listens = TRUE;
}

static void
remove_peer (Peer *peer)
{
  DhPeers *self = peer->peers;

  if (peer->is_spawner)
    self->funcs.spawner_gone (self->user_data);
  g_mutex_lock (&self->lock);
  g_ptr_array_remove (self->list, peer);
  g_mutex_unlock (&self->lock);
  peer_free (peer);
}

static void
act_on (Peer *peer, DhMessage *taken)
{
  g_autoptr (DhMessage) message = taken;

  if (g_str_equal (message->kind, "call"))
    answer_call (peer, message->body);
  else if (g_str_equal (message->kind, "listen"))
    add_listener (peer);
  else if (g_str_equal (message->kind, "stop"))
    peer->peers->funcs.stop (peer->peers->user_data);
}

/* It reads only what has come, since a peer may be stopped in the middle of a message. */
static gboolean
on_readable (GSocket *socket, GIOCondition condition, gpointer user_data)
{
  Peer *peer = user_data;
  char chunk[4096];
  gssize n_read = g_socket_receive (socket, chunk, sizeof chunk, NULL, NULL);
  gboolean is_garbled = FALSE;
  DhMessage *message;

  if (n_read > 0)
    g_byte_array_append (peer->received, (const guint8 *) chunk, n_read);
  while ((message = dh_message_take (peer->received, &is_garbled)) != NULL)
    act_on (peer, message);
  if (n_read > 0 && !is_garbled)
    return G_SOURCE_CONTINUE;

  remove_peer (peer);
  return G_SOURCE_REMOVE;
}

static GSource *
watch_socket (GSocket *socket, GSocketSourceFunc func, gpointer user_data)
{
  GSource *source = g_socket_create_source (socket, G_IO_IN, NULL);

  g_source_set_callback (source, G_SOURCE_FUNC (func), user_data, NULL);
  g_source_attach (source, NULL);
  return source;
}

static void
add_peer (DhPeers *self, GSocketConnection *channel, gboolean is_spawner)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Peer *peer = g_new0 (Peer, 1);

  peer->peers = self;
  peer->channel = g_object_ref (channel);
  peer->received = g_byte_array_new ();
  peer->is_spawner = peer->listens = is_spawner;
  peer->writer = g_thread_pool_new (write_message, peer, 1, FALSE, NULL);
  peer->source = watch_socket (g_socket_connection_get_socket (channel), on_readable, peer);
  g_ptr_array_add (self->list, peer);
}

static gboolean
on_connection (GSocket *listener, GIOCondition condition, gpointer user_data)
{
  g_autoptr (GSocket) socket = g_socket_accept (listener, NULL, NULL);
  g_autoptr (GSocketConnection) channel = NULL;

  if (socket != NULL && dh_channel_is_peer (socket, geteuid ()))
    {
      channel = g_socket_connection_factory_create_connection (socket);
      add_peer (user_data, channel, FALSE);
    }
  return G_SOURCE_CONTINUE;
}

DhPeers *
dh_peers_new (GSocketConnection *spawner, const DhPeersFuncs *funcs, gpointer user_data)
{
  DhPeers *self = g_new0 (DhPeers, 1);

  self->funcs = *funcs;
  self->user_data = user_data;
  self->list = g_ptr_array_new ();
  g_mutex_init (&self->lock);
  add_peer (self, spawner, TRUE);
  return self;
}

gboolean
dh_peers_accept (DhPeers *self, const char *folder, GError **error)
{
  g_autoptr (GSocket) listener = dh_channel_listen (folder, error);

  if (listener == NULL)
    return FALSE;
  g_socket_set_blocking (listener, FALSE);
  self->acceptor = watch_socket (listener, on_connection, self);
  return TRUE;
}

static gboolean
send_to_listeners (DhPeers *self, GBytes *message, gboolean may_drop)
{
  gboolean reached_all = TRUE;

  for (guint i = 0; i < self->list->len; i++)
    {
      Peer *peer = self->list->pdata[i];

      if (peer->listens && may_drop && peer->backlog_bytes > MAX_BACKLOG_BYTES)
        reached_all = FALSE;
      else if (peer->listens)
        peer_send (peer, message);
    }
  return reached_all;
}

gboolean
dh_peers_announce (DhPeers *self, const char *kind, GVariant *body)
{
  g_autoptr (GBytes) message = dh_message_encode (kind, body);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (g_str_equal (kind, "started"))
    self->started = g_bytes_ref (message);
  return send_to_listeners (self, message, g_str_equal (kind, "output") || g_str_equal (kind, "changed"));
}

void
dh_peers_announce_error (DhPeers *self, const GError *error)
{
  g_autoptr (GBytes) message = dh_message_encode_error (error);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  send_to_listeners (self, message, FALSE);
}

/* The spawner would take a missing end for a crash, and nothing but the spawner waits for this process. */
static void
wait_while_taking (Peer *peer)
{
  gint64 progress_us = g_get_monotonic_time ();
  gsize before = peer->backlog_bytes;

  while (peer->backlog_bytes > 0 && (peer->is_spawner || g_get_monotonic_time () - progress_us < PATIENCE_US))
    {
      g_usleep (CLAMP (g_get_monotonic_time () - progress_us, 200, 50000));
      if (peer->backlog_bytes != before)
        progress_us = g_get_monotonic_time ();
      before = peer->backlog_bytes;
    }
}

void
dh_peers_free (DhPeers *self)
{
  if (self->acceptor != NULL)
    {
      g_source_destroy (self->acceptor);
      g_source_unref (self->acceptor);
    }
  for (guint i = 0; i < self->list->len; i++)
    {
      wait_while_taking (self->list->pdata[i]);
      peer_free (self->list->pdata[i]);
    }
  g_ptr_array_unref (self->list);
  g_clear_pointer (&self->started, g_bytes_unref);
  g_mutex_clear (&self->lock);
  g_free (self);
}
