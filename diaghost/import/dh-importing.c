#include "diaghost/import/dh-importing.h"

#include "base/dh-memory.h"
#include "base/dh-parallel.h"

/* A timeline has about this many buckets. */
#define PIECES_PER_TRACE 500

#define LARGE_FILE_SIZE (1 << 20)
#define ROWS_PER_JOB ((gsize) 8 * DH_SEGMENT_MAX_ROWS)

gboolean
dh_hand_over_file (const char *path, DhLoadFunc load, DhBuilder *builder, const DhHandover *handover,
                   GError **error)
{
  g_autoptr (GPtrArray) dependencies = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (DhInput) input = dh_input_open (path, NULL, error);
  DhImport import = { .path = path, .input = input, .builder = builder, .dependencies = dependencies };

  return input != NULL && load (&import, handover, error);
}

DhTable *
dh_ensure_metric (DhBuilder *builder, const char *id, const char *unit)
{
  gboolean is_live = g_str_equal (id, "liveBytes") || g_str_equal (id, "liveObjects");

  return is_live ? dh_builder_live_metric (builder, id, unit) : dh_builder_metric (builder, id, unit);
}

static DhTable *
get_table (DhMetricSink *self)
{
  if (G_UNLIKELY (self->table == NULL))
    self->table = dh_ensure_metric (self->builder, self->id, self->unit);
  return self->table;
}

void
dh_metric_sink_add (DhMetricSink *self, const DhSample *sample)
{
  if (self->handover != NULL)
    self->handover->take (self->id, self->unit, sample, self->handover->data);
  else
    dh_builder_add_sample (self->builder, get_table (self), sample);
}

typedef struct
{
  DhFillBlockFunc fill;
  gpointer data;
  gsize n_samples;
  guint n_sinks;
  guint32 no_stack;
  DhTable **parts; /* by job, then by sink */
} Filling;

static void
fill_block (const Filling *self, gsize first, DhSampleBlock *block)
{
  block->first = first;
  block->count = MIN (self->n_samples - first, DH_BLOCK_ROWS);
  self->fill (block, self->data);
}

/* Returns how many samples weigh in that metric. */
static gsize
select_samples (const Filling *self, const DhSampleBlock *block, guint sink, DhSample *samples)
{
  gsize count = 0;

  for (gsize i = 0; i < block->count; i++)
    {
      samples[count] = block->samples[i];
      samples[count].stack = block->samples[i].stack ?: self->no_stack;
      samples[count].weight = block->weights[sink][i];
      count += isfinite (block->weights[sink][i]) != 0;
    }
  return count;
}

static DhSegment *
get_last_segment (DhTable *table)
{
  return table->segments->len > 0 ? table->segments->pdata[table->segments->len - 1] : NULL;
}

/* The other metrics mostly differ from the first in their weights alone. */
static void
close_segments (DhTable **parts, guint n_sinks)
{
  for (guint sink = 0; sink < n_sinks; sink++)
    {
      dh_table_close_segment (parts[sink]);
      if (sink > 0 && get_last_segment (parts[sink]) != NULL && get_last_segment (parts[0]) != NULL)
        dh_segment_borrow_columns (get_last_segment (parts[sink]), get_last_segment (parts[0]));
    }
}

/* Each job fills tables of its own. */
static gboolean
fill_parts (guint job, gpointer data, GError **error)
{
  const Filling *self = data;
  DhTable **parts = self->parts + (gsize) job * self->n_sinks;
  gsize end = MIN ((job + 1) * ROWS_PER_JOB, self->n_samples);
  DhSample samples[DH_BLOCK_ROWS];
  DhSampleBlock block;

  for (gsize row = job * ROWS_PER_JOB; row < end;)
    {
      fill_block (self, row, &block);
      for (guint sink = 0; sink < self->n_sinks; sink++)
        dh_table_append_samples (parts[sink], samples, select_samples (self, &block, sink, samples));
      row += block.count;
      if (row == end || row % DH_SEGMENT_MAX_ROWS == 0)
        close_segments (parts, self->n_sinks);
    }
  return TRUE;
}

static void
add_in_parallel (Filling *self, DhMetricSink *sinks)
{
  guint n_jobs = (self->n_samples + ROWS_PER_JOB - 1) / ROWS_PER_JOB;
  g_autoptr (GPtrArray) parts = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_table_unref);

  /* All metrics have the same columns. */
  while (parts->len < n_jobs * self->n_sinks)
    g_ptr_array_add (parts, dh_table_new (&get_table (&sinks[0])->spec));
  self->parts = (DhTable **) parts->pdata;
  self->no_stack = dh_builder_no_stack (sinks[0].builder);
  dh_parallel_for (n_jobs, fill_parts, self, NULL);
  for (guint i = 0; i < parts->len; i++)
    if (dh_table_count (self->parts[i]) > 0)
      dh_table_take_rows (get_table (&sinks[i % self->n_sinks]), self->parts[i]);
}

static void
add_in_turn (const Filling *self, DhMetricSink *sinks)
{
  DhSample samples[DH_BLOCK_ROWS];
  DhSampleBlock block;

  for (gsize row = 0; row < self->n_samples; row += block.count)
    {
      fill_block (self, row, &block);
      for (guint sink = 0; sink < self->n_sinks; sink++)
        for (gsize i = 0, count = select_samples (self, &block, sink, samples); i < count; i++)
          dh_metric_sink_add (&sinks[sink], &samples[i]);
    }
}

void
dh_metric_sinks_add (DhMetricSink *sinks, guint n_sinks, gsize n_samples, DhFillBlockFunc fill, gpointer data)
{
  Filling filling = { fill, data, n_samples, n_sinks };

  if (n_samples >= DH_SEGMENT_MAX_ROWS / 4 && sinks[0].handover == NULL)
    add_in_parallel (&filling, sinks);
  else
    add_in_turn (&filling, sinks);
}

void
dh_metric_sink_spread (DhMetricSink *self, const DhSample *sample, gint64 end_ns, gint64 whole_ns)
{
  gint64 length_ns = end_ns - sample->time_ns;
  gint64 n_pieces = CLAMP (length_ns / (whole_ns / PIECES_PER_TRACE + 1), 1, PIECES_PER_TRACE);
  DhSample piece = *sample;

  /* Whole pieces add up exactly; the last takes the remainder. */
  piece.weight = floor (sample->weight / n_pieces);
  if (piece.weight < 1)
    n_pieces = 1;
  for (gint64 i = 1; i < n_pieces; i++)
    {
      dh_metric_sink_add (self, &piece);
      piece.time_ns += length_ns / n_pieces;
    }
  piece.weight = sample->weight - piece.weight * (n_pieces - 1);
  dh_metric_sink_add (self, &piece);
}

const char *
dh_convert_unit (const char *unit, double *out_factor)
{
  static const struct
  {
    const char *from, *to;
    double factor;
  } units[] = {
    { "ns", "nanoseconds", 1 },
    { "microseconds", "nanoseconds", 1e3 },
    { "us", "nanoseconds", 1e3 },
    { "µs", "nanoseconds", 1e3 },
    { "milliseconds", "nanoseconds", 1e6 },
    { "ms", "nanoseconds", 1e6 },
    { "tracing-ms", "nanoseconds", 1e6 },
    { "seconds", "nanoseconds", 1e9 },
    { "kilobytes", "bytes", 1024 },
    { "", "count", 1 },
    { "none", "count", 1 },
    { "samples", "count", 1 },
    { "objects", "count", 1 },
  };

  *out_factor = 1;
  for (guint i = 0; i < G_N_ELEMENTS (units); i++)
    if (g_str_equal (unit, units[i].from))
      {
        *out_factor = units[i].factor;
        return units[i].to;
      }
  return unit;
}

const char *
dh_name_bare_metric (const char *unit)
{
  if (g_str_equal (unit, "nanoseconds"))
    return "time";
  return g_str_equal (unit, "count") ? "samples" : unit;
}

guint32
dh_file_for_url (DhBuilder *builder, const char *url)
{
  g_autofree char *path = g_str_has_prefix (url, "file://") ? g_filename_from_uri (url, NULL, NULL) : NULL;

  return dh_builder_file (builder, path != NULL ? path : url);
}

/* Where the ":12" that ends at `end` begins, or NULL. */
static const char *
find_number_suffix (const char *start, const char *end)
{
  const char *c = end;

  while (c > start && g_ascii_isdigit (c[-1]))
    c--;
  return c < end && c > start && c[-1] == ':' ? c - 1 : NULL;
}

guint32
dh_frame_for_label (DhBuilder *builder, const char *label)
{
  DhFunctionInfo info = { .name = label };
  const char *open = g_str_has_suffix (label, ")") ? strstr (label, " (") : NULL;
  const char *last = open != NULL ? find_number_suffix (open, label + strlen (label) - 1) : NULL;

  if (last != NULL)
    {
      const char *line = find_number_suffix (open, last) ?: last;
      g_autofree char *url = g_strndup (open + 2, line - open - 2);

      info.file = dh_file_for_url (builder, url);
      info.line = dh_to_u32 (g_ascii_strtoull (line + 1, NULL, 10));
      info.kind = DH_CODE_SCRIPT;
    }
  else if (g_str_has_suffix (label, "_[k]"))
    info.kind = DH_CODE_KERNEL;
  return dh_builder_source_frame (builder, dh_builder_function (builder, &info), info.file, info.line);
}

typedef struct
{
  gpointer data;
  GDestroyNotify destroy;
} Garbage;

static gpointer
free_garbage (gpointer data)
{
  g_autofree Garbage *garbage = data;

  garbage->destroy (garbage->data);
  dh_memory_release ();
  return NULL;
}

/* Returns once the thread before has ended. */
static void
replace_freeing_thread (GThread *next)
{
  static GThread *last;
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  g_clear_pointer (&last, g_thread_join);
  last = next;
}

void
dh_free_later (const DhImport *import, gpointer data, GDestroyNotify destroy)
{
  if (dh_input_get_size (import->input) < LARGE_FILE_SIZE)
    destroy (data);
  else
    replace_freeing_thread (
        g_thread_new ("free", free_garbage, g_memdup2 (&(Garbage){ data, destroy }, sizeof (Garbage))));
}

void
dh_wait_until_freed (void)
{
  replace_freeing_thread (NULL);
}

gboolean
dh_forgive_cut (DhBuilder *builder, gboolean has_data, GError *cause, GError **error)
{
  if (cause == NULL)
    return TRUE;
  if (!has_data || !g_error_matches (cause, DH_ERROR, DH_ERROR_TRUNCATED))
    {
      g_propagate_error (error, cause);
      return FALSE;
    }
  dh_builder_diagnose (builder, "truncated", NULL,
                       "The file is cut short, so only what came before the cut is shown.");
  g_error_free (cause);
  return TRUE;
}
