/* The Firefox Profiler's and samply's files: what their tables become. */

#include "diaghost/import/dh-address-names.h"
#include "diaghost/import/dh-firefox-file.h"
#include "diaghost/model/dh-standard-tables.h"

typedef struct
{
  const DhFirefoxFile *file;
  DhBuilder *builder;
  DhAddressNames *names;
  DhAddressModule **modules; /* by library; made on first use */
  guint64 n_bad;
} Firefox;

static const char *
text (const Firefox *self, guint32 id)
{
  return dh_json_walk_text (&self->file->walk, id);
}

/* NAN for whatever is absent, so one lookup can feed the next. */
static inline double
get_cell (const DhFirefoxTable *table, DhFirefoxColumn column, double row)
{
  return row >= 0 && row < G_MAXUINT32 ? dh_firefox_get_cell (table, column, (guint32) row) : NAN;
}

static const char *
get_string (const Firefox *self, const DhFirefoxScope *scope, double index)
{
  const DhArray *strings = scope->strings.len > 0 ? &scope->strings : &self->file->shared.strings;

  return index >= 0 && index < (double) strings->len ? text (self, DH_ITEM (*strings, guint32, (gsize) index))
                                                     : "";
}

/* Symbol servers give files as "git:<repository>:<path>:<revision>", and so for hg, s3 and cargo. */
static guint32
add_file (Firefox *self, const char *name)
{
  g_auto (GStrv) parts = NULL;

  if (g_str_has_prefix (name, "git:") || g_str_has_prefix (name, "hg:") || g_str_has_prefix (name, "s3:") ||
      g_str_has_prefix (name, "cargo:"))
    parts = g_strsplit (name, ":", 4);
  return dh_file_for_url (self->builder, parts != NULL && g_strv_length (parts) == 4 ? parts[2] : name);
}

static guint32
add_processed_frame (Firefox *self, const DhFirefoxScope *scope, double row)
{
  static const DhFirefoxLibrary no_library = { .build_id = "" };
  const DhFirefoxTable *frames = &scope->tables[TABLE_frameTable],
                       *functions = &scope->tables[TABLE_funcTable];
  double function = get_cell (frames, COLUMN_func, row), address = get_cell (frames, COLUMN_address, row);
  double lib =
      fmax (get_cell (frames, COLUMN_lib, row), get_cell (&scope->tables[TABLE_resourceTable], COLUMN_lib,
                                                          get_cell (functions, COLUMN_resource, function)));
  double file = fmax (get_cell (functions, COLUMN_fileName, function),
                      get_cell (&self->file->shared.tables[TABLE_sources], COLUMN_filename,
                                get_cell (functions, COLUMN_source, function)));
  const DhFirefoxLibrary *library = lib >= 0 && lib < (double) self->file->libraries.len
                                        ? &DH_ITEM (self->file->libraries, DhFirefoxLibrary, (gsize) lib)
                                        : &no_library;
  const char *path = text (self, library->path ?: library->name), *code_id = library->build_id;
  DhFunctionInfo info = { .name = get_string (self, scope, get_cell (functions, COLUMN_name, function)) };

  if (address >= 0 && path[0] != '\0' && g_str_has_prefix (info.name, "0x"))
    {
      DhAddressModule **module = &self->modules[(gsize) lib];

      *module = *module ?: dh_address_names_get_module (self->names, path, code_id);
      return dh_address_names_frame (self->names, *module, DH_ADDRESS_RELATIVE, dh_to_ns (address));
    }
  info.module = dh_builder_module (self->builder, path, code_id);
  info.file = add_file (self, get_string (self, scope, file));
  info.line = dh_to_u32 (get_cell (functions, COLUMN_lineNumber, function));
  info.column = dh_to_u32 (get_cell (functions, COLUMN_columnNumber, function));
  info.kind = get_cell (functions, COLUMN_isJS, function) > 0 ? DH_CODE_SCRIPT : DH_CODE_NATIVE;
  return dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &info), info.file,
                                  dh_to_u32 (get_cell (frames, COLUMN_line, row)) ?: info.line);
}

static guint32
add_frame (Firefox *self, const DhFirefoxScope *scope, double row)
{
  double location = get_cell (&scope->tables[TABLE_frameTable], COLUMN_location, row);

  return isnan (location) ? add_processed_frame (self, scope, row)
                          : dh_frame_for_label (self->builder, get_string (self, scope, location));
}

/* The builder's stack for each row of the table. */
static DhArray
add_stacks (Firefox *self, const DhFirefoxScope *scope)
{
  const DhFirefoxTable *table = &scope->tables[TABLE_stackTable];
  gsize n_stacks = dh_firefox_count_rows (table),
        n_frames = dh_firefox_count_rows (&scope->tables[TABLE_frameTable]);
  g_autofree guint32 *frames = g_new0 (guint32, n_frames);
  DhArray stacks = DH_ARRAY_OF (guint32);

  while (stacks.len < n_stacks)
    {
      double row = (double) stacks.len;
      double offset = get_cell (table, COLUMN_prefixOffset, row), at = get_cell (table, COLUMN_frame, row);
      double prefix = offset > 0 ? row - offset : get_cell (table, COLUMN_prefix, row);
      guint32 caller = prefix >= 0 && prefix < row ? DH_ITEM (stacks, guint32, (gsize) prefix) : 0, frame = 0;

      if (at >= 0 && at < (double) n_frames)
        frame = frames[(gsize) at] = frames[(gsize) at] ?: add_frame (self, scope, at);
      else
        self->n_bad++;
      DH_PUSH (stacks, guint32) = dh_builder_stack (self->builder, caller, frame);
    }
  return stacks;
}

/* A thread that is being added. */
typedef struct
{
  const DhFirefoxScope *scope;
  const DhFirefoxProcess *process;
  const guint32 *stacks;
  gsize n_stacks;
  guint32 id;
  double shift_ms;
} Track;

/* A metric of a table of samples. */
typedef struct
{
  DhFirefoxColumn column;
  double factor; /* 0 if the file does not give the metric */
  gboolean is_positive;
} Weighing;

typedef struct
{
  const Track *track;
  const DhFirefoxTable *table;
  Weighing weighings[DH_MAX_BLOCK_METRICS];
} Samples;

/* The block's cells of a column: the table's own if it has them in one piece, or else in `buffer`. */
static const double *
get_cells (const DhFirefoxTable *table, DhFirefoxColumn column, const DhSampleBlock *block, double *buffer)
{
  if (block->first + block->count <= table->columns[column].len)
    return &DH_ITEM (table->columns[column], double, block->first);
  for (gsize i = 0; i < block->count; i++)
    buffer[i] = dh_firefox_get_cell (table, column, block->first + i);
  return buffer;
}

static void
weigh_block (const DhFirefoxTable *table, Weighing how, const DhSampleBlock *block, double *weights)
{
  const double *cells = get_cells (table, how.column, block, weights);

  for (gsize i = 0; i < block->count; i++)
    {
      double weight = (how.column == COLUMN_weight && isnan (cells[i]) ? 1 : cells[i]) * how.factor;

      weights[i] = weight > 0 || !how.is_positive ? weight : NAN;
    }
}

static void
fill_block (DhSampleBlock *block, gpointer data)
{
  const Samples *self = data;
  const Track track = *self->track;
  const double *times = get_cells (self->table, COLUMN_time, block, block->weights[0]);
  const double *stacks = get_cells (self->table, COLUMN_stack, block, block->weights[1]);

  for (gsize i = 0; i < block->count; i++)
    block->samples[i] = (DhSample){
      .time_ns = dh_to_ns ((times[i] + track.shift_ms) * 1e6),
      .thread = track.id,
      .stack = stacks[i] >= 0 && stacks[i] < (double) track.n_stacks ? track.stacks[(guint32) stacks[i]] : 0,
    };
  for (guint i = 0; i < DH_MAX_BLOCK_METRICS; i++)
    weigh_block (self->table, self->weighings[i], block, block->weights[i]);
}

static void
add_samples (Firefox *self, const Track *track)
{
  const DhFirefoxTable *table = &track->scope->tables[TABLE_samples];
  gsize n_rows = dh_firefox_count_rows (table);
  double factor, cpu_factor;
  const char *unit = dh_convert_unit (text (self, table->weight_type), &factor);
  /* On Windows the unit is processor cycles. */
  gboolean has_cpu =
      g_str_equal (dh_convert_unit (text (self, track->process->cpu_unit), &cpu_factor), "nanoseconds");
  DhMetricSink sinks[] = { { self->builder, dh_name_bare_metric (unit), unit },
                           { self->builder, "wall", "nanoseconds" },
                           { self->builder, "cpu", "nanoseconds" } };
  Samples samples = { track,
                      table,
                      {
                          { COLUMN_weight, factor },
                          { COLUMN_weight,
                            g_str_equal (unit, "count") ? track->process->interval_ms * 1e6 : 0, TRUE },
                          { COLUMN_threadCPUDelta, has_cpu ? cpu_factor : 0, TRUE },
                      } };

  dh_metric_sinks_add (sinks, G_N_ELEMENTS (sinks), n_rows, fill_block, &samples);
  if (n_rows > 0)
    dh_builder_set_default_metric (self->builder, sinks[0].id);
  dh_builder_count_samples (self->builder, n_rows);
}

/* A release is a negative allocation. */
static void
add_allocations (Firefox *self, const Track *track, const DhFirefoxTable *table)
{
  dh_metric_sinks_add (&(DhMetricSink){ self->builder, "allocatedBytes", "bytes" }, 1,
                       dh_firefox_count_rows (table), fill_block,
                       &(Samples){ track, table, { { COLUMN_weight, 1, TRUE } } });
}

static void
add_markers (Firefox *self, const Track *track, double end_ms)
{
  static const DhColumn columns[] = { DH_TIME_COLUMN ("timeMs", "Time"), DH_DURATION_COLUMN, DH_THREAD_COLUMN,
                                      DH_TEXT_COLUMN ("name", "Marker") };
  static const DhTableSpec spec = DH_TABLE_SPEC ("markers", "Markers", columns, "timeMs", FALSE);
  const DhFirefoxTable *markers = &track->scope->tables[TABLE_markers];
  gsize n_rows = dh_firefox_count_rows (markers);

  for (gsize i = 0; i < n_rows; i++)
    {
      double row = (double) i, until_ms = get_cell (markers, COLUMN_endTime, row);
      double from_ms = fmax (get_cell (markers, COLUMN_startTime, row), get_cell (markers, COLUMN_time, row));
      double time_ms = (from_ms > 0 ? from_ms : until_ms) + track->shift_ms;

      /* Some writers keep markers on another clock than samples; those must not stretch the timeline. */
      dh_table_append (
          dh_builder_table (self->builder, &spec),
          (DhCell[]){ { .time_ns = dh_to_ns (fmin (time_ms, end_ms) * 1e6) },
                      { .number = from_ms > 0 && until_ms >= from_ms ? until_ms - from_ms : NAN },
                      { .id = track->id },
                      { .text = get_string (self, track->scope, get_cell (markers, COLUMN_name, row)) } });
    }
  dh_builder_count_events (self->builder, n_rows);
}

/* Each Gecko process counts time from its own start. */
static double
get_process_shift (const Firefox *self, const DhFirefoxThread *thread)
{
  return DH_ITEM (self->file->processes, DhFirefoxProcess, thread->process).start_ms -
         DH_ITEM (self->file->processes, DhFirefoxProcess, 0).start_ms;
}

static void
find_sampled_range (const Firefox *self, double *out_first_ms, double *out_last_ms)
{
  double first_ms = INFINITY, last_ms = -INFINITY;

  for (gsize t = 0; t < self->file->threads.len; t++)
    {
      const DhFirefoxThread *thread = &DH_ITEM (self->file->threads, DhFirefoxThread, t);
      const DhFirefoxTable *samples = &thread->scope.tables[TABLE_samples];
      double shift_ms = get_process_shift (self, thread);

      for (gsize i = 0, n_rows = dh_firefox_count_rows (samples); i < n_rows; i++)
        {
          double time_ms = dh_firefox_get_cell (samples, COLUMN_time, i) + shift_ms;

          first_ms = MIN (time_ms, first_ms);
          last_ms = MAX (time_ms, last_ms);
        }
    }
  *out_first_ms = first_ms <= last_ms ? first_ms : NAN;
  *out_last_ms = first_ms <= last_ms ? last_ms : NAN;
}

/* `number` counts the threads from 1. */
static void
add_thread (Firefox *self, gsize number, const DhArray *shared_stacks, double first_ms, double last_ms)
{
  const DhFirefoxThread *thread = &DH_ITEM (self->file->threads, DhFirefoxThread, number - 1);
  g_auto (DhArray) own_stacks = add_stacks (self, &thread->scope);
  const DhArray *stacks = own_stacks.len > 0 ? &own_stacks : shared_stacks;
  Track track = {
    .scope = &thread->scope,
    .process = &DH_ITEM (self->file->processes, DhFirefoxProcess, thread->process),
    .stacks = stacks->data,
    .n_stacks = stacks->len,
    .id = dh_builder_thread (self->builder, g_ascii_strtoull (text (self, thread->pid), NULL, 10),
                             g_ascii_strtoull (text (self, thread->tid), NULL, 10) ?: number),
    .shift_ms = get_process_shift (self, thread) - (isnan (first_ms) ? 0 : first_ms),
  };

  dh_builder_name_thread (self->builder, track.id, text (self, thread->name),
                          text (self, thread->process_name));
  dh_address_names_start (self->names);
  add_samples (self, &track);
  add_allocations (self, &track, &thread->scope.tables[TABLE_jsAllocations]);
  add_allocations (self, &track, &thread->scope.tables[TABLE_nativeAllocations]);
  add_markers (self, &track, last_ms - first_ms);
}

static void
add_threads (Firefox *self)
{
  g_auto (DhArray) shared_stacks = add_stacks (self, &self->file->shared);
  double first_ms, last_ms;

  find_sampled_range (self, &first_ms, &last_ms);
  if (isnan (first_ms))
    dh_builder_diagnose (
        self->builder, "noSamples", NULL,
        "No samples were found; if the Firefox Profiler shows some, save the profile from there.");
  for (gsize number = 1; number <= self->file->threads.len; number++)
    add_thread (self, number, &shared_stacks, first_ms, last_ms);
  dh_builder_count_loss (self->builder, "badRecords", self->n_bad,
                         "stacks name a frame that the profile lacks");
}

static gboolean
load (DhImport *import, GError **error)
{
  GError *cause = NULL;
  g_autoptr (DhFirefoxFile) file = dh_firefox_file_read (import->input, &cause);
  g_autofree DhAddressModule **modules = g_new0 (DhAddressModule *, file->libraries.len);
  Firefox self = { file, import->builder, .modules = modules };

  if (!dh_forgive_cut (self.builder, file->threads.len > 0, cause, error))
    return FALSE;
  self.names = dh_address_names_new (import);
  add_threads (&self);
  dh_address_names_finish (self.names);
  dh_free_later (import, g_steal_pointer (&file), (GDestroyNotify) dh_firefox_file_free);
  return TRUE;
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  static const char *const paths[] = { "/meta/interval",
                                       "/meta/preprocessedProfileVersion",
                                       "/libs/[]/breakpadId",
                                       "/threads/[]/frameTable",
                                       "/profile/libs",
                                       "/allocations/sites",
                                       "/markers/[]/isOffMainThread",
                                       "/profile/meta/interval",
                                       "/shared/stringArray",
                                       NULL };

  return dh_json_head_has (head, len, paths);
}

const DhFormat dh_format_firefox = {
  .name = "firefox", .title = "Firefox Profiler and samply", .sniff = sniff, .load = load
};
