/* The host's link to the recorder of a live session. */
#pragma once

#include "diaghost/server/dh-host.h"

/* If the session's folder is being recorded, connects to the recorder and forwards its notifications. */
void dh_live_follow (DhHost *host, DhSession *session);

/* Stops the session's recording and waits for `session/didStop`; harmless when there is none. With
 * `keep_others`, a recording that is detached or that this host did not start is only let go. */
gboolean dh_live_release (DhHost *host, DhSession *session, gboolean keep_others, GError **error);
