/* How much memory this process has, and how much more it can have. */
#pragma once

#include <glib.h>

/* What it has written to, without files. */
gint64 dh_memory_get_used (void);

/* The least that the machine, a container and `ulimit` leave. `root` holds proc/ and sys/; what they do not
 * tell is no limit. */
gint64 dh_memory_get_left (const char *root);
