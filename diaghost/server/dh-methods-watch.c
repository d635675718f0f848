/* Opening what `diaghost watch` has written, here or to the fleet. */

#include "base/dh-quantity.h"
#include "diaghost/fleet/dh-fleet.h"
#include "diaghost/server/dh-view.h"
#include "diaghost/watch/dh-slices.h"

/* It ends with dh_call_check (). */
static gboolean
read_range (DhCall *call, const char *default_since, DhFleetChoice *range, GError **error)
{
  const char *since = dh_call_get_string (call, "since", default_since);
  const char *until = dh_call_get_string (call, "until", NULL);

  *range = (DhFleetChoice){ 0, G_MAXINT64, dh_call_get_pairs (call, "tags") };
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
  DhFleetChoice range;

  return read_range (call, NULL, &range, error) &&
         answer_with (call,
                      dh_slices_open (dir, range.since_us, range.until_us, range.tags,
                                      dh_host_get_sources (host), &call->progress, error),
                      error);
}

static DhClickHouse *
find_fleet (DhCall *call, DhFleetChoice *choice, GError **error)
{
  const char *url = dh_call_get_string (call, "url", NULL);

  /* The host's credentials go to that URL, and a workspace's settings may have supplied it. */
  if (!read_range (call, "1h", choice, error) ||
      (url != NULL && !dh_host_require_trust (call->context, "Naming the fleet's URL", error)))
    return NULL;
  return dh_clickhouse_new (url, call->progress.cancellable, error);
}

static gboolean
open_fleet (DhCall *call, GError **error)
{
  DhFleetChoice choice;
  g_autoptr (DhClickHouse) server = find_fleet (call, &choice, error);

  return server != NULL &&
         answer_with (call, dh_fleet_open (server, &choice, dh_host_get_sources (call->context), error),
                      error);
}

static gboolean
list_fleet_tags (DhCall *call, GError **error)
{
  DhFleetChoice choice;
  g_autoptr (DhClickHouse) server = find_fleet (call, &choice, error);
  g_autoptr (GArray) tags = server != NULL ? dh_fleet_list_tags (server, &choice, error) : NULL;

  if (tags == NULL)
    return FALSE;
  dh_json_begin_array (call->result, "tags");
  for (guint i = 0; i < tags->len; i++)
    {
      const DhFleetTag *tag = &g_array_index (tags, DhFleetTag, i);

      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "key", tag->key);
      dh_json_string (call->result, "value", tag->value);
      dh_json_int (call->result, "slices", tag->n_slices);
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  return TRUE;
}

const DhMethod dh_methods_watch[] = {
  { "session/openRange", open_range },
  { "fleet/open", open_fleet },
  { "fleet/tags", list_fleet_tags },
  { NULL },
};
