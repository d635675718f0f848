/* The meters and instruments of a selection, as the runtime wants them listed.
 *
 * One instrument is left out unless it is named: the runtime's dotnet.thread_pool.queue.length. Reading it
 * sets up the thread pool, if the program has not, and that deadlocks with a session or a program that is
 * ending just then. The EventCounter threadpool-queue-length has the same value. */
#pragma once

#include "diaghost/import/dotnet/dh-counter-selection.h"

char *dh_meter_list_new (const GPtrArray *selection);
