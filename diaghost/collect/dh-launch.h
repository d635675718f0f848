/* How to start a program: what the user asks for, and the whole command that it comes to. */
#pragma once

#include <gio/gio.h>

typedef struct
{
  const char *program;     /* looked up on PATH; a project, too, is recognized */
  const char *const *args; /* may be NULL */
  const char *cwd;         /* may be NULL; it and the program are relative to the workspace */
  const char *const *env;  /* name, value, name, value... on top of our own; may be NULL */
  gboolean is_project;
  const char *launch_profile; /* may be NULL */
} DhLaunchRequest;

/* Whoever replaces a member frees the old value. */
typedef struct
{
  GStrv argv;    /* argv[0] is what the program sees */
  char *program; /* the absolute path of the file to execute */
  GStrv envp;    /* the whole environment */
  char *cwd;
} DhLaunch;

/* `workspace` may be NULL. A project is built first, and `out_project` then gets its path. */
DhLaunch *dh_launch_new (const DhLaunchRequest *wanted, const char *workspace, char **out_project,
                         GCancellable *cancellable, GError **error);
void dh_launch_free (DhLaunch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhLaunch, dh_launch_free)

void dh_launch_set_variable (DhLaunch *self, const char *name, const char *value);

/* Puts `value` before what a variable holds. */
void dh_launch_prepend_variable (DhLaunch *self, const char *name, const char *value, const char *separator);

/* Puts arguments before the program's own. */
void dh_launch_insert_arguments (DhLaunch *self, const char *const *arguments);
