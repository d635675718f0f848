#include "diaghost/collect/dh-recorder-link.h"

#include "base/dh-error.h"
#include "diaghost/session/dh-session-folder.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOCK_PATIENCE_MS 2000

void
dh_recorder_link_free (DhRecorderLink *self)
{
  dh_channel_free (self->channel);
  g_clear_object (&self->process);
  g_free (self->folder);
  g_free (self);
}

/* Takes the channel if it succeeds. */
static DhRecorderLink *
await_start (DhChannel **channel, GCancellable *cancellable, GError **error)
{
  g_autoptr (DhMessage) message = dh_channel_receive (*channel, cancellable, error);
  DhRecorderLink *self;

  if (message == NULL || dh_message_propagate_error (message, error))
    return NULL;

  self = g_new0 (DhRecorderLink, 1);
  self->channel = g_steal_pointer (channel);
  g_variant_lookup (message->body, "folder", "^ay", &self->folder);
  g_variant_lookup (message->body, "pid", "i", &self->pid);
  return self;
}

static void
leave_terminal (gpointer user_data)
{
  setsid ();
}

/* Spawning resets these signals, which would undo nohup and a shell's `&`. */
static const int reset_signals[] = { SIGHUP, SIGINT, SIGTERM };

static void
restore_signals (gpointer actions)
{
  for (gsize i = 0; i < G_N_ELEMENTS (reset_signals); i++)
    sigaction (reset_signals[i], (struct sigaction *) actions + i, NULL);
}

/* Takes the descriptor. */
static GSubprocess *
spawn_process (const DhRecordRequest *request, int fd, GError **error)
{
  GSubprocessFlags silent =
      G_SUBPROCESS_FLAGS_STDOUT_SILENCE | (request->detached ? G_SUBPROCESS_FLAGS_STDERR_SILENCE : 0);
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (
      request->inherits_streams ? G_SUBPROCESS_FLAGS_STDIN_INHERIT | G_SUBPROCESS_FLAGS_INHERIT_FDS : silent);
  g_autofree char *own_path = g_file_read_link ("/proc/self/exe", NULL);
  g_autofree char *number = g_strdup_printf ("%d", fd);
  struct sigaction actions[G_N_ELEMENTS (reset_signals)];

  for (gsize i = 0; i < G_N_ELEMENTS (reset_signals); i++)
    sigaction (reset_signals[i], NULL, &actions[i]);
  g_subprocess_launcher_set_child_setup (
      launcher, request->inherits_streams ? restore_signals : leave_terminal, actions, NULL);
  g_subprocess_launcher_take_fd (launcher, fd, fd);

  /* The path gives the process its name; the link still works after an upgrade has replaced the file. */
  return g_subprocess_launcher_spawn (
      launcher, error, own_path != NULL && access (own_path, X_OK) == 0 ? own_path : "/proc/self/exe",
      "recorder", number, NULL);
}

DhRecorderLink *
dh_recorder_spawn (const DhRecordRequest *request, GCancellable *cancellable, GError **error)
{
  g_autoptr (DhChannel) channel = NULL;
  g_autoptr (GSubprocess) process = NULL;
  int ends[2];

  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    {
      dh_fail_errno (error, "create a socket for the recorder");
      return NULL;
    }

  channel = dh_channel_new_for_fd (ends[0]);
  if ((process = spawn_process (request, ends[1], error)) == NULL ||
      !dh_channel_send (channel, "start", dh_record_request_to_variant (request), error))
    return NULL;

  DhRecorderLink *self = await_start (&channel, cancellable, error);

  /* Nobody would know of a detached recording whose start was cancelled. */
  if (self == NULL)
    dh_channel_send (channel, "stop", NULL, NULL);
  else
    self->process = g_steal_pointer (&process);
  return self;
}

DhRecorderLink *
dh_recorder_connect (const char *folder, GError **error)
{
  g_autoptr (DhChannel) channel = dh_channel_connect (folder, error);

  return channel != NULL && dh_channel_send (channel, "listen", NULL, error)
             ? await_start (&channel, NULL, error)
             : NULL;
}

void
dh_recorder_link_stop (DhRecorderLink *self)
{
  dh_channel_send (self->channel, "stop", NULL, NULL);
}

void
dh_ending_free (DhEnding *self)
{
  g_free (self->message);
  g_free (self);
}

static DhEnding *
read_ending (GVariant *body)
{
  DhEnding *ending = g_new0 (DhEnding, 1);
  const char *reason = "failed";

  ending->exit_code = -1;
  g_variant_lookup (body, "reason", "&s", &reason);
  g_variant_lookup (body, "exitCode", "i", &ending->exit_code);
  g_variant_lookup (body, "wasSignalled", "b", &ending->was_signalled);
  g_variant_lookup (body, "message", "s", &ending->message);
  ending->reason = g_intern_string (reason);
  return ending;
}

/* The channel has ended without a last word. A recorder gives up on a listener that does not read, so only
 * the folder can say whether it was killed. */
static DhEnding *
deduce_ending (DhRecorderLink *self)
{
  g_autoptr (JsonObject) manifest = NULL;
  DhEnding *ending = g_new0 (DhEnding, 1);

  /* A dying process may close its socket before its lock. */
  for (guint i = 0; i < LOCK_PATIENCE_MS && dh_session_folder_is_recording (self->folder); i++)
    g_usleep (1000);

  manifest = dh_manifest_read (self->folder, NULL);
  if (manifest != NULL && !dh_manifest_says_recording (manifest))
    {
      double exit_code = dh_manifest_get_number (manifest, "exitCode", -1);

      ending->exit_code = (int) CLAMP (exit_code, -1, 255);
      ending->reason = exit_code >= 0 ? "exited" : "requested";
    }
  else
    *ending = (DhEnding){
      "failed", -1, .message = g_strdup ("The recorder was killed: the session has what it had saved by then")
    };
  return ending;
}

DhEnding *
dh_recorder_link_follow (DhRecorderLink *self, DhMessageFunc func, gpointer user_data,
                         GCancellable *cancellable)
{
  for (;;)
    {
      g_autoptr (DhMessage) message = dh_channel_receive (self->channel, cancellable, NULL);

      if (message == NULL)
        return g_cancellable_is_cancelled (cancellable) ? NULL : deduce_ending (self);
      if (g_str_equal (message->kind, "stopped"))
        return read_ending (message->body);
      if (func != NULL)
        func (message, user_data);
    }
}
