#include "diaghost/collect/dotnet/dh-dotnet-port.h"

#include <gio/gunixsocketaddress.h>
#include <glib/gstdio.h>
#include <string.h>

#include "base/dh-error.h"
#include "diaghost/collect/linux/dh-proc.h"

#define GREETING_MAGIC "ADVR_V1"
#define GREETING_SIZE 34
#define GREETING_TIMEOUT_S 5
#define COOKIE_SIZE 16
#define BACKLOG 128

struct _DhDotnetPort
{
  GSocket *listener;
  GCancellable *closing;
  GThread *thread;
  GHashTable *runtimes; /* cookie (GBytes) -> DhDotnetIpc; one pid has several runtimes if it calls exec */
  DhDotnetPortFunc on_runtime;
  gpointer user_data;
};

static GBytes *
read_cookie (GSocket *socket, GCancellable *cancellable)
{
  guint8 greeting[GREETING_SIZE];

  g_socket_set_timeout (socket, GREETING_TIMEOUT_S);
  if (!dh_dotnet_socket_receive (socket, greeting, sizeof greeting, cancellable, NULL) ||
      memcmp (greeting, GREETING_MAGIC, sizeof GREETING_MAGIC) != 0)
    return NULL;

  return g_bytes_new (greeting + sizeof GREETING_MAGIC, COOKIE_SIZE);
}

static gboolean
has_ended (gpointer cookie, gpointer ipc, gpointer user_data)
{
  return !dh_proc_is_running (dh_dotnet_ipc_get_pid (ipc));
}

static void
take_connection (DhDotnetPort *self, GSocket *socket)
{
  g_autoptr (GBytes) cookie = read_cookie (socket, self->closing);
  g_autoptr (GCredentials) peer = g_socket_get_credentials (socket, NULL);
  DhDotnetIpc *ipc;

  if (cookie == NULL || peer == NULL)
    return;

  ipc = g_hash_table_lookup (self->runtimes, cookie);
  if (ipc == NULL)
    {
      g_hash_table_foreach_remove (self->runtimes, has_ended, NULL);

      /* The greeting has a pid too, but that one is from the process's own namespace. */
      ipc = dh_dotnet_ipc_new_reversed (g_credentials_get_unix_pid (peer, NULL));
      g_hash_table_insert (self->runtimes, g_steal_pointer (&cookie), ipc);
      self->on_runtime (ipc, self->user_data);
    }

  dh_dotnet_ipc_offer_connection (ipc, socket);
}

static gpointer
accept_connections (gpointer data)
{
  DhDotnetPort *self = data;

  while (!g_cancellable_is_cancelled (self->closing))
    {
      g_autoptr (GSocket) socket = g_socket_accept (self->listener, self->closing, NULL);

      if (socket != NULL)
        take_connection (self, socket);
      else
        g_usleep (G_TIME_SPAN_MILLISECOND); /* out of descriptors, for now */
    }

  return NULL;
}

/* Others may keep the runtime for long, and its idle connection would use a descriptor up. */
static void
release_runtime (gpointer ipc)
{
  dh_dotnet_ipc_drop_connections (ipc);
  dh_dotnet_ipc_unref (ipc);
}

GSocket *
dh_dotnet_port_listen (const char *path, GError **error)
{
  g_autoptr (GSocket) listener = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new (path);

  if (listener == NULL || !g_socket_bind (listener, address, FALSE, error))
    return NULL;

  g_socket_set_listen_backlog (listener, BACKLOG);
  if ((g_chmod (path, 0600) == 0 || dh_fail_errno (error, "protect %s", path)) &&
      g_socket_listen (listener, error))
    return g_steal_pointer (&listener);
  g_unlink (path);
  return NULL;
}

DhDotnetPort *
dh_dotnet_port_new (GSocket *listener, DhDotnetPortFunc on_runtime, gpointer user_data)
{
  DhDotnetPort *self = g_new0 (DhDotnetPort, 1);

  self->listener = g_object_ref (listener);
  self->closing = g_cancellable_new ();
  self->runtimes =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, release_runtime);
  self->on_runtime = on_runtime;
  self->user_data = user_data;
  self->thread = g_thread_new ("dotnet-port", accept_connections, self);
  return self;
}

void
dh_dotnet_port_free (DhDotnetPort *self)
{
  g_cancellable_cancel (self->closing);
  g_thread_join (self->thread);
  g_hash_table_unref (self->runtimes);
  g_object_unref (self->closing);
  g_object_unref (self->listener);
  g_free (self);
}
