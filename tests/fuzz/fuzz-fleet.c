/* Answers a query of the fleet from the input, which is the servers' answers, each after its length as a
 * varint. Seed it with ANSWERS of tests/test_fleet_answers.py. It stands in for libsoup, so nothing is sent.
 */
#include <libsoup/soup.h>

#include "base/dh-reader.h"
#include "diaghost/fleet/dh-fleet.h"
#include "diaghost/fleet/dh-row-binary.h"
#include "diaghost/query/dh-tally.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static DhReader answers;

GBytes *
soup_session_send_and_read (SoupSession *session, SoupMessage *msg, GCancellable *cancellable, GError **error)
{
  DhReader answer = dh_reader_sub (&answers, dh_reader_varint (&answers));

  return g_bytes_new (answer.data, answer.len);
}

SoupStatus
soup_message_get_status (SoupMessage *msg)
{
  return SOUP_STATUS_OK;
}

static void
query (DhSession *session)
{
  g_autoptr (DhProfile) profile = dh_session_ref_profile (session, NULL);
  g_auto (DhFilter) filter = { 0 };
  g_autoptr (DhWeights) weights = NULL;

  dh_filter_init (&filter, profile);
  if (filter.metric != NULL && (weights = dh_weigh (profile, &filter, NULL, NULL)) != NULL)
    dh_hottest_places (weights);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  static DhClickHouse *server;
  const DhFleetChoice everything = { 0, G_MAXINT64 };
  g_autoptr (DhSourceMap) sources = dh_source_map_new (NULL, NULL);
  g_autoptr (DhSession) session = NULL;
  g_autoptr (GArray) tags = NULL;

  server = server ?: dh_clickhouse_new ("http://127.0.0.1", NULL, NULL);
  answers = dh_reader_new (data, size);
  if ((session = dh_fleet_open (server, &everything, sources, NULL)) != NULL)
    query (session);
  tags = dh_fleet_list_tags (server, &everything, NULL);
  dh_fleet_prune (server, NULL);
  return 0;
}
