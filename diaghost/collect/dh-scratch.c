#include "diaghost/collect/dh-scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define MAX_PARENT_LENGTH 50

/* Only a folder with this file is ours, whatever its name. Its recorder holds a lock on the file. */
#define MARK_FILE "diaghost-scratch.lock"

/* A program can outlive its recorder, and a JVM dies if the folder that it records into goes. */
#define IDLE_SECONDS 3600

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *position)
{
  if (position->level > 0)
    remove (path);
  return 0;
}

void
dh_remove_tree (const char *path, gboolean keep_root)
{
  g_autofree char *inside = g_build_filename (path, ".", NULL);

  nftw (inside, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
  if (!keep_root)
    remove (path);
}

/* Returns -1 if there is no such file, or another process has it. */
static int
lock_mark (const char *folder, int flags)
{
  g_autofree char *path = g_build_filename (folder, MARK_FILE, NULL);
  int fd = open (path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600);

  if (fd >= 0 && flock (fd, LOCK_EX | LOCK_NB) != 0)
    {
      close (fd);
      return -1;
    }
  return fd;
}

DhScratch *
dh_scratch_new (void)
{
  const char *parent = strlen (g_get_tmp_dir ()) < MAX_PARENT_LENGTH ? g_get_tmp_dir () : "/tmp";
  DhScratch *self = g_new (DhScratch, 1);

  self->path = g_build_filename (parent, "diaghost-XXXXXX", NULL);
  self->failure = g_mkdtemp (self->path) == NULL ? errno : 0;
  self->lock_fd = self->failure == 0 ? lock_mark (self->path, O_CREAT) : -1;
  return self;
}

static int
stop_at_recent_entry (const char *path, const struct stat *status, int type, struct FTW *position)
{
  return type == FTW_NS || status->st_mtime > time (NULL) - IDLE_SECONDS;
}

static void
remove_if_abandoned (const char *folder)
{
  struct stat status;
  int fd;

  if (lstat (folder, &status) != 0 || !S_ISDIR (status.st_mode) || status.st_uid != geteuid () ||
      stop_at_recent_entry (folder, &status, FTW_D, NULL) || (fd = lock_mark (folder, 0)) < 0)
    return;
  if (nftw (folder, stop_at_recent_entry, 16, FTW_PHYS | FTW_MOUNT) == 0)
    dh_remove_tree (folder, FALSE);
  close (fd);
}

static void
remove_abandoned (const char *parent)
{
  g_autoptr (GDir) folders = g_dir_open (parent, 0, NULL);
  const char *name;

  while (folders != NULL && (name = g_dir_read_name (folders)) != NULL)
    if (g_str_has_prefix (name, "diaghost-"))
      {
        g_autofree char *folder = g_build_filename (parent, name, NULL);

        remove_if_abandoned (folder);
      }
}

void
dh_scratch_free (DhScratch *self)
{
  g_autofree char *parent = g_path_get_dirname (self->path);

  if (self->failure == 0)
    {
      dh_remove_tree (self->path, FALSE);
      remove_abandoned (parent);
    }
  if (self->lock_fd >= 0)
    close (self->lock_fd);
  g_free (self->path);
  g_free (self);
}
