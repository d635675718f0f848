/* The one way to read any table: filter, group, search, sort, page. */
#pragma once

#include "diaghost/query/dh-filter.h"

/* A cell as it is shown: text, or else a number, which is NAN when unknown. */
typedef struct
{
  const char *text;
  double number;
} DhValue;

typedef struct
{
  guint column;
  DhValue value;
} DhCondition;

typedef struct
{
  const DhFilter *filter;
  GArray *where;       /* DhCondition, or NULL: for each column named, any of its values */
  const char *search;  /* in any text, whatever its case; or NULL */
  GArray *group_by;    /* guint columns, or NULL: a row for each distinct key, with `count` and the sums */
  const char *sort_by; /* a column's id, or NULL for the table's own order */
  gboolean descending;
  gboolean ungrouped; /* the rows of a grouped table one by one */
  guint64 offset;
  guint64 limit;
} DhTableQuery;

typedef struct _DhTablePage DhTablePage;

DhTablePage *dh_table_query (DhProfile *profile, DhTable *table, const DhTableQuery *query,
                             const DhProgress *progress, GError **error);
void dh_table_page_free (DhTablePage *self);

const DhTableSpec *dh_table_page_get_spec (const DhTablePage *self);
guint64 dh_table_page_get_count (const DhTablePage *self); /* of all the rows that match */
gsize dh_table_page_get_n_rows (const DhTablePage *self);

/* The text is valid until the next call. */
DhValue dh_table_page_get (DhTablePage *self, gsize row, guint column);

/* Sets an error that lists the columns there are, and returns FALSE. */
gboolean dh_fail_unknown_column (const DhTable *table, const char *id, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhTablePage, dh_table_page_free)
