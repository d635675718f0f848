/* Damages one block of the session that SESSION names, and queries what opens. It needs no seeds.
 *
 * Damage to the file would end at a checksum, so an input works beneath it: two bytes choose the block, and
 * each three after them are an offset and a new byte in its decompressed form. */
#include <stdint.h>
#include <stdlib.h>

#include "diaghost/model/dh-packing.h"
#include "diaghost/server/dh-table-providers.h"
#include "diaghost/store/dh-sql.h"

int LLVMFuzzerTestOneInput (const uint8_t *data, size_t size);

static void
damage_block (const char *database, DhReader *input)
{
  static const char *const places[][2] = {
    { "head", "overview" }, { "parts", "data" }, { "tables", "definition" }, { "segments", "data" }
  };
  const char *const *place = places[dh_reader_u8 (input) % G_N_ELEMENTS (places)];
  g_autofree char *select = g_strdup_printf ("SELECT id, %s FROM %s LIMIT 1 OFFSET ?", place[1], place[0]);
  g_autofree char *update = g_strdup_printf ("UPDATE %s SET %s = ? WHERE id = ?", place[0], place[1]);
  g_autoptr (sqlite3) db = dh_sql_open (database, SQLITE_OPEN_READWRITE, NULL);
  g_autoptr (sqlite3_stmt) row = dh_sql_query (db, NULL, select, "i", (gint64) dh_reader_u8 (input));
  g_autoptr (GBytes) packed = dh_sql_next (row) ? dh_sql_dup_bytes (row, 1) : NULL;
  g_autoptr (GByteArray) block =
      packed != NULL ? g_bytes_unref_to_array (dh_decompress (packed, G_MAXINT32, NULL)) : NULL;
  g_autoptr (GBytes) damaged = NULL;

  if (block == NULL)
    return;
  while (dh_reader_left (input) >= 3)
    {
      guint offset = dh_reader_u16 (input) % block->len;

      block->data[offset] = dh_reader_u8 (input);
    }
  damaged = dh_compress (block->data, block->len);
  dh_sql_run (db, "PRAGMA synchronous = OFF", NULL);
  dh_sql_change (db, NULL, update, "bi", damaged, (gint64) sqlite3_column_int64 (row, 0));
}

static void
ask (DhHost *host, DhSession *session, const char *method, const char *table, gboolean just_my_code)
{
  const char *id = dh_session_get_id (session);
  GVariant *params = g_variant_new_parsed (
      "{'session': <%s>, 'baseline': <%s>, 'candidate': <%s>, 'table': <%s>, 'buckets': <9>, 'widthPx': "
      "<99>, 'stack': <'k3'>,"
      " 'function': <'f3'>, 'file': <''>, 'search': <%s>, 'filter': <{'justMyCode': <%b>}>}",
      id, id, id, table, just_my_code ? "a" : "", just_my_code);
  GBytes *result = dh_host_invoke (host, method, params, NULL, NULL);

  g_clear_pointer (&result, g_bytes_unref);
}

static void
query_everything (const char *folder)
{
  static const char *const methods[] = { "session/summary",
                                         "profile/functions",
                                         "profile/callTree",
                                         "profile/bottomUp",
                                         "profile/callersCallees",
                                         "profile/flameGraph",
                                         "profile/hotFiles",
                                         "profile/hotLines",
                                         "timeline/get",
                                         "series/get",
                                         "stack/get",
                                         "session/compare",
                                         "session/compareFlameGraph" };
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
        ask (host, session, methods[i], "", narrowed);
      for (guint i = 0; i < tables->len; i++)
        ask (host, session, "table/rows", tables->pdata[i], narrowed);
    }
}

static gpointer
make_folder (gpointer unused)
{
  return g_dir_make_tmp ("fuzz-session-XXXXXX", NULL);
}

int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  static GOnce once = G_ONCE_INIT;
  const char *folder = g_once (&once, make_folder, NULL);
  g_autofree char *database = g_build_filename (folder, DH_DATABASE_NAME, NULL);
  DhReader input = dh_reader_new (data, size);

  for (const char *const *name = (const char *[]){ DH_DATABASE_NAME, DH_MANIFEST_NAME, NULL }; *name != NULL;
       name++)
    {
      g_autofree char *from = g_build_filename (g_getenv ("SESSION"), *name, NULL);
      g_autofree char *to = g_build_filename (folder, *name, NULL);
      g_autofree char *contents = NULL;
      gsize len;

      g_assert_true (g_file_get_contents (from, &contents, &len, NULL) &&
                     g_file_set_contents_full (to, contents, len, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    }
  damage_block (database, &input);
  query_everything (folder);
  return 0;
}
