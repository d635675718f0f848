/* Session folders on disk: making, listing, copying and deleting them. */
#pragma once

#include "base/dh-progress.h"
#include "diaghost/session/dh-manifest.h"

/* <root>/.diaghost/sessions */
char *dh_default_sessions_dir (const char *root);

/* Makes `path` and its parents, private to the user. A `.diaghost` among them gets its .gitignore. */
gboolean dh_make_private_dir (const char *path, GError **error);

/* Makes a new, empty folder in `sessions_dir`, named after the time and `name`. Returns its path. */
char *dh_session_folder_create (const char *sessions_dir, const char *name, GError **error);

/* Fails unless `folder` is absent or empty. */
gboolean dh_folder_require_unused (const char *folder, GError **error);

/* Whether diaghost writes a file of this name. Any other in a session folder is the user's, and is neither
 * copied nor deleted with the session. */
gboolean dh_is_session_file (const char *name);

/* Takes the writer's lock, which ends with the process at the latest. Returns -1 on failure. */
int dh_session_folder_lock (const char *folder, GError **error);
void dh_session_folder_unlock (int lock);

/* Whether a writer holds the folder's lock. */
gboolean dh_session_folder_is_recording (const char *folder);

/* The bytes that it takes on disk. */
gint64 dh_session_folder_measure (const char *folder);

typedef struct
{
  char *path;
  JsonObject *manifest;
  gint64 start_us; /* since 1970, or -1 */
  gboolean recording;
} DhSessionEntry;

/* The DhSessionEntry of each session in `sessions_dir`, the newest first. */
GPtrArray *dh_session_folder_list (const char *sessions_dir);

/* Removes a session's files, and the folder if nothing else is in it. */
gboolean dh_session_folder_remove (const char *folder, GError **error);

/* The same for a path from the user: it must be a session, and not be recorded. */
gboolean dh_session_folder_delete (const char *folder, GError **error);
