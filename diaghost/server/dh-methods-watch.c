/* Opening what `diaghost watch` has written. */

#include "base/dh-quantity.h"
#include "diaghost/server/dh-view.h"
#include "diaghost/watch/dh-slices.h"

static gboolean
open_range (DhCall *call, GError **error)
{
  DhHost *host = call->context;
  const char *dir = dh_call_get_value (call, "path") != NULL ? dh_call_require_path (call, "path")
                                                             : dh_host_get_sessions_dir (host);
  const char *since = dh_call_get_string (call, "since", NULL),
             *until = dh_call_get_string (call, "until", NULL);
  const char *const *tags = dh_call_get_pairs (call, "tags");
  gint64 since_us = 0, until_us = G_MAXINT64;
  g_autoptr (DhSession) session = NULL;

  if (!dh_call_check (call, error) || (since != NULL && !dh_parse_moment (since, &since_us, error)) ||
      (until != NULL && !dh_parse_moment (until, &until_us, error)))
    return FALSE;

  session =
      dh_slices_open (dir, since_us, until_us, tags, dh_host_get_sources (host), &call->progress, error);
  if (session == NULL)
    return FALSE;
  dh_host_add_session (host, session);
  return dh_write_summary (call->result, session, error);
}

const DhMethod dh_methods_watch[] = {
  { "session/openRange", open_range },
  { NULL },
};
