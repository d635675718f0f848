/* Finding sources that were built elsewhere: by prefix maps, then by suffix in the workspace.
 * It also draws the line around what may be read: the workspace and the mapped roots. */
#pragma once

#include "diaghost/model/dh-profile.h"

typedef struct _DhSourceMap DhSourceMap;

/* `root` may be NULL, for no workspace. `prefix_maps` (may be NULL) holds "RECORDED=LOCAL" strings. */
DhSourceMap *dh_source_map_new (const char *root, const char *const *prefix_maps);
DhSourceMap *dh_source_map_ref (DhSourceMap *self);
void dh_source_map_unref (DhSourceMap *self);

const char *dh_source_map_get_root (DhSourceMap *self);
const char *const *dh_source_map_get_prefix_maps (DhSourceMap *self);

/* The text of a file under the workspace or a mapped root, as UTF-8; DH_ERROR_NO_SOURCE for any other. */
char *dh_source_map_read (DhSourceMap *self, const char *path, GError **error);

/* Remembers what was found for one growing profile. */
typedef struct _DhSourceFinder DhSourceFinder;

DhSourceFinder *dh_source_finder_new (DhSourceMap *map);
void dh_source_finder_free (DhSourceFinder *self);

/* Sets the profile's locations. Files whose recorded path is in `kept` (may be NULL) count as the user's too.
 */
void dh_source_finder_locate (DhSourceFinder *self, DhProfile *profile, GHashTable *kept);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSourceMap, dh_source_map_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSourceFinder, dh_source_finder_free)
