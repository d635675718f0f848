/* The agent as a file that programs can load. */
#pragma once

#include <glib.h>

/* FALSE on a system for which no agent is built. */
gboolean dh_agent_library_exists (void);

/* Writes the agent that this binary carries to a file, unless it is there already, and returns its path.
 * The file outlives the recording, since a program's descendants go on preloading it. */
char *dh_agent_library_install (GError **error);
