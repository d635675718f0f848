#include <fcntl.h>
#include <glib-unix.h>
#include <unistd.h>

#include "diaghost/cli/dh-cli.h"
#include "diaghost/session/dh-session-folder.h"
#include "protocol/dh-framing.h"

/* A script may send its requests and close the input at once. */
#define GRACE_AT_END_OF_INPUT_MS 10000

extern const DhCommand dh_command_serve;

typedef struct
{
  FILE *input;
  DhHost *host;
  DhFrameWriter *writer;
  DhDispatcher *dispatcher;
  GMainLoop *loop;
  const char *to_open;
  int status;
} Server;

static gboolean
quit (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_REMOVE;
}

/* For editors that cannot send requests of ours. A folder of sessions stands for its newest. */
static void
open_at_start (DhHost *host, const char *given)
{
  g_autofree char *path = g_canonicalize_filename (given, dh_host_get_root (host));
  g_autoptr (GPtrArray) sessions = dh_session_folder_list (path);
  g_autoptr (GError) error = NULL;
  g_autoptr (DhSession) session =
      dh_session_open (sessions->len > 0 ? ((DhSessionEntry *) sessions->pdata[0])->path : path,
                       dh_host_get_sources (host), NULL, &error);

  if (session != NULL)
    dh_host_add_session (host, session);
  else
    dh_cli_fail (error);
}

/* On a thread of its own, since it waits for input and for recordings to stop while the main context runs. */
static gpointer
serve (gpointer data)
{
  Server *self = data;
  gboolean exited = FALSE;

  while (!exited)
    {
      g_autoptr (GError) error = NULL;
      g_autoptr (GBytes) body = dh_framing_read (self->input, &error);

      if (body == NULL && error == NULL)
        break;
      if (body != NULL)
        dh_dispatcher_receive (self->dispatcher, body);
      else
        dh_dispatcher_refuse (self->dispatcher, error);
      if (self->to_open != NULL && dh_dispatcher_is_serving (self->dispatcher))
        open_at_start (self->host, g_steal_pointer (&self->to_open));
      exited = dh_dispatcher_has_exited (self->dispatcher, &self->status);
    }
  dh_frame_writer_stop_waiting (self->writer);
  dh_dispatcher_drain (self->dispatcher, exited ? 0 : GRACE_AT_END_OF_INPUT_MS);
  dh_host_shut_down (self->host);
  dh_host_disconnect (self->host, self->dispatcher);
  dh_frame_writer_flush (self->writer);
  g_idle_add (quit, self->loop);
  return NULL;
}

static int
run (int argc, char **argv)
{
  gboolean stdio = FALSE;
  g_autofree char *to_open = NULL;
  const GOptionEntry entries[] = {
    { "open", 0, 0, G_OPTION_ARG_FILENAME, &to_open,
      "Start with this session or trace, or with the newest in a folder of sessions", "PATH" },
    { "stdio", 0, 0, G_OPTION_ARG_NONE, &stdio,
      "Speak on standard input and output, as always; some clients pass it" },
    { NULL },
  };
  g_autoptr (DhHost) host = NULL;
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  Server self = { .loop = loop };
  GThread *thread;
  int nothing;

  if (!dh_cli_parse (&dh_command_serve, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc > 1)
    return dh_cli_fail_usage (&dh_command_serve, "serve takes no arguments");

  /* The protocol moves to descriptors of its own, where no library and no child can read or garble it. */
  self.input = fdopen (fcntl (STDIN_FILENO, F_DUPFD_CLOEXEC, 3), "r");
  self.writer = dh_frame_writer_new (fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  nothing = open ("/dev/null", O_RDONLY | O_CLOEXEC);
  if (self.input == NULL || dup2 (nothing, STDIN_FILENO) < 0 || dup2 (STDERR_FILENO, STDOUT_FILENO) < 0)
    return dh_cli_fail_usage (&dh_command_serve, "serve needs its three standard streams");
  close (nothing);
  signal (SIGPIPE, SIG_IGN);

  self.to_open = to_open;
  self.host = host = dh_host_new ();
  self.dispatcher = dh_host_connect (host, dh_frame_writer_send, self.writer, TRUE);
  thread = g_thread_new ("reader", serve, &self);
  g_main_loop_run (loop);
  g_thread_join (thread);
  fclose (self.input);
  return self.status;
}

const DhCommand dh_command_serve = { "serve", NULL,
                                     "Serve an editor, as a language server on standard input and output",
                                     run };
