/* Gets the symbols that a session lacks, and names its frames again. Nothing else reaches for symbols over
 * the network. */
#pragma once

#include "diaghost/session/dh-session.h"

typedef enum
{
  DH_FETCH_FOUND, /* it has turned up on this machine since */
  DH_FETCH_FETCHED,
  DH_FETCH_NOT_FOUND,
  DH_FETCH_FAILED,
} DhFetchStatus;

typedef struct
{
  guint32 module;
  char *path, *id;
  DhFetchStatus status;
  char *message; /* why it failed, or NULL */
} DhFetchResult;

/* Returns a DhFetchResult for each module that has frames but no lines. A session folder is updated; a trace
 * file gains the names when it is opened next. */
GArray *dh_symbol_fetch (DhSession *session, const char *const *servers, const DhProgress *progress,
                         GError **error);
