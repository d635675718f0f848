/* Continuous recording. Each chosen process gets one recorder after another, each of which writes one slice
 * (dh-slices.h). A recorder that lives for a slice only cannot grow, and its crash costs a moment. */
#pragma once

#include "diaghost/collect/dh-record-request.h"
#include "diaghost/watch/dh-process-picker.h"
#include "diaghost/watch/dh-trigger.h"

typedef struct
{
  /* What slices record, and where: all but the target, the folder and the duration. */
  const DhRecordRequest *pattern;
  DhProcessPicker *picker;
  gint64 slice_ms;
  gint64 max_age_ms, max_bytes;

  GPtrArray *triggers; /* DhTrigger */
  gint64 cool_down_ms; /* from one firing of a trigger for a process to the next */
  gint64 profile_ms;   /* the length of a trigger's detailed profile */
  DhTools profile_tools;

  /* Both are called on any thread. `finished` (may be NULL) gets the folder of each session that has ended.
   */
  void (*say) (const char *message, gpointer user_data);
  void (*finished) (const char *folder, gpointer user_data);
  gpointer user_data;
} DhWatchSetup;

typedef struct _DhWatch DhWatch;

/* Runs on the default main context until it is freed. The setup must outlive it. */
DhWatch *dh_watch_new (const DhWatchSetup *setup);

/* Returns once every recording has stopped and its folder is final. */
void dh_watch_free (DhWatch *self);
