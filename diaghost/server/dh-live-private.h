#pragma once

#include "diaghost/collect/dh-recorder-link.h"
#include "diaghost/server/dh-live.h"

typedef struct _DhLive DhLive;

/* Makes `link`, which is taken, the session's. An owned recording is stopped when its session is closed. */
DhLive *dh_live_new (DhHost *host, DhSession *session, DhRecorderLink *link, gboolean is_owned);

/* Begins to forward the recorder's notifications, and gives up the caller's hold on `live`. */
void dh_live_begin (gpointer live);
