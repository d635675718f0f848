#include "diaghost/collect/linux/dh-heap-capture.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "diaghost/collect/dotnet/dh-dotnet-ipc.h"
#include "diaghost/collect/linux/dh-dotnet-process.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/heap/dh-heap-events.h"
#include "diaghost/import/dotnet/dh-nettrace-reader.h"

#define CHUNK_SIZE (1 << 20)
#define BUFFER_GROWTH 4

/* A program that was launched a moment ago has no runtime yet. */
#define START_UP_US (10 * G_USEC_PER_SEC)
#define START_UP_POLL_US 50000

typedef struct
{
  DhDotnetIpc *ipc;
  guint64 id;
  GSocket *stream;
  GError *stop_error;
} Session;

static void
clear_results (DhHeapCapture *self)
{
  g_clear_pointer (&self->census, dh_heap_graph_free);
  g_clear_pointer (&self->names, g_key_file_unref);
}

void
dh_heap_capture_clear (DhHeapCapture *self)
{
  clear_results (self);
  g_clear_pointer (&self->pids, g_array_unref);
}

static gboolean
wait_for_start_up (int pid, gint64 start_us)
{
  if (g_get_monotonic_time () - start_us > START_UP_US || !dh_proc_is_running (pid))
    return FALSE;
  g_usleep (START_UP_POLL_US);
  return TRUE;
}

/* The name of the program that the runtime runs, or NULL while it starts. Until it calls Main, its command
 * line is only the executable. Old runtimes tell neither. */
static char *
dup_entry_assembly (DhDotnetIpc *ipc)
{
  g_autofree char *link = g_strdup_printf ("/proc/%d/exe", dh_dotnet_ipc_get_pid (ipc));
  g_autofree char *executable = g_file_read_link (link, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (DhDotnetInfo) info = dh_dotnet_ipc_get_info (ipc, NULL, &error);

  if (info == NULL)
    return g_error_matches (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED) ? g_strdup ("") : NULL;
  if (g_strcmp0 (info->command_line, executable) == 0)
    return NULL;
  return g_strdup (info->entry_assembly != NULL ? info->entry_assembly : "");
}

/* Under `dotnet run` or `dotnet test`, the heap of interest is a child's. */
static DhDotnetIpc *
find_runtime (DhHeapCapture *self, gboolean may_be_nameless, GError **error)
{
  static const char *const tools[] = { "dotnet", "dotnet-watch",   "MSBuild", "VBCSCompiler",
                                       "csc",    "vstest.console", NULL };

  for (guint i = 0; i < self->pids->len; i++)
    {
      g_autoptr (DhDotnetIpc) ipc = NULL;
      g_autofree char *name = NULL;

      self->pid = g_array_index (self->pids, int, i);
      if (!dh_dotnet_process_detect (self->pid))
        continue;
      if ((ipc = dh_dotnet_ipc_new_for_pid (self->pid, error)) == NULL)
        return NULL;
      name = dup_entry_assembly (ipc);
      if (name != NULL ? !g_strv_contains (tools, name) : may_be_nameless)
        return g_steal_pointer (&ipc);
    }
  dh_fail (error, DH_ERROR_NO_SUCH_PROCESS,
           "The .NET program has ended or is still being built; ask again while it runs");
  return NULL;
}

/* A runtime that is asked for its heap while it starts can crash. One that a native program embeds has no
 * Main, and counts as started once the time is up. */
static DhDotnetIpc *
connect_to_runtime (DhHeapCapture *self, GError **error)
{
  gint64 start_us = g_get_monotonic_time ();
  DhDotnetIpc *ipc;

  while ((ipc = find_runtime (self, FALSE, NULL)) == NULL &&
         wait_for_start_up (g_array_index (self->pids, int, 0), start_us))
    continue;
  return ipc != NULL ? ipc : find_runtime (self, TRUE, error);
}

static GOutputStream *
create_private_file (const char *path, GError **error)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);

  g_unlink (path);
  return G_OUTPUT_STREAM (g_file_create (file, G_FILE_CREATE_PRIVATE, NULL, error));
}

/* The runtime walks its heap while it starts the session, and takes commands in turn. So this ends the stream
 * after the last object, even if the event that says so was dropped. */
static gpointer
stop_session (gpointer data)
{
  Session *session = data;

  if (!dh_dotnet_ipc_stop_session (session->ipc, session->id, NULL, &session->stop_error))
    g_socket_shutdown (session->stream, TRUE, TRUE, NULL);
  return NULL;
}

static gboolean
receive_stream (GSocket *stream, DhHeapEvents *events, GOutputStream *file, GError **error)
{
  g_autofree char *chunk = g_malloc (CHUNK_SIZE);
  gssize len;

  while ((len = g_socket_receive (stream, chunk, CHUNK_SIZE, NULL, error)) > 0)
    if (!dh_heap_events_feed (events, (guint8 *) chunk, len, error) ||
        (file != NULL && !g_output_stream_write_all (file, chunk, len, NULL, NULL, error)))
      return FALSE;
  return len == 0 && (file == NULL || g_output_stream_close (file, NULL, error));
}

static gboolean
run_session (DhHeapCapture *self, DhDotnetIpc *ipc, DhHeapEvents *events, GError **error)
{
  const DhDotnetProvider provider = { DH_PROVIDER_RUNTIME, DH_HEAP_SNAPSHOT_KEYWORDS, 5, NULL };
  const DhEventPipeConfig config = { &provider, 1, self->buffer_mb, .rundown = TRUE };
  g_autoptr (GOutputStream) file = NULL;
  Session session = { ipc };
  GThread *stopper;
  gboolean ok;

  if ((self->path != NULL && (file = create_private_file (self->path, error)) == NULL) ||
      (session.stream = dh_dotnet_ipc_start_session (ipc, &config, &session.id, NULL, error)) == NULL)
    return FALSE;

  stopper = g_thread_new ("heap-stop", stop_session, &session);
  ok = receive_stream (session.stream, events, file, error);
  g_socket_shutdown (session.stream, TRUE, TRUE, NULL);
  g_thread_join (stopper);
  g_object_unref (session.stream);

  if (ok && session.stop_error != NULL)
    {
      g_propagate_prefixed_error (error, session.stop_error, "The heap snapshot did not finish: ");
      return FALSE;
    }
  g_clear_error (&session.stop_error);
  return ok;
}

/* The runtime describes each type once, and forgets that it did only when a session without type events
 * starts. */
static gboolean
reset_type_events (DhDotnetIpc *ipc, GError **error)
{
  const DhDotnetProvider provider = { DH_PROVIDER_RUNTIME, 1, 1, NULL };
  guint64 id;
  g_autoptr (GSocket) stream =
      dh_dotnet_ipc_start_session (ipc, &(DhEventPipeConfig){ &provider, 1, 1 }, &id, NULL, error);

  return stream != NULL && dh_dotnet_ipc_stop_session (ipc, id, NULL, error);
}

static gboolean
try_snapshot (DhHeapCapture *self, DhDotnetIpc *ipc, GError **error)
{
  g_autoptr (DhHeapEvents) events = dh_heap_events_new (DH_HEAP_CENSUS, 0);
  g_autofree char *root = g_strdup_printf ("/proc/%d/root", self->pid);

  clear_results (self);
  self->n_attempts++;
  if (!reset_type_events (ipc, error) || !run_session (self, ipc, events, error) ||
      !dh_heap_events_end (events, error))
    return FALSE;
  self->pause_ns = dh_heap_events_get_pause_ns (events);
  self->names = dh_heap_events_find_names (events, root);
  self->census = dh_heap_events_build (events, self->names, error);
  return self->census != NULL;
}

gboolean
dh_heap_capture_snapshot (DhHeapCapture *self, GError **error)
{
  g_autoptr (DhDotnetIpc) ipc = connect_to_runtime (self, error);
  gint64 start_us = g_get_monotonic_time ();

  while (ipc != NULL)
    {
      g_autoptr (GError) failure = NULL;

      if (try_snapshot (self, ipc, &failure))
        return TRUE;
      if (self->path != NULL)
        g_unlink (self->path);

      if (g_error_matches (failure, DH_ERROR, DH_ERROR_NOT_FOUND) && wait_for_start_up (self->pid, start_us))
        continue;
      if (!g_error_matches (failure, DH_ERROR, DH_ERROR_TRUNCATED) || !dh_proc_is_running (self->pid))
        {
          g_propagate_error (error, g_steal_pointer (&failure));
          break;
        }
      if (self->buffer_mb >= self->max_buffer_mb)
        return dh_fail (error, DH_ERROR_TOO_LARGE,
                        "The heap snapshot is incomplete, because it does not fit a buffer of %u MB; raise "
                        "maxBufferMb, or take a full dump instead",
                        self->buffer_mb);
      self->buffer_mb = MIN (self->buffer_mb * BUFFER_GROWTH, self->max_buffer_mb);
    }
  return FALSE;
}

/* Whether the process is our user's, and sees the same folder as we do. */
static gboolean
can_write_beside (int pid, const char *path)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *its_folder = g_strdup_printf ("/proc/%d/root%s", pid, folder);
  g_autofree char *process = g_strdup_printf ("/proc/%d", pid);
  GStatBuf ours, its, owner;

  /* The runtime takes % for the start of a placeholder, and quotes the path on a command line. */
  return strpbrk (path, "%\"") == NULL && g_stat (folder, &ours) == 0 && g_stat (its_folder, &its) == 0 &&
         g_stat (process, &owner) == 0 && ours.st_dev == its.st_dev && ours.st_ino == its.st_ino &&
         owner.st_uid == ours.st_uid;
}

/* The source is in another user's hands, so it must not turn out to be a link or a pipe. */
static gboolean
copy_dump (const char *source, const char *path, GError **error)
{
  int fd = open (source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  g_autoptr (GInputStream) input = fd >= 0 ? g_unix_input_stream_new (fd, TRUE) : NULL;
  g_autoptr (GOutputStream) output = NULL;
  struct stat status;

  if (fd < 0 || fstat (fd, &status) != 0)
    return dh_fail_errno (error, "read the dump at %s", source);
  if (!S_ISREG (status.st_mode))
    return dh_fail (error, DH_ERROR_IO, "The dump at %s was replaced by something else; take it again",
                    source);
  return (output = create_private_file (path, error)) != NULL &&
         g_output_stream_splice (output, input, G_OUTPUT_STREAM_SPLICE_CLOSE_TARGET, NULL, error) >= 0;
}

gboolean
dh_heap_capture_dump (DhHeapCapture *self, GError **error)
{
  g_autoptr (DhDotnetIpc) ipc = connect_to_runtime (self, error);
  g_autofree char *unique = g_uuid_string_random ();
  g_autofree char *its_path = g_strdup_printf ("/tmp/diaghost-%s.dmp", unique);
  g_autofree char *our_path = g_strdup_printf ("/proc/%d/root%s", self->pid, its_path);
  gboolean is_direct = can_write_beside (self->pid, self->path);
  gboolean ok =
      ipc != NULL &&
      dh_dotnet_ipc_write_dump (ipc, is_direct ? self->path : its_path, DH_DOTNET_DUMP_FULL, NULL, error) &&
      (is_direct || copy_dump (our_path, self->path, error));

  if (!is_direct)
    g_unlink (our_path);
  if (!ok)
    g_unlink (self->path);
  return ok;
}
