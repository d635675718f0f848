#include "diaghost/collect/linux/dh-target.h"

#include "base/dh-error.h"
#include "diaghost/collect/linux/dh-proc.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct _DhTarget
{
  int pid, pidfd;
  char *program;           /* NULL if attached */
  int gate_fd;             /* a byte releases the child; it answers with an errno, or closes by exec */
  GHashTable *descendants; /* pidfds by pid */
};

static struct rlimit original_file_limit;

void
dh_target_raise_file_limit (void)
{
  if (getrlimit (RLIMIT_NOFILE, &original_file_limit) == 0)
    setrlimit (RLIMIT_NOFILE, &(struct rlimit){ original_file_limit.rlim_max, original_file_limit.rlim_max });
}

static void
close_pidfd (gpointer pidfd)
{
  close (GPOINTER_TO_INT (pidfd));
}

DhTarget *
dh_target_attach (int pid, GError **error)
{
  int pidfd = dh_proc_open_pidfd (pid), saved_errno = errno;
  DhTarget *self;

  if (pidfd < 0)
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED,
               "Cannot follow process %d (%s): recording needs Linux 5.3 or later", pid,
               g_strerror (saved_errno));
      return NULL;
    }

  self = g_new0 (DhTarget, 1);
  self->pid = pid;
  self->pidfd = pidfd;
  self->gate_fd = -1;
  self->descendants = g_hash_table_new_full (NULL, NULL, NULL, close_pidfd);
  return self;
}

/* Runs between fork and exec, where only async-signal-safe calls are allowed. */
G_GNUC_NORETURN static void
become_program (const DhLaunch *launch, const int *output_fds, int gate_fd)
{
  static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ };
  struct sigaction action;
  int failure;
  char byte;

  /* What the user's shell ignores stays ignored; what we changed goes back. */
  signal (SIGPIPE, SIG_DFL);
  for (guint i = 0; i < G_N_ELEMENTS (handled); i++)
    if (sigaction (handled[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
      signal (handled[i], SIG_DFL);
  if (original_file_limit.rlim_max != 0)
    setrlimit (RLIMIT_NOFILE, &original_file_limit);
  if (output_fds != NULL)
    {
      dup2 (output_fds[0], STDOUT_FILENO);
      dup2 (output_fds[1], STDERR_FILENO);
    }

  prctl (PR_SET_PDEATHSIG, SIGTERM);
  if (TEMP_FAILURE_RETRY (read (gate_fd, &byte, 1)) != 1)
    _exit (127);
  if (launch->cwd == NULL || chdir (launch->cwd) == 0)
    execvpe (launch->program, launch->argv, launch->envp);
  failure = errno;
  send (gate_fd, &failure, sizeof failure, MSG_NOSIGNAL);
  _exit (127);
}

DhTarget *
dh_target_launch (const DhLaunch *launch, const int *output_fds, GError **error)
{
  int gate[2] = { -1, -1 };
  pid_t pid = socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 ? fork () : -1;
  int saved_errno = errno;
  DhTarget *self = NULL;

  if (pid == 0)
    {
      close (gate[0]);
      become_program (launch, output_fds, gate[1]);
    }

  close (gate[1]);
  if (pid < 0)
    dh_fail (error, DH_ERROR_LAUNCH_FAILED,
             "Cannot create a process for %s (%s): check the limits that ulimit shows", launch->program,
             g_strerror (saved_errno));
  if (pid < 0 || (self = dh_target_attach (pid, error)) == NULL)
    {
      close (gate[0]);
      return NULL;
    }

  self->program = g_strdup (launch->program);
  self->gate_fd = gate[0];
  return self;
}

gboolean
dh_target_release (DhTarget *self, GError **error)
{
  int failure;

  if (self->gate_fd < 0)
    return TRUE;

  send (self->gate_fd, "", 1, MSG_NOSIGNAL);
  if (TEMP_FAILURE_RETRY (recv (self->gate_fd, &failure, sizeof failure, MSG_WAITALL)) != sizeof failure)
    return TRUE;
  dh_fail (error, DH_ERROR_LAUNCH_FAILED,
           "Cannot start %s (%s): check that it, and the interpreter or loader that it names, can be run",
           self->program, g_strerror (failure));
  return FALSE;
}

int
dh_target_get_pid (DhTarget *self)
{
  return self->pid;
}

int
dh_target_get_exit_fd (DhTarget *self)
{
  return self->pidfd;
}

static gboolean
is_alive (int pidfd)
{
  return TEMP_FAILURE_RETRY (poll (&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0)) == 0;
}

gboolean
dh_target_is_alive (DhTarget *self)
{
  return is_alive (self->pidfd);
}

static void
add_descendants_of (DhTarget *self, int pid, int pidfd)
{
  g_autoptr (GArray) family = dh_proc_list_family (pid);

  /* The id of one that has ended may be another's by now. */
  if (!is_alive (pidfd))
    return;
  for (guint i = 1; i < family->len; i++)
    {
      int child = g_array_index (family, int, i), child_fd;

      if (!g_hash_table_contains (self->descendants, GINT_TO_POINTER (child)) &&
          (child_fd = dh_proc_open_pidfd (child)) >= 0)
        g_hash_table_insert (self->descendants, GINT_TO_POINTER (child), GINT_TO_POINTER (child_fd));
    }
}

static void
signal_descendant (gpointer pid, gpointer pidfd, gpointer signal_number)
{
  dh_proc_signal_pidfd (GPOINTER_TO_INT (pidfd), GPOINTER_TO_INT (signal_number));
}

void
dh_target_signal (DhTarget *self, int signal_number)
{
  g_autoptr (GList) known = g_hash_table_get_keys (self->descendants);

  add_descendants_of (self, self->pid, self->pidfd);
  for (GList *each = known; each != NULL; each = each->next)
    add_descendants_of (self, GPOINTER_TO_INT (each->data),
                        GPOINTER_TO_INT (g_hash_table_lookup (self->descendants, each->data)));

  dh_proc_signal_pidfd (self->pidfd, signal_number);
  g_hash_table_foreach (self->descendants, signal_descendant, GINT_TO_POINTER (signal_number));
}

static gboolean
is_survivor (gpointer pid, gpointer pidfd, gpointer unused)
{
  return is_alive (GPOINTER_TO_INT (pidfd));
}

gboolean
dh_target_has_survivors (DhTarget *self)
{
  return is_alive (self->pidfd) || g_hash_table_find (self->descendants, is_survivor, NULL) != NULL;
}

int
dh_target_get_exit_code (DhTarget *self)
{
  siginfo_t info = { 0 };

  if (self->program == NULL || waitid (P_PID, self->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
      info.si_pid == 0)
    return -1;
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

void
dh_target_free (DhTarget *self)
{
  if (self->program != NULL)
    {
      dh_proc_signal_pidfd (self->pidfd, SIGKILL);
      waitpid (self->pid, NULL, WNOHANG);
      close (self->gate_fd);
    }
  g_hash_table_unref (self->descendants);
  close (self->pidfd);
  g_free (self->program);
  g_free (self);
}
