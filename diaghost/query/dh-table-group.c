#include "diaghost/query/dh-table-cells.h"

#include <math.h>
#include <string.h>

#include "base/dh-parallel.h"

#define COUNTED (-1)
#define N_REMEMBERED 256

/* The grouped table's columns, and where each gets its cells. */
typedef struct
{
  DhColumn columns[DH_MAX_COLUMNS];
  int sources[DH_MAX_COLUMNS]; /* a column of the table, or COUNTED */
  guint n_columns;
  guint n_keys;
} Plan;

typedef struct
{
  DhCell cell;
  guint64 n_values;
} Accumulator;

typedef struct
{
  Plan plan;
  DhCellReader cells;
  DhTextPool key_texts;
  DhRecords keys; /* one guint64 for each key column, after a 1 that keeps them all apart from record 0 */
  DhArray groups; /* an Accumulator for each column */
  struct
  {
    const char *text;
    guint32 id;
  } remembered[N_REMEMBERED]; /* equal strings in one segment are one pointer */
} Grouping;

static void
plan_column (Plan *plan, DhColumn column, int source, DhFold fold)
{
  if (plan->n_columns == DH_MAX_COLUMNS)
    return;
  column.fold = fold;
  plan->n_keys += fold == DH_FOLD_KEY;
  plan->sources[plan->n_columns] = source;
  plan->columns[plan->n_columns++] = column;
}

/* Asked to group by some columns: those, a count, and the sum of each number. */
static void
plan_grouping_by (Plan *plan, const DhTable *table, const GArray *group_by)
{
  const DhColumn *columns = table->spec.columns;
  guint64 keys = 0;

  for (guint i = 0; i < group_by->len; i++)
    {
      guint c = g_array_index (group_by, guint, i);

      if (!(keys >> c & 1))
        plan_column (plan, columns[c], c, DH_FOLD_KEY);
      keys |= (guint64) 1 << c;
    }
  if (dh_table_find_column (table, "count") < 0)
    plan_column (plan, (DhColumn){ "count", "Count", "count" }, COUNTED, DH_FOLD_SUM);
  for (guint c = 0; c < table->spec.n_columns; c++)
    {
      /* A number without a unit is a code or an ordinal. */
      if (keys >> c & 1 || columns[c].type != DH_COLUMN_NUMBER ||
          (columns[c].unit == NULL && columns[c].fold == DH_FOLD_KEY))
        continue;
      plan_column (plan, columns[c], c, columns[c].fold != DH_FOLD_KEY ? columns[c].fold : DH_FOLD_SUM);
      if (strcmp (columns[c].id, "durationMs") == 0)
        {
          plan_column (plan, (DhColumn){ "avgMs", "Average", columns[c].unit }, c, DH_FOLD_MEAN);
          plan_column (plan, (DhColumn){ "maxMs", "Longest", columns[c].unit }, c, DH_FOLD_MAX);
        }
    }
}

static guint64
key_of (Grouping *self, DhValue value)
{
  guint slot = GPOINTER_TO_SIZE (value.text) * 0x9e3779b97f4a7c15u >> 32 & (N_REMEMBERED - 1);
  guint64 bits;

  if (value.text == NULL)
    {
      memcpy (&bits, &value.number, sizeof bits);
      return bits;
    }
  if (self->remembered[slot].text != value.text)
    {
      self->remembered[slot].text = value.text;
      self->remembered[slot].id = dh_text_pool_intern (&self->key_texts, value.text);
    }
  return self->remembered[slot].id;
}

static void
accumulate (Accumulator *self, const DhColumn *column, DhCell cell)
{
  gboolean is_number = column->type == DH_COLUMN_NUMBER, is_time = column->type == DH_COLUMN_TIME;
  gboolean is_less =
      is_number ? cell.number < self->cell.number : is_time && cell.time_ns < self->cell.time_ns;

  if (self->n_values == 0)
    self->cell = cell;
  if (is_number && isnan (cell.number))
    return;
  if (self->n_values++ == 0)
    return;
  if (is_number && (column->fold == DH_FOLD_SUM || column->fold == DH_FOLD_MEAN))
    self->cell.number += cell.number;
  else if (column->fold == DH_FOLD_LAST || column->fold == (is_less ? DH_FOLD_MIN : DH_FOLD_MAX))
    self->cell = cell;
}

static void
add_row (Grouping *self, const DhSegment *segment, guint32 row)
{
  const Plan *plan = &self->plan;
  guint64 key[DH_MAX_COLUMNS + 1];
  guint n_words = 0;
  guint32 group;
  Accumulator *accumulators;

  key[n_words++] = 1;
  for (guint c = 0; c < plan->n_columns; c++)
    if (plan->columns[c].fold == DH_FOLD_KEY)
      key[n_words++] = key_of (self, dh_cell_read (&self->cells, segment, row, plan->sources[c], NULL));
  group = dh_records_intern (&self->keys, key) - 1;
  if (group == self->groups.len)
    dh_array_fill_to (&self->groups, group + 1);

  accumulators = (Accumulator *) self->groups.data + (gsize) group * plan->n_columns;
  for (guint c = 0; c < plan->n_columns; c++)
    if (plan->columns[c].fold != DH_FOLD_KEY || accumulators[c].n_values == 0)
      accumulate (&accumulators[c], &plan->columns[c],
                  plan->sources[c] != COUNTED ? dh_segment_cell (segment, row, plan->sources[c])
                                              : (DhCell){ 1 });
}

static DhTable *
make_table (Grouping *self, DhTableSpec spec)
{
  DhCell cells[DH_MAX_COLUMNS];
  DhTable *table;

  spec.columns = self->plan.columns;
  spec.n_columns = self->plan.n_columns;
  table = dh_table_new (&spec);
  for (gsize group = 0; group < self->groups.len; group++)
    {
      for (guint c = 0; c < spec.n_columns; c++)
        {
          const Accumulator *accumulator = (Accumulator *) self->groups.data + group * spec.n_columns + c;

          cells[c] = accumulator->cell;
          if (spec.columns[c].fold == DH_FOLD_MEAN && spec.columns[c].type == DH_COLUMN_NUMBER)
            cells[c].number /= (double) MAX (accumulator->n_values, 1);
        }
      dh_table_append (table, cells);
    }
  dh_table_seal (table);
  return table;
}

static gboolean
unpack_match (guint index, gpointer matches, GError **error)
{
  return dh_segment_unpack (g_array_index ((GArray *) matches, DhMatch, index).segment, error);
}

DhTable *
dh_table_group (DhProfile *profile, const DhTable *table, const GArray *matches, const GArray *group_by,
                GError **error)
{
  g_autofree Grouping *self = g_new0 (Grouping, 1);
  DhTableSpec spec = table->spec;
  DhTable *grouped;

  if (!dh_parallel_for (matches->len, unpack_match, (gpointer) matches, error))
    return NULL;
  for (guint c = 0; group_by == NULL && c < spec.n_columns; c++)
    plan_column (&self->plan, spec.columns[c], c, spec.columns[c].fold);
  if (group_by != NULL)
    {
      plan_grouping_by (&self->plan, table, group_by);
      spec.sort_by = "count";
      spec.descending = TRUE;
    }
  self->cells = dh_cell_reader_new (profile, table);
  self->groups.item_size = self->plan.n_columns * sizeof (Accumulator);
  dh_text_pool_init (&self->key_texts);
  dh_records_init (&self->keys, (self->plan.n_keys + 1) * sizeof (guint64));

  for (const DhMatch *match = (DhMatch *) matches->data;
       match != NULL && match < (DhMatch *) matches->data + matches->len; match++)
    for (guint32 i = 0; i < match->n_rows; i++)
      add_row (self, match->segment, dh_match_row (match, i));
  grouped = make_table (self, spec);

  dh_text_pool_clear (&self->key_texts);
  dh_records_clear (&self->keys);
  dh_array_clear (&self->groups);
  return grouped;
}
