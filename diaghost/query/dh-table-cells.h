/* Cells as they are shown, for the steps of a table query. */
#pragma once

#include "diaghost/query/dh-table-query.h"

typedef struct
{
  DhProfile *profile;
  const guint32 *sites; /* NULL if the table has no column for them */
} DhCellReader;

typedef struct
{
  char text[16];
} DhIdText;

DhCellReader dh_cell_reader_new (DhProfile *profile, const DhTable *table);

/* Text lives as long as the segment and the profile, except for the ids of stacks and functions: those go in
 * `id`, or with a NULL `id` stay numbers. */
DhValue dh_cell_read (const DhCellReader *self, const DhSegment *segment, guint32 row, guint column,
                      DhIdText *id);

/* The rows of one segment that a query keeps. */
typedef struct
{
  DhSegment *segment;
  guint32 n_rows;
  guint16 *rows; /* NULL for all of them, in which case the segment may still be packed */
} DhMatch;

static inline guint32
dh_match_row (const DhMatch *self, guint32 index)
{
  return self->rows != NULL ? self->rows[index] : index;
}

/* Step one: a DhMatch for each segment that has rows that pass the filter, conditions and search. */
GArray *dh_table_match (DhProfile *profile, const DhTable *table, const DhTableQuery *query,
                        const DhProgress *progress, GError **error);

/* Step two, if the table folds or the query groups it: a table with one row for each group. */
DhTable *dh_table_group (DhProfile *profile, const DhTable *table, const GArray *matches,
                         const GArray *group_by, GError **error);
