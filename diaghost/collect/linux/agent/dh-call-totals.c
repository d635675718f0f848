#include "diaghost/collect/linux/agent/dh-call-totals.h"

#include "diaghost/model/dh-standard-tables.h"

#include <math.h>

#define SECOND_NS G_GINT64_CONSTANT (1000000000)
#define HISTORY_STEP_NS (SECOND_NS / (DH_CALL_HISTORY - 2))
#define FIRST_SAMPLE_INTERVAL_NS (SECOND_NS / 20)
#define SAMPLES_PER_DOUBLING 250000

#define NUMBER_COLUMNS                                                                                       \
  DH_NUMBER_COLUMN ("calls", "Calls", "count"), DH_NUMBER_COLUMN ("activeCalls", "Active calls", "count"),   \
      DH_NUMBER_COLUMN ("activeThreads", "Active threads", "count"),                                         \
      DH_NUMBER_COLUMN ("totalNs", "Total", "nanoseconds"),                                                  \
      DH_NUMBER_COLUMN ("selfNs", "Self", "nanoseconds"),                                                    \
      DH_NUMBER_COLUMN ("avgNs", "Average", "nanoseconds"),                                                  \
      DH_NUMBER_COLUMN ("minNs", "Shortest", "nanoseconds"),                                                 \
      DH_NUMBER_COLUMN ("maxNs", "Longest", "nanoseconds"),                                                  \
      DH_NUMBER_COLUMN ("recentCalls", "Calls, last second", "count"),                                       \
      DH_NUMBER_COLUMN ("recentNs", "Time, last second", "nanoseconds")

#define SOURCE_COLUMNS                                                                                       \
  { "function", "Function id", NULL, DH_COLUMN_FUNCTION, .hidden = TRUE },                                   \
      { "file", "File", NULL, DH_COLUMN_SITE_FILE, .hidden = TRUE },                                         \
  {                                                                                                          \
    "line", "Line", NULL, DH_COLUMN_SITE_LINE, .hidden = TRUE                                                \
  }

static const DhColumn function_columns[] = { DH_TEXT_COLUMN ("name", "Function"),
                                             DH_TEXT_COLUMN ("type", "Type"),
                                             DH_TEXT_COLUMN ("module", "Module"), NUMBER_COLUMNS,
                                             SOURCE_COLUMNS };
static const DhColumn type_columns[] = { DH_TEXT_COLUMN ("name", "Type"), DH_TEXT_COLUMN ("module", "Module"),
                                         NUMBER_COLUMNS };
static const DhColumn module_columns[] = { DH_TEXT_COLUMN ("name", "Module"), NUMBER_COLUMNS };

static const DhTableSpec total_tables[DH_N_CALL_LEVELS] = {
  DH_TABLE_SPEC ("calls", "Calls", function_columns, "totalNs", TRUE),
  DH_TABLE_SPEC ("callTypes", "Calls by type", type_columns, "totalNs", TRUE),
  DH_TABLE_SPEC ("callModules", "Calls by module", module_columns, "totalNs", TRUE),
};

static const DhColumn stack_columns[] = {
  DH_THREAD_COLUMN,
  DH_NUMBER_COLUMN ("depth", "Depth", NULL),
  DH_TEXT_COLUMN ("name", "Function"),
  DH_TEXT_COLUMN ("module", "Module"),
  DH_NUMBER_COLUMN ("elapsedNs", "Running for", "nanoseconds"),
  SOURCE_COLUMNS,
};
static const DhTableSpec stacks_table =
    DH_TABLE_SPEC ("callStacks", "Current stacks", stack_columns, NULL, FALSE);

struct _DhCallTotals
{
  DhBuilder *builder;
  GStringChunk *names;
  GPtrArray *totals[DH_N_CALL_LEVELS];
  GHashTable *by_key;
  DhTable *tables[DH_N_CALL_LEVELS], *stacks;
  gint64 history_ns[DH_CALL_HISTORY]; /* when each of the totals' histories was taken; a ring */
  guint newest;
  guint64 n_samples;
};

DhCallTotals *
dh_call_totals_new (DhBuilder *builder)
{
  DhCallTotals *self = g_new0 (DhCallTotals, 1);

  self->builder = builder;
  self->names = g_string_chunk_new (16384);
  self->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
    {
      self->totals[level] = g_ptr_array_new_with_free_func (g_free);
      self->tables[level] = dh_builder_table (builder, &total_tables[level]);
    }
  self->stacks = dh_builder_table (builder, &stacks_table);
  return self;
}

void
dh_call_totals_free (DhCallTotals *self)
{
  for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
    g_ptr_array_unref (self->totals[level]);
  g_hash_table_unref (self->by_key);
  g_string_chunk_free (self->names);
  g_free (self);
}

void
dh_call_totals_get (DhCallTotals *self, guint32 function, guint32 frame,
                    const char *const names[DH_N_CALL_LEVELS], DhCallTotal *out[DH_N_CALL_LEVELS])
{
  for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
    {
      g_autofree char *key = level == DH_CALL_FUNCTION
                                 ? g_strdup_printf ("%u", function)
                                 : g_strdup_printf ("%d/%s/%s", level, names[DH_CALL_MODULE], names[level]);
      DhCallTotal *total = g_hash_table_lookup (self->by_key, key);

      if (total == NULL)
        {
          total = g_new (DhCallTotal, 1);
          *total = (DhCallTotal){ .function = function,
                                  .place = dh_builder_stack (self->builder, 0, frame),
                                  .min_ns = NAN,
                                  .max_ns = NAN };
          for (DhCallLevel each = level; each < DH_N_CALL_LEVELS; each++)
            total->names[each] = g_string_chunk_insert_const (self->names, names[each]);
          g_ptr_array_add (self->totals[level], total);
          g_hash_table_insert (self->by_key, g_steal_pointer (&key), total);
        }
      out[level] = total;
    }
}

void
dh_call_totals_begin (DhCallTotals *self)
{
  dh_table_reset (self->stacks);
  for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
    for (guint i = 0; i < self->totals[level]->len; i++)
      {
        DhCallTotal *total = self->totals[level]->pdata[i];

        total->active_calls = total->active_threads = 0;
      }
}

void
dh_call_totals_add_active_frame (DhCallTotals *self, guint32 thread, guint depth, const DhCallTotal *function,
                                 double elapsed_ns)
{
  DhCell row[G_N_ELEMENTS (stack_columns)] = {
    { .id = thread },
    { .number = depth },
    { .text = function->names[DH_CALL_FUNCTION] },
    { .text = function->names[DH_CALL_MODULE] },
    { .number = elapsed_ns },
    { .id = function->function },
    { .id = function->place },
    { .id = function->place },
  };

  dh_table_append (self->stacks, row);
}

/* The entry of the history that was taken nearest before a second ago, and the share of what has happened
 * since that falls in the last second. */
typedef struct
{
  guint entry;
  double share;
} Window;

static Window
find_last_second (DhCallTotals *self, gint64 now_ns)
{
  guint entry = self->newest;

  for (guint i = 1; i < DH_CALL_HISTORY && now_ns - self->history_ns[entry] < SECOND_NS; i++)
    entry = (entry + DH_CALL_HISTORY - 1) % DH_CALL_HISTORY;
  return (Window){ entry, (double) SECOND_NS / (double) MAX (now_ns - self->history_ns[entry], SECOND_NS) };
}

static void
write_total (DhCallTotals *self, DhCallLevel level, const DhCallTotal *total, Window window)
{
  /* The extremes are kept less precisely than the sum, and a running call has no shortest length yet. */
  double average_ns = total->calls > 0 ? round (total->summed_ns / total->calls) : NAN;
  const double numbers[] = {
    total->calls,
    total->active_calls,
    total->active_threads,
    round (total->total_ns),
    round (total->self_ns),
    average_ns,
    fmin (round (total->min_ns), average_ns),
    fmax (round (total->max_ns), average_ns),
    round ((total->calls - total->history[window.entry].calls) * window.share),
    round ((total->total_ns - total->history[window.entry].total_ns) * window.share),
  };
  DhCell row[G_N_ELEMENTS (function_columns)], *cell = row;

  for (DhCallLevel each = level; each < DH_N_CALL_LEVELS; each++)
    cell++->text = total->names[each];
  for (guint i = 0; i < G_N_ELEMENTS (numbers); i++)
    cell++->number = numbers[i];
  cell[0].id = total->function;
  cell[1].id = cell[2].id = total->place;
  dh_table_append (self->tables[level], row);
}

void
dh_call_totals_write (DhCallTotals *self, gint64 now_ns)
{
  Window window = find_last_second (self, now_ns);
  gboolean remembers = now_ns - self->history_ns[self->newest] >= HISTORY_STEP_NS;

  if (remembers)
    {
      self->newest = (self->newest + 1) % DH_CALL_HISTORY;
      self->history_ns[self->newest] = now_ns;
    }

  for (DhCallLevel level = 0; level < DH_N_CALL_LEVELS; level++)
    {
      dh_table_reset (self->tables[level]);
      for (guint i = 0; i < self->totals[level]->len; i++)
        {
          DhCallTotal *total = self->totals[level]->pdata[i];

          if (total->calls > 0 || total->total_ns > 0)
            write_total (self, level, total, window);
          if (remembers)
            {
              total->history[self->newest].calls = total->calls;
              total->history[self->newest].total_ns = total->total_ns;
            }
        }
    }
}

void
dh_call_totals_count_samples (DhCallTotals *self, guint n_samples)
{
  self->n_samples += n_samples;
}

gint64
dh_call_totals_get_sample_interval_ns (DhCallTotals *self)
{
  return FIRST_SAMPLE_INTERVAL_NS << MIN (self->n_samples / SAMPLES_PER_DOUBLING, 30);
}
