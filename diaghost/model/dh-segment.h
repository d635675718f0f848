/* Up to 65,536 rows of a table, as columns: the unit of storage and of sharing between snapshots.
 * A segment is either packed, unpacked or both, and becomes the other on demand, from any thread. */
#pragma once

#include "diaghost/model/dh-intern.h"

#define DH_SEGMENT_MAX_ROWS 65536

typedef enum
{
  DH_COLUMN_NUMBER, /* double */
  DH_COLUMN_TIME,   /* gint64 nanoseconds from the session's start, shown as milliseconds */
  /* The rest are guint32. */
  DH_COLUMN_TEXT,   /* an offset into the segment's own text */
  DH_COLUMN_THREAD, /* shown as the thread's id */
  DH_COLUMN_LABELS,
  DH_COLUMN_SERIES,
  DH_COLUMN_STACK, /* shown as an id for `stack/get` */
  /* These hold a stack too, and show its site: the innermost place in the user's code, else the innermost
   * with a line. They are resolved when asked, so names may arrive after the row. */
  DH_COLUMN_SITE_FUNCTION,
  DH_COLUMN_SITE_FILE,
  DH_COLUMN_SITE_LINE,
  DH_COLUMN_FUNCTION, /* a function's id, as stack views give it */
  DH_N_COLUMN_TYPES
} DhColumnType;

static inline gboolean
dh_column_holds_stack (DhColumnType type)
{
  return type >= DH_COLUMN_STACK && type <= DH_COLUMN_SITE_LINE;
}

typedef union
{
  double number; /* NAN is "unknown" */
  gint64 time_ns;
  const char *text; /* copied; NULL is "" */
  guint32 id;
} DhCell;

/* How many ids exist for each type of column. Bytes from a file are checked against these. */
typedef struct
{
  guint32 of_type[DH_N_COLUMN_TYPES];
} DhIdLimits;

typedef struct
{
  guint32 n_rows;
  gint64 min_ns, max_ns; /* of the first time column */
  double sum;            /* of the last column, if that is a number */

  /*< private >*/
  GMutex lock;
  guint n_columns;
  guint8 *types;
  DhArray *columns; /* NULL while only packed */
  DhTextPool text;
  GBytes *packed;
  DhIdLimits limits;
  gboolean has_borrowed;
} DhSegment;

DhSegment *dh_segment_new (const guint8 *types, guint n_columns);
DhSegment *dh_segment_ref (DhSegment *self);
void dh_segment_unref (DhSegment *self);

/* Makes the columns readable. Fails only for damaged bytes from the store. */
gboolean dh_segment_unpack (DhSegment *self, GError **error);
gboolean dh_segment_is_unpacked (DhSegment *self);

/* These need an unpacked segment. */
static inline gconstpointer
dh_segment_column (const DhSegment *self, guint column)
{
  return self->columns[column].data;
}

static inline const char *
dh_segment_text (const DhSegment *self, guint32 offset)
{
  return (const char *) self->text.bytes.data + offset;
}

static inline DhCell
dh_segment_cell (const DhSegment *self, guint32 row, guint column)
{
  gconstpointer cells = dh_segment_column (self, column);

  if (self->types[column] == DH_COLUMN_NUMBER)
    return (DhCell){ .number = ((const double *) cells)[row] };
  if (self->types[column] == DH_COLUMN_TIME)
    return (DhCell){ .time_ns = ((const gint64 *) cells)[row] };
  if (self->types[column] == DH_COLUMN_TEXT)
    return (DhCell){ .text = dh_segment_text (self, ((const guint32 *) cells)[row]) };
  return (DhCell){ .id = ((const guint32 *) cells)[row] };
}

/* The compressed form, which lives as long as the segment. */
GBytes *dh_segment_pack (DhSegment *self);

/* Keeps the compressed form alone. Only for a segment that nothing else reads yet. One that has borrowed most
 * of its columns is left as it is. */
void dh_segment_shrink (DhSegment *self);

/* A thread, a weight or a set of labels is often the same in every row, and then one column serves many
 * segments. Also only for a segment that nothing else reads yet. */
void dh_segment_share_columns (DhSegment *self);

/* Shares those of its columns that equal `other`'s. Both are unpacked, and nothing else reads them yet. */
void dh_segment_borrow_columns (DhSegment *self, const DhSegment *other);

/* Replaces a new segment's columns by compressed ones. */
void dh_segment_set_packed (DhSegment *self, GBytes *packed, const DhIdLimits *limits);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhSegment, dh_segment_unref)
