#include "diaghost/session/dh-session-folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/dh-error.h"

char *
dh_default_sessions_dir (const char *root)
{
  return g_build_filename (root, ".diaghost", "sessions", NULL);
}

gboolean
dh_make_private_dir (const char *path, GError **error)
{
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autofree char *with_slash = g_strconcat (absolute, "/", NULL);
  const char *ours = g_strrstr (with_slash, "/.diaghost/");
  g_autofree char *ignore = NULL;

  if (g_mkdir_with_parents (absolute, 0700) != 0)
    return dh_fail_errno (error, "create the folder %s", path);
  if (ours == NULL)
    return TRUE;
  ignore = g_strdup_printf ("%.*s/.diaghost/.gitignore", (int) (ours - with_slash), with_slash);
  return g_file_test (ignore, G_FILE_TEST_EXISTS) || g_file_set_contents (ignore, "*\n", -1, error);
}

char *
dh_session_folder_create (const char *sessions_dir, const char *name, GError **error)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *stamp = g_date_time_format (now, "%Y%m%d-%H%M%S");
  g_autofree char *label = g_strndup (name != NULL && *name != '\0' ? name : "session", 40);

  if (!dh_make_private_dir (sessions_dir, error))
    return NULL;
  g_strcanon (label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._", '-');
  for (guint attempt = 1;; attempt++)
    {
      g_autofree char *path = attempt == 1
                                  ? g_strdup_printf ("%s/%s-%s", sessions_dir, stamp, label)
                                  : g_strdup_printf ("%s/%s-%s-%u", sessions_dir, stamp, label, attempt);

      if (g_mkdir (path, 0700) == 0)
        return g_steal_pointer (&path);
      if (errno != EEXIST)
        {
          dh_fail_errno (error, "create the folder %s", path);
          return NULL;
        }
    }
}

int
dh_session_folder_lock (const char *folder, GError **error)
{
  int fd = g_open (folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);

  if (fd < 0)
    {
      dh_fail_errno (error, "open %s", folder);
      return -1;
    }
  /* Whoever asks whether the folder is being recorded holds it for an instant. */
  for (guint attempt = 0; attempt < 100; attempt++)
    {
      if (flock (fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
      g_usleep (2000);
    }
  close (fd);
  dh_fail (error, DH_ERROR_BUSY, "%s is still being recorded: stop the recording first", folder);
  return -1;
}

gboolean
dh_session_folder_is_recording (const char *folder)
{
  int fd = g_open (folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
  gboolean locked = fd >= 0 && flock (fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;

  if (fd >= 0)
    {
      /* Closing is not enough while a child that another thread has just forked shares the descriptor. */
      flock (fd, LOCK_UN);
      close (fd);
    }
  return locked;
}

void
dh_session_folder_unlock (int lock)
{
  flock (lock, LOCK_UN);
  close (lock);
}

gboolean
dh_folder_require_unused (const char *folder, GError **error)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  if (dir != NULL ? g_dir_read_name (dir) == NULL : !g_file_test (folder, G_FILE_TEST_EXISTS))
    return TRUE;
  return dh_fail (error, DH_ERROR_EXISTS,
                  "%s exists and is not an empty folder: choose another path, or delete it first", folder);
}

gint64
dh_session_folder_measure (const char *folder)
{
  g_autoptr (GFile) file = g_file_new_for_path (folder);
  guint64 size = 0;

  g_file_measure_disk_usage (file, G_FILE_MEASURE_NO_XDEV, NULL, NULL, NULL, &size, NULL, NULL, NULL);
  return size;
}

static void
entry_free (gpointer data)
{
  DhSessionEntry *entry = data;

  g_free (entry->path);
  json_object_unref (entry->manifest);
  g_free (entry);
}

static int
newest_first (gconstpointer a, gconstpointer b)
{
  const DhSessionEntry *left = *(DhSessionEntry *const *) a, *right = *(DhSessionEntry *const *) b;
  gint64 later_us = right->start_us - left->start_us;

  return later_us != 0 ? (later_us > 0) - (later_us < 0) : strcmp (right->path, left->path);
}

GPtrArray *
dh_session_folder_list (const char *sessions_dir)
{
  GPtrArray *entries = g_ptr_array_new_with_free_func (entry_free);
  g_autoptr (GDir) dir = g_dir_open (sessions_dir, 0, NULL);
  const char *name;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *path = g_build_filename (sessions_dir, name, NULL);
      DhSessionEntry entry = { .manifest = name[0] != '.' ? dh_manifest_read (path, NULL) : NULL };

      if (entry.manifest == NULL)
        continue;
      entry.recording = dh_manifest_says_recording (entry.manifest) && dh_session_folder_is_recording (path);
      entry.start_us = dh_manifest_get_start_us (entry.manifest);
      entry.path = g_steal_pointer (&path);
      g_ptr_array_add (entries, g_memdup2 (&entry, sizeof entry));
    }
  g_ptr_array_sort (entries, newest_first);
  return entries;
}

gboolean
dh_is_session_file (const char *name)
{
  return g_regex_match_simple ("^(session\\.json(\\.[0-9A-Z]{6})?|profile\\.db(-wal|-shm|-journal)?"
                               "|trace(-[0-9]+)?\\.(nettrace|jfr|cpuprofile|speedscope)|counters\\.json"
                               "|heap-[0-9]+\\.(nettrace|names|gcdump)|full\\.dmp|pushed"
                               "|\\.capture-.*|\\.diaghost-export-.*)$",
                               name, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

gboolean
dh_session_folder_remove (const char *folder, GError **error)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, error);
  g_autofree char *manifest = g_build_filename (folder, DH_MANIFEST_NAME, NULL);
  const char *name;

  if (dir == NULL)
    return FALSE;
  while ((name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);

      if (strcmp (name, DH_MANIFEST_NAME) != 0 && dh_is_session_file (name) && g_unlink (path) != 0)
        return dh_fail_errno (error, "delete %s", path);
    }
  /* The manifest goes last, so that a failed attempt can be repeated. */
  g_unlink (manifest);
  return g_rmdir (folder) == 0 || errno == ENOTEMPTY || dh_fail_errno (error, "delete %s", folder);
}

gboolean
dh_session_folder_delete (const char *folder, GError **error)
{
  g_autofree char *path = g_canonicalize_filename (folder, NULL);
  g_autoptr (JsonObject) manifest = dh_manifest_read (path, error);
  gboolean removed;
  int lock;

  if (manifest == NULL)
    return FALSE;
  if (g_file_test (path, G_FILE_TEST_IS_SYMLINK))
    return dh_fail (error, DH_ERROR_NOT_A_SESSION,
                    "%s is a link, not a session folder: give the folder's own path", path);
  lock = dh_session_folder_lock (path, error);
  if (lock < 0)
    return FALSE;
  removed = dh_session_folder_remove (path, error);
  dh_session_folder_unlock (lock);
  return removed;
}
