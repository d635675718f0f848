/* Finding sources that were built elsewhere: by prefix maps, then by suffix in the workspace. */
#pragma once

#include "diaghost/model/dh-profile.h"
#include "diaghost/session/dh-source-map.h"

/* Remembers what was found for one growing profile. */
typedef struct _DhSourceFinder DhSourceFinder;

DhSourceFinder *dh_source_finder_new (DhSourceMap *map);
void dh_source_finder_free (DhSourceFinder *self);

/* Sets the profile's locations. Files whose recorded path is in `kept` (may be NULL) count as the user's too.
 */
void dh_source_finder_locate (DhSourceFinder *self, DhProfile *profile, GHashTable *kept);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSourceFinder, dh_source_finder_free)
