/* The recording process. It reads its request from a channel (dh-channel.h), records until it is told to
 * stop, the time is up, the program ends or its spawner goes away, and leaves a finished folder. */
#pragma once

#include <glib.h>

/* Writes counters.json into a finished folder. That is an export, which recording knows nothing of. */
typedef gboolean (*DhSaveCountersFunc) (const char *folder, GError **error);

/* Returns the process's exit status. */
int dh_recorder_run (int channel_fd, DhSaveCountersFunc save_counters);
