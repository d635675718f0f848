/* The few ways in which the store talks to SQLite. A database may come from anyone. */
#pragma once

#include <glib.h>
#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (sqlite3_stmt, sqlite3_finalize)

/* Opens it so that its schema can run nothing. */
sqlite3 *dh_sql_open (const char *path, int flags, GError **error);
sqlite3 *dh_sql_open_to_read (const char *path, GError **error);

gboolean dh_sql_run (sqlite3 *db, const char *script, GError **error);

/* Each letter of `types` binds one argument: i a gint64, d a double, s a string, b a GBytes. They must
 * outlive the statement. */
sqlite3_stmt *dh_sql_query (sqlite3 *db, GError **error, const char *sql, const char *types, ...);
gboolean dh_sql_change (sqlite3 *db, GError **error, const char *sql, const char *types, ...);

/* Steps to the next row. After the last one, dh_sql_finish () says whether that was the end or an error. */
gboolean dh_sql_next (sqlite3_stmt *statement);
gboolean dh_sql_finish (sqlite3_stmt *statement, GError **error);

GBytes *dh_sql_dup_bytes (sqlite3_stmt *statement, int column);
