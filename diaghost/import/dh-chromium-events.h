/* What the events of a Chromium trace become: the `events` table, stacks from the slices of each thread,
 * `spans` from the async events, and series from the counters. */
#pragma once

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/dh-json-walk.h"

typedef struct
{
  double time_us, duration_us;
  gsize args;                      /* where its JSON is in what the walk kept */
  guint32 name, category, id, pid; /* texts of the walk */
  guint32 thread;
  char phase;
  guint8 is_id_local; /* to its process */
} DhChromiumEvent;

typedef struct
{
  DhBuilder *builder;
  const DhJsonWalk *walk;
  const DhChromiumEvent *items;
  gsize n_items;
  double origin_us;
} DhChromiumEvents;

/* `slices` gets their self time: as it is if its unit is nanoseconds, else one for each microsecond. */
void dh_chromium_events_add (const DhChromiumEvents *self, DhMetricSink *slices);
