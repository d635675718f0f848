#include "diaghost/collect/linux/agent/dh-agent-link.h"

#include "base/dh-error.h"
#include "diaghost/agent/dh-agent-cpu.h"
#include "diaghost/collect/dh-process-list.h"
#include "diaghost/collect/linux/dh-proc.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixconnection.h>
#include <gio/gunixsocketaddress.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define RELEASE_BYTES (DH_AGENT_RING_BYTES / 16)
#define PREFETCH_BYTES 1024
#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

struct _DhAgentServer
{
  DhAgentSettings settings;
  char *name;
  GSocket *socket;
  GCancellable *stopping;
  GThread *acceptor;
  gboolean uses_cycle_counter;
  DhAgentClock first_clock;
  guint n_refused;

  GMutex lock; /* for the rest, and for the links' maps */
  GPtrArray *links;
  GQueue arrivals;
  guint32 paused_tools;
  guint64 frozen_ticks, paused_ticks;
};

struct _DhAgentLink
{
  DhAgentServer *server;
  int pid;
  gint64 start_ns;
  DhAgentRegion *region;
  guint32 tools;
  char inode_mark[32]; /* how the region shows in the process's maps */
  GThread *thread;
  gboolean is_closing;
  char *maps;
  guint64 tail;
  GByteArray *event;

  /* Until the region has been sent. */
  GSocketConnection *connection;
  int fd;
};

/* The clock */

/* Both clocks at one moment: of a few tries, the one that was interrupted least. */
static DhAgentClock
read_both_clocks (DhAgentServer *self)
{
  DhAgentClock best = { .ns_per_tick = 1 };
  guint64 best_gap = G_MAXUINT64;

  for (guint i = 0; i < 4; i++)
    {
      guint64 before = dh_read_ticks (self->uses_cycle_counter);
      gint64 now_ns = dh_monotonic_ns ();
      guint64 gap = dh_read_ticks (self->uses_cycle_counter) - before;

      if (gap < best_gap)
        {
          best_gap = gap;
          best.ticks = before + gap / 2;
          best.monotonic_ns = now_ns;
        }
    }
  return best;
}

DhAgentClock
dh_agent_server_read_clock (DhAgentServer *self)
{
  DhAgentClock now = read_both_clocks (self);

  if (self->uses_cycle_counter)
    now.ns_per_tick = (double) (now.monotonic_ns - self->first_clock.monotonic_ns) /
                      (double) (now.ticks - self->first_clock.ticks);
  now.call_ticks = self->frozen_ticks != 0 ? self->frozen_ticks : now.ticks - self->paused_ticks;
  return now;
}

/* The kernel uses the counter only if it runs steadily and alike on all processors. */
static gboolean
is_cycle_counter_steady (void)
{
  g_autofree char *source = NULL;

  return g_file_get_contents (CLOCK_SOURCE, &source, NULL, NULL) && g_str_equal (source, "tsc\n");
}

/* A link's thread */

static void
publish_state (DhAgentLink *self)
{
  DhAgentServer *server = self->server;
  gboolean is_stopped = g_cancellable_is_cancelled (server->stopping);

  DH_STORE (self->region->paused_ticks, server->paused_ticks);
  DH_STORE (self->region->frozen_ticks, server->frozen_ticks);
  DH_STORE (self->region->active, is_stopped ? 0 : self->tools & ~server->paused_tools);
  DH_STORE (self->region->stopped, is_stopped);
}

static void
keep_maps (DhAgentLink *self, char *maps)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->server->lock);

  if (maps != NULL)
    {
      g_free (self->maps);
      self->maps = maps;
    }
}

/* Holds the mutex that the kernel marks when this process dies. The list of robust mutexes that the kernel
 * walks then leads through the region, so we never unlock it: that would follow the program's pointers. */
static void
show_life (DhAgentRegion *region)
{
  pthread_mutexattr_t attributes;

  pthread_mutexattr_init (&attributes);
  pthread_mutexattr_setpshared (&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust (&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init (&region->recorder_alive, &attributes);
  pthread_mutexattr_destroy (&attributes);
  pthread_mutex_lock (&region->recorder_alive);
}

static gpointer
serve_link (gpointer data)
{
  DhAgentLink *self = data;
  DhAgentRegion *region = self->region;
  guint32 rung = 0, maps_read = 0;

  show_life (region);
  g_unix_connection_send_fd (G_UNIX_CONNECTION (self->connection), self->fd, NULL, NULL);
  g_clear_object (&self->connection);
  close (self->fd);

  while (!g_atomic_int_get (&self->is_closing))
    {
      guint32 maps_wanted;

      dh_futex_wait (&region->doorbell, rung, 1000);
      rung = DH_LOAD (region->doorbell);
      if ((maps_wanted = DH_LOAD (region->maps_wanted)) != maps_read)
        {
          keep_maps (self, dh_agent_link_read_maps (self));
          DH_STORE (region->maps_read, maps_read = maps_wanted);
          dh_futex_bump (&region->progress);
        }
      g_source_set_ready_time (self->server->settings.wakeup, 0);
    }
  return NULL;
}

/* The acceptor */

/* Sealed, since a program that shrank it would crash us. */
static gboolean
create_region (DhAgentLink *self)
{
  struct stat status;
  void *region = MAP_FAILED;

  if ((self->fd = memfd_create ("diaghost-agent", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0)
    return FALSE;
  if (ftruncate (self->fd, sizeof (DhAgentRegion)) == 0 && fstat (self->fd, &status) == 0 &&
      fcntl (self->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
    region = mmap (NULL, sizeof (DhAgentRegion), PROT_READ | PROT_WRITE, MAP_SHARED, self->fd, 0);
  if (region == MAP_FAILED)
    {
      close (self->fd);
      return FALSE;
    }

  g_snprintf (self->inode_mark, sizeof self->inode_mark, " %" G_GUINT64_FORMAT " ", (guint64) status.st_ino);
  self->region = region;
  self->region->tools = self->tools;
  self->region->uses_cycle_counter = self->server->uses_cycle_counter;
  self->region->sample_bytes = self->server->settings.sample_bytes;
  self->region->n_nodes = 1;
  return TRUE;
}

static guint32
choose_tools (DhAgentServer *self, int pid)
{
  g_autoptr (DhProcessInfo) info = NULL;

  if (self->settings.tools != self->settings.dotnet_tools)
    info = dh_process_info_new (pid);
  return info != NULL && g_str_equal (dh_process_info_find_runtime (info), "dotnet")
             ? self->settings.dotnet_tools
             : self->settings.tools;
}

static gboolean
add_link (DhAgentServer *self, GSocket *socket, int pid)
{
  g_autofree DhAgentLink *link = g_new (DhAgentLink, 1);
  g_autoptr (GMutexLocker) locker = NULL;

  *link = (DhAgentLink){ self, pid, dh_monotonic_ns (), .tools = choose_tools (self, pid) };
  if (!create_region (link))
    return FALSE;

  link->maps = dh_proc_read (pid, "maps");
  link->connection = g_socket_connection_factory_create_connection (socket);
  locker = g_mutex_locker_new (&self->lock);
  publish_state (link);
  if ((link->thread = g_thread_try_new ("agent-link", serve_link, link, NULL)) == NULL)
    {
      munmap (link->region, sizeof (DhAgentRegion));
      close (link->fd);
      g_object_unref (link->connection);
      g_free (link->maps);
      return FALSE;
    }

  link->event = g_byte_array_new ();
  g_ptr_array_add (self->links, link);
  g_queue_push_tail (&self->arrivals, g_steal_pointer (&link));
  return TRUE;
}

/* Anyone can reach an abstract socket. Another user's process is ours only if it has the name in its
 * environment, as when a server has changed its user. */
static gboolean
is_ours (DhAgentServer *self, GCredentials *peer)
{
  g_auto (GStrv) environment = NULL;

  if (g_credentials_get_unix_user (peer, NULL) == geteuid ())
    return TRUE;
  environment = dh_proc_read_environment (g_credentials_get_unix_pid (peer, NULL));
  return g_strcmp0 (g_environ_getenv (environment, DH_AGENT_SOCKET_VARIABLE), self->name) == 0;
}

static gpointer
accept_links (gpointer data)
{
  DhAgentServer *self = data;

  while (!g_cancellable_is_cancelled (self->stopping))
    {
      g_autoptr (GSocket) socket = g_socket_accept (self->socket, self->stopping, NULL);
      g_autoptr (GCredentials) peer = socket != NULL ? g_socket_get_credentials (socket, NULL) : NULL;

      if (socket == NULL && !g_cancellable_is_cancelled (self->stopping))
        g_usleep (10000); /* out of descriptors */
      if (peer != NULL && is_ours (self, peer) &&
          !add_link (self, socket, g_credentials_get_unix_pid (peer, NULL)))
        g_atomic_int_inc (&self->n_refused);
    }
  return NULL;
}

/* The server */

DhAgentServer *
dh_agent_server_new (const DhAgentSettings *settings, GError **error)
{
  g_autofree char *uuid = g_uuid_string_random ();
  g_autofree char *name = g_strconcat ("diaghost-agent-", uuid, NULL);
  g_autoptr (GSocketAddress) address =
      g_unix_socket_address_new_with_type (name, -1, G_UNIX_SOCKET_ADDRESS_ABSTRACT);
  g_autoptr (GSocket) socket = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);
  DhAgentServer *self;

  if (socket == NULL)
    return NULL;
  g_socket_set_listen_backlog (socket, SOMAXCONN);
  if (!g_socket_bind (socket, address, FALSE, error) || !g_socket_listen (socket, error))
    return NULL;

  self = g_new0 (DhAgentServer, 1);
  self->settings = *settings;
  self->name = g_steal_pointer (&name);
  self->socket = g_steal_pointer (&socket);
  self->stopping = g_cancellable_new ();
  self->uses_cycle_counter = is_cycle_counter_steady ();
  self->first_clock = read_both_clocks (self);
  self->links = g_ptr_array_new ();
  g_mutex_init (&self->lock);
  self->acceptor = g_thread_new ("agent-accept", accept_links, self);
  return self;
}

void
dh_agent_server_set_paused (DhAgentServer *self, guint32 tools)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint64 ticks = dh_read_ticks (self->uses_cycle_counter);

  if ((tools & DH_AGENT_CALLS) && self->frozen_ticks == 0)
    self->frozen_ticks = ticks - self->paused_ticks;
  else if (!(tools & DH_AGENT_CALLS) && self->frozen_ticks != 0)
    {
      self->paused_ticks = ticks - self->frozen_ticks;
      self->frozen_ticks = 0;
    }

  self->paused_tools = tools;
  for (guint i = 0; i < self->links->len; i++)
    publish_state (self->links->pdata[i]);
}

void
dh_agent_server_stop (DhAgentServer *self)
{
  g_cancellable_cancel (self->stopping);
  g_clear_pointer (&self->acceptor, g_thread_join);
  g_socket_close (self->socket, NULL);
  dh_agent_server_set_paused (self, G_MAXUINT32);
}

void
dh_agent_server_free (DhAgentServer *self)
{
  dh_agent_server_stop (self);
  g_queue_clear_full (&self->arrivals, (GDestroyNotify) dh_agent_link_free);
  g_ptr_array_unref (self->links);
  g_mutex_clear (&self->lock);
  g_object_unref (self->stopping);
  g_object_unref (self->socket);
  g_free (self->name);
  g_free (self);
}

const char *
dh_agent_server_get_name (DhAgentServer *self)
{
  return self->name;
}

DhAgentLink *
dh_agent_server_take_link (DhAgentServer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_queue_pop_head (&self->arrivals);
}

guint
dh_agent_server_take_n_refused (DhAgentServer *self)
{
  return g_atomic_int_and (&self->n_refused, 0);
}

/* Links */

void
dh_agent_link_free (DhAgentLink *self)
{
  g_mutex_lock (&self->server->lock);
  g_ptr_array_remove_fast (self->server->links, self);
  g_mutex_unlock (&self->server->lock);

  DH_STORE (self->region->stopped, TRUE);
  g_atomic_int_set (&self->is_closing, TRUE);
  dh_futex_bump (&self->region->doorbell);
  dh_futex_bump (&self->region->progress);
  g_thread_join (self->thread);

  munmap (self->region, sizeof (DhAgentRegion));
  g_byte_array_unref (self->event);
  g_free (self->maps);
  g_free (self);
}

int
dh_agent_link_get_pid (DhAgentLink *self)
{
  return self->pid;
}

gint64
dh_agent_link_get_start_ns (DhAgentLink *self)
{
  return self->start_ns;
}

guint32
dh_agent_link_get_tools (DhAgentLink *self)
{
  return self->tools;
}

DhAgentRegion *
dh_agent_link_get_region (DhAgentLink *self)
{
  return self->region;
}

char *
dh_agent_link_take_maps (DhAgentLink *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->server->lock);

  return g_steal_pointer (&self->maps);
}

char *
dh_agent_link_read_maps (DhAgentLink *self)
{
  g_autofree char *maps = dh_proc_read (dh_proc_find_living_thread (self->pid), "maps");

  return maps != NULL && strstr (maps, self->inode_mark) != NULL ? g_steal_pointer (&maps) : NULL;
}

static void
release (DhAgentLink *self)
{
  DH_STORE (self->region->tail, self->tail);
  dh_futex_bump (&self->region->progress);
}

static void
deliver (DhAgentLink *self, const DhAgentEventHeader *shared, DhAgentEventHeader header,
         DhAgentEventFunc func, gpointer user_data)
{
  if (self->event->len <= header.size)
    g_byte_array_set_size (self->event, header.size + 1);
  memcpy (self->event->data, shared, header.size);
  memcpy (self->event->data, &header, sizeof header);
  self->event->data[header.size] = '\0';
  func ((const DhAgentEventHeader *) self->event->data, user_data);
}

guint
dh_agent_link_drain (DhAgentLink *self, gboolean is_last, DhAgentEventFunc func, gpointer user_data)
{
  guint64 released = self->tail, written = DH_LOAD (self->region->head) - self->tail;
  guint64 end = self->tail + MIN (written, DH_AGENT_RING_BYTES);
  guint n_lost = 0;

  while (self->tail < end)
    {
      DhAgentEventHeader *shared = dh_agent_region_event_at (self->region, self->tail), header;
      guint64 room = DH_AGENT_RING_BYTES - self->tail % DH_AGENT_RING_BYTES;

      dh_prefetch_for_writing (dh_agent_region_event_at (self->region, self->tail + PREFETCH_BYTES));
      header.kind = DH_LOAD (shared->kind);
      header.size = DH_LOAD (shared->size);
      if (header.kind == DH_EVENT_UNCOMMITTED && !is_last)
        break;

      /* The next word that is not zero is a header, unless the program has written over the ring. */
      if (header.size == 0 || header.size % 8 != 0 || header.size > MIN (room, end - self->tail))
        {
          n_lost += n_lost == 0;
          header.size = 8;
        }
      else if (header.kind == DH_EVENT_UNCOMMITTED || header.kind >= DH_N_AGENT_EVENTS)
        n_lost++;
      else if (header.kind != DH_EVENT_PADDING)
        deliver (self, shared, header, func, user_data);

      memset (shared, 0, header.size);
      self->tail += header.size;
      if (self->tail - released >= RELEASE_BYTES)
        {
          release (self);
          released = self->tail;
        }
    }
  if (self->tail != released)
    release (self);
  return n_lost;
}
