#include "diaghost/store/dh-store.h"

#include "base/dh-memory.h"
#include "base/dh-parallel.h"
#include "diaghost/model/dh-packing.h"
#include "diaghost/store/dh-parts.h"
#include "diaghost/store/dh-schema.h"
#include "diaghost/store/dh-sql.h"

#define MAX_PARTS_SIZE ((guint64) 4 << 30)
#define MAX_TABLES 4096

/* It keeps no connection between calls, so that the writer can end its log. */
struct _DhStoreReader
{
  char *path;
  DhBuilder *builder;
  gint64 last_part_id;
  gint64 last_segment_id;
  GHashTable *tables; /* by id */
};

typedef struct
{
  DhArray *part;
  gsize first, n_items;
  GBytes *data;
} Block;

DhStoreReader *
dh_store_reader_new (const char *path, DhBuilder *builder)
{
  DhStoreReader *self = g_new0 (DhStoreReader, 1);

  self->path = g_strdup (path);
  self->builder = builder;
  self->tables = g_hash_table_new (NULL, NULL);
  return self;
}

void
dh_store_reader_free (DhStoreReader *self)
{
  g_free (self->path);
  g_hash_table_unref (self->tables);
  g_free (self);
}

static GBytes *
unpack_column (sqlite3_stmt *row, int column, GError **error)
{
  g_autoptr (GBytes) packed = dh_sql_dup_bytes (row, column);

  return dh_decompress (packed, DH_STORE_MAX_VALUE_SIZE, error);
}

static GVariant *
unpack_variant (sqlite3_stmt *row, int column, const char *type, GError **error)
{
  g_autoptr (GBytes) bytes = unpack_column (row, column, error);
  g_autoptr (GVariant) stored = NULL;

  if (bytes == NULL)
    return NULL;
  stored = g_variant_ref_sink (g_variant_new_from_bytes (G_VARIANT_TYPE (type), bytes, FALSE));
  return dh_variant_swap_if_big_endian (stored);
}

static gboolean
read_pragma (sqlite3 *db, const char *sql, int *out_value, GError **error)
{
  g_autoptr (sqlite3_stmt) row = dh_sql_query (db, error, sql, "");

  *out_value = dh_sql_next (row) ? sqlite3_column_int (row, 0) : 0;
  return dh_sql_finish (row, error);
}

static gboolean
check_version (sqlite3 *db, GError **error)
{
  int application, version;

  if (!read_pragma (db, "PRAGMA application_id", &application, error) ||
      !read_pragma (db, "PRAGMA user_version", &version, error))
    return FALSE;
  if (application != DH_STORE_APPLICATION_ID)
    return dh_fail_damaged (error, "diaghost did not write it");
  return version == DH_STORE_VERSION ||
         dh_fail (error, DH_ERROR_UNSUPPORTED,
                  "The session has format version %d, which is newer than this diaghost: upgrade it",
                  version);
}

static void
block_clear (gpointer block)
{
  g_bytes_unref (((Block *) block)->data);
}

static gboolean
unpack_block (guint index, gpointer blocks, GError **error)
{
  const Block *block = &g_array_index ((GArray *) blocks, Block, index);

  return dh_part_unpack (block->data, block->part, block->first, block->n_items, error);
}

/* A few bytes unpack to any size, and an allocation that fails would end the host. */
static gboolean
check_room (DhBuilder *builder, const DhExtent *extent, GError **error)
{
  guint64 size = 0, new_size = 0;

  for (DhPart part = 0; part < DH_N_PARTS; part++)
    {
      const DhArray *items = dh_builder_get_part (builder, part);

      size += extent->of_part[part] * items->item_size;
      new_size += dh_array_measure_growth (items, extent->of_part[part] - items->len);
    }
  if (size > MAX_PARTS_SIZE)
    return dh_fail (error, DH_ERROR_TOO_LARGE,
                    "The session's names and stacks are larger than the limit of 4 GiB");
  return dh_memory_check (new_size, error);
}

static gboolean
read_parts (DhStoreReader *self, sqlite3 *db, GError **error)
{
  g_autoptr (sqlite3_stmt) row =
      dh_sql_query (db, error, "SELECT id, part, n_items, data FROM parts WHERE id > ? ORDER BY id", "i",
                    self->last_part_id);
  g_autoptr (GArray) blocks = g_array_new (FALSE, FALSE, sizeof (Block));
  DhExtent before = dh_extent_of (self->builder), after = before;
  gint64 last_id = self->last_part_id;

  g_array_set_clear_func (blocks, block_clear);
  while (dh_sql_next (row))
    {
      guint64 part = sqlite3_column_int64 (row, 1), n_items = sqlite3_column_int64 (row, 2);
      Block block;

      if (part >= DH_N_PARTS || n_items > DH_PART_BLOCK_ITEMS)
        return dh_fail_damaged (error, "a block is of no known kind or size");
      block = (Block){ dh_builder_get_part (self->builder, part), after.of_part[part], n_items,
                       dh_sql_dup_bytes (row, 3) };
      g_array_append_val (blocks, block);
      after.of_part[part] += n_items;
      last_id = sqlite3_column_int64 (row, 0);
      /* Each item takes a byte at least, so a false count is found before memory is spent on it. */
      if (dh_decompressed_size (block.data) < n_items)
        return dh_fail_damaged (error, "a block has the wrong size");
    }
  if (!dh_sql_finish (row, error) || !check_room (self->builder, &after, error))
    return FALSE;

  for (DhPart part = 0; part < DH_N_PARTS; part++)
    dh_array_extend (dh_builder_get_part (self->builder, part), after.of_part[part] - before.of_part[part]);
  if (dh_parallel_for (blocks->len, unpack_block, blocks, error) &&
      dh_parts_validate (self->builder, &before, error))
    {
      self->last_part_id = last_id;
      return TRUE;
    }

  /* A read that failed is repeated whole. */
  for (DhPart part = 0; part < DH_N_PARTS; part++)
    dh_builder_get_part (self->builder, part)->len = before.of_part[part];
  return FALSE;
}

static gboolean
suits_role (const DhTable *table, guint role)
{
  static const DhColumnType sample[] = { DH_COLUMN_TIME, DH_COLUMN_THREAD, DH_COLUMN_STACK, DH_COLUMN_LABELS,
                                         DH_COLUMN_NUMBER };

  if (role != DH_ROLE_METRIC)
    return role == DH_ROLE_TABLE || (role == DH_ROLE_VALUES && strcmp (table->spec.name, "values") == 0);
  for (guint c = 0; c < G_N_ELEMENTS (sample); c++)
    if (table->spec.n_columns != G_N_ELEMENTS (sample) || table->spec.columns[c].type != sample[c])
      return FALSE;
  return TRUE;
}

static DhTable *
add_table (DhStoreReader *self, sqlite3_stmt *row, GError **error)
{
  guint role = sqlite3_column_int (row, 1);
  g_autoptr (GVariant) definition = unpack_variant (row, 4, DH_TABLE_DEFINITION_TYPE, error);
  g_autoptr (DhTable) table = definition != NULL ? dh_table_new_for_definition (definition, error) : NULL;

  if (table == NULL)
    return NULL;
  if (!suits_role (table, role) || g_hash_table_size (self->tables) >= MAX_TABLES)
    {
      dh_fail_damaged (error, "a table is of no known kind");
      return NULL;
    }
  return dh_builder_adopt_table (self->builder, role, g_steal_pointer (&table));
}

static gboolean
read_tables (DhStoreReader *self, sqlite3 *db, GError **error)
{
  g_autoptr (sqlite3_stmt) row =
      dh_sql_query (db, error, "SELECT id, role, epoch, horizon_ns, definition FROM tables ORDER BY id", "");

  while (dh_sql_next (row))
    {
      gpointer id = GINT_TO_POINTER (sqlite3_column_int (row, 0));
      DhTable *table = g_hash_table_lookup (self->tables, id);
      guint32 epoch = sqlite3_column_int64 (row, 2);

      if (table == NULL && (table = add_table (self, row, error)) == NULL)
        return FALSE;
      g_hash_table_insert (self->tables, id, table);
      if (table->epoch != epoch)
        dh_table_reset (table);
      table->epoch = epoch;
      dh_table_drop_before (table, sqlite3_column_int64 (row, 3));
    }
  return dh_sql_finish (row, error);
}

static gboolean
read_segments (DhStoreReader *self, sqlite3 *db, GError **error)
{
  g_autoptr (sqlite3_stmt) row = dh_sql_query (
      db, error,
      "SELECT id, table_id, n_rows, min_ns, max_ns, sum, data FROM segments WHERE id > ? ORDER BY id", "i",
      self->last_segment_id);
  DhExtent extent = dh_extent_of (self->builder);
  DhIdLimits limits = dh_extent_get_limits (&extent);

  while (dh_sql_next (row))
    {
      DhTable *table = g_hash_table_lookup (self->tables, GINT_TO_POINTER (sqlite3_column_int (row, 1)));
      guint64 n_rows = sqlite3_column_int64 (row, 2);
      guint64 min_ns = sqlite3_column_int64 (row, 3), max_ns = sqlite3_column_int64 (row, 4);
      g_autoptr (GBytes) data = dh_sql_dup_bytes (row, 6);
      DhSegment *segment;

      if (table == NULL || n_rows == 0 || n_rows > DH_SEGMENT_MAX_ROWS || min_ns > max_ns ||
          max_ns > G_MAXINT64 / 2)
        return dh_fail_damaged (error, "a block of rows is out of bounds");
      if (!dh_memory_check (g_bytes_get_size (data), error))
        return FALSE;
      segment = dh_table_new_segment (table);
      segment->n_rows = n_rows;
      segment->min_ns = min_ns;
      segment->max_ns = max_ns;
      segment->sum = sqlite3_column_double (row, 5);
      dh_segment_set_packed (segment, data, &limits);
      g_ptr_array_add (table->segments, segment);
      self->last_segment_id = sqlite3_column_int64 (row, 0);
    }
  return dh_sql_finish (row, error);
}

gboolean
dh_store_reader_catch_up (DhStoreReader *self, gboolean *out_changed, GError **error)
{
  g_autoptr (sqlite3) db = dh_sql_open_to_read (self->path, error);
  g_autoptr (sqlite3_stmt) head = NULL;
  g_autoptr (GVariant) overview = NULL;
  guint64 revision;

  *out_changed = FALSE;
  if (db == NULL || !dh_sql_run (db, "BEGIN", error) || !check_version (db, error))
    return FALSE;
  head = dh_sql_query (db, error, "SELECT revision, overview FROM head", "");
  if (!dh_sql_next (head))
    return dh_sql_finish (head, error) && dh_fail_damaged (error, "it holds no revision");
  revision = sqlite3_column_int64 (head, 0) & G_MAXUINT32;
  if (revision == self->builder->revision)
    return TRUE;

  overview = unpack_variant (head, 1, DH_OVERVIEW_TYPE, error);
  if (overview == NULL || !read_parts (self, db, error) || !read_tables (self, db, error) ||
      !read_segments (self, db, error))
    return FALSE;
  dh_overview_free (self->builder->overview);
  self->builder->overview = dh_overview_new_for_variant (overview);
  self->builder->revision = revision;
  *out_changed = TRUE;
  return TRUE;
}

GHashTable *
dh_store_list_attached (const char *database, DhAttachedKind kind)
{
  g_autoptr (sqlite3) db = dh_sql_open_to_read (database, NULL);
  g_autoptr (sqlite3_stmt) row =
      db != NULL ? dh_sql_query (db, NULL, "SELECT path FROM attached WHERE kind = ? AND path NOT NULL", "i",
                                 (gint64) kind)
                 : NULL;
  GHashTable *paths = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  while (dh_sql_next (row))
    g_hash_table_add (paths, g_strdup ((const char *) sqlite3_column_text (row, 0)));
  return paths;
}

char *
dh_store_dup_attached (const char *database, DhAttachedKind kind, const char *path)
{
  g_autoptr (sqlite3) db = dh_sql_open_to_read (database, NULL);
  g_autoptr (sqlite3_stmt) row =
      db != NULL ? dh_sql_query (db, NULL, "SELECT data FROM attached WHERE kind = ? AND path = ?", "is",
                                 (gint64) kind, path)
                 : NULL;
  g_autoptr (GBytes) text = dh_sql_next (row) ? unpack_column (row, 0, NULL) : NULL;

  return text != NULL ? g_strndup (g_bytes_get_data (text, NULL), g_bytes_get_size (text)) : NULL;
}

gint64
dh_store_peek_duration_ns (const char *database)
{
  g_autoptr (sqlite3) db = dh_sql_open_to_read (database, NULL);
  g_autoptr (sqlite3_stmt) row = db != NULL ? dh_sql_query (db, NULL, "SELECT overview FROM head", "") : NULL;
  g_autoptr (GVariant) value = dh_sql_next (row) ? unpack_variant (row, 0, DH_OVERVIEW_TYPE, NULL) : NULL;
  g_autoptr (DhOverview) overview = value != NULL ? dh_overview_new_for_variant (value) : NULL;

  return overview != NULL ? overview->duration_ns : 0;
}
