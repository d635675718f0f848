/* The workspace and the user's prefix maps. Source text is read under these and nowhere else, whatever a
 * trace names. */
#pragma once

#include "base/dh-paths.h"

typedef struct _DhSourceMap DhSourceMap;

/* `root` may be NULL, for no workspace. `prefix_maps` (may be NULL) holds "RECORDED=LOCAL" strings. */
DhSourceMap *dh_source_map_new (const char *root, const char *const *prefix_maps);
DhSourceMap *dh_source_map_ref (DhSourceMap *self);
void dh_source_map_unref (DhSourceMap *self);

const char *dh_source_map_get_root (DhSourceMap *self);
const char *const *dh_source_map_get_prefix_maps (DhSourceMap *self);

/* The text of a file under the workspace or a mapped root, as UTF-8; DH_ERROR_NO_SOURCE for any other. */
char *dh_source_map_read (DhSourceMap *self, const char *path, GError **error);

/* Whether the path lies under the workspace or a mapped root, also once its links are followed. */
gboolean dh_source_map_allows (DhSourceMap *self, const char *path);

/* The local path by the longest prefix map that applies, or NULL. */
char *dh_source_map_translate (DhSourceMap *self, const char *recorded_path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSourceMap, dh_source_map_unref)
