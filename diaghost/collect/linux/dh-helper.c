#include "diaghost/collect/linux/dh-helper.h"

#include <signal.h>
#include <sys/prctl.h>

static void
set_up_child (gpointer data)
{
  sigset_t none;

  sigemptyset (&none);
  sigprocmask (SIG_SETMASK, &none, NULL);
  setpgid (0, 0);
  prctl (PR_SET_PDEATHSIG, SIGKILL);
}

gboolean
dh_helper_start (DhHelper *self, DhRecording *recording, const char *const *argv, GError **error)
{
  static guint n_started;
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_autofree char *name = g_strdup_printf ("helper-%u", ++n_started);

  self->output_path = g_build_filename (dh_recording_get_scratch_dir (recording), name, NULL);
  g_subprocess_launcher_set_stdout_file_path (launcher, self->output_path);
  g_subprocess_launcher_set_child_setup (launcher, set_up_child, NULL, NULL);
  self->process = g_subprocess_launcher_spawnv (launcher, argv, error);
  if (self->process == NULL)
    g_clear_pointer (&self->output_path, g_free);
  return self->process != NULL;
}

gboolean
dh_helper_has_ended (gpointer data)
{
  DhHelper *self = data;

  return self->process == NULL || g_subprocess_get_identifier (self->process) == NULL;
}

char *
dh_helper_dup_output (const DhHelper *self)
{
  g_autofree char *text = NULL;

  if (self->output_path == NULL || !g_file_get_contents (self->output_path, &text, NULL, NULL))
    return g_strdup ("");
  return g_utf8_make_valid (text, -1);
}

char *
dh_helper_finish (DhHelper *self, guint seconds)
{
  char *output;

  if (!dh_run_until (dh_helper_has_ended, self, seconds))
    g_subprocess_force_exit (self->process);
  output = dh_helper_dup_output (self);
  g_clear_object (&self->process);
  g_clear_pointer (&self->output_path, g_free);
  return output;
}
