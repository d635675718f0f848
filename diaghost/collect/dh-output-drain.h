/* Reads a launched program's stdout and stderr on a thread of its own, so that the program never waits
 * for the recorder, and passes them on as valid UTF-8. */
#pragma once

#include <glib.h>

typedef struct _DhOutputDrain DhOutputDrain;

/* Called on the drain's thread. stream is "stdout" or "stderr". */
typedef void (*DhOutputFunc) (const char *stream, const char *text, gpointer user_data);

DhOutputDrain *dh_output_drain_new (DhOutputFunc func, gpointer user_data, GError **error);

/* Until this, the output waits in the pipes. */
void dh_output_drain_start (DhOutputDrain *self);

/* The ends for the program to write to: stdout, then stderr. */
const int *dh_output_drain_get_fds (DhOutputDrain *self);

/* Passes on all that has been written so far, without waiting for descendants that keep the pipes open. */
void dh_output_drain_free (DhOutputDrain *self);
