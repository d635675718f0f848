#include "diaghost/collect/linux/dh-dotnet-process.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixsocketaddress.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "diaghost/collect/linux/dh-proc.h"

#define CODE_FILE "/memfd:doublemapper"
#define LAUNCHER_PREFIX_SIZE (128 << 10)

int
dh_dotnet_process_get_inner_id (int pid)
{
  g_autofree char *status = dh_proc_read (pid, "status");
  char *line = status != NULL ? strstr (status, "\nNSpid:") : NULL;

  if (line == NULL)
    return pid;

  line[1 + strcspn (line + 1, "\n")] = '\0';
  line = strrchr (line, '\t');
  return line != NULL ? (int) g_ascii_strtoll (line, NULL, 10) : pid;
}

/* The folder of the process's socket, as a path that works from here. */
static char *
get_socket_folder (int pid)
{
  g_auto (GStrv) environment = dh_proc_read_environment (pid);
  const char *folder = g_environ_getenv (environment, "TMPDIR");

  if (folder == NULL || *folder == '\0')
    folder = "/tmp";

  return g_strdup_printf ("/proc/%d/%s/%s", pid, g_path_is_absolute (folder) ? "root" : "cwd", folder);
}

gboolean
dh_dotnet_process_detect (int pid)
{
  g_autofree char *maps = dh_proc_read (pid, "maps");
  g_autofree char *threads_path = g_strdup_printf ("/proc/%d/task", pid);
  g_autoptr (GDir) threads = NULL;
  const char *thread;

  if (maps != NULL && *maps != '\0' &&
      (strstr (maps, "/libcoreclr.so") != NULL || strstr (maps, CODE_FILE) != NULL))
    return TRUE;

  /* A single-file program has the runtime linked in, and another user's maps are closed to us. The runtime's
   * own threads are among the first that a process starts. */
  threads = g_dir_open (threads_path, 0, NULL);
  for (guint i = 0; threads != NULL && i < 4 && (thread = g_dir_read_name (threads)) != NULL; i++)
    {
      g_autofree char *file = g_strdup_printf ("task/%s/comm", thread);
      g_autofree char *name = i > 0 ? dh_proc_read (pid, file) : NULL;

      if (name != NULL && g_str_has_prefix (name, ".NET "))
        return TRUE;
    }

  return FALSE;
}

gboolean
dh_dotnet_process_is_single_file (int pid)
{
  g_autofree char *maps = dh_proc_read (pid, "maps");

  return maps != NULL && strstr (maps, "/libcoreclr.so") == NULL;
}

gboolean
dh_dotnet_program_detect (const char *executable)
{
  static const char *const marks[] = { "hostfxr_main_startupinfo", "DotNetRuntimeInfo" };
  g_autofree char *start = g_malloc (LAUNCHER_PREFIX_SIZE);
  int fd = open (executable, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  gssize length = fd >= 0 ? read (fd, start, LAUNCHER_PREFIX_SIZE) : 0;

  if (fd >= 0)
    close (fd);

  /* The dotnet command and a program's own launcher call the first; a single-file program exports the second.
   */
  for (guint i = 0; i < G_N_ELEMENTS (marks) && length > 0; i++)
    if (memmem (start, length, marks[i], strlen (marks[i])) != NULL)
      return TRUE;

  return g_str_has_suffix (executable, "/dotnet");
}

gboolean
dh_dotnet_process_read (int pid, guint64 address, guint8 *buffer, gsize size)
{
  return process_vm_readv (pid, &(struct iovec){ buffer, size }, 1,
                           &(struct iovec){ GSIZE_TO_POINTER (address), size }, 1, 0) > 0;
}

int
dh_dotnet_process_open_code (int pid)
{
  g_autofree char *path = dh_proc_find_open_file (pid, CODE_FILE "*");

  return path != NULL ? open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

/* Goes through a descriptor of the folder, because a socket's path may not be longer than 107 bytes. */
static GSocket *
connect_in_folder (const char *folder, const char *name, GCancellable *cancellable, GError **error)
{
  g_autoptr (GSocket) socket = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);
  int folder_fd = open (folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d/%s", folder_fd, name);
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new (path);
  gboolean connected = socket != NULL && g_socket_connect (socket, address, cancellable, error);

  if (folder_fd >= 0)
    close (folder_fd);
  return connected ? g_steal_pointer (&socket) : NULL;
}

static gboolean
is_served_by (GSocket *socket, int pid)
{
  g_autoptr (GCredentials) peer = g_socket_get_credentials (socket, NULL);

  return peer != NULL && g_credentials_get_unix_pid (peer, NULL) == pid;
}

GSocket *
dh_dotnet_process_connect (int pid, GCancellable *cancellable, GError **error)
{
  g_autofree char *folder = get_socket_folder (pid);
  g_autofree char *prefix = g_strdup_printf ("dotnet-diagnostic-%d-", dh_dotnet_process_get_inner_id (pid));
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  gboolean denied = dir == NULL && errno == EACCES;
  DhProcStat stat;
  const char *name;

  if (dh_proc_read_stat (pid, &stat) && stat.state == 'T')
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_BUSY,
                   "Process %d is stopped, so its runtime cannot answer; continue it with SIGCONT", pid);
      return NULL;
    }

  /* Dead processes leave sockets behind, and anyone can make one, so the kernel says whose each is. */
  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    if (g_str_has_prefix (name, prefix) && g_str_has_suffix (name, "-socket"))
      {
        g_autoptr (GError) local_error = NULL;
        g_autoptr (GSocket) socket = connect_in_folder (folder, name, cancellable, &local_error);

        if (socket != NULL && is_served_by (socket, pid))
          return g_steal_pointer (&socket);
        denied |= g_error_matches (local_error, G_IO_ERROR, G_IO_ERROR_PERMISSION_DENIED);
      }

  if (!dh_proc_is_running (pid))
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "Process %d has ended; choose one that is running",
                 pid);
  else if (denied)
    g_set_error (
        error, G_IO_ERROR, G_IO_ERROR_PERMISSION_DENIED,
        "The .NET diagnostics socket of process %d belongs to another user; run diaghost as that user", pid);
  else
    g_set_error (
        error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND,
        "Process %d has no .NET diagnostics socket; start it on .NET Core 3.0 or later, with a writable "
        "TMPDIR and without DOTNET_EnableDiagnostics=0",
        pid);
  return NULL;
}
