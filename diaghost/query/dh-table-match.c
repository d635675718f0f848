#include "diaghost/query/dh-table-cells.h"

#include <string.h>

#include "base/dh-parallel.h"
#include "diaghost/query/dh-search.h"
#include "diaghost/query/dh-selector.h"

typedef struct
{
  const DhTableQuery *query;
  const DhProgress *progress;
  DhCellReader cells;
  DhSelector selector;
  DhSearch search;
  int time, duration, thread, stack; /* the columns that the filter applies to, or -1 */
  GArray *matches;
} Matcher;

static gboolean
passes_filter (const Matcher *self, const DhSegment *segment, guint32 row)
{
  const DhSelector *selector = &self->selector;
  guint32 thread = self->thread >= 0 ? dh_segment_cell (segment, row, self->thread).id : 0;

  if (self->time >= 0)
    {
      gint64 start_ns = dh_segment_cell (segment, row, self->time).time_ns;
      gint64 length_ns =
          self->duration >= 0 ? dh_ns_from_ms (dh_segment_cell (segment, row, self->duration).number) : 0;

      if (start_ns >= selector->end_ns || start_ns + MAX (length_ns, 1) <= selector->start_ns ||
          (thread != 0 && self->duration < 0 && !dh_selector_is_in_span (selector, thread, start_ns)))
        return FALSE;
    }
  return (thread == 0 || selector->threads == NULL || selector->threads[thread]) &&
         (self->stack < 0 || selector->stacks[dh_segment_cell (segment, row, self->stack).id]);
}

static gboolean
passes_conditions (const Matcher *self, const DhSegment *segment, guint32 row)
{
  const GArray *where = self->query->where;
  guint64 named = 0, met = 0;

  for (guint i = 0; where != NULL && i < where->len; i++)
    {
      const DhCondition *condition = &g_array_index (where, DhCondition, i);
      DhIdText id;
      DhValue value = dh_cell_read (&self->cells, segment, row, condition->column, &id);

      named |= (guint64) 1 << condition->column;
      if (value.text != NULL ? g_strcmp0 (value.text, condition->value.text) == 0
                             : value.number == condition->value.number)
        met |= (guint64) 1 << condition->column;
    }
  return named == met;
}

/* One bit for each offset in the segment's text: each distinct string is searched once. */
static guint8 *
search_strings (const Matcher *self, const DhSegment *segment)
{
  guint8 *found = g_new0 (guint8, segment->text.bytes.len / 8 + 1);

  for (gsize offset = 0; offset < segment->text.bytes.len;
       offset += strlen (dh_segment_text (segment, offset)) + 1)
    if (dh_search_is_in (&self->search, dh_segment_text (segment, offset)))
      found[offset / 8] |= 1 << offset % 8;
  return found;
}

static gboolean
passes_search (const Matcher *self, const DhSegment *segment, guint32 row, const guint8 *found)
{
  for (guint c = 0; c < segment->n_columns; c++)
    if (segment->types[c] == DH_COLUMN_TEXT)
      {
        guint32 offset = ((const guint32 *) dh_segment_column (segment, c))[row];

        if (found[offset / 8] & 1 << offset % 8)
          return TRUE;
      }
    else if (segment->types[c] == DH_COLUMN_SITE_FUNCTION || segment->types[c] == DH_COLUMN_SITE_FILE)
      {
        const char *text = dh_cell_read (&self->cells, segment, row, c, NULL).text;

        if (text != NULL && dh_search_is_in (&self->search, text))
          return TRUE;
      }
  return FALSE;
}

static gboolean
passes_whole (const Matcher *self, const DhSegment *segment)
{
  const DhSelector *selector = &self->selector;

  return self->query->where == NULL && self->search.folded == NULL && self->stack < 0 &&
         (self->thread < 0 || (selector->threads == NULL && selector->windows == NULL)) &&
         (self->time < 0 || (segment->min_ns >= selector->start_ns && segment->max_ns < selector->end_ns));
}

static gboolean
match_segment (guint index, gpointer data, GError **error)
{
  const Matcher *self = data;
  DhMatch *match = &g_array_index (self->matches, DhMatch, index);
  DhSegment *segment = match->segment;
  g_autofree guint8 *found = NULL;

  if (match->n_rows > 0)
    return TRUE;
  if ((self->progress != NULL && g_cancellable_set_error_if_cancelled (self->progress->cancellable, error)) ||
      !dh_segment_unpack (segment, error))
    return FALSE;
  if (self->search.folded != NULL)
    found = search_strings (self, segment);
  match->rows = g_new (guint16, segment->n_rows);
  for (guint32 row = 0; row < segment->n_rows; row++)
    if (passes_filter (self, segment, row) && (found == NULL || passes_search (self, segment, row, found)) &&
        passes_conditions (self, segment, row))
      match->rows[match->n_rows++] = row;
  return TRUE;
}

static void
match_clear (gpointer match)
{
  g_free (((DhMatch *) match)->rows);
}

GArray *
dh_table_match (DhProfile *profile, const DhTable *table, const DhTableQuery *query,
                const DhProgress *progress, GError **error)
{
  g_autoptr (GArray) matches = g_array_new (FALSE, FALSE, sizeof (DhMatch));
  g_auto (DhSelector) selector = { 0 };
  g_auto (DhSearch) search =
      query->search != NULL && *query->search != '\0' ? dh_search_new (query->search) : (DhSearch){ 0 };
  int duration = dh_table_find_column (table, "durationMs");
  Matcher self;

  if (!dh_selector_init (&selector, query->filter, profile, error))
    return NULL;
  self =
      (Matcher){ .query = query,
                 .progress = progress,
                 .cells = dh_cell_reader_new (profile, table),
                 .selector = selector,
                 .search = search,
                 .time = dh_table_find_type (table, DH_COLUMN_TIME),
                 .duration =
                     duration >= 0 && table->spec.columns[duration].type == DH_COLUMN_NUMBER ? duration : -1,
                 .thread = dh_table_find_type (table, DH_COLUMN_THREAD),
                 .stack = selector.stacks != NULL ? dh_table_find_type (table, DH_COLUMN_STACK) : -1,
                 .matches = matches };

  g_array_set_clear_func (matches, match_clear);
  for (guint i = 0; i < table->segments->len; i++)
    {
      DhSegment *segment = table->segments->pdata[i];

      if (self.time < 0 ||
          (segment->min_ns < selector.end_ns && (self.duration >= 0 || segment->max_ns >= selector.start_ns)))
        g_array_append_vals (matches,
                             &(DhMatch){ segment, passes_whole (&self, segment) ? segment->n_rows : 0 }, 1);
    }
  return dh_parallel_for (matches->len, match_segment, &self, error) ? g_steal_pointer (&matches) : NULL;
}
