/* A profile of a project's launchSettings.json: the arguments, environment and folder that it starts with. */
#pragma once

#include <glib.h>

/* Each member may be NULL. */
typedef struct
{
  char *executable; /* to start in place of the project's own program */
  GStrv arguments;
  char *cwd;
} DhLaunchProfile;

/* Reads the profile called @name, or by default the first that starts the project, and adds its variables to
 * @envp. A project without such a default gets an empty profile. */
DhLaunchProfile *dh_launch_profile_load (const char *project_path, const char *name, GStrv *envp,
                                         GError **error);
void dh_launch_profile_free (DhLaunchProfile *self);

/* Splits a command line as .NET does on every system: only double quotes group, and a backslash only escapes
 * before one. */
GStrv dh_dotnet_split_arguments (const char *command_line);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhLaunchProfile, dh_launch_profile_free)
