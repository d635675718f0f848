/* Every allocation of a .NET program. They come at once through the agent, and collections later through the
 * runtime's events, so they wait here until the tracker has come to their time. */
#pragma once

#include "diaghost/collect/linux/agent/dh-agent-peer.h"
#include "diaghost/import/dotnet/dh-live-objects.h"

DhExactObjects *dh_exact_objects_new (void);
void dh_exact_objects_free (DhExactObjects *self);

/* Adds to the tracker what the process allocated before until_ns. */
void dh_exact_objects_hand_over (DhExactObjects *self, DhLiveObjects *tracker, guint32 pid, gint64 until_ns);

/* Drops what no tracker has asked for by the end, and says how many objects that was. */
guint64 dh_exact_objects_drop (DhExactObjects *self);
