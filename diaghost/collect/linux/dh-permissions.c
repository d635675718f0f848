#include "diaghost/collect/linux/dh-permissions.h"

#include "diaghost/collect/linux/dh-proc.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/dh-keyed-text.h"

int
dh_permissions_read_setting (const char *name, int fallback)
{
  g_autofree char *path = g_build_filename ("/proc/sys/kernel", name, NULL);
  g_autofree char *text = NULL;

  return g_file_get_contents (path, &text, NULL, NULL) ? strtol (text, NULL, 10) : fallback;
}

static gint64
read_status_number (int pid, const char *key)
{
  g_autofree char *status = dh_proc_read (pid != 0 ? pid : getpid (), "status");

  return dh_find_keyed_number (status, key);
}

static gboolean
is_another_users (int pid)
{
  return pid != 0 && geteuid () != 0 && read_status_number (pid, "Uid:") != geteuid ();
}

static gboolean
is_filtered (void)
{
  return read_status_number (0, "Seccomp:") > 0;
}

char *
dh_permissions_explain_perf (int pid, int failure)
{
  int paranoia = dh_permissions_read_setting ("perf_event_paranoid", 0);

  if (failure == ENOTSUP)
    return g_strdup ("this processor's stacks cannot be unwound: record on x86-64");
  if (is_another_users (pid))
    return g_strdup ("the process is another user's: run diaghost as that user or with sudo");
  if (failure != EACCES && is_filtered ())
    return g_strdup ("a seccomp filter forbids perf events: start the container with --cap-add PERFMON");
  if (failure == ENOSYS || failure == ENOENT || failure == ENODEV)
    return g_strdup ("this kernel has no perf events: use one built with CONFIG_PERF_EVENTS");
  if (paranoia > 2)
    return g_strdup_printf (
        "kernel.perf_event_paranoid is %d: run `sudo sysctl kernel.perf_event_paranoid=1`", paranoia);
  return g_strdup_printf ("perf events are refused (%s): run `sudo sysctl kernel.perf_event_paranoid=1`, "
                          "or diaghost itself with sudo",
                          g_strerror (failure));
}

char *
dh_permissions_explain_ptrace (int pid, int failure)
{
  int scope = dh_permissions_read_setting ("yama/ptrace_scope", 0);

  if (failure == ENOTSUP)
    return g_strdup ("the ptrace sampler does not know this processor: record on x86-64");
  if (failure == EBUSY)
    return g_strdup_printf ("process %" G_GINT64_FORMAT " is tracing it already: detach that debugger",
                            read_status_number (pid, "TracerPid:"));
  if (is_another_users (pid))
    return g_strdup ("the process is another user's: run diaghost as that user or with sudo");
  if (scope == 1 && pid != 0)
    return g_strdup ("kernel.yama.ptrace_scope is 1, which forbids attaching: launch the program with "
                     "diaghost, or run `sudo sysctl kernel.yama.ptrace_scope=0`");
  if (scope > 1)
    return g_strdup_printf ("kernel.yama.ptrace_scope is %d: run diaghost with sudo, or lower it", scope);
  if (is_filtered ())
    return g_strdup ("a seccomp filter forbids ptrace: start the container with --cap-add SYS_PTRACE");
  return g_strdup_printf ("ptrace is refused (%s): run diaghost with sudo", g_strerror (failure));
}

char *
dh_permissions_explain_refusal (int pid, int perf_failure, int ptrace_failure)
{
  g_autofree char *perf = perf_failure != 0 ? dh_permissions_explain_perf (pid, perf_failure) : NULL;
  g_autofree char *ptrace = ptrace_failure != 0 ? dh_permissions_explain_ptrace (pid, ptrace_failure) : NULL;

  if (perf == NULL && ptrace == NULL)
    return g_strdup ("The program cannot be sampled because the option sampler is \"none\": leave it out");
  if (perf == NULL || ptrace == NULL || g_str_equal (perf, ptrace))
    return g_strdup_printf ("The program cannot be sampled because %s", perf != NULL ? perf : ptrace);
  return g_strdup_printf ("The program cannot be sampled because %s; and %s", perf, ptrace);
}
