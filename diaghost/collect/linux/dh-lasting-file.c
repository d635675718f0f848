#include "diaghost/collect/linux/dh-lasting-file.h"

#include "base/dh-error.h"

#include <gio/gio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Others may read the folder, as a server that changes its user must, but only we may write to it.
 * LD_PRELOAD has no way to quote its separators. */
static gboolean
prepare_folder (const char *folder)
{
  struct statvfs file_system;
  struct stat status;

  return g_path_is_absolute (folder) && strpbrk (folder, " :$") == NULL &&
         g_mkdir_with_parents (folder, 0700) == 0 && lstat (folder, &status) == 0 &&
         S_ISDIR (status.st_mode) && status.st_uid == geteuid () && (status.st_mode & 022) == 0 &&
         chmod (folder, 0755) == 0 && statvfs (folder, &file_system) == 0 &&
         (file_system.f_flag & ST_NOEXEC) == 0;
}

static gboolean
write_once (const char *path, GBytes *content)
{
  gsize size;
  const char *data = g_bytes_get_data (content, &size);
  struct stat status;

  if (stat (path, &status) == 0 && (gsize) status.st_size == size)
    return TRUE;
  return g_file_set_contents_full (path, data, (gssize) size, G_FILE_SET_CONTENTS_CONSISTENT, 0755, NULL) &&
         chmod (path, 0755) == 0;
}

char *
dh_lasting_file_install (const char *resource, const char *stem, const char *extension, GError **error)
{
  g_autoptr (GBytes) content = g_resources_lookup_data (resource, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
  g_autofree char *digest = g_compute_checksum_for_bytes (G_CHECKSUM_MD5, content);
  g_autofree char *shared = g_strdup_printf ("/tmp/diaghost-agent-%u", geteuid ());
  g_autofree char *cached = g_build_filename (g_get_user_cache_dir (), "diaghost-agent", NULL);
  const char *const folders[] = { shared, cached };

  for (guint i = 0; i < G_N_ELEMENTS (folders); i++)
    {
      g_autofree char *path = g_strdup_printf ("%s/%s-%.12s%s", folders[i], stem, digest, extension);

      if (prepare_folder (folders[i]) && write_once (path, content))
        return g_steal_pointer (&path);
    }
  dh_fail (error, DH_ERROR_IO,
           "Cannot put the agent in %s or %s: set XDG_CACHE_HOME to a folder of your own that allows "
           "executables and has no space or colon in its path",
           shared, cached);
  return NULL;
}
