#include "diaghost/collect/dh-run-facts.h"

#include "diaghost/collect/dh-record-request.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/model/dh-builder.h"

#include <string.h>
#include <sys/utsname.h>

/* The only variables that are recorded: each changes how a runtime performs, and none holds a secret. */
static const char *const settings[] = {
  "DOTNET_TieredCompilation",
  "DOTNET_TieredPGO",
  "DOTNET_ReadyToRun",
  "DOTNET_TC_QuickJitForLoops",
  "DOTNET_gcServer",
  "DOTNET_gcConcurrent",
  "DOTNET_GCHeapHardLimit",
  "DOTNET_GCHeapCount",
  "DOTNET_GCgen0size",
  "DOTNET_PROCESSOR_COUNT",
  "DOTNET_ENVIRONMENT",
  "ASPNETCORE_ENVIRONMENT",
  "GOGC",
  "GOMAXPROCS",
  "GOMEMLIMIT",
  "JULIA_NUM_THREADS",
  "MALLOC_ARENA_MAX",
  "NODE_ENV",
  "OMP_NUM_THREADS",
  "PYTHONOPTIMIZE",
  "RAYON_NUM_THREADS",
};

static void G_GNUC_PRINTF (3, 4) set_fact (DhBuilder *builder, const char *key, const char *format, ...)
{
  g_autofree char *value = NULL;
  va_list args;

  va_start (args, format);
  value = g_strdup_vprintf (format, args);
  va_end (args);
  dh_builder_set_info (builder, key, value);
}

static void
add_commit (DhBuilder *builder, const char *workspace)
{
  const char *argv[] = { "git", "rev-parse", "--verify", "--quiet", "HEAD", NULL };
  g_autofree char *output = NULL;
  int status;

  if (g_spawn_sync (workspace, (char **) argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                    NULL, &output, NULL, &status, NULL) &&
      status == 0)
    dh_builder_set_info (builder, "gitCommit", g_strchomp (output));
}

static void
add_machine (DhBuilder *builder)
{
  g_autofree char *distribution = g_get_os_info (G_OS_INFO_KEY_PRETTY_NAME);
  struct utsname system;

  uname (&system);
  set_fact (builder, "os", "%s (%s %s, %s)", distribution != NULL ? distribution : system.sysname,
            system.sysname, system.release, system.machine);
  set_fact (builder, "processors", "%u", g_get_num_processors ());
  dh_builder_set_info (builder, "host", g_get_host_name ());
}

void
dh_run_facts_add (DhRecording *recording, char *const *envp)
{
  DhBuilder *builder = dh_recording_get_builder (recording);
  int pid = dh_recording_get_pid (recording);
  g_autofree char *command_line = dh_format_command_line (dh_recording_get_program (recording)->argv);
  g_auto (GStrv) environment = envp != NULL ? g_strdupv ((GStrv) envp) : dh_proc_read_environment (pid);

  dh_builder_set_info (builder, "commandLine", command_line);
  dh_builder_set_info (builder, "runtime", dh_recording_get_runtime (recording));
  set_fact (builder, "pid", "%d", pid);
  add_machine (builder);
  if (dh_recording_get_workspace (recording) != NULL)
    add_commit (builder, dh_recording_get_workspace (recording));

  for (guint i = 0; i < G_N_ELEMENTS (settings); i++)
    if (g_environ_getenv (environment, settings[i]) != NULL)
      dh_builder_set_info (builder, settings[i], g_environ_getenv (environment, settings[i]));
}
