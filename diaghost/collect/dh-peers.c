#include "diaghost/collect/dh-peers.h"

#include "base/dh-error.h"

#include <stdatomic.h>

#define MAX_BACKLOG_BYTES ((gsize) 256 << 20)
#define MESSAGE_OVERHEAD_BYTES 256
#define GONE "gone"                       /* the kind of the message that follows a peer's last */
#define PATIENCE_US (10 * G_USEC_PER_SEC) /* at the end, for a listener that takes nothing */

/* Each peer has a thread for either direction. On the main context, jsonrpc-glib would read at a priority so
 * low that a busy recorder never heard `stop`. */
typedef struct
{
  DhPeers *peers;
  DhChannel *channel;
  GThread *reader;
  GAsyncQueue *inbox;  /* DhMessage */
  GSource *mail;       /* ready when the inbox has any */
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
  DhMessage *started;
};

static gsize
measure (const DhMessage *message)
{
  return g_variant_get_size (message->body) + MESSAGE_OVERHEAD_BYTES;
}

static void
write_message (gpointer data, gpointer user_data)
{
  g_autoptr (DhMessage) message = data;
  Peer *peer = user_data;

  dh_channel_send (peer->channel, message->kind, message->body, NULL);
  peer->backlog_bytes -= measure (message);
}

static void
peer_send (Peer *peer, const DhMessage *message)
{
  peer->backlog_bytes += measure (message);
  g_thread_pool_push (peer->writer, dh_message_new (message->kind, message->body), NULL);
}

static gpointer
read_messages (gpointer data)
{
  Peer *peer = data;
  DhMessage *message;

  do
    {
      message = dh_channel_receive (peer->channel, NULL, NULL);
      g_async_queue_push (peer->inbox, message ?: dh_message_new (GONE, NULL));
      g_source_set_ready_time (peer->mail, 0);
    }
  while (message != NULL);
  return NULL;
}

static void
peer_free (Peer *peer)
{
  dh_channel_shut_down (peer->channel);
  g_thread_join (peer->reader);
  g_thread_pool_free (peer->writer, FALSE, TRUE);
  g_source_destroy (peer->mail);
  g_source_unref (peer->mail);
  g_async_queue_unref (peer->inbox);
  dh_channel_free (peer->channel);
  g_free (peer);
}

static void
answer_call (Peer *peer, GVariant *call)
{
  g_autoptr (GVariant) params = g_variant_lookup_value (call, "params", G_VARIANT_TYPE_VARDICT);
  g_autoptr (GVariant) result = NULL;
  g_autoptr (DhMessage) answer = NULL;
  g_autoptr (GError) error = NULL;
  const char *name = "";

  g_variant_lookup (call, "name", "&s", &name);
  if (params == NULL)
    params = g_variant_ref_sink (g_variant_new ("a{sv}", NULL));
  result = peer->peers->funcs.call (peer->peers->user_data, name, params, &error);
  if (result != NULL && g_variant_get_size (g_variant_take_ref (result)) > DH_MAX_MESSAGE_BYTES)
    dh_fail (&error, DH_ERROR_TOO_LARGE, "The answer to '%s' is over 16 MiB, which a recorder cannot send",
             name);
  answer = error == NULL ? dh_message_new ("result", result) : dh_message_new_for_error (error);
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

static gboolean
on_mail (GSource *source, GSourceFunc unused, gpointer user_data)
{
  Peer *peer = user_data;

  g_source_set_ready_time (source, -1);
  for (;;)
    {
      g_autoptr (DhMessage) message = g_async_queue_try_pop (peer->inbox);

      if (message == NULL)
        return G_SOURCE_CONTINUE;
      if (g_str_equal (message->kind, GONE))
        break;
      if (g_str_equal (message->kind, "call"))
        answer_call (peer, message->body);
      else if (g_str_equal (message->kind, "listen"))
        add_listener (peer);
      else if (g_str_equal (message->kind, "stop"))
        peer->peers->funcs.stop (peer->peers->user_data);
    }
  remove_peer (peer);
  return G_SOURCE_REMOVE;
}

/* Takes the channel. */
static void
add_peer (DhPeers *self, DhChannel *channel, gboolean is_spawner)
{
  static GSourceFuncs mail_funcs = { .dispatch = on_mail };
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Peer *peer = g_new0 (Peer, 1);

  peer->peers = self;
  peer->channel = channel;
  peer->is_spawner = peer->listens = is_spawner;
  peer->inbox = g_async_queue_new_full ((GDestroyNotify) dh_message_free);
  peer->mail = g_source_new (&mail_funcs, sizeof (GSource));
  g_source_set_callback (peer->mail, NULL, peer, NULL);
  g_source_attach (peer->mail, NULL);
  peer->writer = g_thread_pool_new (write_message, peer, 1, FALSE, NULL);
  peer->reader = g_thread_new ("peer", read_messages, peer);
  g_ptr_array_add (self->list, peer);
}

static gboolean
on_connection (GSocket *listener, GIOCondition condition, gpointer user_data)
{
  g_autoptr (GSocket) socket = g_socket_accept (listener, NULL, NULL);

  if (socket != NULL && dh_channel_is_peer (socket, geteuid ()))
    add_peer (user_data, dh_channel_new (socket), FALSE);
  return G_SOURCE_CONTINUE;
}

DhPeers *
dh_peers_new (DhChannel *spawner, const DhPeersFuncs *funcs, gpointer user_data)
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
  self->acceptor = g_socket_create_source (listener, G_IO_IN, NULL);
  g_source_set_callback (self->acceptor, G_SOURCE_FUNC (on_connection), self, NULL);
  g_source_attach (self->acceptor, NULL);
  return TRUE;
}

static gboolean
send_to_listeners (DhPeers *self, const DhMessage *message, gboolean may_drop)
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
  g_autoptr (DhMessage) message = dh_message_new (kind, body);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (g_str_equal (kind, "started"))
    self->started = dh_message_new (kind, message->body);
  return send_to_listeners (self, message, g_str_equal (kind, "output") || g_str_equal (kind, "changed"));
}

void
dh_peers_announce_error (DhPeers *self, const GError *error)
{
  g_autoptr (DhMessage) message = dh_message_new_for_error (error);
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
  g_clear_pointer (&self->started, dh_message_free);
  g_mutex_clear (&self->lock);
  g_free (self);
}
