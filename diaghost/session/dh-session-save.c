#include "diaghost/session/dh-session-private.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "diaghost/session/dh-session-folder.h"

static gboolean
copy_file (const char *from, const char *folder, const char *name, GError **error)
{
  g_autoptr (GFile) source = g_file_new_for_path (from);
  g_autoptr (GFile) target = g_file_new_build_filename (folder, name, NULL);

  return g_file_copy (source, target, G_FILE_COPY_TARGET_DEFAULT_PERMS, NULL, NULL, NULL, error);
}

/* Copies the traces and snapshots beside the database. A link could lead anywhere, so it is not followed. */
static gboolean
copy_companions (const char *from, const char *into, DhSaveFlags flags, GError **error)
{
  g_autoptr (GDir) dir = g_dir_open (from, 0, error);
  const char *name;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *path = g_build_filename (from, name, NULL);
      GStatBuf status;

      if (!dh_is_session_file (name) || name[0] == '.' || g_str_has_prefix (name, DH_DATABASE_NAME) ||
          g_str_has_prefix (name, DH_MANIFEST_NAME) ||
          (g_str_has_suffix (name, ".dmp") && !(flags & DH_SAVE_DUMP)))
        continue;
      if (g_lstat (path, &status) == 0 && S_ISREG (status.st_mode) && !copy_file (path, into, name, error))
        return FALSE;
    }
  return dir != NULL;
}

/* A heap graph or a dump is read from its own file, which the database does not replace. */
static gboolean
copy_heap_file (DhSession *self, const DhProfile *profile, const char *into, DhSaveFlags flags,
                GError **error)
{
  if (g_str_equal (profile->overview->format, "gcdump"))
    return dh_session_check_trace (self, error) &&
           copy_file (dh_session_get_path (self), into, "heap-1.gcdump", error);
  if (g_str_equal (profile->overview->format, "dump") && (flags & DH_SAVE_DUMP))
    return dh_session_check_trace (self, error) &&
           copy_file (dh_session_get_path (self), into, "full.dmp", error);
  return TRUE;
}

static gboolean
flush_to_disk (const char *path, GError **error)
{
  int fd = g_open (path, O_RDONLY | O_CLOEXEC, 0);
  gboolean flushed = (fd >= 0 && g_fsync (fd) == 0) || dh_fail_errno (error, "write %s", path);

  if (fd >= 0)
    close (fd);
  return flushed;
}

static gboolean
fill_folder (DhSession *self, const char *into, DhSaveFlags flags, GError **error)
{
  const char *from = dh_session_get_folder (self);
  g_autofree char *database = g_build_filename (into, DH_DATABASE_NAME, NULL);
  g_autoptr (JsonObject) manifest = from != NULL ? dh_manifest_read (from, error) : dh_manifest_new ();
  g_autofree char *name = g_path_get_basename (dh_session_get_path (self));
  g_autoptr (DhProfile) profile = NULL;
  const char *started_at;

  if (manifest == NULL || !dh_session_write_database (self, database, flags & DH_SAVE_SOURCES, error) ||
      !flush_to_disk (database, error) || (profile = dh_session_ref_profile (self, error)) == NULL)
    return FALSE;
  if (!(from != NULL ? copy_companions (from, into, flags, error)
                     : copy_heap_file (self, profile, into, flags, error)))
    return FALSE;
  if (from == NULL)
    json_object_set_string_member (manifest, "name", name);
  /* Merged slices know when the first began. */
  if (from == NULL && (started_at = g_tree_lookup (profile->overview->info, "startedAt")) != NULL)
    json_object_set_string_member (manifest, "startedAt", started_at);
  json_object_set_string_member (manifest, "state", "stopped");
  json_object_set_double_member (manifest, "durationMs", (double) profile->overview->duration_ns / 1e6);
  return dh_manifest_write (manifest, into, error);
}

gboolean
dh_session_save (DhSession *self, const char *folder, DhSaveFlags flags, GError **error)
{
  g_autofree char *parent = g_path_get_dirname (folder);
  g_autofree char *temporary = g_build_filename (parent, ".diaghost-saving-XXXXXX", NULL);

  if (!dh_folder_require_unused (folder, error) || !dh_make_private_dir (parent, error))
    return FALSE;
  if (g_mkdtemp (temporary) == NULL)
    return dh_fail_errno (error, "create a folder in %s", parent);
  if (fill_folder (self, temporary, flags, error) &&
      (g_rename (temporary, folder) == 0 || dh_fail_errno (error, "create %s", folder)))
    return TRUE;
  dh_session_folder_remove (temporary, NULL);
  return FALSE;
}
