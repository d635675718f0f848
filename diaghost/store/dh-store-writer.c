#include "diaghost/store/dh-store.h"

#include "base/dh-parallel.h"
#include "diaghost/model/dh-packing.h"
#include "diaghost/store/dh-parts.h"
#include "diaghost/store/dh-schema.h"
#include "diaghost/store/dh-sql.h"

#define ITEMS_PER_BLOCK (DH_PART_BLOCK_ITEMS / 16)

struct _DhStoreWriter
{
  sqlite3 *db;
  DhStoreMode mode;
  DhBuilder *builder;
  DhExtent saved;
  guint64 revision;
  GHashTable *saved_bounds; /* DhTable to Bounds */
};

typedef struct
{
  gint64 epoch;
  gint64 horizon_ns;
} Bounds;

#define APPLICATION_ID_TEXT G_STRINGIFY (DH_STORE_APPLICATION_ID)
#define VERSION_TEXT G_STRINGIFY (DH_STORE_VERSION)

static const char schema[] =
    "BEGIN;"
    "PRAGMA application_id = " APPLICATION_ID_TEXT ";"
    "PRAGMA user_version = " VERSION_TEXT ";"
    "CREATE TABLE head (id INTEGER PRIMARY KEY, revision INTEGER, overview BLOB);"
    "CREATE TABLE parts (id INTEGER PRIMARY KEY, part INTEGER, n_items INTEGER, data BLOB);"
    "CREATE TABLE tables (id INTEGER PRIMARY KEY, role INTEGER, epoch INTEGER, horizon_ns INTEGER,"
    " definition BLOB);"
    "CREATE TABLE segments (id INTEGER PRIMARY KEY AUTOINCREMENT, table_id INTEGER, n_rows INTEGER,"
    " min_ns INTEGER, max_ns INTEGER, sum REAL, data BLOB);"
    "CREATE INDEX segments_by_age ON segments (table_id, max_ns);"
    "CREATE TABLE attached (kind INTEGER, path TEXT, data BLOB, UNIQUE (kind, path));"
    "COMMIT;";

static void
forget_rows (DhBuilder *builder)
{
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    for (guint i = 0; i < builder->tables[role]->len; i++)
      g_ptr_array_set_size (((DhTable *) builder->tables[role]->pdata[i])->segments, 0);
}

/* Notes that the database now holds all that the builder does. */
static void
mark_saved (DhStoreWriter *self)
{
  self->saved = dh_extent_of (self->builder);
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    for (guint i = 0; i < self->builder->tables[role]->len; i++)
      {
        DhTable *table = self->builder->tables[role]->pdata[i];

        g_hash_table_insert (self->saved_bounds, table,
                             g_memdup2 (&(Bounds){ table->epoch, table->horizon_ns }, sizeof (Bounds)));
      }
  if (self->mode != DH_STORE_ONE_OFF)
    forget_rows (self->builder);
}

DhStoreWriter *
dh_store_writer_new (const char *path, DhStoreMode mode, DhBuilder *builder, GError **error)
{
  g_autoptr (DhStoreWriter) self = g_new0 (DhStoreWriter, 1);
  g_autoptr (DhBuilder) empty = dh_builder_new ();
  /* The log is synced at checkpoints alone, and the schema needs no sync of its own. */
  const char *journal =
      mode == DH_STORE_ONE_OFF ? "PRAGMA journal_mode = MEMORY" : "PRAGMA journal_mode = WAL";

  self->mode = mode;
  self->builder = builder;
  self->saved = dh_extent_of (empty);
  self->saved_bounds = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->db =
      dh_sql_open (path, SQLITE_OPEN_READWRITE | (mode != DH_STORE_RESUME ? SQLITE_OPEN_CREATE : 0), error);
  if (self->db == NULL || !dh_sql_run (self->db, "PRAGMA synchronous = OFF", error) ||
      !dh_sql_run (self->db, journal, error) ||
      (mode != DH_STORE_RESUME && !dh_sql_run (self->db, schema, error)) ||
      (mode != DH_STORE_ONE_OFF && !dh_sql_run (self->db, "PRAGMA synchronous = NORMAL", error)))
    return NULL;
  if (mode == DH_STORE_RESUME)
    {
      self->revision = builder->revision;
      mark_saved (self);
    }
  return g_steal_pointer (&self);
}

void
dh_store_writer_free (DhStoreWriter *self)
{
  sqlite3_close (self->db);
  g_hash_table_unref (self->saved_bounds);
  g_free (self);
}

static GBytes *
pack_variant (GVariant *value)
{
  g_autoptr (GVariant) given = g_variant_ref_sink (value);
  g_autoptr (GVariant) stored = dh_variant_swap_if_big_endian (given);

  return dh_compress (g_variant_get_data (stored), g_variant_get_size (stored));
}

static gboolean
write_parts (DhStoreWriter *self, GError **error)
{
  for (DhPart part = 0; part < DH_N_PARTS; part++)
    {
      const DhArray *items = dh_builder_get_part (self->builder, part);

      for (gsize first = self->saved.of_part[part]; first < items->len; first += ITEMS_PER_BLOCK)
        {
          gint64 n_items = MIN (items->len - first, ITEMS_PER_BLOCK);
          g_autoptr (GBytes) data = dh_part_pack (items, first, n_items);

          if (!dh_sql_change (self->db, error, "INSERT INTO parts VALUES (NULL, ?, ?, ?)", "iib",
                              (gint64) part, n_items, data))
            return FALSE;
        }
    }
  return TRUE;
}

/* Writes the table's own row, and drops the segments that a reset or a new horizon ends. */
static gboolean
write_bounds (DhStoreWriter *self, gint64 id, DhRole role, DhTable *table, GError **error)
{
  const Bounds *saved = g_hash_table_lookup (self->saved_bounds, table);
  g_autoptr (GBytes) definition = NULL;

  if (saved != NULL && saved->epoch == table->epoch && saved->horizon_ns == table->horizon_ns)
    return TRUE;
  definition = pack_variant (dh_table_get_definition (table));
  return dh_sql_change (self->db, error, "REPLACE INTO tables VALUES (?, ?, ?, ?, ?)", "iiiib", id,
                        (gint64) role, (gint64) table->epoch, table->horizon_ns, definition) &&
         (saved == NULL ||
          dh_sql_change (self->db, error, "DELETE FROM segments WHERE table_id = ? AND max_ns < ?", "ii", id,
                         saved->epoch != table->epoch ? G_MAXINT64 : table->horizon_ns));
}

static gboolean
pack_segment (guint index, gpointer segments, GError **error)
{
  return dh_segment_pack (((GPtrArray *) segments)->pdata[index]) != NULL;
}

static gboolean
write_table (DhStoreWriter *self, DhRole role, guint index, GError **error)
{
  DhTable *table = self->builder->tables[role]->pdata[index];
  gint64 id = (gint64) index * DH_N_ROLES + role;

  if (!write_bounds (self, id, role, table, error) ||
      !dh_parallel_for (table->segments->len, pack_segment, table->segments, error))
    return FALSE;
  for (guint i = 0; i < table->segments->len; i++)
    {
      DhSegment *segment = table->segments->pdata[i];

      if (!dh_sql_change (self->db, error, "INSERT INTO segments VALUES (NULL, ?, ?, ?, ?, ?, ?)", "iiiidb",
                          id, (gint64) segment->n_rows, segment->min_ns, segment->max_ns, segment->sum,
                          dh_segment_pack (segment)))
        return FALSE;
    }
  return TRUE;
}

static gboolean
write_revision (DhStoreWriter *self, GError **error)
{
  g_autoptr (GBytes) overview = pack_variant (dh_overview_to_variant (self->builder->overview));

  if (!dh_sql_run (self->db, "BEGIN IMMEDIATE", error) || !write_parts (self, error))
    return FALSE;
  for (DhRole role = 0; role < DH_N_ROLES; role++)
    for (guint i = 0; i < self->builder->tables[role]->len; i++)
      if (!write_table (self, role, i, error))
        return FALSE;
  return dh_sql_change (self->db, error, "REPLACE INTO head VALUES (0, ?, ?)", "ib",
                        (gint64) self->revision + 1, overview) &&
         dh_sql_run (self->db, "COMMIT", error);
}

gboolean
dh_store_writer_commit (DhStoreWriter *self, GError **error)
{
  dh_builder_seal (self->builder);
  if (!write_revision (self, error))
    {
      dh_sql_run (self->db, "ROLLBACK", NULL);
      return FALSE;
    }
  self->revision++;
  mark_saved (self);
  return TRUE;
}

gboolean
dh_store_writer_attach (DhStoreWriter *self, DhAttachedKind kind, const char *path, const char *text,
                        GError **error)
{
  g_autoptr (GBytes) data = dh_compress (text, strlen (text));

  return dh_sql_change (self->db, error, "REPLACE INTO attached VALUES (?, ?, ?)", "isb", (gint64) kind, path,
                        data);
}

gboolean
dh_store_writer_finish (DhStoreWriter *self, GError **error)
{
  if (self->mode == DH_STORE_ONE_OFF)
    return TRUE;
  /* Leaving the log needs the database alone, and SQLite does not wait for that. Readers stay only a moment.
   */
  for (guint attempt = 0; attempt < 200; attempt++)
    {
      if (dh_sql_run (self->db, "PRAGMA journal_mode = DELETE", NULL))
        return TRUE;
      if (sqlite3_errcode (self->db) != SQLITE_BUSY)
        break;
      g_usleep (5000);
    }
  return dh_sql_run (self->db, "PRAGMA wal_checkpoint", error);
}
