#include "diaghost/query/dh-call-tables.h"

#include <math.h>

#include "diaghost/query/dh-weights.h"

/* The sums of one row. */
typedef struct
{
  DhAmount time;
  double calls;
  double summed_ns; /* the lengths of all its calls, so recursion counts again */
} Sums;

typedef struct
{
  DhProfile *profile;
  const DhTable *whole;
  GHashTable *by_key; /* Sums */
  Sums **by_function;
  DhTable *part;
} Work;

typedef void (*RowFunc) (Work *work, const DhTable *table, DhCell *row);

static gboolean
foreach_row (Work *work, const DhTable *table, RowFunc visit, GError **error)
{
  DhCell row[DH_MAX_COLUMNS];

  for (guint i = 0; i < table->segments->len; i++)
    {
      DhSegment *segment = table->segments->pdata[i];

      if (!dh_segment_unpack (segment, error))
        return FALSE;
      for (guint32 r = 0; r < segment->n_rows; r++)
        {
          for (guint c = 0; c < table->spec.n_columns; c++)
            row[c] = dh_segment_cell (segment, r, c);
          visit (work, table, row);
        }
    }
  return TRUE;
}

static const char *
get_text (const DhTable *table, const DhCell *row, const char *id)
{
  int column = dh_table_find_column (table, id);

  return column >= 0 && table->spec.columns[column].type == DH_COLUMN_TEXT ? row[column].text : "";
}

static guint32
get_function (const DhTable *table, const DhCell *row)
{
  int column = dh_table_find_type (table, DH_COLUMN_FUNCTION);

  return column >= 0 ? row[column].id : 0;
}

/* The sums for a row of the wanted table, or for a row of `calls` that is part of one. */
static Sums *
find_sums (Work *work, const DhTable *table, const DhCell *row)
{
  const char *wanted = work->whole->spec.name;
  gboolean is_own = table == work->whole;
  g_autofree char *key = NULL;
  Sums *sums;

  if (g_str_equal (wanted, "callTypes"))
    key = g_strconcat (get_text (table, row, "module"), "/", get_text (table, row, is_own ? "name" : "type"),
                       NULL);
  else if (g_str_equal (wanted, "callModules"))
    key = g_strdup (get_text (table, row, is_own ? "name" : "module"));
  else
    key = g_strdup_printf ("%u", get_function (table, row));

  if ((sums = g_hash_table_lookup (work->by_key, key)) == NULL)
    g_hash_table_insert (work->by_key, g_steal_pointer (&key), sums = g_new0 (Sums, 1));
  return sums;
}

static void
assign_function (Work *work, const DhTable *calls, DhCell *row)
{
  work->by_function[get_function (calls, row)] = find_sums (work, calls, row);
}

static void
add_up (Work *work, const DhWeights *count, const DhWeights *time)
{
  const DhVisit *order = dh_stack_order (work->profile);

  for (guint32 position = 1; position < work->profile->n_stacks; position++)
    {
      guint32 stack = order[position].node;
      guint n_places;
      const DhPlace *place = dh_profile_places (work->profile, work->profile->stacks[stack].key, &n_places);
      Sums *sums = n_places > 0 ? work->by_function[place->function] : NULL;

      if (sums == NULL)
        continue;
      sums->calls += dh_weights_get_self (count, stack);
      sums->summed_ns += time->total[stack];
      sums->time.self += dh_weights_get_self (time, stack);
      dh_amount_add_once (&sums->time, order, position, time->total[stack]);
    }
}

static double
get_number (const Sums *sums, const char *id)
{
  if (g_str_equal (id, "calls"))
    return sums->calls;
  if (g_str_equal (id, "totalNs"))
    return sums->time.total;
  if (g_str_equal (id, "selfNs"))
    return sums->time.self;
  return g_str_equal (id, "avgNs") && sums->calls > 0 ? round (sums->summed_ns / sums->calls) : NAN;
}

static void
write_row (Work *work, const DhTable *whole, DhCell *row)
{
  const Sums *sums = find_sums (work, whole, row);

  for (guint c = 0; c < whole->spec.n_columns; c++)
    if (whole->spec.columns[c].type == DH_COLUMN_NUMBER)
      row[c].number = get_number (sums, whole->spec.columns[c].id);
  if (sums->calls > 0 || sums->time.total > 0)
    dh_table_append (work->part, row);
}

static DhWeights *
weigh (DhProfile *profile, DhFilter filter, const char *metric, const DhProgress *progress, GError **error)
{
  filter.metric = dh_profile_find_table (profile, DH_ROLE_METRIC, metric);
  filter.labels = NULL; /* they are the shown metric's, and calls have none */
  return dh_weigh (profile, &filter, progress, error);
}

static gboolean
is_whole (const DhFilter *filter, const DhProfile *profile)
{
  return filter->start_ns <= 0 && filter->end_ns >= profile->overview->duration_ns &&
         filter->threads == NULL && filter->focus == NULL && filter->span == NULL;
}

DhTable *
dh_call_table_for_filter (DhProfile *profile, DhTable *whole, const DhFilter *filter,
                          const DhProgress *progress, GError **error)
{
  const DhTable *calls = dh_profile_find_table (profile, DH_ROLE_TABLE, "calls");
  g_autoptr (GHashTable) by_key = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  g_autofree Sums **by_function = g_new0 (Sums *, profile->n_functions);
  g_autoptr (DhTable) part = dh_table_new (&whole->spec);
  g_autoptr (DhWeights) count = NULL, time = NULL;
  Work work = { profile, whole, by_key, by_function, part };

  if (calls == NULL || is_whole (filter, profile))
    return dh_table_ref (whole);
  if ((count = weigh (profile, *filter, "callCount", progress, error)) == NULL ||
      (time = weigh (profile, *filter, "callTime", progress, error)) == NULL ||
      !foreach_row (&work, calls, assign_function, error))
    return NULL;

  add_up (&work, count, time);
  if (!foreach_row (&work, whole, write_row, error))
    return NULL;
  dh_table_seal (part);
  return g_steal_pointer (&part);
}
