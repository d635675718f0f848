#include "diaghost/store/dh-sql.h"

#include <glib/gstdio.h>

#include "diaghost/model/dh-packing.h"
#include "diaghost/store/dh-schema.h"

static gboolean
fail_sql (sqlite3 *db, GError **error)
{
  switch (sqlite3_errcode (db))
    {
    case SQLITE_ERROR:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_TOOBIG:
      return dh_fail_damaged (error, sqlite3_errmsg (db));
    case SQLITE_FULL:
      return dh_fail (error, DH_ERROR_IO,
                      "Cannot write the session, because the disk is full: free some space");
    default:
      return dh_fail (error, DH_ERROR_IO, "Cannot use the session's database: %s", sqlite3_errmsg (db));
    }
}

static sqlite3 *
open_with (const char *path, int flags, const char *vfs, GError **error)
{
  g_autoptr (sqlite3) db = NULL;

  if (sqlite3_open_v2 (path, &db, flags | SQLITE_OPEN_NOMUTEX, vfs) != SQLITE_OK)
    {
      dh_fail (error, DH_ERROR_IO, "Cannot open %s: %s", path, g_strerror (sqlite3_system_errno (db)));
      return NULL;
    }
  sqlite3_db_config (db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
  sqlite3_db_config (db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
  sqlite3_db_config (db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
  sqlite3_db_config (db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
  sqlite3_drop_modules (db, NULL);
  sqlite3_limit (db, SQLITE_LIMIT_LENGTH, DH_STORE_MAX_VALUE_SIZE);
  sqlite3_busy_timeout (db, 5000);
  if (vfs != NULL)
    sqlite3_exec (db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
  /* Blocks are read and written once, so a cache would only hold memory. */
  sqlite3_exec (db, "PRAGMA cache_size = 64", NULL, NULL, NULL);
  return g_steal_pointer (&db);
}

sqlite3 *
dh_sql_open (const char *path, int flags, GError **error)
{
  return open_with (path, flags, NULL, error);
}

sqlite3 *
dh_sql_open_to_read (const char *path, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *log_index = g_strconcat (path, "-shm", NULL);
  /* An interrupted session has a log. Where its index is missing and cannot be made there is no writer, and
   * without locks SQLite keeps the index in memory. */
  gboolean is_frozen = g_access (folder, W_OK) != 0 && !g_file_test (log_index, G_FILE_TEST_EXISTS);

  return open_with (path, SQLITE_OPEN_READONLY, is_frozen ? "unix-none" : NULL, error);
}

gboolean
dh_sql_run (sqlite3 *db, const char *script, GError **error)
{
  return sqlite3_exec (db, script, NULL, NULL, NULL) == SQLITE_OK || fail_sql (db, error);
}

static sqlite3_stmt *
prepare (sqlite3 *db, GError **error, const char *sql, const char *types, va_list args)
{
  sqlite3_stmt *statement;

  if (sqlite3_prepare_v2 (db, sql, -1, &statement, NULL) != SQLITE_OK)
    {
      fail_sql (db, error);
      return NULL;
    }
  for (int i = 0; types[i] != '\0'; i++)
    if (types[i] == 'i')
      sqlite3_bind_int64 (statement, i + 1, va_arg (args, gint64));
    else if (types[i] == 'd')
      sqlite3_bind_double (statement, i + 1, va_arg (args, double));
    else if (types[i] == 's')
      sqlite3_bind_text (statement, i + 1, va_arg (args, const char *), -1, SQLITE_STATIC);
    else
      {
        GBytes *bytes = va_arg (args, GBytes *);

        sqlite3_bind_blob64 (statement, i + 1, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes),
                             SQLITE_STATIC);
      }
  return statement;
}

sqlite3_stmt *
dh_sql_query (sqlite3 *db, GError **error, const char *sql, const char *types, ...)
{
  sqlite3_stmt *statement;
  va_list args;

  va_start (args, types);
  statement = prepare (db, error, sql, types, args);
  va_end (args);
  return statement;
}

gboolean
dh_sql_change (sqlite3 *db, GError **error, const char *sql, const char *types, ...)
{
  g_autoptr (sqlite3_stmt) statement = NULL;
  va_list args;

  va_start (args, types);
  statement = prepare (db, error, sql, types, args);
  va_end (args);
  return statement != NULL && (sqlite3_step (statement) == SQLITE_DONE || fail_sql (db, error));
}

gboolean
dh_sql_next (sqlite3_stmt *statement)
{
  return statement != NULL && sqlite3_step (statement) == SQLITE_ROW;
}

gboolean
dh_sql_finish (sqlite3_stmt *statement, GError **error)
{
  return statement != NULL &&
         (sqlite3_reset (statement) == SQLITE_OK || fail_sql (sqlite3_db_handle (statement), error));
}

GBytes *
dh_sql_dup_bytes (sqlite3_stmt *statement, int column)
{
  gconstpointer data = sqlite3_column_blob (statement, column);

  return g_bytes_new (data, sqlite3_column_bytes (statement, column));
}
