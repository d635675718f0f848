/* Just enough of ClickHouse's HTTP interface: statements, and rows in its RowBinary format. One thread may
 * use a client at a time. */
#pragma once

#include <gio/gio.h>

typedef struct _DhClickHouse DhClickHouse;

/* DIAGHOST_FLEET_URL; empty without it. */
const char *dh_clickhouse_get_default_urls (void);

/* `urls` is one or more http(s)://HOST:PORT[/DATABASE], with commas between them, that all lead to the same
 * tables; NULL takes the default. The user and the password come from DIAGHOST_FLEET_USER and
 * DIAGHOST_FLEET_PASSWORD alone. Nothing is contacted yet. */
DhClickHouse *dh_clickhouse_new (const char *urls, GCancellable *cancellable, GError **error);
void dh_clickhouse_free (DhClickHouse *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhClickHouse, dh_clickhouse_free)

/* A plain identifier. Statements must name it themselves. */
const char *dh_clickhouse_get_database (DhClickHouse *self);

/* Runs `work` against each server in turn. With `needs_all` it must succeed on all of them, though a failure
 * stops none; else it ends at the first server without a DH_ERROR_IO, which is the first to be tried next
 * time. */
typedef gboolean (*DhClickHouseWork) (DhClickHouse *self, gpointer user_data, GError **error);
gboolean dh_clickhouse_run (DhClickHouse *self, gboolean needs_all, DhClickHouseWork work, gpointer user_data,
                            GError **error);

/* These are for `work`. */

gboolean dh_clickhouse_execute (DhClickHouse *self, GError **error, const char *format, ...)
    G_GNUC_PRINTF (3, 4);

/* Returns the rows. If `hashes` (of guint64) is given, the statement may read them as the table `wanted`. */
GBytes *dh_clickhouse_select (DhClickHouse *self, GArray *hashes, GError **error, const char *format, ...)
    G_GNUC_PRINTF (4, 5);

/* Returns once the rows are on their shards. */
gboolean dh_clickhouse_insert (DhClickHouse *self, const char *table, GByteArray *rows, GError **error);

/* Letters, digits and underscores: all that may go into a statement unquoted. */
gboolean dh_clickhouse_is_identifier (const char *text);

/* Appends an expression for any text, which nothing in the text can break out of. */
void dh_clickhouse_append_text (GString *statement, const char *text);
