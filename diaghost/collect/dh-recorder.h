/* The recording process. It reads its request from a channel (dh-channel.h), records until it is told to
 * stop, the time is up, the program ends or its spawner goes away, and leaves a finished folder. */
#pragma once

/* Returns the process's exit status. */
int dh_recorder_run (int channel_fd);
