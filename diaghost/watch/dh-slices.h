/* The sessions that `watch` writes. Each is an ordinary session folder, whose session.json also has
 *
 *   "watch": { "kind": "slice" or "trigger", "id": a UUID, "folder": the path at which it was written }
 *
 * and the tags `service`, `host` and `watch` (the kind). The slices of one process follow one another in
 * time; a trigger's session overlaps them, and so is never merged with them. A copy elsewhere is the user's.
 */
#pragma once

#include "diaghost/session/dh-session-folder.h"
#include "diaghost/session/dh-session.h"

#define DH_WATCH_SLICE "slice"
#define DH_WATCH_TRIGGER "trigger"

/* The members to add to the manifest of a new session in `folder`, as a floating a{sv}. */
GVariant *dh_slices_new_mark (const char *kind, const char *folder);

/* DH_WATCH_SLICE, DH_WATCH_TRIGGER, or NULL for a session that watch did not write. */
const char *dh_slices_get_kind (JsonObject *manifest);

/* NULL if it has none. */
JsonObject *dh_slices_get_tags (JsonObject *manifest);

/* A text that a slice has in common with its copies alone, among those of all machines. */
const char *dh_slices_get_id (JsonObject *manifest);

/* In microseconds since 1970; 0 if the manifest does not say. */
gint64 dh_slices_get_start_us (JsonObject *manifest);

/* Deletes what watch wrote in `dir`: all that ended more than max_age_ms ago, then the oldest until the rest
 * fits in max_bytes. What is still being recorded stays. Returns how many sessions went. */
guint dh_slices_prune (const char *dir, gint64 max_age_ms, gint64 max_bytes);

/* One session from the slices in `dir` that have the tags (key, value, key, value...; may be NULL), cut to a
 * range in microseconds since 1970. Its time 0 is the start of the range, or of the first slice if that is
 * later. A slice that is being recorded gives what it has so far. */
DhSession *dh_slices_open (const char *dir, gint64 since_us, gint64 until_us, const char *const *tags,
                           DhSourceMap *sources, const DhProgress *progress, GError **error);
