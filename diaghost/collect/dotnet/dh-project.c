#include "diaghost/collect/dotnet/dh-project.h"

#include <json-glib/json-glib.h>
#include <string.h>

#include "base/dh-error.h"
#include "diaghost/collect/dotnet/dh-launch-profile.h"
#include "protocol/dh-json.h"

#define MAX_ERRORS_SHOWN 20

#define PROPERTIES                                                                                           \
  "RunCommand,RunArguments,RunWorkingDirectory,TargetFramework,TargetFrameworks,NetCoreRoot,"                \
  "TargetPath,IsTestProject,IsTestingPlatformApplication"

static gboolean
is_project_file (const char *path)
{
  return g_str_has_suffix (path, ".csproj") || g_str_has_suffix (path, ".fsproj") ||
         g_str_has_suffix (path, ".vbproj");
}

gboolean
dh_project_recognize (const char *path)
{
  /* A bare name is a program on PATH, even if a folder here has that name too. */
  g_autofree char *program = strchr (path, '/') == NULL ? g_find_program_in_path (path) : NULL;

  return is_project_file (path) || g_str_has_suffix (path, ".dll") || g_str_has_suffix (path, ".cs") ||
         (program == NULL && g_file_test (path, G_FILE_TEST_IS_DIR));
}

static char *
find_project_in_folder (const char *folder, GError **error)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, error);
  g_autofree char *project = NULL;
  const char *name;
  guint count = 0;

  if (dir == NULL)
    return NULL;

  while ((name = g_dir_read_name (dir)) != NULL)
    if (is_project_file (name) && count++ == 0)
      project = g_build_filename (folder, name, NULL);

  if (count == 1)
    return g_steal_pointer (&project);

  g_set_error (error, DH_ERROR, DH_ERROR_INVALID_PARAMS, "%s holds %s; name the project file to profile",
               folder, count == 0 ? "no .NET project" : "several .NET projects");
  return NULL;
}

char *
dh_project_find_dotnet (GStrv envp, GError **error)
{
  const char *root = g_environ_getenv (envp, "DOTNET_ROOT");
  g_autofree char *in_root = root != NULL ? g_build_filename (root, "dotnet", NULL) : NULL;
  char *dotnet = g_find_program_in_path ("dotnet");

  if (dotnet == NULL && in_root != NULL)
    dotnet = g_find_program_in_path (in_root);
  if (dotnet == NULL)
    g_set_error_literal (
        error, DH_ERROR, DH_ERROR_NOT_FOUND,
        "The dotnet command was not found; install .NET, and put it on PATH or set DOTNET_ROOT");
  return dotnet;
}

/* MSBuild prints each error once for every target that meets it, with the project's path after it. */
static char *
summarize_errors (const char *output)
{
  g_auto (GStrv) lines = g_strsplit (output, "\n", -1);
  gboolean has_errors = strstr (output, "error ") != NULL;
  GString *summary = g_string_new (NULL);
  guint n_shown = 0;

  for (guint i = 0; lines[i] != NULL && n_shown < MAX_ERRORS_SHOWN; i++)
    {
      char *project = g_str_has_suffix (g_strchomp (lines[i]), "]") ? g_strrstr (lines[i], " [/") : NULL;

      if (project != NULL)
        *project = '\0';
      if ((!has_errors || strstr (lines[i], "error ") != NULL) && strstr (summary->str, lines[i]) == NULL)
        {
          g_string_append_printf (summary, "\n%s", lines[i]);
          n_shown++;
        }
    }

  return g_string_free (summary, FALSE);
}

JsonObject *
dh_project_parse_properties (const char *output)
{
  const char *start = g_strrstr (output, "{\n  \"Properties\"");
  g_autoptr (JsonNode) root = start != NULL ? dh_json_parse (start, strlen (start), NULL) : NULL;
  JsonNode *properties =
      root != NULL ? json_object_get_member (json_node_get_object (root), "Properties") : NULL;
  g_autoptr (GList) values = NULL;

  if (properties == NULL || !JSON_NODE_HOLDS_OBJECT (properties))
    return NULL;

  values = json_object_get_values (json_node_get_object (properties));
  for (GList *link = values; link != NULL; link = link->next)
    if (json_node_get_value_type (link->data) != G_TYPE_STRING)
      return NULL;
  return json_node_dup_object (properties);
}

static const char *
get_property (JsonObject *properties, const char *name)
{
  return json_object_get_string_member_with_default (properties, name, "");
}

/* A build's tasks may print anything. */
static char *
dup_valid_text (GBytes *bytes)
{
  gsize size;
  const char *text = g_bytes_get_data (bytes, &size);

  return g_utf8_make_valid (size > 0 ? text : "", size);
}

static GStrv
make_build_command (const char *dotnet, const char *project, const char *framework, GStrv envp)
{
  g_autoptr (GStrvBuilder) command = g_strv_builder_new ();
  const char *configuration = g_environ_getenv (envp, "Configuration");

  g_strv_builder_add_many (command, dotnet, "build", project, "--disable-build-servers", "--configuration",
                           configuration != NULL ? configuration : "Release", "-target:Build",
                           "-getProperty:" PROPERTIES, NULL);
  if (framework != NULL)
    g_strv_builder_add_many (command, "--framework", framework, NULL);

  /* A lone C# file is set up for native compilation, which fetches a compiler and disables event sources. */
  if (g_str_has_suffix (project, ".cs"))
    g_strv_builder_add (command, "-property:PublishAot=false");
  return g_strv_builder_end (command);
}

/* Builds the project, and returns the MSBuild properties that say how to run it. */
static JsonObject *
build (const char *dotnet, const char *project, const char *framework, GStrv envp, GCancellable *cancellable,
       GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autofree char *folder = g_path_get_dirname (project);
  g_auto (GStrv) command = make_build_command (dotnet, project, framework, envp);
  g_autofree char *output = NULL, *messages = NULL, *summary = NULL;
  g_autoptr (GBytes) output_bytes = NULL, message_bytes = NULL;
  g_autoptr (GSubprocess) process = NULL;
  JsonObject *properties = NULL;

  g_subprocess_launcher_set_environ (launcher, envp);
  g_subprocess_launcher_set_cwd (launcher, folder); /* global.json chooses the SDK by folder */
  process = g_subprocess_launcher_spawnv (launcher, (const char *const *) command, error);
  if (process == NULL)
    return NULL;

  if (!g_subprocess_communicate (process, NULL, cancellable, &output_bytes, &message_bytes, error))
    {
      g_subprocess_force_exit (process);
      return NULL;
    }

  output = dup_valid_text (output_bytes);
  messages = dup_valid_text (message_bytes);
  if (g_subprocess_get_successful (process) && (properties = dh_project_parse_properties (output)) != NULL)
    return properties;

  summary = summarize_errors (*messages != '\0' ? messages : output);
  g_set_error (error, DH_ERROR, DH_ERROR_BUILD_FAILED,
               "%s did not build; fix these errors and start again:%s", project, summary);
  return NULL;
}

char *
dh_project_choose_framework (const char *frameworks)
{
  g_auto (GStrv) names = g_strsplit (frameworks, ";", -1);
  const char *best = NULL;
  double best_version = 0;

  for (guint i = 0; names[i] != NULL; i++)
    if (g_regex_match_simple ("^net(coreapp)?\\d+\\.\\d+$", g_strstrip (names[i]), 0, 0))
      {
        double version = g_ascii_strtod (strpbrk (names[i], "0123456789"), NULL);

        if (version > best_version)
          {
            best = names[i];
            best_version = version;
          }
      }

  return g_strdup (best);
}

static JsonObject *
build_one_framework (const char *dotnet, const char *project, GStrv envp, GCancellable *cancellable,
                     GError **error)
{
  g_autoptr (JsonObject) properties = build (dotnet, project, NULL, envp, cancellable, error);
  g_autofree char *framework = NULL;

  if (properties != NULL && *get_property (properties, "TargetFramework") == '\0')
    framework = dh_project_choose_framework (get_property (properties, "TargetFrameworks"));

  return framework != NULL ? build (dotnet, project, framework, envp, cancellable, error)
                           : g_steal_pointer (&properties);
}

static gboolean
is_true (JsonObject *properties, const char *name)
{
  return g_ascii_strcasecmp (get_property (properties, name), "true") == 0;
}

static gboolean
add_run_command (GStrvBuilder *argv, const char *dotnet, const char *project, JsonObject *properties,
                 GError **error)
{
  const char *command = get_property (properties, "RunCommand");
  g_auto (GStrv) arguments = dh_dotnet_split_arguments (get_property (properties, "RunArguments"));

  if (is_true (properties, "IsTestProject") && !is_true (properties, "IsTestingPlatformApplication"))
    {
      g_strv_builder_add_many (argv, dotnet, "test", get_property (properties, "TargetPath"), NULL);
      return TRUE;
    }

  if (*command == '\0')
    {
      g_set_error (error, DH_ERROR, DH_ERROR_INVALID_PARAMS,
                   "%s is a library, which cannot run; choose a program or a test project that uses it",
                   project);
      return FALSE;
    }

  g_strv_builder_add (argv, g_str_equal (command, "dotnet") ? dotnet : command);
  g_strv_builder_addv (argv, (const char **) arguments);
  return TRUE;
}

static gboolean
resolve_project (GStrvBuilder *argv, const char *dotnet, const char *project, const char *profile_name,
                 DhLaunch *launch, GCancellable *cancellable, GError **error)
{
  g_auto (GStrv) build_envp = g_strdupv (launch->envp);
  g_autoptr (DhLaunchProfile) profile = dh_launch_profile_load (project, profile_name, &launch->envp, error);
  g_autoptr (JsonObject) properties = NULL;
  g_autofree char *folder = g_path_get_dirname (project);

  if (profile == NULL ||
      (properties = build_one_framework (dotnet, project, build_envp, cancellable, error)) == NULL)
    return FALSE;

  if (profile->executable != NULL)
    g_strv_builder_add (argv, profile->executable);
  else if (!add_run_command (argv, dotnet, project, properties, error))
    return FALSE;

  if (launch->argv == NULL || launch->argv[0] == NULL)
    {
      g_strfreev (launch->argv);
      launch->argv = g_steal_pointer (&profile->arguments);
    }

  if (launch->cwd == NULL)
    launch->cwd = g_canonicalize_filename (
        profile->cwd != NULL ? profile->cwd : get_property (properties, "RunWorkingDirectory"), folder);

  /* A program's own launcher only looks for the runtime in the usual places. */
  launch->envp =
      g_environ_setenv (launch->envp, "DOTNET_ROOT", get_property (properties, "NetCoreRoot"), FALSE);
  return TRUE;
}

gboolean
dh_project_resolve (const char *path, const char *launch_profile, DhLaunch *launch, GCancellable *cancellable,
                    GError **error)
{
  g_autoptr (GStrvBuilder) argv = g_strv_builder_new ();
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autofree char *project = NULL, *dotnet = NULL;

  if (!g_file_test (absolute, G_FILE_TEST_EXISTS) || !dh_project_recognize (absolute))
    {
      g_set_error (error, DH_ERROR, DH_ERROR_NOT_FOUND,
                   "There is no .NET project at %s; name a project file, its folder or an assembly",
                   absolute);
      return FALSE;
    }

  project = g_file_test (absolute, G_FILE_TEST_IS_DIR) ? find_project_in_folder (absolute, error)
                                                       : g_steal_pointer (&absolute);
  if (project == NULL || (dotnet = dh_project_find_dotnet (launch->envp, error)) == NULL)
    return FALSE;

  if (g_str_has_suffix (project, ".dll"))
    g_strv_builder_add_many (argv, dotnet, project, NULL);
  else if (!resolve_project (argv, dotnet, project, launch_profile, launch, cancellable, error))
    return FALSE;

  if (launch->argv != NULL)
    g_strv_builder_addv (argv, (const char **) launch->argv);
  g_strfreev (launch->argv);
  launch->argv = g_strv_builder_end (argv);
  return TRUE;
}
