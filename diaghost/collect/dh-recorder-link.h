/* A connection to a recorder, from the process that spawned it or from any other. */
#pragma once

#include "diaghost/collect/dh-channel.h"
#include "diaghost/collect/dh-record-request.h"

typedef struct
{
  DhChannel *channel;   /* brings the messages that follow `started` */
  GSubprocess *process; /* NULL unless we spawned it */
  char *folder;
  int pid; /* the program's */
} DhRecorderLink;

/* How a recording ended. */
typedef struct
{
  const char *reason;     /* "requested", "exited", "duration" or "failed"; static */
  int exit_code;          /* -1 if unknown */
  gboolean was_signalled; /* the program died of the signal that the recorder sent */
  char *message;          /* why it failed, or NULL */
} DhEnding;

/* Both return once the recording runs. */
DhRecorderLink *dh_recorder_spawn (const DhRecordRequest *request, GCancellable *cancellable, GError **error);
DhRecorderLink *dh_recorder_connect (const char *folder, GError **error);

/* A spawned recorder that is not detached then stops. */
void dh_recorder_link_free (DhRecorderLink *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhRecorderLink, dh_recorder_link_free)

/* Asks the recording to stop, without waiting. */
void dh_recorder_link_stop (DhRecorderLink *self);

/* Blocks until the recording has ended and its folder is final. `func` (may be NULL) gets the messages before
 * that. A recorder that dies has failed. Returns NULL if cancelled. */
typedef void (*DhMessageFunc) (const DhMessage *message, gpointer user_data);
DhEnding *dh_recorder_link_follow (DhRecorderLink *self, DhMessageFunc func, gpointer user_data,
                                   GCancellable *cancellable);

void dh_ending_free (DhEnding *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhEnding, dh_ending_free)
