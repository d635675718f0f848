#include "diaghost/query/dh-table-query.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/dh-error.h"
#include "diaghost/query/dh-table-cells.h"

typedef struct
{
  union
  {
    double number;
    const char *text;
  } key;
  guint32 segment; /* among the matches */
  guint32 row;
} Entry;

typedef struct
{
  int column; /* -1 for the order in which rows were added */
  gboolean descending;
  gboolean by_text;
} Order;

struct _DhTablePage
{
  DhProfile *profile;
  DhTable *table;
  DhCellReader cells;
  GArray *matches;
  guint64 count;
  DhArray entries;
  gsize first, n_rows; /* among the entries */
  DhIdText id;
};

/* Equal keys keep the order of their rows, so that pages never overlap. Unknown numbers come last. */
static inline int
compare_entries (gconstpointer a, gconstpointer b, gpointer data)
{
  const Entry *left = a, *right = b;
  const Order *order = data;
  int sign = 0;

  if (!order->by_text)
    sign = (left->key.number > right->key.number) - (left->key.number < right->key.number);
  else if (left->key.text != right->key.text)
    sign = strcmp (left->key.text, right->key.text);
  if (sign != 0)
    return order->descending ? -sign : sign;
  return left->segment != right->segment ? (left->segment > right->segment) - (left->segment < right->segment)
                                         : (left->row > right->row) - (left->row < right->row);
}

/* Moves the `rank` least entries to the front, in linear time. */
static void
select_least (Entry *entries, gsize n_entries, gsize rank, Order *order)
{
  gssize low = 0, high = (gssize) n_entries - 1;

  while (rank < n_entries && low < high)
    {
      Entry pivot = entries[low + g_random_int () % (high - low + 1)];
      gssize i = low, j = high;

      while (i <= j)
        {
          while (compare_entries (&entries[i], &pivot, order) < 0)
            i++;
          while (compare_entries (&entries[j], &pivot, order) > 0)
            j--;
          if (i <= j)
            {
              Entry swapped = entries[i];

              entries[i++] = entries[j];
              entries[j--] = swapped;
            }
        }
      if ((gssize) rank <= j)
        high = j;
      else
        low = (gssize) rank >= i ? i : high;
    }
}

/* Where a match's rows lie in the order, as far as that is known without reading them. */
typedef struct
{
  double low, high;
  guint64 n_rows;
  guint32 index;
} Span;

static int
compare_lows (gconstpointer a, gconstpointer b)
{
  return (((const Span *) a)->low > ((const Span *) b)->low) -
         (((const Span *) a)->low < ((const Span *) b)->low);
}

static GArray *
list_spans (const DhTablePage *self, const Order *order)
{
  GArray *spans = g_array_new (FALSE, FALSE, sizeof (Span));
  gboolean by_time = order->column >= 0 && order->column == dh_table_find_type (self->table, DH_COLUMN_TIME);

  for (guint32 i = 0; i < self->matches->len; i++)
    {
      const DhMatch *match = &g_array_index (self->matches, DhMatch, i);
      double low = by_time ? (double) match->segment->min_ns : order->column < 0 ? i : 0;
      double high = by_time ? (double) match->segment->max_ns : low;
      Span span = { order->descending ? -high : low, order->descending ? -low : high, match->n_rows, i };

      if (match->n_rows > 0)
        g_array_append_val (spans, span);
    }
  g_array_sort (spans, compare_lows);
  return spans;
}

static gboolean
add_entries (DhTablePage *self, guint32 index, const Order *order, gsize n_wanted, GError **error)
{
  const DhMatch *match = &g_array_index (self->matches, DhMatch, index);
  gboolean is_full = self->entries.len >= n_wanted;
  Entry worst = { 0 };

  if (!dh_segment_unpack (match->segment, error))
    return FALSE;
  if (is_full)
    {
      /* Rows behind the last one wanted so far need not be kept, so a first page takes no memory. */
      select_least (self->entries.data, self->entries.len, n_wanted - 1, (Order *) order);
      worst = ((Entry *) self->entries.data)[n_wanted - 1];
      self->entries.len = n_wanted;
    }
  for (guint32 i = 0; i < match->n_rows; i++)
    {
      Entry entry = { { 0 }, index, dh_match_row (match, i) };
      DhValue value = order->column >= 0
                          ? dh_cell_read (&self->cells, match->segment, entry.row, order->column, NULL)
                          : (DhValue){ 0 };

      if (order->by_text)
        entry.key.text = value.text != NULL ? value.text : "";
      else
        entry.key.number = !isnan (value.number) ? value.number : order->descending ? -INFINITY : INFINITY;
      if (!is_full || compare_entries (&entry, &worst, (gpointer) order) < 0)
        *(Entry *) dh_array_extend (&self->entries, 1) = entry;
    }
  return TRUE;
}

/* Reads only the segments that the page can lie in. In time order that is one or two, however long the table.
 */
static gboolean
collect_page (DhTablePage *self, Order *order, guint64 offset, guint64 end, const DhProgress *progress,
              GError **error)
{
  g_autoptr (GArray) list = list_spans (self, order);
  const Span *spans = (Span *) list->data;
  double from = -INFINITY, to = -INFINITY;
  guint64 n_before = 0, n_skipped = 0;

  /* At most `offset` rows lie before `from`, and at least `end` rows lie at or before `to`. */
  for (guint i = 0; n_before < end; n_before += spans[i++].n_rows)
    {
      from = n_before <= offset ? spans[i].low : from;
      to = MAX (to, spans[i].high);
    }
  for (guint i = 0; i < list->len && spans[i].low <= from; i++)
    n_skipped += spans[i].high < from ? spans[i].n_rows : 0;

  for (guint i = 0; i < list->len && spans[i].low <= to; i++)
    {
      /* Trimming costs as much as is kept, so it pays only for pages near the top. */
      gsize n_wanted = end - n_skipped <= DH_SEGMENT_MAX_ROWS / 8 ? end - n_skipped : G_MAXSIZE;

      if (spans[i].high >= from && (!dh_progress_step (progress, "Sorting", (double) i / list->len, error) ||
                                    !add_entries (self, spans[i].index, order, n_wanted, error)))
        return FALSE;
    }
  self->first = offset - n_skipped;
  self->n_rows = end - offset;
  select_least (self->entries.data, self->entries.len, self->first + self->n_rows, order);
  select_least (self->entries.data, self->first + self->n_rows, self->first, order);
  qsort_r ((Entry *) self->entries.data + self->first, self->n_rows, sizeof (Entry), compare_entries, order);
  return TRUE;
}

static gboolean
is_folded (const DhTable *table)
{
  for (guint c = 0; c < table->spec.n_columns; c++)
    if (table->spec.columns[c].fold != DH_FOLD_KEY)
      return TRUE;
  return FALSE;
}

static gboolean
group (DhTablePage *self, const DhTableQuery *query, GError **error)
{
  DhTable *grouped = dh_table_group (self->profile, self->table, self->matches, query->group_by, error);
  g_auto (DhFilter) everything = { .end_ns = G_MAXINT64 };

  if (grouped == NULL)
    return FALSE;
  g_array_unref (self->matches);
  dh_table_unref (self->table);
  self->table = grouped;
  self->matches =
      dh_table_match (self->profile, grouped, &(DhTableQuery){ .filter = &everything }, NULL, error);
  return self->matches != NULL;
}

static gboolean
choose_order (const DhTable *table, const DhTableQuery *query, Order *order, GError **error)
{
  DhColumnType type;

  order->column = dh_table_find_column (table, query->sort_by != NULL ? query->sort_by : table->spec.sort_by);
  if (order->column < 0)
    return query->sort_by == NULL || dh_fail_unknown_column (table, query->sort_by, error);
  type = table->spec.columns[order->column].type;
  order->descending = query->sort_by != NULL ? query->descending : table->spec.descending;
  order->by_text = type == DH_COLUMN_TEXT || type == DH_COLUMN_THREAD || type == DH_COLUMN_SERIES ||
                   type == DH_COLUMN_SITE_FUNCTION || type == DH_COLUMN_SITE_FILE;
  return TRUE;
}

gboolean
dh_fail_unknown_column (const DhTable *table, const char *id, GError **error)
{
  g_autoptr (GString) ids = g_string_new (NULL);

  for (guint c = 0; c < table->spec.n_columns; c++)
    g_string_append_printf (ids, "%s%s", c > 0 ? ", " : "", table->spec.columns[c].id);
  return dh_fail (error, DH_ERROR_INVALID_PARAMS, "The table '%s' has no column '%s'; it has %s",
                  table->spec.name, id, ids->str);
}

DhTablePage *
dh_table_query (DhProfile *profile, DhTable *table, const DhTableQuery *query, const DhProgress *progress,
                GError **error)
{
  g_autoptr (DhTablePage) self = g_new0 (DhTablePage, 1);
  Order order = { 0 };
  guint64 end;

  self->profile = dh_profile_ref (profile);
  self->table = dh_table_ref (table);
  self->entries = DH_ARRAY_OF (Entry);
  self->matches = dh_table_match (profile, table, query, progress, error);
  if (self->matches == NULL ||
      ((query->group_by != NULL || (is_folded (table) && !query->ungrouped)) &&
       !group (self, query, error)) ||
      !choose_order (self->table, query, &order, error))
    return NULL;
  self->cells = dh_cell_reader_new (profile, self->table);
  for (guint i = 0; i < self->matches->len; i++)
    self->count += g_array_index (self->matches, DhMatch, i).n_rows;
  end = dh_paging_end ((DhPaging){ query->offset, query->limit }, self->count);
  if (end > query->offset && !collect_page (self, &order, query->offset, end, progress, error))
    return NULL;
  return g_steal_pointer (&self);
}

void
dh_table_page_free (DhTablePage *self)
{
  g_clear_pointer (&self->matches, g_array_unref);
  dh_array_clear (&self->entries);
  dh_table_unref (self->table);
  dh_profile_unref (self->profile);
  g_free (self);
}

const DhTableSpec *
dh_table_page_get_spec (const DhTablePage *self)
{
  return &self->table->spec;
}

guint64
dh_table_page_get_count (const DhTablePage *self)
{
  return self->count;
}

gsize
dh_table_page_get_n_rows (const DhTablePage *self)
{
  return self->n_rows;
}

DhValue
dh_table_page_get (DhTablePage *self, gsize row, guint column)
{
  const Entry *entry = (Entry *) self->entries.data + self->first + row;

  return dh_cell_read (&self->cells, g_array_index (self->matches, DhMatch, entry->segment).segment,
                       entry->row, column, &self->id);
}
