/* Tables that are computed on request rather than recorded. They go through the same query as any other. */
#pragma once

#include "diaghost/server/dh-view.h"

typedef struct
{
  const char *name; /* NULL ends a list */

  /* Whether the summary lists it. Must be quick. */
  gboolean (*is_available) (DhSession *session, DhProfile *profile);

  /* Returns a reference to a sealed table. It may read parameters of its own, such as `snapshot`. */
  DhTable *(*build) (DhCall *call, DhView *view, GError **error);
} DhTableProvider;

/* The names of the session's tables, recorded and computed. The strings live as long as the profile. */
GPtrArray *dh_list_tables (DhSession *session, DhProfile *profile);

/* Runs the query that a call's `table`, `filter`, `search`, `sort` and `grouped` describe. */
DhTablePage *dh_call_query_table (DhCall *call, DhView *view, DhPaging paging, GError **error);
