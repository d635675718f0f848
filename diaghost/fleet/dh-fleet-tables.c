/* Creating the tables, and dropping what has expired. */

#include "diaghost/fleet/dh-fleet.h"

#include "base/dh-error.h"
#include "base/dh-slice.h"

#define SHARD_SUFFIX "_shard"

/* The columns are in the order in which dh-fleet-push.c writes them. */
static const struct
{
  const char *name, *columns, *order, *shard_key;
  guint granularity; /* the rows of samples are large */
} tables[] = {
  { DH_FLEET_SAMPLES,
    "expires_day UInt32, expires_ms UInt64, slice UInt64, start_ms UInt64, end_ms UInt64, host String, "
    "tags Array(String), metric String, unit String, seconds Array(UInt32), stacks Array(UInt64), "
    "weights Array(Float64), counts Array(UInt32)",
    "end_ms, slice, metric", "slice", 16 },
  { DH_FLEET_STACKS, "expires_day UInt32, hash UInt64, places Array(UInt64)", "hash", "hash", 1024 },
  { DH_FLEET_PLACES,
    "expires_day UInt32, hash UInt64, name String, module String, kind UInt8, declared_file String, "
    "declared_line UInt32, declared_column UInt32, file String, line UInt32",
    "hash", "hash", 1024 },
};

static gboolean
create_tables (DhClickHouse *server, gpointer user_data, GError **error)
{
  const char *cluster = user_data, *database = dh_clickhouse_get_database (server);

  if (!dh_clickhouse_execute (server, error, "CREATE DATABASE IF NOT EXISTS %s", database))
    return FALSE;

  for (guint i = 0; i < G_N_ELEMENTS (tables); i++)
    {
      if (!dh_clickhouse_execute (server, error,
                                  "CREATE TABLE IF NOT EXISTS %s.%s%s (%s) ENGINE = ReplacingMergeTree() "
                                  "PARTITION BY expires_day ORDER BY (%s) SETTINGS index_granularity = %u",
                                  database, tables[i].name, cluster != NULL ? SHARD_SUFFIX : "",
                                  tables[i].columns, tables[i].order, tables[i].granularity))
        return FALSE;
      if (cluster != NULL &&
          !dh_clickhouse_execute (server, error,
                                  "CREATE TABLE IF NOT EXISTS %s.%s (%s) "
                                  "ENGINE = Distributed('%s', '%s', '%s" SHARD_SUFFIX "', %s)",
                                  database, tables[i].name, tables[i].columns, cluster, database,
                                  tables[i].name, tables[i].shard_key))
        return FALSE;
    }
  return TRUE;
}

gboolean
dh_fleet_init (DhClickHouse *server, const char *cluster, GError **error)
{
  if (cluster != NULL && !g_regex_match_simple ("^[\\w.-]+\\z", cluster, G_REGEX_RAW, 0))
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "'%s' cannot name a cluster: give one from the servers' remote_servers", cluster);
  return dh_clickhouse_run (server, TRUE, create_tables, (gpointer) cluster, error);
}

/* By the server's clock, so that a machine with a wrong one drops nothing early. */
static gboolean
drop_expired (DhClickHouse *server, gpointer user_data, GError **error)
{
  const char *database = dh_clickhouse_get_database (server);
  g_autoptr (GBytes) rows = dh_clickhouse_select (server, NULL, error,
                                                  "SELECT DISTINCT table, toUInt32OrZero(partition) AS day "
                                                  "FROM system.parts WHERE active AND database = '%s' "
                                                  "AND match(table, '^(" DH_FLEET_SAMPLES "|" DH_FLEET_STACKS
                                                  "|" DH_FLEET_PLACES ")(" SHARD_SUFFIX ")?$') "
                                                  "AND day > 0 AND day < intDiv(toUInt32(now()), 86400)",
                                                  database);

  if (rows == NULL)
    return FALSE;
  for (DhReader reader = dh_reader_for_bytes (rows); dh_reader_left (&reader) > 0;)
    {
      g_autofree char *table = dh_reader_dup_counted_text (&reader);
      guint32 day = dh_reader_u32 (&reader);

      if (dh_clickhouse_is_identifier (table) &&
          !dh_clickhouse_execute (server, error, "ALTER TABLE %s.%s DROP PARTITION %u", database, table, day))
        return FALSE;
    }
  return TRUE;
}

gboolean
dh_fleet_prune (DhClickHouse *server, GError **error)
{
  return dh_clickhouse_run (server, TRUE, drop_expired, NULL, error);
}
