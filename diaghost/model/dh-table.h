/* Rows of typed columns, held as immutable segments. Samples, series values and every list that is not a
 * stack view are tables. Rows need not come in time
 * order. */
#pragma once

#include "diaghost/model/dh-segment.h"

/* How the rows of one group become one cell. If any column folds, the table is grouped: a query filters the
 * rows first, and then those with equal DH_FOLD_KEY cells become one. So a list of totals follows the time
 * and thread filter like any other view. */
typedef enum
{
  DH_FOLD_KEY,
  DH_FOLD_SUM,
  DH_FOLD_MIN,
  DH_FOLD_MAX,
  DH_FOLD_MEAN,
  DH_FOLD_FIRST,
  DH_FOLD_LAST,
  DH_N_FOLDS
} DhFold;

typedef struct
{
  const char *id;
  const char *title;
  const char *unit; /* "nanoseconds", "milliseconds", "bytes", "count", "percent", or NULL */
  DhColumnType type;
  DhFold fold;
  gboolean hidden; /* in each row for programs, but not worth a column on screen */
} DhColumn;

/* The filter's range applies to the first DH_COLUMN_TIME column; with a number column "durationMs" a row
 * passes when it overlaps the range. Its threads apply to the first DH_COLUMN_THREAD column, where thread 0
 * always passes, and its focus to the first DH_COLUMN_STACK column. */
typedef struct
{
  const char *name;
  const char *title;
  const DhColumn *columns;
  guint n_columns;
  const char *sort_by; /* the default order; NULL keeps the rows as they were added */
  gboolean descending;
} DhTableSpec;

#define DH_MAX_COLUMNS 64

typedef struct _DhTable
{
  DhTableSpec spec;    /* the table's own copy */
  GPtrArray *segments; /* DhSegment, sealed */
  guint32 epoch;       /* how often it was reset */
  gint64 horizon_ns;   /* segments that end before this are dropped */

  /*< private >*/
  GVariant *definition;
  DhSegment *open;
} DhTable;

/* A table on its own, for rows computed on request. Seal it before it is queried. */
DhTable *dh_table_new (const DhTableSpec *spec);
DhTable *dh_table_ref (DhTable *self);
void dh_table_unref (DhTable *self);

/* Adds one row: a cell for each column. */
void dh_table_append (DhTable *self, const DhCell *cells);

/* The same for a metric's table, whose columns are known. */
void dh_table_append_sample (DhTable *self, gint64 time_ns, guint32 thread, guint32 stack, guint32 labels,
                             double weight);

/* Many at once. Each has a stack and a finite weight. */
struct _DhSample;
void dh_table_append_samples (DhTable *self, const struct _DhSample *samples, gsize count);

/* For rows that repeat their text: an id holds until the table gets another sealed segment, and a row that is
 * appended here has ids in its text cells. */
guint32 dh_table_intern_text (DhTable *self, const char *text);
void dh_table_append_interned (DhTable *self, const DhCell *cells);

/* Seals the rows so far as if they had filled their segment, which may compress them. */
void dh_table_close_segment (DhTable *self);

/* Moves all the rows of a table with the same columns, such as one that another thread has filled. */
void dh_table_take_rows (DhTable *self, DhTable *other);

/* Drops every row, for totals that are written anew at each commit. */
void dh_table_reset (DhTable *self);

/* Drops the segments whose rows all lie before `time_ns`. */
void dh_table_drop_before (DhTable *self, gint64 time_ns);

void dh_table_seal (DhTable *self);
DhTable *dh_table_snapshot (DhTable *self);
guint64 dh_table_count (const DhTable *self);

/* The table of that name in a list, or NULL. */
DhTable *dh_tables_find (const GPtrArray *tables, const char *name);

/* A column's index, or -1. */
int dh_table_find_column (const DhTable *self, const char *id);
int dh_table_find_type (const DhTable *self, DhColumnType type);

/* A new segment with this table's columns, around bytes from the store. */
DhSegment *dh_table_new_segment (const DhTable *self);

/* The spec as a value, and back. The value may come from a file. */
#define DH_TABLE_DEFINITION_TYPE "(sssba(sssuub))"
GVariant *dh_table_get_definition (const DhTable *self);
DhTable *dh_table_new_for_definition (GVariant *definition, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhTable, dh_table_unref)
