/* Fills the `events` table. Turning payloads into text and packing that costs several times more than reading
 * the events, so each full batch of them is given to a thread. */
#pragma once

#include "diaghost/import/dotnet/dh-nettrace-reader.h"
#include "diaghost/model/dh-builder.h"

typedef struct _DhEventList DhEventList;

/* The types of the events must outlive the list. */
DhEventList *dh_event_list_new (DhBuilder *builder);
void dh_event_list_free (DhEventList *self);

/* The time, thread and stack are the builder's. */
void dh_event_list_add (DhEventList *self, const DhNettraceEvent *event, gint64 time_ns, guint32 thread,
                        guint32 stack);

/* Only after this are all the rows in the table, and counted. */
void dh_event_list_flush (DhEventList *self);
