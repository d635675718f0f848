#include "diaghost/collect/dh-doctor.h"

#include "diaghost/collect/linux/dh-perf-ring.h"
#include "diaghost/collect/linux/dh-perf.h"
#include "diaghost/collect/linux/dh-permissions.h"
#include "diaghost/collect/linux/dh-ptrace.h"

#include <unistd.h>

#define COMFORTABLE_RING_BYTES (1 << 20)

static void
check_clear (DhCheck *check)
{
  g_free (check->detail);
}

/* `problem` is taken, and is NULL if it works. */
static void
add_check (GArray *checks, const char *id, const char *title, const char *gain, char *problem)
{
  DhCheck check = { id, title, problem == NULL, problem != NULL ? problem : g_strdup (gain) };

  g_array_append_val (checks, check);
}

static char *
check_kernel_time (int pid)
{
  if (dh_perf_probe (pid, TRUE) == 0)
    return NULL;
  return g_strdup (
      "it shows as [unsampled], without a stack: run `sudo sysctl kernel.perf_event_paranoid=1`");
}

static char *
check_rings (void)
{
  g_autoptr (GArray) rings = dh_perf_rings_new (COMFORTABLE_RING_BYTES);

  if (rings != NULL && g_array_index (rings, DhPerfRing, 0).size >= COMFORTABLE_RING_BYTES)
    return NULL;
  return g_strdup ("the rings are small, so deep stacks may lower the rate: raise `ulimit -l`, or "
                   "kernel.perf_event_mlock_kb");
}

static char *
check_attaching (int perf_failure, int ptrace_failure)
{
  if (perf_failure != 0 && ptrace_failure != 0)
    return g_strdup ("it needs perf events or ptrace");
  if (geteuid () == 0 || dh_permissions_read_setting ("yama/ptrace_scope", 0) == 0)
    return NULL;
  return g_strdup_printf ("kernel.yama.ptrace_scope %s: run `sudo sysctl kernel.yama.ptrace_scope=0`",
                          perf_failure == 0 ? "hides the stacks of waiting threads" : "forbids it");
}

static char *
check_file (const char *path, const char *problem)
{
  return g_file_test (path, G_FILE_TEST_EXISTS) ? NULL : g_strdup (problem);
}

static char *
check_program (const char *name, const char *problem)
{
  g_autofree char *path = g_find_program_in_path (name);

  return path != NULL ? NULL : g_strdup (problem);
}

GArray *
dh_doctor_examine (int pid)
{
  GArray *checks = g_array_new (FALSE, FALSE, sizeof (DhCheck));
  int perf_failure = dh_perf_probe (pid, FALSE), ptrace_failure = dh_ptrace_probe (pid);

  g_array_set_clear_func (checks, (GDestroyNotify) check_clear);
  add_check (
      checks, "sampling", "Sampling", perf_failure == 0 ? "by perf events" : "by ptrace, which costs more",
      perf_failure != 0 && ptrace_failure != 0
          ? g_strdup ("only runtimes with a sampler of their own, such as .NET: allow one of the next two")
          : NULL);
  add_check (checks, "perf", "Perf events", "the kernel samples, at the least cost",
             perf_failure != 0 ? dh_permissions_explain_perf (pid, perf_failure) : NULL);
  add_check (checks, "ptrace", "ptrace", "takes over where perf events are refused",
             ptrace_failure != 0 ? dh_permissions_explain_ptrace (pid, ptrace_failure) : NULL);
  if (perf_failure == 0)
    {
      add_check (checks, "kernel", "Kernel time", "shown under the stack that caused it",
                 check_kernel_time (pid));
      add_check (checks, "rings", "Locked memory", "enough for the largest stack copies", check_rings ());
    }
  if (pid == 0)
    add_check (checks, "attach", "Attaching", geteuid () == 0 ? "to any process" : "to your own processes",
               check_attaching (perf_failure, ptrace_failure));
  add_check (
      checks, "schedstat", "Thread clocks", "for the wall tool and the ptrace sampler",
      check_file ("/proc/self/schedstat", "/proc has no schedstat: use a kernel with CONFIG_SCHED_INFO"));
  add_check (
      checks, "debugFiles", "System symbols", "debug files are read from /usr/lib/debug",
      check_file ("/usr/lib/debug/.build-id",
                  "system libraries have no lines: install libc6-dbg, or run `diaghost symbols fetch`"));
  add_check (checks, "dotnet", ".NET projects", "built with the dotnet on PATH",
             check_program ("dotnet", "there is no dotnet on PATH to build them: install the .NET SDK"));
  add_check (checks, "pySpy", "Python stacks", "sampled by the py-spy on PATH",
             check_program ("py-spy", "there is no py-spy on PATH: run `pip install py-spy`"));
  return checks;
}
