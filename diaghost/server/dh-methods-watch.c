/* Opening what `diaghost watch` has written, here or to the fleet. */

#include "base/dh-quantity.h"
#include "diaghost/fleet/dh-fleet.h"
#include "diaghost/server/dh-view.h"
#include "diaghost/watch/dh-slices.h"

typedef struct
{
  gint64 since_us, until_us;
  const char *const *tags;
} Range;

/* It ends with dh_call_check (). */
static gboolean
read_range (DhCall *call, const char *default_since, Range *range, GError **error)
{
  const char *since = dh_call_get_string (call, "since", default_since);
  const char *until = dh_call_get_string (call, "until", NULL);

  *range = (Range){ 0, G_MAXINT64, dh_call_get_pairs (call, "tags") };
  return dh_call_check (call, error) && (since == NULL || dh_parse_moment (since, &range->since_us, error)) &&
         (until == NULL || dh_parse_moment (until, &range->until_us, error));
}

/* Takes the session, which is NULL after an error. */
static gboolean
answer_with (DhCall *call, DhSession *opened, GError **error)
{
  g_autoptr (DhSession) session = opened;

  if (session == NULL)
    return FALSE;
  dh_host_add_session (call->context, session);
  return dh_write_summary (call->result, session, error);
}

static gboolean
open_range (DhCall *call, GError **error)
{
  DhHost *host = call->context;
  const char *dir = dh_call_get_value (call, "path") != NULL ? dh_call_require_path (call, "path")
                                                             : dh_host_get_sessions_dir (host);
  Range range;

  return read_range (call, NULL, &range, error) &&
         answer_with (call,
                      dh_slices_open (dir, range.since_us, range.until_us, range.tags,
                                      dh_host_get_sources (host), &call->progress, error),
                      error);
}

static gboolean
open_fleet (DhCall *call, GError **error)
{
  DhHost *host = call->context;
  const char *url = dh_call_get_string (call, "url", NULL);
  g_autoptr (DhClickHouse) server = NULL;
  Range range;

  /* The host's credentials go to that URL, and a workspace's settings may have supplied it. */
  return read_range (call, "1h", &range, error) &&
         (url == NULL || dh_host_require_trust (host, "Naming the fleet's URL", error)) &&
         (server = dh_clickhouse_new (url, call->progress.cancellable, error)) != NULL &&
         answer_with (call,
                      dh_fleet_open (server, range.since_us, range.until_us, range.tags,
                                     dh_host_get_sources (host), error),
                      error);
}

const DhMethod dh_methods_watch[] = {
  { "session/openRange", open_range },
  { "fleet/open", open_fleet },
  { NULL },
};
