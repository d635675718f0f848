/* session.json: what makes a folder a session, and all that a list of sessions needs. */
#pragma once

#include <json-glib/json-glib.h>

#define DH_MANIFEST_NAME "session.json"
#define DH_DATABASE_NAME "profile.db"
#define DH_VERSION_MEMBER "diaghostSession"
#define DH_FORMAT_VERSION 1

/* Members, all but the first optional:
 *
 *   diaghostSession  the format's version
 *   name, notes      text
 *   startedAt        ISO 8601, UTC
 *   durationMs       set when the recording ends
 *   state            "recording" or "stopped"; "recording" without a lock means interrupted
 *   tags             an object of strings
 *   target, tools    as given to session/start, without the environment
 */

/* A manifest of the current version, started now. */
JsonObject *dh_manifest_new (void);

/* Fails with DH_ERROR_NOT_A_SESSION for any other folder. */
JsonObject *dh_manifest_read (const char *folder, GError **error);
gboolean dh_manifest_write (JsonObject *self, const char *folder, GError **error);

/* A member, or the fallback when it is absent or of another type. */
const char *dh_manifest_get_text (JsonObject *self, const char *member, const char *fallback);
double dh_manifest_get_number (JsonObject *self, const char *member, double fallback);

gboolean dh_manifest_says_recording (JsonObject *self);

/* Whether it has every tag of `pairs`: key, value, key, value..., NULL. NULL asks for none. */
gboolean dh_manifest_has_tags (JsonObject *self, const char *const *pairs);

/* Microseconds since 1970, or -1. */
gint64 dh_manifest_get_start_us (JsonObject *self);
