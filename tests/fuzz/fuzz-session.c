/* Damages the session that SESSION names, and queries and exports what opens. It needs no seeds.
 *
 * Damage to the file's bytes mostly ends at a checksum, so an input works beneath that. It is a list of
 * edits, each a kind and a row:
 *
 *   a block   a count, then for each an offset and a new byte in its decompressed form; count 0 cuts it short
 *   a number  its new value
 *   the file  an offset and a new byte, for SQLite's own structures
 */
#include <stdint.h>
#include <stdio.h>

#include "diaghost/model/dh-packing.h"
#include "diaghost/server/dh-table-providers.h"
#include "diaghost/store/dh-sql.h"

int LLVMFuzzerTestOneInput (const uint8_t *data, size_t size);

static const struct
{
  const char *table, *column;
  gboolean is_block;
} cells[] = {
  { "head", "overview", TRUE }, { "parts", "data", TRUE },    { "tables", "definition", TRUE },
  { "segments", "data", TRUE }, { "attached", "data", TRUE }, { "head", "revision" },
  { "parts", "part" },          { "parts", "n_items" },       { "tables", "role" },
  { "tables", "epoch" },        { "tables", "horizon_ns" },   { "segments", "table_id" },
  { "segments", "n_rows" },     { "segments", "min_ns" },     { "segments", "max_ns" },
  { "segments", "sum" },
};

static GBytes *
damage_block (GBytes *packed, DhReader *input)
{
  GBytes *plain = dh_decompress (packed, G_MAXINT32, NULL);
  g_autoptr (GByteArray) block = plain != NULL ? g_bytes_unref_to_array (plain) : g_byte_array_new ();
  guint n_edits = dh_reader_u8 (input) % 8;

  if (n_edits == 0)
    g_byte_array_set_size (block, dh_reader_u16 (input) % (block->len + 1));
  while (n_edits-- > 0 && block->len > 0)
    {
      guint offset = dh_reader_u16 (input) % block->len;

      block->data[offset] = dh_reader_u8 (input);
    }
  return dh_compress (block->data, block->len);
}

static void
damage_cell (sqlite3 *db, guint kind, DhReader *input)
{
  g_autofree char *select =
      g_strdup_printf ("SELECT rowid, %s FROM %s LIMIT 1 OFFSET ? %% (SELECT count (*) FROM %s)",
                       cells[kind].column, cells[kind].table, cells[kind].table);
  g_autofree char *update =
      g_strdup_printf ("UPDATE %s SET %s = ? WHERE rowid = ?", cells[kind].table, cells[kind].column);
  g_autoptr (sqlite3_stmt) row = dh_sql_query (db, NULL, select, "i", (gint64) dh_reader_u8 (input));
  g_autoptr (GBytes) packed = dh_sql_next (row) ? dh_sql_dup_bytes (row, 1) : NULL;
  g_autoptr (GBytes) damaged = packed != NULL && cells[kind].is_block ? damage_block (packed, input) : NULL;

  if (damaged != NULL)
    dh_sql_change (db, NULL, update, "bi", damaged, (gint64) sqlite3_column_int64 (row, 0));
  else if (packed != NULL)
    dh_sql_change (db, NULL, update, "ii", dh_reader_zigzag (input), (gint64) sqlite3_column_int64 (row, 0));
}

static void
damage_database (const char *path, DhReader *input)
{
  g_autoptr (sqlite3) db = dh_sql_open (path, SQLITE_OPEN_READWRITE, NULL);
  FILE *file = fopen (path, "r+");

  dh_sql_run (db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF", NULL);
  for (guint n_edits = 0; n_edits < 4 && dh_reader_left (input) > 0; n_edits++)
    {
      guint kind = dh_reader_u8 (input) % (G_N_ELEMENTS (cells) + 1);

      if (kind < G_N_ELEMENTS (cells))
        damage_cell (db, kind, input);
      else if (fseek (file, dh_reader_u16 (input), SEEK_SET) == 0)
        fputc (dh_reader_u8 (input), file);
    }
  fclose (file);
}

static void
ask (DhHost *host, DhSession *session, const char *method, const char *name, gboolean narrowed)
{
  const char *id = dh_session_get_id (session);
  GVariantDict params;
  GBytes *result;

  g_variant_dict_init (&params, NULL);
  for (const char *const *key = (const char *[]){ "session", "baseline", "candidate", NULL }; *key != NULL;
       key++)
    g_variant_dict_insert (&params, *key, "s", id);
  for (const char *const *key = (const char *[]){ "buckets", "widthPx", "limit", NULL }; *key != NULL; key++)
    g_variant_dict_insert (&params, *key, "i", 5);
  g_variant_dict_insert (&params, "table", "^ay", name);
  g_variant_dict_insert (&params, "file", "^ay", name);
  g_variant_dict_insert (&params, "format", "^ay", name);
  g_variant_dict_insert (&params, "path", "s", "/dev/null");
  g_variant_dict_insert (&params, "stack", "s", "k3");
  g_variant_dict_insert (&params, "function", "s", "f3");
  if (narrowed)
    {
      g_variant_dict_insert (&params, "search", "s", "a");
      g_variant_dict_insert_value (
          &params, "filter", g_variant_new_parsed ("{'justMyCode': <true>, 'startMs': <9>, 'endMs': <900>}"));
    }
  result = dh_host_invoke (host, method, g_variant_dict_end (&params), NULL, NULL);
  g_clear_pointer (&result, g_bytes_unref);
}

static void
query_everything (const char *folder)
{
  static const char *const methods[] = {
    "session/summary",
    "profile/functions",
    "profile/callTree",
    "profile/bottomUp",
    "profile/callersCallees",
    "profile/flameGraph",
    "profile/hotFiles",
    "profile/hotLines",
    "source/get",
    "timeline/get",
    "series/get",
    "stack/get",
    "session/compare",
    "session/compareFlameGraph",
  };
  g_autoptr (DhHost) host = dh_host_new ();
  g_autoptr (DhSession) session = dh_session_open (folder, dh_host_get_sources (host), NULL, NULL);
  g_autoptr (DhProfile) profile = session != NULL ? dh_session_ref_profile (session, NULL) : NULL;
  g_autoptr (GPtrArray) tables = profile != NULL ? dh_list_tables (session, profile) : NULL;

  if (profile == NULL)
    return;
  dh_host_add_session (host, session);
  for (int narrowed = FALSE; narrowed <= TRUE; narrowed++)
    {
      for (gsize i = 0; i < G_N_ELEMENTS (methods); i++)
        ask (host, session, methods[i], profile->locations[MIN (1, profile->n_files - 1)].path, narrowed);
      for (guint i = 0; i < tables->len; i++)
        ask (host, session, "table/rows", tables->pdata[i], narrowed);
      ask (host, session, "session/export", narrowed ? "html" : "chromium", narrowed);
      ask (host, session, "counters/export", narrowed ? "csv" : "json", narrowed);
    }
}

static gpointer
make_folder (gpointer unused)
{
  return g_dir_make_tmp ("fuzz-session-XXXXXX", NULL);
}

static void
copy_afresh (const char *name, const char *folder)
{
  g_autoptr (GFile) from = g_file_new_build_filename (g_getenv ("SESSION"), name, NULL);
  g_autoptr (GFile) to = g_file_new_build_filename (folder, name, NULL);

  g_file_delete (to, NULL, NULL);
  g_assert_true (g_file_copy (from, to, G_FILE_COPY_NONE, NULL, NULL, NULL, NULL));
}

int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  static GOnce once = G_ONCE_INIT;
  const char *folder = g_once (&once, make_folder, NULL);
  g_autofree char *database = g_build_filename (folder, DH_DATABASE_NAME, NULL);
  DhReader input = dh_reader_new (data, size);

  copy_afresh (DH_MANIFEST_NAME, folder);
  copy_afresh (DH_DATABASE_NAME, folder);
  damage_database (database, &input);
  query_everything (folder);
  return 0;
}
