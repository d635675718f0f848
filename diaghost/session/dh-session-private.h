#pragma once

#include "diaghost/session/dh-session.h"

/* Writes the newest snapshot as a database of its own, with the kept source text only if asked. */
gboolean dh_session_write_database (DhSession *self, const char *path, gboolean with_sources, GError **error);
