/* How the protocol describes a session. The Summary itself is declared in dh-view.h. */
#pragma once

#include "diaghost/server/dh-view.h"

/* Writes `name`, `startedAt`, `tags`, `notes`, `tools` and `target`, as far as the manifest has them. */
void dh_write_manifest (DhJson *json, JsonObject *manifest, const char *path);

/* A thread's name, or else its process's, or else its id. */
const char *dh_thread_title (const DhProfile *profile, guint32 thread);
