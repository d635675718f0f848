#include "diaghost/model/dh-segment.h"

#include "base/dh-memory.h"
#include "diaghost/model/dh-packing.h"

#define MAX_UNPACKED_SIZE (256 << 20)
#define N_CONSTANTS 8
#define MIN_SHARED_ROWS 64

static DhArray *
new_columns (const DhSegment *self)
{
  DhArray *columns = g_new0 (DhArray, self->n_columns);

  for (guint c = 0; c < self->n_columns; c++)
    columns[c].item_size = self->types[c] <= DH_COLUMN_TIME ? 8 : 4;
  return columns;
}

static void
free_columns (DhSegment *self)
{
  for (guint c = 0; self->columns != NULL && c < self->n_columns; c++)
    dh_array_clear (&self->columns[c]);
  g_clear_pointer (&self->columns, g_free);
  dh_text_pool_clear (&self->text);
}

DhSegment *
dh_segment_new (const guint8 *types, guint n_columns)
{
  DhSegment *self = g_atomic_rc_box_new0 (DhSegment);

  self->n_columns = n_columns;
  self->types = g_memdup2 (types, n_columns);
  self->columns = new_columns (self);
  dh_text_pool_init (&self->text);
  return self;
}

DhSegment *
dh_segment_ref (DhSegment *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
segment_clear (gpointer data)
{
  DhSegment *self = data;

  free_columns (self);
  g_clear_pointer (&self->packed, g_bytes_unref);
  g_free (self->types);
  g_mutex_clear (&self->lock);
}

void
dh_segment_unref (DhSegment *self)
{
  g_atomic_rc_box_release_full (self, segment_clear);
}

static void
pack_column (DhArray *out, const DhArray *column, DhColumnType type)
{
  const guint64 *wide = column->data;
  const guint32 *narrow = column->data;
  gsize n_rows = column->len, item_size = column->item_size;
  guint8 *next = dh_array_extend (out, n_rows * DH_MAX_VARINT_SIZE);
  guint64 previous = 0;

  for (gsize i = 0; i < n_rows; i++)
    {
      guint64 value = item_size == 8 ? wide[i] : narrow[i];

      /* Like numbers differ in few leading bits, and round ones end in zeros. */
      next = dh_put_varint (next, type == DH_COLUMN_NUMBER ? GUINT64_SWAP_LE_BE (value ^ previous)
                                                           : dh_zigzag ((gint64) (value - previous)));
      previous = value;
    }
  out->len = next - (guint8 *) out->data;
}

/* Returns the largest value. Inlined, it has a loop for each kind of column. */
static inline __attribute__ ((always_inline)) guint64
unpack_cells (DhReader *shared, gpointer cells, guint32 n_rows, gboolean is_number, gboolean is_wide)
{
  DhReader reader = *shared; /* a copy can stay in registers */
  guint64 value = 0, largest = 0;

  for (guint32 i = 0; i < n_rows; i++)
    {
      if (is_number)
        {
          guint64 change = dh_reader_varint (&reader);

          value ^= GUINT64_SWAP_LE_BE (change);
        }
      else
        value += (guint64) dh_reader_zigzag (&reader);
      largest = MAX (largest, value);
      if (is_wide)
        ((guint64 *) cells)[i] = value;
      else
        ((guint32 *) cells)[i] = value;
    }
  *shared = reader;
  return largest;
}

static guint64
unpack_column (DhReader *reader, DhArray *column, DhColumnType type, guint32 n_rows)
{
  gpointer cells = dh_array_extend (column, n_rows);

  return type == DH_COLUMN_NUMBER ? unpack_cells (reader, cells, n_rows, TRUE, TRUE)
         : type == DH_COLUMN_TIME ? unpack_cells (reader, cells, n_rows, FALSE, TRUE)
                                  : unpack_cells (reader, cells, n_rows, FALSE, FALSE);
}

static gboolean
is_constant (const DhArray *column)
{
  return memcmp (column->data, (guint8 *) column->data + column->item_size,
                 (column->len - 1) * column->item_size) == 0;
}

void
dh_segment_share_columns (DhSegment *self)
{
  static DhArray constants[N_CONSTANTS];
  static GMutex lock;

  for (guint c = 0; c < self->n_columns; c++)
    if (self->n_rows >= MIN_SHARED_ROWS && is_constant (&self->columns[c]))
      {
        g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
        DhArray *own = &self->columns[c], *known = &constants[c % N_CONSTANTS];
        gboolean is_known = known->item_size == own->item_size && known->len >= own->len &&
                            memcmp (known->data, own->data, own->item_size) == 0;
        DhArray *replaced = is_known ? own : known;

        dh_array_clear (replaced);
        *replaced = dh_array_snapshot (is_known ? known : own);
        own->len = self->n_rows;
      }
}

GBytes *
dh_segment_pack (DhSegment *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_auto (DhArray) out = DH_ARRAY_OF (guint8);

  if (self->packed != NULL)
    return self->packed;
  dh_array_reserve (&out, self->text.bytes.len + 3 * (gsize) self->n_rows * self->n_columns);
  dh_pack_varint (&out, self->text.bytes.len);
  memcpy (dh_array_extend (&out, self->text.bytes.len), self->text.bytes.data, self->text.bytes.len);
  for (guint c = 0; c < self->n_columns; c++)
    pack_column (&out, &self->columns[c], self->types[c]);
  return self->packed = dh_compress (out.data, out.len);
}

static gboolean
read_columns (DhSegment *self, DhReader *reader)
{
  guint64 text_size = dh_reader_varint (reader);
  const guint8 *text = dh_reader_take (reader, text_size);

  if (text == NULL || text_size == 0 || text[text_size - 1] != '\0')
    return FALSE;
  memcpy (dh_array_extend (&self->text.bytes, text_size), text, text_size);
  self->limits.of_type[DH_COLUMN_TEXT] = text_size;

  self->columns = new_columns (self);
  for (guint c = 0; c < self->n_columns; c++)
    {
      DhColumnType type = self->types[c];
      guint64 largest = unpack_column (reader, &self->columns[c], type, self->n_rows);

      if (type == DH_COLUMN_TIME ? largest > G_MAXINT64 / 2
                                 : type != DH_COLUMN_NUMBER && largest >= self->limits.of_type[type])
        return FALSE;
    }
  return !reader->failed && dh_reader_left (reader) == 0;
}

gboolean
dh_segment_unpack (DhSegment *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autoptr (GBytes) bytes = NULL;
  DhReader reader;

  if (self->columns != NULL)
    return TRUE;
  bytes = dh_decompress (self->packed, MAX_UNPACKED_SIZE, error);
  if (bytes == NULL || !dh_memory_check (sizeof (guint64) * self->n_rows * self->n_columns, error))
    return FALSE;
  reader = dh_reader_new (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
  if (!read_columns (self, &reader))
    {
      free_columns (self);
      return dh_fail_damaged (error, "a block of rows is inconsistent");
    }
  dh_segment_share_columns (self);
  return TRUE;
}

gboolean
dh_segment_is_unpacked (DhSegment *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->columns != NULL;
}

void
dh_segment_shrink (DhSegment *self)
{
  if (self->has_borrowed)
    return;
  dh_segment_pack (self);
  free_columns (self);
  memset (&self->limits, 0xff, sizeof self->limits);
}

void
dh_segment_borrow_columns (DhSegment *self, const DhSegment *other)
{
  guint n_borrowed = 0;

  for (guint c = 0; c < self->n_columns; c++)
    {
      DhArray *own = &self->columns[c], *lent = &other->columns[c];

      if (own->len != lent->len ||
          (own->data != lent->data && memcmp (own->data, lent->data, own->len * own->item_size) != 0))
        continue;
      dh_array_clear (own);
      *own = dh_array_snapshot (lent);
      n_borrowed++;
    }
  self->has_borrowed = n_borrowed + 1 >= self->n_columns;
}

void
dh_segment_set_packed (DhSegment *self, GBytes *packed, const DhIdLimits *limits)
{
  free_columns (self);
  self->packed = g_bytes_ref (packed);
  self->limits = *limits;
}
