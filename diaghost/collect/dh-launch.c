#include "diaghost/collect/dh-launch.h"

#include "base/dh-error.h"
#include "diaghost/collect/dotnet/dh-project.h"

#include <string.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

void
dh_launch_free (DhLaunch *self)
{
  g_strfreev (self->argv);
  g_free (self->program);
  g_strfreev (self->envp);
  g_free (self->cwd);
  g_free (self);
}

void
dh_launch_set_variable (DhLaunch *self, const char *name, const char *value)
{
  self->envp = g_environ_setenv (self->envp, name, value, TRUE);
}

void
dh_launch_prepend_variable (DhLaunch *self, const char *name, const char *value, const char *separator)
{
  const char *old = g_environ_getenv (self->envp, name);
  g_autofree char *joined = g_strconcat (value, old != NULL && old[0] != '\0' ? separator : NULL, old, NULL);

  dh_launch_set_variable (self, name, joined);
}

void
dh_launch_insert_arguments (DhLaunch *self, const char *const *arguments)
{
  g_autoptr (GStrvBuilder) argv = g_strv_builder_new ();

  g_strv_builder_add (argv, self->argv[0]);
  g_strv_builder_addv (argv, (const char **) arguments);
  g_strv_builder_addv (argv, (const char **) self->argv + 1);
  g_strfreev (self->argv);
  self->argv = g_strv_builder_end (argv);
}

/* From the request */

static gboolean
is_runnable (const char *path)
{
  return g_file_test (path, G_FILE_TEST_IS_REGULAR) && access (path, X_OK) == 0;
}

/* Not made canonical: ".." after a link means what the kernel says it means. */
static char *
make_absolute (const char *path, const char *base)
{
  return g_path_is_absolute (path) ? g_strdup (path) : g_build_filename (base, path, NULL);
}

/* As a shell would, but with the program's own PATH and folder. */
static char *
find_program (const char *name, const DhLaunch *launch)
{
  const char *search_path = g_environ_getenv (launch->envp, "PATH");
  g_auto (GStrv) folders = g_strsplit (search_path != NULL ? search_path : DEFAULT_PATH, ":", -1);

  if (strchr (name, '/') != NULL)
    return make_absolute (name, launch->cwd);

  for (guint i = 0; folders[i] != NULL; i++)
    {
      g_autofree char *folder = make_absolute (folders[i], launch->cwd);
      g_autofree char *path = g_build_filename (folder, name, NULL);

      if (is_runnable (path))
        return g_steal_pointer (&path);
    }
  return NULL;
}

static gboolean
complete_launch (DhLaunch *launch, GError **error)
{
  const char *name = launch->argv[0];

  if (!g_file_test (launch->cwd, G_FILE_TEST_IS_DIR))
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "Cannot start %s in %s, which is not a folder: correct cwd", name, launch->cwd);
  if (launch->program == NULL && (launch->program = find_program (name, launch)) == NULL)
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "Cannot find the program '%s' on PATH: give its path, as ./%s", name, name);
  if (!g_file_test (launch->program, G_FILE_TEST_EXISTS))
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "Cannot find the program %s: build it, or correct the path", name);
  if (!is_runnable (launch->program))
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "%s is not an executable file: make it one with chmod +x, or name its interpreter first",
                    name);
  return TRUE;
}

static void
apply_environment (DhLaunch *launch, const char *const *pairs)
{
  for (; pairs != NULL && pairs[0] != NULL; pairs += 2)
    dh_launch_set_variable (launch, pairs[0], pairs[1]);
}

static gboolean
check_environment (const char *const *pairs, GError **error)
{
  for (; pairs != NULL && pairs[0] != NULL; pairs += 2)
    if (pairs[0][0] == '\0' || strchr (pairs[0], '=') != NULL)
      return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                      "'%s' cannot name an environment variable: use a name without '='", pairs[0]);
  return TRUE;
}

/* A folder called like a program on PATH does not hide that program. */
static gboolean
is_project (const DhLaunchRequest *wanted, const char *path, const DhLaunch *launch)
{
  g_autofree char *on_path =
      strchr (wanted->program, '/') == NULL ? find_program (wanted->program, launch) : NULL;

  return wanted->is_project || (on_path == NULL && wanted->program[0] != '\0' && dh_project_recognize (path));
}

/* What the user says outright wins over the launch profile. */
static gboolean
resolve_project (DhLaunch *self, const DhLaunchRequest *wanted, const char *path, GCancellable *cancellable,
                 GError **error)
{
  g_autofree char *cwd = g_steal_pointer (&self->cwd);

  self->argv = wanted->args != NULL && wanted->args[0] != NULL ? g_strdupv ((GStrv) wanted->args) : NULL;
  if (!dh_project_resolve (path, wanted->launch_profile, self, cancellable, error))
    return FALSE;

  apply_environment (self, wanted->env);
  if (wanted->cwd != NULL || self->cwd == NULL)
    {
      g_free (self->cwd);
      self->cwd = g_steal_pointer (&cwd);
    }
  return TRUE;
}

DhLaunch *
dh_launch_new (const DhLaunchRequest *wanted, const char *workspace, char **out_project,
               GCancellable *cancellable, GError **error)
{
  g_autoptr (DhLaunch) self = g_new0 (DhLaunch, 1);
  g_autofree char *base = workspace != NULL ? g_strdup (workspace) : g_get_current_dir ();
  g_autofree char *path = NULL;

  if (!check_environment (wanted->env, error))
    return NULL;
  self->envp = g_get_environ ();
  self->cwd = wanted->cwd != NULL ? make_absolute (wanted->cwd, base) : g_strdup (base);
  apply_environment (self, wanted->env);

  path = g_canonicalize_filename (wanted->program, self->cwd);
  if (!is_project (wanted, path, self))
    {
      self->argv = g_strdupv ((char *[]){ (char *) wanted->program, NULL });
      if (wanted->args != NULL)
        dh_launch_insert_arguments (self, wanted->args);
    }
  else if (resolve_project (self, wanted, path, cancellable, error))
    *out_project = g_steal_pointer (&path);
  else
    return NULL;
  return complete_launch (self, error) ? g_steal_pointer (&self) : NULL;
}
