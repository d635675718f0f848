/* What nearly every method starts with: a session, a snapshot of it, and a filter. A call's context is the
 * DhHost.
 *
 *   g_auto (DhView) view = { 0 };
 *
 *   if (!dh_view_init (&view, call, error))
 *     return FALSE;
 */
#pragma once

#include "diaghost/server/dh-host.h"

typedef struct
{
  DhSession *session;
  DhProfile *profile;
  DhFilter filter;
} DhView;

/* Reads `session`, `revision` and `filter`, and writes the result's `revision`. Read other parameters first,
 * since it ends by checking them all. */
gboolean dh_view_init (DhView *self, DhCall *call, GError **error);

/* The same from parameters with other names, for the newest revision, writing nothing. */
gboolean dh_view_init_named (DhView *self, DhCall *call, const char *session_param, const char *filter_param,
                             GError **error);
/* The last step of both: reads the parameter `name` for a view that has its profile. */
gboolean dh_view_read_filter (DhView *self, DhCall *call, const char *name, GError **error);
void dh_view_clear (DhView *self);

/* The session named by the parameter `session`. It ends with dh_call_check () too. */
DhSession *dh_call_ref_session (DhCall *call, GError **error);

/* `offset` and `limit`. */
DhPaging dh_call_get_paging (DhCall *call);

/* The number in an id of the kind `letter`, such as DH_ID_NODE; 0 if the parameter is absent. */
gboolean dh_call_get_id (DhCall *call, const char *path, char letter, guint32 *out_id, GError **error);

/* The function that the required parameter names. */
gboolean dh_call_get_function (DhCall *call, const char *path, const DhProfile *profile,
                               guint32 *out_function, GError **error);

/* Writes the members of a Summary. */
gboolean dh_write_summary (DhJson *json, DhSession *session, GError **error);

/* Times travel as milliseconds. */
static inline void
dh_json_milliseconds (DhJson *json, const char *key, gint64 time_ns)
{
  dh_json_number (json, key, (double) time_ns / 1e6);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhView, dh_view_clear)
