/* One watched process: a thread that records it slice after slice, and acts on its triggers. */
#pragma once

#include "diaghost/watch/dh-watch.h"

typedef struct _DhFollower DhFollower;

/* Takes `process`. */
DhFollower *dh_follower_new (const DhWatchSetup *setup, DhProcessInfo *process);

/* Whether its process has ended, and the last slice with it. */
gboolean dh_follower_is_done (DhFollower *self);

/* How many sessions it has finished since the last call. */
guint dh_follower_take_finished (DhFollower *self);

void dh_follower_stop (DhFollower *self);

/* Stops it and waits. */
void dh_follower_free (DhFollower *self);
