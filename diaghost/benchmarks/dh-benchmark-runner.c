#include "diaghost/benchmarks/dh-benchmark-runner.h"

#include <glib/gstdio.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "diaghost/benchmarks/dh-benchmark-history.h"
#include "diaghost/collect/dotnet/dh-project.h"
#include "diaghost/session/dh-manifest.h"

#define RUNNER "Diaghost.Runner"
#define MAX_BUILD_ERRORS 200

const char *const dh_benchmark_jobs[] = { "Dry", "Short", "Medium", "Default", NULL };

typedef void (*LineFunc) (DhBenchmarkRunner *self, const char *line, gpointer data);

static void
lead_own_group (gpointer data)
{
  setpgid (0, 0);
}

/* Runs a program to its end, and hands over each line that it prints. */
static gboolean
run_program (DhBenchmarkRunner *self, const char *const *argv, const char *framework, LineFunc on_line,
             gpointer data, gboolean *out_succeeded, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
  GCancellable *cancellable = self->progress->cancellable;
  g_autoptr (GDataInputStream) lines = NULL;
  g_autoptr (GSubprocess) process = NULL;
  g_autoptr (GError) failure = NULL;
  pid_t group;

  /* Build servers would outlive the run, and keep its output open. Errors are parsed, so they must be
   * English. */
  g_subprocess_launcher_setenv (launcher, "MSBUILDDISABLENODEREUSE", "1", TRUE);
  g_subprocess_launcher_setenv (launcher, "UseSharedCompilation", "false", TRUE);
  g_subprocess_launcher_setenv (launcher, "DOTNET_CLI_UI_LANGUAGE", "en", TRUE);
  g_subprocess_launcher_setenv (launcher, "DIAGHOST_PROJECT", self->project, TRUE);
  g_subprocess_launcher_setenv (launcher, "DIAGHOST_FRAMEWORK", framework, TRUE);
  g_subprocess_launcher_set_cwd (launcher, self->folder);
  g_subprocess_launcher_set_child_setup (launcher, lead_own_group, NULL, NULL);
  if ((process = g_subprocess_launcher_spawnv (launcher, argv, error)) == NULL)
    return FALSE;
  group = g_subprocess_get_identifier (process) != NULL
              ? g_ascii_strtoll (g_subprocess_get_identifier (process), NULL, 10)
              : 0;

  lines = g_data_input_stream_new (g_subprocess_get_stdout_pipe (process));
  for (char *line; (line = g_data_input_stream_read_line (lines, NULL, cancellable, &failure)) != NULL;
       g_free (line))
    {
      g_autofree char *valid = g_utf8_make_valid (g_strchomp (line), -1);

      on_line (self, valid, data);
    }
  if (failure == NULL && g_subprocess_wait (process, cancellable, &failure))
    {
      *out_succeeded = g_subprocess_get_successful (process);
      return TRUE;
    }

  if (group > 0)
    kill (-group, SIGKILL);
  g_subprocess_wait (process, NULL, NULL);
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

static void
clear_build_error (gpointer data)
{
  DhBuildError *self = data;

  g_free (self->file);
  g_free (self->code);
  g_free (self->message);
}

static guint
fetch_number (GMatchInfo *match, int group)
{
  g_autofree char *text = g_match_info_fetch (match, group);

  return CLAMP (g_ascii_strtoull (text, NULL, 10), 1, G_MAXINT);
}

/* Reads "FILE(LINE,COLUMN): error CODE: MESSAGE [PROJECT]". An error without a place goes to the project. */
static void
note_build_error (DhBenchmarkRunner *self, const char *line)
{
  g_autoptr (GRegex) pattern = g_regex_new (
      "^\\s*(.*?)(?:\\((\\d+),(\\d+)[\\d,]*\\))? ?: error ?(\\w*): (.*?)(?: \\[/.*\\])?$", 0, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  DhBuildError item;

  if (!g_regex_match (pattern, line, 0, &match))
    return;
  item = (DhBuildError){ g_match_info_fetch (match, 1), fetch_number (match, 2), fetch_number (match, 3),
                         g_match_info_fetch (match, 4), g_match_info_fetch (match, 5) };
  if (!g_path_is_absolute (item.file) || g_str_has_suffix (item.file, RUNNER ".csproj"))
    {
      g_free (item.file);
      item.file = g_strdup (self->project);
    }

  for (guint i = 0; i < self->build_errors->len; i++)
    {
      const DhBuildError *known = &g_array_index (self->build_errors, DhBuildError, i);

      if (known->line == item.line && known->column == item.column && g_str_equal (known->file, item.file) &&
          g_str_equal (known->message, item.message))
        {
          clear_build_error (&item);
          return;
        }
    }
  g_array_append_val (self->build_errors, item);
}

static void
on_build_line (DhBenchmarkRunner *self, const char *line, gpointer kept)
{
  if (strstr (line, ": error") != NULL && self->build_errors->len < MAX_BUILD_ERRORS)
    note_build_error (self, line);
  if (kept != NULL)
    g_string_append_printf (kept, "%s\n", line);
  else
    self->on_line (line, self->data);
}

static gboolean
fail_build (DhBenchmarkRunner *self, GError **error)
{
  const DhBuildError *first = (DhBuildError *) self->build_errors->data;

  if (self->build_errors->len == 0)
    return dh_fail (error, DH_ERROR_BUILD_FAILED, "%s did not build; see why in the output", self->project);
  return dh_fail (error, DH_ERROR_BUILD_FAILED, "The build failed with %u error%s; start with %s:%u: %s %s",
                  self->build_errors->len, self->build_errors->len > 1 ? "s" : "", first->file, first->line,
                  first->code, first->message);
}

/* The runner targets the project's own framework, so that the same runtime is measured. */
static gboolean
evaluate (DhBenchmarkRunner *self, const char *dotnet, char **out_framework, char **out_assembly,
          GError **error)
{
  const char *argv[] = { dotnet,
                         "msbuild",
                         self->project,
                         "-property:Configuration=Release",
                         "-getProperty:TargetFramework,TargetFrameworks,AssemblyName",
                         NULL };
  g_autoptr (GString) output = g_string_new (NULL);
  g_autoptr (JsonObject) properties = NULL;
  gboolean succeeded;

  if (!run_program (self, argv, "", on_build_line, output, &succeeded, error))
    return FALSE;
  if (!succeeded || (properties = dh_project_parse_properties (output->str)) == NULL)
    {
      self->on_line (g_strchomp (output->str), self->data);
      return fail_build (self, error);
    }

  *out_assembly = g_strdup (dh_manifest_get_text (properties, "AssemblyName", ""));
  *out_framework = dh_project_choose_framework (dh_manifest_get_text (properties, "TargetFramework", ""));
  if (*out_framework == NULL)
    *out_framework = dh_project_choose_framework (dh_manifest_get_text (properties, "TargetFrameworks", ""));
  return *out_framework != NULL ||
         dh_fail (error, DH_ERROR_UNSUPPORTED, "%s targets no .NET that runs here; add one such as net8.0",
                  self->project);
}

/* A file that is up to date keeps its time, so that it is not compiled again. */
static gboolean
install_resource (const char *resource, const char *folder, const char *name, GError **error)
{
  g_autofree char *resource_path = g_strconcat ("/diaghost/benchmarks/", resource, NULL);
  g_autoptr (GBytes) bytes = g_resources_lookup_data (resource_path, 0, error);
  g_autofree char *path = g_build_filename (folder, name, NULL);
  g_autofree char *present = NULL;

  return bytes != NULL && ((g_file_get_contents (path, &present, NULL, NULL) &&
                            g_str_equal (present, g_bytes_get_data (bytes, NULL))) ||
                           g_file_set_contents (path, g_bytes_get_data (bytes, NULL), -1, error));
}

static void
make_command (DhBenchmarkRunner *self, const char *dotnet, const char *runner_folder, const char *assembly,
              const char *const *ids)
{
  g_autofree char *program = g_build_filename (runner_folder, "bin", RUNNER ".dll", NULL);
  g_autoptr (GStrvBuilder) command = g_strv_builder_new ();

  self->results_path = g_build_filename (runner_folder, "results.json", NULL);
  g_unlink (self->results_path);
  g_strv_builder_add_many (command, dotnet, program, assembly, self->job,
                           self->in_process ? "in-process" : "out-of-process", self->results_path, NULL);
  g_strv_builder_addv (command, (const char **) ids);
  self->command = g_strv_builder_end (command);
}

gboolean
dh_benchmark_runner_build (DhBenchmarkRunner *self, const char *const *ids, GError **error)
{
  g_auto (GStrv) environment = g_get_environ ();
  g_autofree char *dotnet = dh_project_find_dotnet (environment, error);
  g_autofree char *framework = NULL, *assembly = NULL, *runner_folder = NULL, *runner = NULL;
  gboolean succeeded;

  self->folder = g_path_get_dirname (self->project);
  self->build_errors = g_array_new (FALSE, FALSE, sizeof (DhBuildError));
  g_array_set_clear_func (self->build_errors, clear_build_error);
  if (dotnet == NULL || !dh_progress_step (self->progress, "Building", -1, error) ||
      !evaluate (self, dotnet, &framework, &assembly, error))
    return FALSE;

  /* There it shares the project's package sources and SDK, and no build takes it for source. */
  runner_folder = g_build_filename (self->folder, "obj", "diaghost", NULL);
  runner = g_build_filename (runner_folder, RUNNER ".csproj", NULL);
  if (g_mkdir_with_parents (runner_folder, 0777) != 0)
    return dh_fail_errno (error, "make %s", runner_folder);
  if (!install_resource ("Runner.cs", runner_folder, "Runner.cs", error) ||
      !install_resource ("Runner.xml", runner_folder, RUNNER ".csproj", error) ||
      !run_program (self,
                    (const char *[]){ dotnet, "build", runner, "--configuration", "Release",
                                      "--disable-build-servers", "--nologo", "-terminalLogger:off",
                                      "-consoleLoggerParameters:NoSummary", NULL },
                    framework, on_build_line, NULL, &succeeded, error))
    return FALSE;
  if (!succeeded)
    return fail_build (self, error);

  make_command (self, dotnet, runner_folder, assembly, ids);
  return TRUE;
}

static void
on_run_line (DhBenchmarkRunner *self, const char *line, gpointer data)
{
  const char *exception = strstr (line, "Exception: ");

  /* The outer one only says that a call through reflection failed. */
  if (self->first_complaint == NULL && exception != NULL &&
      strstr (line, "TargetInvocationException") == NULL)
    self->first_complaint = g_strndup (line + strspn (line, " ->"), 300);
  if (g_str_has_prefix (line, "// Benchmark: "))
    dh_progress_step (self->progress, line + strlen ("// Benchmark: "), -1, NULL);
  self->on_line (line, self->data);
}

gboolean
dh_benchmark_runner_run (DhBenchmarkRunner *self, GError **error)
{
  gboolean succeeded;

  return dh_progress_step (self->progress, "Running", -1, error) &&
         run_program (self, (const char *const *) self->command, "", on_run_line, NULL, &succeeded, error);
}

gboolean
dh_benchmark_result_has_figures (JsonObject *result)
{
  return !isnan (dh_manifest_get_number (result, "meanNs", NAN));
}

gboolean
dh_benchmark_runner_read_results (DhBenchmarkRunner *self, GError **error)
{
  g_autoptr (JsonObject) report = dh_benchmark_read_file (self->results_path, NULL);
  const char *problem = self->first_complaint;

  if (report != NULL)
    {
      self->results = json_array_ref (json_object_get_array_member (report, "results"));
      self->note = g_strdup (dh_manifest_get_text (report, "note", ""));
      problem = dh_manifest_get_text (report, "problem", problem);
    }
  for (guint i = 0; report != NULL && i < json_array_get_length (self->results); i++)
    if (dh_benchmark_result_has_figures (json_array_get_object_element (self->results, i)))
      return TRUE;
  return dh_fail (error, DH_ERROR_FAILED, "BenchmarkDotNet measured nothing%s%s%s; see why in its output",
                  problem != NULL ? " (" : "", problem != NULL ? problem : "", problem != NULL ? ")" : "");
}

void
dh_benchmark_runner_clear (DhBenchmarkRunner *self)
{
  g_clear_pointer (&self->build_errors, g_array_unref);
  g_clear_pointer (&self->command, g_strfreev);
  g_clear_pointer (&self->folder, g_free);
  g_clear_pointer (&self->results, json_array_unref);
  g_clear_pointer (&self->note, g_free);
  g_clear_pointer (&self->results_path, g_free);
  g_clear_pointer (&self->first_complaint, g_free);
}
