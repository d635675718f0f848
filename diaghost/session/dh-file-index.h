/* The files below a folder, by name. */
#pragma once

#include <glib.h>

typedef struct _DhFileIndex DhFileIndex;

/* Reads the shallowest 100,000 entries, outside foreign folders. */
DhFileIndex *dh_file_index_new (const char *root);
void dh_file_index_free (DhFileIndex *self);

/* The paths of the files with this name. */
GPtrArray *dh_file_index_lookup (const DhFileIndex *self, const char *name);

/* Packages and caches lie in a workspace without being the user's code. */
gboolean dh_is_foreign_folder (const char *name);
