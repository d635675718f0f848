/* Table queries against a plain sort of the same rows, and tables through the store. */
#include <glib/gstdio.h>
#include <math.h>

#include "diaghost/collect/dh-scratch.h"
#include "diaghost/query/dh-table-query.h"
#include "diaghost/store/dh-sql.h"
#include "diaghost/store/dh-store.h"

enum
{
  TIME,
  THREAD,
  NAME,
  SIZE,
  SERIAL,
  N_COLUMNS
};

static const DhColumn columns[] = {
  { "timeMs", .type = DH_COLUMN_TIME },
  { "thread", .type = DH_COLUMN_THREAD },
  { "name", .type = DH_COLUMN_TEXT },
  { "size", .unit = "bytes" },
  { "serial" },
};
static const DhTableSpec spec = { "rows", NULL, columns, N_COLUMNS };
static const char *const names[] = { "alpha", "Beta", "gamma", "délta" };

typedef struct
{
  DhCell cells[N_COLUMNS];
} Row;

/* Times that mostly rise, so that neighbouring segments overlap. */
static GArray *
fill (DhBuilder *builder, guint n_rows)
{
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (Row));
  DhTable *table = dh_builder_table (builder, &spec);

  for (guint i = 0; i < n_rows; i++)
    {
      Row row = { { { .time_ns = (gint64) (i + g_test_rand_int_range (0, 40)) * 1000000 },
                    { .id = dh_builder_thread (builder, 1, g_test_rand_int_range (1, 4)) },
                    { .text = names[g_test_rand_int_range (0, 4)] },
                    { g_test_rand_int_range (0, 50) },
                    { i } } };

      dh_table_append (table, row.cells);
      g_array_append_val (rows, row);
      if (g_test_rand_int_range (0, 100) == 0)
        dh_table_seal (table);
    }
  return rows;
}

static int
compare_rows (gconstpointer a, gconstpointer b, gpointer data)
{
  const DhTableQuery *query = data;
  const DhCell *left = a, *right = b;
  double gap = g_str_equal (query->sort_by, "name")   ? (double) strcmp (left[NAME].text, right[NAME].text)
               : g_str_equal (query->sort_by, "size") ? left[SIZE].number - right[SIZE].number
                                                      : (double) (left[TIME].time_ns - right[TIME].time_ns);

  return (query->descending ? -1 : 1) * ((gap > 0) - (gap < 0));
}

static void
test_pages (void)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (GArray) rows = fill (builder, 3000);
  g_autoptr (DhProfile) profile = dh_builder_snapshot (builder);

  for (guint round = 0; round < 400; round++)
    {
      g_auto (DhFilter) filter = { .start_ns = g_test_rand_bit () ? 0 : 500000000, .end_ns = 2800000000 };
      DhTableQuery query = { .filter = &filter,
                             .search = g_test_rand_bit () ? "ETA" : NULL,
                             .sort_by = (const char *[]){ NULL, "timeMs", "name", "size" }[round % 4],
                             .descending = g_test_rand_bit (),
                             .offset = g_test_rand_bit () ? 0 : g_test_rand_int_range (0, 3000),
                             .limit = g_test_rand_int_range (0, 150) };
      g_autoptr (GArray) expected = g_array_new (FALSE, FALSE, sizeof (Row));
      g_autoptr (DhTablePage) page = NULL;

      if (g_test_rand_bit ())
        filter.threads =
            g_array_append_vals (g_array_new (FALSE, FALSE, sizeof (guint32)), &(guint32){ 2 }, 1);
      for (const Row *row = (Row *) rows->data; row < (Row *) rows->data + rows->len; row++)
        if (row->cells[TIME].time_ns >= filter.start_ns && row->cells[TIME].time_ns < filter.end_ns &&
            (filter.threads == NULL || row->cells[THREAD].id == 2) &&
            (query.search == NULL || row->cells[NAME].text == names[1]))
          g_array_append_val (expected, *row);
      if (query.sort_by != NULL)
        g_array_sort_with_data (expected, compare_rows, &query);

      page = dh_table_query (profile, dh_profile_find_table (profile, DH_ROLE_TABLE, "rows"), &query, NULL,
                             NULL);
      g_assert_cmpuint (dh_table_page_get_count (page), ==, expected->len);
      g_assert_cmpuint (dh_table_page_get_n_rows (page), ==,
                        MIN (query.limit, expected->len - MIN (query.offset, expected->len)));
      for (gsize i = 0; i < dh_table_page_get_n_rows (page); i++)
        g_assert_cmpfloat (dh_table_page_get (page, i, SERIAL).number, ==,
                           g_array_index (expected, Row, query.offset + i).cells[SERIAL].number);
    }
}

static void
test_groups (void)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (GArray) rows = fill (builder, 1000);
  g_autoptr (DhProfile) profile = dh_builder_snapshot (builder);
  g_autoptr (GArray) by_name =
      g_array_append_vals (g_array_new (FALSE, FALSE, sizeof (guint)), &(guint){ NAME }, 1);
  DhFilter filter = { .end_ns = 600000000 };
  g_autoptr (DhTablePage) page =
      dh_table_query (profile, dh_profile_find_table (profile, DH_ROLE_TABLE, "rows"),
                      &(DhTableQuery){ .filter = &filter, .group_by = by_name, .limit = 10 }, NULL, NULL);

  g_assert_cmpuint (dh_table_page_get_count (page), ==, G_N_ELEMENTS (names));
  for (gsize group = 0; group < G_N_ELEMENTS (names); group++)
    {
      double count = 0, size = 0;

      for (const Row *row = (Row *) rows->data; row < (Row *) rows->data + rows->len; row++)
        if (row->cells[TIME].time_ns < filter.end_ns &&
            g_str_equal (row->cells[NAME].text, dh_table_page_get (page, group, 0).text))
          {
            count++;
            size += row->cells[SIZE].number;
          }
      g_assert_cmpfloat (dh_table_page_get (page, group, 1).number, ==, count);
      g_assert_cmpfloat (dh_table_page_get (page, group, 2).number, ==, size);
    }
}

static guint64
count_after_commit (DhStoreWriter *writer, DhStoreReader *reader, DhBuilder *copy)
{
  gboolean changed;

  g_assert_true (dh_store_writer_commit (writer, NULL));
  g_assert_true (dh_store_reader_catch_up (reader, &changed, NULL) && changed);
  return dh_table_count (dh_builder_table (copy, &spec));
}

static void
test_a_reader_follows_growth_horizons_and_resets (void)
{
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  g_autofree char *path = g_build_filename (folder, "profile.db", NULL);
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (DhBuilder) copy = dh_builder_new ();
  g_autoptr (DhStoreWriter) writer = dh_store_writer_new (path, DH_STORE_LIVE, builder, NULL);
  g_autoptr (DhStoreReader) reader = dh_store_reader_new (path, copy);
  g_autoptr (DhProfile) early = NULL;
  DhTable *table = dh_builder_table (builder, &spec);

  for (gint64 second = 1; second <= 5; second++)
    {
      dh_table_append (table, (DhCell[N_COLUMNS]){ { .time_ns = second * 1000000000 } });
      g_assert_cmpuint (count_after_commit (writer, reader, copy), ==, second);
    }
  early = dh_builder_snapshot (copy);
  dh_builder_drop_before (builder, 3000000000);
  g_assert_cmpuint (count_after_commit (writer, reader, copy), ==, 3);
  dh_table_reset (table);
  dh_table_append (table, (DhCell[N_COLUMNS]){ { .time_ns = 6000000000 } });
  g_assert_cmpuint (count_after_commit (writer, reader, copy), ==, 1);
  g_assert_cmpuint (dh_table_count (dh_profile_find_table (early, DH_ROLE_TABLE, "rows")), ==, 5);

  g_assert_true (dh_store_writer_finish (writer, NULL));
  g_assert_no_errno (g_unlink (path));
  g_assert_no_errno (g_rmdir (folder));
}

static void
test_a_read_that_failed_is_repeated_whole (void)
{
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  g_autofree char *path = g_build_filename (folder, "profile.db", NULL);
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (DhBuilder) copy = dh_builder_new ();
  g_autoptr (DhStoreReader) reader = dh_store_reader_new (path, copy);
  guint32 function = dh_builder_function (builder, &(DhFunctionInfo){ .name = "main" });
  g_autoptr (DhStoreWriter) writer = dh_store_writer_new (path, DH_STORE_LIVE, builder, NULL);
  g_autoptr (DhProfile) profile = NULL;
  g_autoptr (sqlite3) db = NULL;
  gboolean changed;

  g_assert_true (dh_store_writer_commit (writer, NULL) && dh_store_writer_finish (writer, NULL));
  db = dh_sql_open (path, SQLITE_OPEN_READWRITE, NULL);
  g_assert_true (dh_sql_run (db, "UPDATE parts SET n_items = n_items - 1", NULL));
  g_assert_false (dh_store_reader_catch_up (reader, &changed, NULL));
  g_assert_true (dh_sql_run (db, "UPDATE parts SET n_items = n_items + 1", NULL));
  g_assert_true (dh_store_reader_catch_up (reader, &changed, NULL));

  profile = dh_builder_snapshot (copy);
  g_assert_cmpuint (profile->n_functions, ==, function + 1);
  g_assert_cmpstr (dh_profile_function_name (profile, function), ==, "main");
  dh_remove_tree (folder, FALSE);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/tables/pages", test_pages);
  g_test_add_func ("/tables/groups", test_groups);
  g_test_add_func ("/tables/store", test_a_reader_follows_growth_horizons_and_resets);
  g_test_add_func ("/tables/store-again", test_a_read_that_failed_is_repeated_whole);
  return g_test_run ();
}
