/* A recording's private folder in TMPDIR. One that a killed recorder left is removed by a later recorder. */
#pragma once

#include <glib.h>

typedef struct
{
  char *path;  /* short enough for sockets */
  int failure; /* the errno of making it, or 0 */
  int lock_fd;
} DhScratch;

DhScratch *dh_scratch_new (void);

/* Removes the folder, and those that have been abandoned. */
void dh_scratch_free (DhScratch *self);

/* Follows no link, and enters no other file system. */
void dh_remove_tree (const char *path, gboolean keep_root);
