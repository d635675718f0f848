/* Puts a stream's events into time order. The runtime writes a thread's events in order but the threads
 * one after another, so a block is a few ordered runs, and a heap of those runs merges them. */
#pragma once

#include "diaghost/import/dotnet/dh-nettrace-reader.h"
#include "diaghost/model/dh-array.h"

typedef struct _DhEventQueue DhEventQueue;

DhEventQueue *dh_event_queue_new (DhNettraceEventFunc on_event, gpointer user_data);
void dh_event_queue_free (DhEventQueue *self);

/* Takes an array of DhNettraceEvent and the allocation of n_bytes that they point into. */
void dh_event_queue_add (DhEventQueue *self, DhArray events, guint8 *bytes, gsize n_bytes);

/* Delivers the events up to and including time_ns. */
void dh_event_queue_release (DhEventQueue *self, gint64 time_ns);
