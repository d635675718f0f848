/* The slices of many machines, in ClickHouse.
 *
 *   diaghost_samples   a row for each metric of a slice: its tags, and its weights by second and stack
 *   diaghost_stacks    a stack's places, the innermost first
 *   diaghost_places    a place's function, module, file and line
 *
 * Stacks and places are known by a hash of what they are, so those of all machines and builds merge. A
 * slice's samples are one insert, made last, so it is there wholly or not at all. Its id follows from its
 * manifest: a push first asks for it, and should two pushes race, equal rows land on one shard and replace
 * each other.
 *
 * Each row has the day on which it expires, which is its partition. So anyone may drop what has expired, and
 * no machine's setting can shorten the life of another's slices. */
#pragma once

#include "diaghost/fleet/dh-clickhouse.h"
#include "diaghost/session/dh-session.h"

#define DH_FLEET_SAMPLES "diaghost_samples"
#define DH_FLEET_STACKS "diaghost_stacks"
#define DH_FLEET_PLACES "diaghost_places"

/* A slice has this tag once for each code of what it lost. */
#define DH_FLEET_LOSS_KEY "diagnostic"

/* Creates the tables on every server, unless they exist. With a cluster they are distributed over it. */
gboolean dh_fleet_init (DhClickHouse *server, const char *cluster, GError **error);

/* Drops what has expired, on every server. */
gboolean dh_fleet_prune (DhClickHouse *server, GError **error);

/* Stores a finished slice, to expire max_age_ms after its end. Storing it again changes nothing. A slice that
 * cannot be read gives DH_ERROR_BAD_FILE. */
gboolean dh_fleet_push (DhClickHouse *server, const char *folder, gint64 max_age_ms, GError **error);

/* The slices that overlap a range in microseconds since 1970, which is widened to whole seconds, and have the
 * tags (key, value, key, value...: for each key any of its values; may be NULL). */
typedef struct
{
  gint64 since_us, until_us;
  const char *const *tags;
} DhFleetChoice;

/* One session from the chosen slices, cut to the range. */
DhSession *dh_fleet_open (DhClickHouse *server, const DhFleetChoice *choice, DhSourceMap *sources,
                          GError **error);

typedef struct
{
  char *key, *value;
  guint64 n_slices;
} DhFleetTag;

/* The DhFleetTags of the chosen slices, in order. */
GArray *dh_fleet_list_tags (DhClickHouse *server, const DhFleetChoice *choice, GError **error);
