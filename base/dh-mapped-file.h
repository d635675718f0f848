/* The one way to map a file that someone else may write to, such as a dump, an assembly or a PDB.
 *
 * Reading a plain mapping past the end of a file that was cut raises SIGBUS. Here those bytes read as zeros,
 * and zeros follow the last byte, so a string always ends. A rewritten file shows its new bytes: check each
 * offset as it is used, and ask dh_mapped_file_has_changed () before trusting what was read. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

/* Fails with DH_ERROR_NOT_FOUND for anything but a regular file. */
GBytes *dh_map_regular_file (const char *path, GError **error);

/* Whether the file that holds `address` has been written to since it was mapped. One that was deleted or
 * renamed over has not, and neither has memory in no mapping. It costs a system call. */
gboolean dh_mapped_file_has_changed (gconstpointer address);

/* The same test for a file that is read and not mapped. */
static inline gboolean
dh_file_was_written (const struct stat *before, const struct stat *now)
{
  return now->st_size != before->st_size || now->st_mtim.tv_sec != before->st_mtim.tv_sec ||
         now->st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}
