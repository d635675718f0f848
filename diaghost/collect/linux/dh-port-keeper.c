#include "diaghost/collect/linux/dh-port-keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <unistd.h>

/* Out of the way of the numbers that scripts choose. */
#define LOWEST_INHERITED_FD 100

/* A program that closes its child's descriptors may end just before that child connects. */
#define LINGER_US (3 * G_TIME_SPAN_SECOND)

/* The keeper's descriptors. Nothing is written to the pipes: they tell when their other ends are closed. */
enum
{
  LISTENER_FD = 3,
  RECORDER_PIPE_FD,
  PROGRAM_PIPE_FD,
};

struct _DhPortKeeper
{
  int recorder_fd, program_fd;
};

static void
leave_terminal (gpointer user_data)
{
  setsid ();
}

/* Returns the end to hold, or -1. */
static int
open_pipe (int *out_watched_fd, GError **error)
{
  int ends[2] = { -1, -1 };

  g_unix_open_pipe (ends, FD_CLOEXEC, error);
  *out_watched_fd = ends[0];
  return ends[1];
}

DhPortKeeper *
dh_port_keeper_start (GSocket *listener, const char *path, GError **error)
{
  static const int targets[] = { LISTENER_FD, RECORDER_PIPE_FD, PROGRAM_PIPE_FD };
  const char *argv[] = { "/proc/self/exe", "diaghost", DH_PORT_KEEPER_COMMAND, path, NULL };
  int sources[] = { g_socket_get_fd (listener), -1, -1 };
  int recorder_fd = open_pipe (&sources[1], error);
  int program_fd = recorder_fd >= 0 ? open_pipe (&sources[2], error) : -1;
  DhPortKeeper *self = g_new (DhPortKeeper, 1);

  *self = (DhPortKeeper){ recorder_fd, fcntl (program_fd, F_DUPFD, LOWEST_INHERITED_FD) };
  if (program_fd < 0 ||
      !g_spawn_async_with_pipes_and_fds ("/", argv, NULL,
                                         G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL |
                                             G_SPAWN_STDERR_TO_DEV_NULL,
                                         leave_terminal, NULL, -1, -1, -1, sources, targets,
                                         G_N_ELEMENTS (targets), NULL, NULL, NULL, NULL, error))
    g_clear_pointer (&self, dh_port_keeper_free);

  close (program_fd);
  close (sources[1]);
  close (sources[2]);
  return self;
}

void
dh_port_keeper_free (DhPortKeeper *self)
{
  close (self->program_fd);
  close (self->recorder_fd);
  g_free (self);
}

static gboolean
wait_until_closed (int fd, int timeout_ms)
{
  int n_ready;

  while ((n_ready = poll (&(struct pollfd){ .fd = fd }, 1, timeout_ms)) < 0 && errno == EINTR)
    continue;
  return n_ready > 0;
}

static void
resume (gpointer ipc, gpointer user_data)
{
  dh_dotnet_ipc_resume (ipc, NULL, NULL);
  dh_dotnet_ipc_unref (ipc);
}

static void
on_runtime (DhDotnetIpc *ipc, gpointer resumers)
{
  g_thread_pool_push (resumers, dh_dotnet_ipc_ref (ipc), NULL);
}

static void
keep_port (GSocket *listener)
{
  GThreadPool *resumers = g_thread_pool_new (resume, NULL, -1, FALSE, NULL);
  DhDotnetPort *port = dh_dotnet_port_new (listener, on_runtime, resumers);

  wait_until_closed (PROGRAM_PIPE_FD, -1);
  g_usleep (LINGER_US);
  dh_dotnet_port_free (port);
  g_thread_pool_free (resumers, FALSE, TRUE);
}

gboolean
dh_port_keeper_run (const char *path)
{
  g_autoptr (GSocket) listener = g_socket_new_from_fd (LISTENER_FD, NULL);

  if (listener == NULL)
    return FALSE;

  wait_until_closed (RECORDER_PIPE_FD, -1);
  if (!wait_until_closed (PROGRAM_PIPE_FD, 0))
    keep_port (listener);
  unlink (path);
  return TRUE;
}
