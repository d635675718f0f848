/* The Firefox Profiler's two formats. Firefox writes the Gecko format, whose tables are rows with a schema.
 * The profiler and samply write the processed format, whose tables are columns. Its versions move tables from
 * the threads to `shared`, so each table is looked for in both. */

#include <math.h>

#include "diaghost/import/dh-address-names.h"
#include "diaghost/import/dh-importing.h"
#include "diaghost/import/dh-json-walk.h"
#include "diaghost/model/dh-standard-tables.h"

/* clang-format off */
#define FOR_EACH_COLUMN(X) \
  X (stack), X (time), X (timeDeltas), X (weight), X (threadCPUDelta), X (prefix), X (prefixOffset), X (frame), \
  X (func), X (line), X (address), X (lib), X (location), X (name), X (fileName), X (source), X (lineNumber), \
  X (columnNumber), X (resource), X (isJS), X (filename), X (startTime), X (endTime)
#define FOR_EACH_TABLE(X) \
  X (samples), X (jsAllocations), X (nativeAllocations), X (markers), X (stackTable), X (frameTable), \
  X (funcTable), X (resourceTable), X (sources)
/* clang-format on */
#define AS_COLUMN(key) COLUMN_##key
#define AS_TABLE(key) TABLE_##key

typedef enum
{
  FOR_EACH_COLUMN (AS_COLUMN),
  N_COLUMNS
} ColumnId;

typedef enum
{
  FOR_EACH_TABLE (AS_TABLE),
  N_TABLES
} TableId;

typedef struct
{
  DhArray columns[N_COLUMNS];
  guint32 schema[N_COLUMNS];  /* a position in a row, as a text, so that 0 is absent */
  gsize positions[N_COLUMNS]; /* the same plus 1, once the file is read */
  DhArray cells, row_ends;
  guint32 weight_type;
} Table;

/* The tables of a thread, or those that threads share. */
typedef struct
{
  Table tables[N_TABLES];
  DhArray strings;
  guint32 *stacks, *frames; /* the builder's, by row */
} Scope;

typedef struct
{
  Scope scope;
  guint32 name, process_name, pid, tid;
  gsize process; /* Gecko: a position in `processes` */
} Thread;

typedef struct
{
  guint32 path, name, code_id, debug_name, breakpad_id;
  char *build_id;
} Library;

typedef struct
{
  double start_ms, interval_ms;
  guint32 cpu_unit;
} Process;

typedef struct
{
  DhJsonWalk walk;
  DhBuilder *builder;
  DhAddressNames *names;
  Scope shared;
  DhArray threads, libraries, processes;
  DhArray enclosing; /* gsize: the processes that are being read */
  guint64 n_bad;

  /* What is being read. */
  Thread thread;
  Library library;
  Process meta;
} Firefox;

static void
end_row (gpointer data)
{
  Table *self = data;

  self->row_ends.item_size = sizeof (gsize);
  DH_PUSH (self->row_ends, gsize) = self->cells.len;
}

static gsize
current_process (Firefox *self)
{
  return DH_ITEM (self->enclosing, gsize, self->enclosing.len - 1);
}

static void
end_meta (gpointer data)
{
  Firefox *self = data;

  DH_ITEM (self->processes, Process, current_process (self)) = self->meta;
  self->meta = (Process){ 0 };
}

static void
end_thread (gpointer data)
{
  Firefox *self = (Firefox *) ((char *) data - G_STRUCT_OFFSET (Firefox, thread));

  self->thread.process = current_process (self);
  DH_PUSH (self->threads, Thread) = self->thread;
  memset (&self->thread, 0, sizeof self->thread);
}

static void
end_library (gpointer data)
{
  Firefox *self = data;
  const char *debug_name = dh_json_walk_text (&self->walk, self->library.debug_name);

  /* A Windows module is known by its PDB. */
  if (g_str_has_suffix (debug_name, ".pdb"))
    self->library.build_id =
        g_strconcat (debug_name, "/", dh_json_walk_text (&self->walk, self->library.breakpad_id), NULL);
  else
    self->library.build_id = g_ascii_strdown (dh_json_walk_text (&self->walk, self->library.code_id), -1);
  DH_PUSH (self->libraries, Library) = self->library;
  self->library = (Library){ 0 };
}

static void
begin_process (gpointer data)
{
  Firefox *self = data;

  DH_PUSH (self->enclosing, gsize) = self->processes.len;
  DH_PUSH (self->processes, Process) = (Process){ 0 };
}

static void
end_process (gpointer data)
{
  ((Firefox *) data)->enclosing.len--;
}

#define AS_SCHEMA_RULE(key) DH_JSON_FIELD (#key, TEXT, Table, schema[COLUMN_##key])
#define AS_COLUMN_RULE(key) DH_JSON_FIELD (#key, NUMBERS, Table, columns[COLUMN_##key])
#define AS_TABLE_RULE(key)                                                                                   \
  {                                                                                                          \
#key, DH_JSON_OBJECT, G_STRUCT_OFFSET(Scope, tables[TABLE_##key]), table_rules                           \
  }

static const DhJsonRule schema_rules[] = { FOR_EACH_COLUMN (AS_SCHEMA_RULE), { 0 } };

static const DhJsonRule table_rules[] = {
  FOR_EACH_COLUMN (AS_COLUMN_RULE),
  DH_JSON_MEMBERS ("schema", schema_rules),
  DH_JSON_ITEMS ("data", DH_JSON_NUMBERS, G_STRUCT_OFFSET (Table, cells), NULL, end_row),
  DH_JSON_FIELD ("weightType", TEXT, Table, weight_type),
  { 0 },
};

/* A thread begins with its scope, so these serve both. */
#define SCOPE_RULES                                                                                          \
  FOR_EACH_TABLE (AS_TABLE_RULE), DH_JSON_FIELD ("stringArray", TEXTS, Scope, strings),                      \
      DH_JSON_FIELD ("stringTable", TEXTS, Scope, strings)

static const DhJsonRule shared_rules[] = { SCOPE_RULES, { 0 } };

G_STATIC_ASSERT (G_STRUCT_OFFSET (Thread, scope) == 0);
static const DhJsonRule thread_rules[] = {
  SCOPE_RULES,
  DH_JSON_FIELD ("name", TEXT, Thread, name),
  DH_JSON_FIELD ("processName", TEXT, Thread, process_name),
  DH_JSON_FIELD ("pid", TEXT, Thread, pid),
  DH_JSON_FIELD ("tid", TEXT, Thread, tid),
  { 0 },
};

static const DhJsonRule unit_rules[] = { DH_JSON_FIELD ("threadCPUDelta", TEXT, Firefox, meta.cpu_unit),
                                         { 0 } };

static const DhJsonRule meta_rules[] = {
  DH_JSON_FIELD ("startTime", NUMBER, Firefox, meta.start_ms),
  DH_JSON_FIELD ("interval", NUMBER, Firefox, meta.interval_ms),
  DH_JSON_MEMBERS ("sampleUnits", unit_rules),
  { 0 },
};

static const DhJsonRule library_rules[] = {
  DH_JSON_FIELD ("path", TEXT, Firefox, library.path),
  DH_JSON_FIELD ("name", TEXT, Firefox, library.name),
  DH_JSON_FIELD ("debugName", TEXT, Firefox, library.debug_name),
  DH_JSON_FIELD ("breakpadId", TEXT, Firefox, library.breakpad_id),
  DH_JSON_FIELD ("codeId", TEXT, Firefox, library.code_id),
  { 0 },
};

static const DhJsonRule profile_rules[] = {
  { "meta", DH_JSON_OBJECT, 0, meta_rules, end_meta },
  DH_JSON_EACH ("libs", library_rules, end_library),
  DH_JSON_ITEMS ("threads", DH_JSON_OBJECT, G_STRUCT_OFFSET (Firefox, thread), thread_rules, end_thread),
  { "shared", DH_JSON_OBJECT, G_STRUCT_OFFSET (Firefox, shared), shared_rules },
  DH_JSON_ITEMS ("processes", DH_JSON_OBJECT, 0, profile_rules, end_process, begin_process),
  DH_JSON_MEMBERS ("profile", profile_rules), /* a recording of the developer tools */
  { 0 },
};

static const DhJsonRule root_rules[] = { DH_JSON_MEMBERS ("", profile_rules), { 0 } };

static const char *
text (const Firefox *self, guint32 id)
{
  return dh_json_walk_text (&self->walk, id);
}

static gsize
count_rows (const Table *table)
{
  gsize n_rows = table->row_ends.len;

  for (ColumnId c = 0; c < N_COLUMNS; c++)
    n_rows = MAX (n_rows, table->columns[c].len);
  return n_rows;
}

static inline double
get_cell_at (const Table *table, ColumnId column, gsize index)
{
  gsize cell;

  if (index < table->columns[column].len)
    return DH_ITEM (table->columns[column], double, index);
  if (index >= table->row_ends.len || table->positions[column] == 0)
    return NAN;
  cell = (index > 0 ? DH_ITEM (table->row_ends, gsize, index - 1) : 0) + table->positions[column] - 1;
  return cell < DH_ITEM (table->row_ends, gsize, index) ? DH_ITEM (table->cells, double, cell) : NAN;
}

/* NAN for whatever is absent, so one lookup can feed the next. */
static inline double
get_cell (const Table *table, ColumnId column, double row)
{
  return row >= 0 && row < G_MAXUINT32 ? get_cell_at (table, column, (guint32) row) : NAN;
}

static const char *
get_string (const Firefox *self, const Scope *scope, double index)
{
  const DhArray *strings = scope->strings.len > 0 ? &scope->strings : &self->shared.strings;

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
add_processed_frame (Firefox *self, const Scope *scope, double row)
{
  static const Library no_library = { .build_id = "" };
  const Table *frames = &scope->tables[TABLE_frameTable], *functions = &scope->tables[TABLE_funcTable];
  double function = get_cell (frames, COLUMN_func, row), address = get_cell (frames, COLUMN_address, row);
  double lib =
      fmax (get_cell (frames, COLUMN_lib, row), get_cell (&scope->tables[TABLE_resourceTable], COLUMN_lib,
                                                          get_cell (functions, COLUMN_resource, function)));
  double file = fmax (get_cell (functions, COLUMN_fileName, function),
                      get_cell (&self->shared.tables[TABLE_sources], COLUMN_filename,
                                get_cell (functions, COLUMN_source, function)));
  const Library *library = lib >= 0 && lib < (double) self->libraries.len
                               ? &DH_ITEM (self->libraries, Library, (gsize) lib)
                               : &no_library;
  const char *path = text (self, library->path ?: library->name), *code_id = library->build_id;
  DhFunctionInfo info = { .name = get_string (self, scope, get_cell (functions, COLUMN_name, function)) };

  if (address >= 0 && path[0] != '\0' && g_str_has_prefix (info.name, "0x"))
    return dh_address_names_frame (self->names, path, code_id, DH_ADDRESS_RELATIVE, dh_to_ns (address));
  info.module = dh_builder_module (self->builder, path, code_id);
  info.file = add_file (self, get_string (self, scope, file));
  info.line = dh_to_u32 (get_cell (functions, COLUMN_lineNumber, function));
  info.column = dh_to_u32 (get_cell (functions, COLUMN_columnNumber, function));
  info.kind = get_cell (functions, COLUMN_isJS, function) > 0 ? DH_CODE_SCRIPT : DH_CODE_NATIVE;
  return dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &info), info.file,
                                  dh_to_u32 (get_cell (frames, COLUMN_line, row)) ?: info.line);
}

static guint32
find_frame (Firefox *self, Scope *scope, double row, gsize n_frames)
{
  double location = get_cell (&scope->tables[TABLE_frameTable], COLUMN_location, row);
  guint32 *frame;

  if (!(row >= 0 && row < (double) n_frames))
    {
      self->n_bad++;
      return 0;
    }
  frame = &scope->frames[(gsize) row];
  if (*frame == 0)
    *frame = isnan (location) ? add_processed_frame (self, scope, row)
                              : dh_frame_for_label (self->builder, get_string (self, scope, location));
  return *frame;
}

/* Finds the columns of a table of rows, and turns differences of time into times. */
static void
prepare_table (Firefox *self, Table *table)
{
  DhArray *deltas = &table->columns[COLUMN_timeDeltas];

  for (ColumnId c = 0; c < N_COLUMNS; c++)
    if (table->schema[c] != 0)
      table->positions[c] = dh_to_u32 (g_ascii_strtod (text (self, table->schema[c]), NULL) + 1);
  if (deltas->len == 0)
    return;

  for (gsize i = 1; i < deltas->len; i++)
    DH_ITEM (*deltas, double, i) += DH_ITEM (*deltas, double, i - 1);
  dh_array_clear (&table->columns[COLUMN_time]);
  table->columns[COLUMN_time] = *deltas;
  *deltas = DH_ARRAY_OF (double);
}

static void
prepare_scope (Firefox *self, Scope *scope)
{
  const Table *stacks = &scope->tables[TABLE_stackTable];
  gsize n_stacks = count_rows (stacks), n_frames = count_rows (&scope->tables[TABLE_frameTable]);

  for (Table *table = scope->tables; table < scope->tables + N_TABLES; table++)
    prepare_table (self, table);

  scope->frames = g_new0 (guint32, n_frames);
  scope->stacks = g_new0 (guint32, n_stacks);
  for (gsize i = 0; i < n_stacks; i++)
    {
      double row = (double) i, offset = get_cell (stacks, COLUMN_prefixOffset, row);
      double prefix = offset > 0 ? row - offset : get_cell (stacks, COLUMN_prefix, row);

      scope->stacks[i] =
          dh_builder_stack (self->builder, prefix >= 0 && prefix < row ? scope->stacks[(gsize) prefix] : 0,
                            find_frame (self, scope, get_cell (stacks, COLUMN_frame, row), n_frames));
    }
}

static void
clear_scope (Scope *scope)
{
  for (Table *table = scope->tables; table < scope->tables + N_TABLES; table++)
    {
      for (ColumnId c = 0; c < N_COLUMNS; c++)
        dh_array_clear (&table->columns[c]);
      dh_array_clear (&table->cells);
      dh_array_clear (&table->row_ends);
    }
  dh_array_clear (&scope->strings);
  g_free (scope->stacks);
  g_free (scope->frames);
}

/* A thread that is being added. */
typedef struct
{
  const Scope *scope;
  const Process *process;
  const guint32 *stacks;
  gsize n_stacks;
  guint32 id;
  double shift_ms;
} Track;

/* A metric of a table of samples. */
typedef struct
{
  ColumnId column;
  double factor; /* 0 if the file does not give the metric */
  gboolean is_positive;
} Weighing;

typedef struct
{
  const Track *track;
  const Table *table;
  Weighing weighings[DH_MAX_BLOCK_METRICS];
} Samples;

/* The block's cells of a column: the table's own if it has them in one piece, or else in `buffer`. */
static const double *
get_cells (const Table *table, ColumnId column, const DhSampleBlock *block, double *buffer)
{
  if (block->first + block->count <= table->columns[column].len)
    return &DH_ITEM (table->columns[column], double, block->first);
  for (gsize i = 0; i < block->count; i++)
    buffer[i] = get_cell_at (table, column, block->first + i);
  return buffer;
}

static void
weigh_block (const Table *table, Weighing how, const DhSampleBlock *block, double *weights)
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
  const Table *table = &track->scope->tables[TABLE_samples];
  gsize n_rows = count_rows (table);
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
add_allocations (Firefox *self, const Track *track, const Table *table)
{
  dh_metric_sinks_add (&(DhMetricSink){ self->builder, "allocatedBytes", "bytes" }, 1, count_rows (table),
                       fill_block, &(Samples){ track, table, { { COLUMN_weight, 1, TRUE } } });
}

static void
add_markers (Firefox *self, const Track *track, double end_ms)
{
  static const DhColumn columns[] = { DH_TIME_COLUMN ("timeMs", "Time"), DH_DURATION_COLUMN, DH_THREAD_COLUMN,
                                      DH_TEXT_COLUMN ("name", "Marker") };
  static const DhTableSpec spec = DH_TABLE_SPEC ("markers", "Markers", columns, "timeMs", FALSE);
  const Table *markers = &track->scope->tables[TABLE_markers];
  gsize n_rows = count_rows (markers);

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
get_process_shift (const Firefox *self, const Thread *thread)
{
  return DH_ITEM (self->processes, Process, thread->process).start_ms -
         DH_ITEM (self->processes, Process, 0).start_ms;
}

static void
find_sampled_range (const Firefox *self, double *out_first_ms, double *out_last_ms)
{
  double first_ms = INFINITY, last_ms = -INFINITY;

  for (gsize t = 0; t < self->threads.len; t++)
    {
      const Thread *thread = &DH_ITEM (self->threads, Thread, t);
      const Table *samples = &thread->scope.tables[TABLE_samples];
      double shift_ms = get_process_shift (self, thread);

      for (gsize i = 0, n_rows = count_rows (samples); i < n_rows; i++)
        {
          double time_ms = get_cell_at (samples, COLUMN_time, i) + shift_ms;

          first_ms = MIN (time_ms, first_ms);
          last_ms = MAX (time_ms, last_ms);
        }
    }
  *out_first_ms = first_ms <= last_ms ? first_ms : NAN;
  *out_last_ms = first_ms <= last_ms ? last_ms : NAN;
}

static void
add_threads (Firefox *self)
{
  double first_ms, last_ms;

  prepare_scope (self, &self->shared);
  for (gsize i = 0; i < self->threads.len; i++)
    prepare_scope (self, &DH_ITEM (self->threads, Thread, i).scope);
  find_sampled_range (self, &first_ms, &last_ms);
  if (isnan (first_ms))
    dh_builder_diagnose (
        self->builder, "noSamples", NULL,
        "No samples were found; if the Firefox Profiler shows some, save the profile from there.");
  for (gsize i = 0; i < self->threads.len; i++)
    {
      const Thread *thread = &DH_ITEM (self->threads, Thread, i);
      const Scope *stacks = thread->scope.stacks != NULL ? &thread->scope : &self->shared;
      Track track = {
        .scope = &thread->scope,
        .process = &DH_ITEM (self->processes, Process, thread->process),
        .stacks = stacks->stacks,
        .n_stacks = count_rows (&stacks->tables[TABLE_stackTable]),
        .id = dh_builder_thread (self->builder, g_ascii_strtoull (text (self, thread->pid), NULL, 10),
                                 g_ascii_strtoull (text (self, thread->tid), NULL, 10) ?: i + 1),
        .shift_ms = get_process_shift (self, thread) - (isnan (first_ms) ? 0 : first_ms),
      };

      dh_builder_name_thread (self->builder, track.id, text (self, thread->name),
                              text (self, thread->process_name));
      add_samples (self, &track);
      add_allocations (self, &track, &thread->scope.tables[TABLE_jsAllocations]);
      add_allocations (self, &track, &thread->scope.tables[TABLE_nativeAllocations]);
      add_markers (self, &track, last_ms - first_ms);
    }
  dh_builder_count_loss (self->builder, "badRecords", self->n_bad,
                         "stacks name a frame that the profile lacks");
}

static gboolean
load (DhImport *import, GError **error)
{
  g_autofree Firefox *self = g_new0 (Firefox, 1);
  GError *cause = NULL;
  gboolean ok;

  self->builder = import->builder;
  self->names = dh_address_names_new (import);
  self->threads = DH_ARRAY_OF (Thread);
  self->libraries = DH_ARRAY_OF (Library);
  self->processes = DH_ARRAY_OF (Process);
  self->enclosing = DH_ARRAY_OF (gsize);
  begin_process (self);
  dh_json_walk_init (&self->walk);
  dh_json_walk_run (&self->walk, import->input, root_rules, self, &cause);
  ok = dh_forgive_cut (self->builder, self->threads.len > 0, cause, error);
  if (ok)
    add_threads (self);

  dh_address_names_finish (self->names);
  for (gsize i = 0; i < self->threads.len; i++)
    clear_scope (&DH_ITEM (self->threads, Thread, i).scope);
  clear_scope (&self->thread.scope);
  clear_scope (&self->shared);
  dh_array_clear (&self->threads);
  for (gsize i = 0; i < self->libraries.len; i++)
    g_free (DH_ITEM (self->libraries, Library, i).build_id);
  dh_array_clear (&self->libraries);
  dh_array_clear (&self->processes);
  dh_array_clear (&self->enclosing);
  dh_json_walk_clear (&self->walk);
  return ok;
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
