#include "diaghost/model/dh-table.h"

#include "diaghost/model/dh-packing.h"
#include "diaghost/model/dh-profile.h"

#define SEGMENT_TEXT_SIZE (4 << 20)
#define MAX_CELL_TEXT (1 << 20)

static const char *
or_empty (const char *text)
{
  return text != NULL ? text : "";
}

static const char *
or_null (const char *text)
{
  return *text != '\0' ? text : NULL;
}

/* The spec's strings point into the definition. */
static DhTable *
table_new (GVariant *definition)
{
  DhTable *self = g_atomic_rc_box_new0 (DhTable);
  DhTableSpec *spec = &self->spec;
  g_autoptr (GVariant) list = NULL;
  DhColumn *columns;

  self->definition = g_variant_ref_sink (definition);
  self->segments = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_segment_unref);
  g_variant_get (definition, "(&s&s&sb@*)", &spec->name, &spec->title, &spec->sort_by, &spec->descending,
                 &list);
  spec->sort_by = or_null (spec->sort_by);
  spec->n_columns = g_variant_n_children (list);
  spec->columns = columns = g_new0 (DhColumn, spec->n_columns);
  for (guint c = 0; c < spec->n_columns; c++)
    {
      DhColumn *column = &columns[c];

      g_variant_get_child (list, c, "(&s&s&suub)", &column->id, &column->title, &column->unit, &column->type,
                           &column->fold, &column->hidden);
      column->unit = column->type == DH_COLUMN_TIME ? "milliseconds" : or_null (column->unit);
    }
  return self;
}

DhTable *
dh_table_new (const DhTableSpec *spec)
{
  g_autofree char *name = g_utf8_make_valid (spec->name, -1);
  g_autofree char *title = g_utf8_make_valid (spec->title != NULL ? spec->title : name, -1);
  GVariantBuilder columns;

  g_assert (spec->n_columns > 0 && spec->n_columns <= DH_MAX_COLUMNS);
  g_variant_builder_init (&columns, G_VARIANT_TYPE ("a(sssuub)"));
  for (guint c = 0; c < spec->n_columns; c++)
    {
      const DhColumn *column = &spec->columns[c];
      g_autofree char *id = g_utf8_make_valid (column->id, -1);
      g_autofree char *heading = g_utf8_make_valid (column->title != NULL ? column->title : id, -1);
      g_autofree char *unit = g_utf8_make_valid (or_empty (column->unit), -1);

      g_variant_builder_add (&columns, "(sssuub)", id, heading, unit, column->type, column->fold,
                             column->hidden);
    }
  return table_new (g_variant_new (DH_TABLE_DEFINITION_TYPE, name, title, or_empty (spec->sort_by),
                                   spec->descending, &columns));
}

GVariant *
dh_table_get_definition (const DhTable *self)
{
  return self->definition;
}

DhTable *
dh_table_new_for_definition (GVariant *definition, GError **error)
{
  g_autoptr (DhTable) self = table_new (definition);
  const DhTableSpec *spec = &self->spec;
  gboolean valid = spec->n_columns > 0 && spec->n_columns <= DH_MAX_COLUMNS;

  for (guint c = 0; valid && c < spec->n_columns; c++)
    valid = spec->columns[c].type < DH_N_COLUMN_TYPES && spec->columns[c].fold < DH_N_FOLDS;
  if (!valid)
    {
      dh_fail_damaged (error, "a table's columns are unknown");
      return NULL;
    }
  return g_steal_pointer (&self);
}

DhTable *
dh_table_ref (DhTable *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
table_clear (gpointer data)
{
  DhTable *self = data;

  g_free ((gpointer) self->spec.columns);
  g_variant_unref (self->definition);
  g_ptr_array_unref (self->segments);
  g_clear_pointer (&self->open, dh_segment_unref);
}

void
dh_table_unref (DhTable *self)
{
  g_atomic_rc_box_release_full (self, table_clear);
}

DhSegment *
dh_table_new_segment (const DhTable *self)
{
  guint8 types[DH_MAX_COLUMNS];

  for (guint c = 0; c < self->spec.n_columns; c++)
    types[c] = self->spec.columns[c].type;
  return dh_segment_new (types, self->spec.n_columns);
}

static guint32
intern_cell_text (DhSegment *segment, const char *text)
{
  g_autofree char *start = NULL;

  if (text != NULL && strnlen (text, MAX_CELL_TEXT) == MAX_CELL_TEXT)
    text = start = g_strdup_printf ("%.*s…", MAX_CELL_TEXT, text);
  return dh_text_pool_intern (&segment->text, text);
}

static DhSegment *
open_segment (DhTable *self)
{
  DhSegment *segment = self->open = dh_table_new_segment (self);
  const DhSegment *last = self->segments->len > 0 ? self->segments->pdata[self->segments->len - 1] : NULL;

  /* After a full segment, this one is likely to fill too. */
  for (guint c = 0; last != NULL && last->n_rows == DH_SEGMENT_MAX_ROWS && c < segment->n_columns; c++)
    dh_array_reserve (&segment->columns[c], DH_SEGMENT_MAX_ROWS);
  return segment;
}

void
dh_table_close_segment (DhTable *self)
{
  DhSegment *segment = self->open;

  if (segment == NULL)
    return;
  dh_table_seal (self);
  /* Long lists of text are rarely read, and pack to a small fraction. */
  if (dh_table_find_type (self, DH_COLUMN_TEXT) >= 0)
    dh_segment_shrink (segment);
  else
    dh_segment_share_columns (segment);
}

static inline gint64
clamp_time (gint64 time_ns)
{
  return CLAMP (time_ns, 0, G_MAXINT64 / 2);
}

__attribute__ ((always_inline)) static inline void
put_cell (DhSegment *segment, guint column, DhColumnType type, const DhCell *value)
{
  gpointer cell = dh_array_extend (&segment->columns[column], 1);

  if (type == DH_COLUMN_NUMBER)
    *(double *) cell = value->number;
  else if (type == DH_COLUMN_TIME)
    *(gint64 *) cell = clamp_time (value->time_ns);
  else if (type == DH_COLUMN_TEXT)
    *(guint32 *) cell = intern_cell_text (segment, value->text);
  else
    *(guint32 *) cell = value->id;
}

static inline void
end_row (DhTable *self, DhSegment *segment)
{
  if (++segment->n_rows == DH_SEGMENT_MAX_ROWS || segment->text.bytes.len > SEGMENT_TEXT_SIZE)
    dh_table_close_segment (self);
}

void
dh_table_append (DhTable *self, const DhCell *cells)
{
  DhSegment *segment = self->open ?: open_segment (self);

  for (guint c = 0; c < segment->n_columns; c++)
    put_cell (segment, c, segment->types[c], &cells[c]);
  end_row (self, segment);
}

guint32
dh_table_intern_text (DhTable *self, const char *text)
{
  return intern_cell_text (self->open ?: open_segment (self), text);
}

void
dh_table_append_interned (DhTable *self, const DhCell *cells)
{
  DhSegment *segment = self->open ?: open_segment (self);

  for (guint c = 0; c < segment->n_columns; c++)
    if (segment->types[c] == DH_COLUMN_TEXT)
      *(guint32 *) dh_array_extend (&segment->columns[c], 1) = cells[c].id;
    else
      put_cell (segment, c, segment->types[c], &cells[c]);
  end_row (self, segment);
}

void
dh_table_take_rows (DhTable *self, DhTable *other)
{
  dh_table_seal (self);
  dh_table_seal (other);
  for (guint i = 0; i < other->segments->len; i++)
    g_ptr_array_add (self->segments, dh_segment_ref (other->segments->pdata[i]));
  dh_table_reset (other);
}

void
dh_table_append_sample (DhTable *self, gint64 time_ns, guint32 thread, guint32 stack, guint32 labels,
                        double weight)
{
  DhSegment *segment = self->open ?: open_segment (self);

  put_cell (segment, DH_SAMPLE_TIME, DH_COLUMN_TIME, &(DhCell){ .time_ns = time_ns });
  put_cell (segment, DH_SAMPLE_THREAD, DH_COLUMN_THREAD, &(DhCell){ .id = thread });
  put_cell (segment, DH_SAMPLE_STACK, DH_COLUMN_STACK, &(DhCell){ .id = stack });
  put_cell (segment, DH_SAMPLE_LABELS, DH_COLUMN_LABELS, &(DhCell){ .id = labels });
  put_cell (segment, DH_SAMPLE_WEIGHT, DH_COLUMN_NUMBER, &(DhCell){ .number = weight });
  end_row (self, segment);
}

void
dh_table_append_samples (DhTable *self, const DhSample *samples, gsize count)
{
  while (count > 0)
    {
      DhSegment *segment = self->open ?: open_segment (self);
      gsize n_rows = MIN (count, DH_SEGMENT_MAX_ROWS - segment->n_rows);
      gint64 *times = dh_array_extend (&segment->columns[DH_SAMPLE_TIME], n_rows);
      guint32 *threads = dh_array_extend (&segment->columns[DH_SAMPLE_THREAD], n_rows);
      guint32 *stacks = dh_array_extend (&segment->columns[DH_SAMPLE_STACK], n_rows);
      guint32 *labels = dh_array_extend (&segment->columns[DH_SAMPLE_LABELS], n_rows);
      double *weights = dh_array_extend (&segment->columns[DH_SAMPLE_WEIGHT], n_rows);

      for (gsize i = 0; i < n_rows; i++, samples++)
        {
          times[i] = clamp_time (samples->time_ns);
          threads[i] = samples->thread;
          stacks[i] = samples->stack;
          labels[i] = samples->labels;
          weights[i] = samples->weight;
        }
      count -= n_rows;
      if ((segment->n_rows += n_rows) == DH_SEGMENT_MAX_ROWS)
        dh_table_close_segment (self);
    }
}

void
dh_table_seal (DhTable *self)
{
  DhSegment *segment = g_steal_pointer (&self->open);
  int time_column = dh_table_find_type (self, DH_COLUMN_TIME);
  guint last = self->spec.n_columns - 1;

  if (segment == NULL)
    return;
  dh_index_clear (&segment->text.index);
  if (time_column >= 0)
    {
      const gint64 *times = dh_segment_column (segment, time_column);
      gint64 min_ns = G_MAXINT64, max_ns = 0;

      for (guint32 i = 0; i < segment->n_rows; i++)
        {
          min_ns = MIN (min_ns, times[i]);
          max_ns = MAX (max_ns, times[i]);
        }
      segment->min_ns = min_ns;
      segment->max_ns = max_ns;
    }
  if (segment->types[last] == DH_COLUMN_NUMBER)
    {
      const double *numbers = dh_segment_column (segment, last);
      double sum = 0;

      for (guint32 i = 0; i < segment->n_rows; i++)
        sum += numbers[i];
      segment->sum = sum;
    }
  g_ptr_array_add (self->segments, segment);
}

void
dh_table_reset (DhTable *self)
{
  g_clear_pointer (&self->open, dh_segment_unref);
  g_ptr_array_set_size (self->segments, 0);
  self->epoch++;
}

void
dh_table_drop_before (DhTable *self, gint64 time_ns)
{
  if (time_ns <= self->horizon_ns)
    return;
  self->horizon_ns = time_ns;
  for (guint i = self->segments->len; i > 0; i--)
    if (((DhSegment *) self->segments->pdata[i - 1])->max_ns < time_ns)
      g_ptr_array_remove_index (self->segments, i - 1);
}

DhTable *
dh_table_snapshot (DhTable *self)
{
  DhTable *copy = table_new (self->definition);

  dh_table_seal (self);
  for (guint i = 0; i < self->segments->len; i++)
    g_ptr_array_add (copy->segments, dh_segment_ref (self->segments->pdata[i]));
  return copy;
}

guint64
dh_table_count (const DhTable *self)
{
  guint64 count = self->open != NULL ? self->open->n_rows : 0;

  for (guint i = 0; i < self->segments->len; i++)
    count += ((DhSegment *) self->segments->pdata[i])->n_rows;
  return count;
}

DhTable *
dh_tables_find (const GPtrArray *tables, const char *name)
{
  for (guint i = 0; i < tables->len; i++)
    if (strcmp (((DhTable *) tables->pdata[i])->spec.name, name) == 0)
      return tables->pdata[i];
  return NULL;
}

int
dh_table_find_column (const DhTable *self, const char *id)
{
  for (guint c = 0; c < self->spec.n_columns; c++)
    if (g_strcmp0 (self->spec.columns[c].id, id) == 0)
      return c;
  return -1;
}

int
dh_table_find_type (const DhTable *self, DhColumnType type)
{
  for (guint c = 0; c < self->spec.n_columns; c++)
    if (self->spec.columns[c].type == type)
      return c;
  return -1;
}
