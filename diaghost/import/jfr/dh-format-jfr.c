/* Java Flight Recorder files, from the JDK and from async-profiler: which event feeds which metric and table.
 */

#include <math.h>

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/jfr/dh-jfr-collections.h"
#include "diaghost/import/jfr/dh-jfr-names.h"
#include "diaghost/model/dh-standard-tables.h"

/* What async-profiler uses when its interval is 0. */
#define DEFAULT_CPU_INTERVAL_NS 10e6
#define DEFAULT_WALL_INTERVAL_NS 50e6

typedef enum
{
  SAMPLES,
  WALL_SAMPLES,
  CPU,
  WALL,
  NATIVE_SAMPLES,
  ALLOCATED_BYTES,
  ALLOCATED_OBJECTS,
  LIVE_BYTES,
  LIVE_OBJECTS,
  MALLOC_BYTES,
  LOCK_WAIT,
  EXCEPTIONS,
  IO_WAIT,
  READ_BYTES,
  WRITTEN_BYTES,
  N_METRICS
} Metric;

/* In the order of their claim to be the default. */
static const char *const metrics[N_METRICS][2] = {
  { "samples", "count" },          { "wallSamples", "count" },    { "cpu", "nanoseconds" },
  { "wall", "nanoseconds" },       { "nativeSamples", "count" },  { "allocatedBytes", "bytes" },
  { "allocatedObjects", "count" }, { "liveBytes", "bytes" },      { "liveObjects", "count" },
  { "mallocBytes", "bytes" },      { "lockWait", "nanoseconds" }, { "exceptions", "count" },
  { "ioWait", "nanoseconds" },     { "readBytes", "bytes" },      { "writtenBytes", "bytes" },
};

typedef struct
{
  DhBuilder *builder;
  const DhHandover *handover;
  DhMetricSink sinks[N_METRICS];
  gint64 origin_ns;
  GString *text;
  DhJfrCollections *collections;
  DhRecords old_objects; /* each dump repeats them */
  guint64 n_samples, n_events;

  /* The settings so far. */
  double period_ns, native_period_ns, interval_ns, wall_interval_ns;
  gboolean is_async_profiler, samples_wall, samples_other_event;

  /* Of the current chunk. */
  DhJfrChunk *chunk;
  DhJfrNames *names;
  gint64 chunk_end_ns;
  const DhJfrType *java_sample, *native_sample;
  gboolean has_tlab_events, has_throw_events, has_cpu_time_events;
} Jfr;

/* `sample` has the event's time, thread and stack, and weighs its duration. */
typedef struct
{
  const char *type;
  void (*read) (Jfr *self, const DhJfrRecord *event, DhSample sample);
  gboolean is_frequent; /* too much so for the table of events */
} Handler;

static double
number (const Jfr *self, const DhJfrRecord *event, const char *field)
{
  return dh_jfr_number (self->chunk, dh_jfr_field (event, field));
}

static const char *
text (const Jfr *self, const DhJfrRecord *event, const char *field)
{
  return dh_jfr_names_get_text (self->names, dh_jfr_field (event, field));
}

static gint64
to_time (const Jfr *self, DhJfrValue ticks)
{
  gint64 elapsed = (gint64) ((guint64) ticks.integer - (guint64) self->chunk->start_ticks);

  return self->chunk->start_unix_ns - self->origin_ns +
         dh_to_ns ((double) elapsed * self->chunk->ns_per_tick);
}

static void
add (Jfr *self, Metric metric, DhSample sample, double weight)
{
  sample.weight = weight;
  if (weight > 0)
    dh_metric_sink_add (&self->sinks[metric], &sample);
}

static void
add_row (Jfr *self, const DhTableSpec *spec, DhCell *row, guint32 stack)
{
  dh_row_set_stack (row, spec, stack);
  dh_table_append (dh_builder_table (self->builder, spec), row);
}

/* "20 ms", or bare nanoseconds. */
static double
parse_period (const char *value)
{
  char *unit;
  double period = g_ascii_strtod (value, &unit), factor;

  unit += strspn (unit, " ");
  dh_convert_unit (g_str_equal (unit, "s") ? "seconds" : unit, &factor);
  return period * factor;
}

static void
read_setting (const DhJfrRecord *event, gpointer data)
{
  Jfr *self = data;
  const DhJfrType *java = self->java_sample, *native = self->native_sample;
  const char *name = text (self, event, "name"), *value = text (self, event, "value");
  guint64 id = dh_jfr_field (event, "id").integer;
  gboolean is_java = java != NULL && id == java->id;

  if (g_str_equal (name, "period") && is_java && parse_period (value) > 0)
    self->period_ns = parse_period (value);
  else if (g_str_equal (name, "period") && native != NULL && id == native->id && parse_period (value) > 0)
    self->native_period_ns = parse_period (value);
  else if (g_str_equal (name, "interval") && is_java)
    {
      self->interval_ns = parse_period (value);
      self->is_async_profiler = TRUE;
    }
  else if (g_str_equal (name, "wall"))
    self->wall_interval_ns = parse_period (value) ?: DEFAULT_WALL_INTERVAL_NS;
  else if (g_str_equal (name, "event") && value[0] != '\0')
    {
      self->samples_wall = g_str_equal (value, "wall");
      self->samples_other_event = !self->samples_wall && !g_str_equal (value, "cpu") &&
                                  !g_str_equal (value, "cpu-clock") && !g_str_has_suffix (value, "timer");
    }
}

static double
get_wall_interval (const Jfr *self)
{
  if (self->wall_interval_ns > 0)
    return self->wall_interval_ns;
  return self->samples_wall && self->interval_ns > 0 ? self->interval_ns : DEFAULT_WALL_INTERVAL_NS;
}

static void
read_execution (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  self->n_samples++;
  add (self, SAMPLES, sample, 1);
  if (!self->is_async_profiler)
    {
      add (self, CPU, sample, self->has_cpu_time_events ? 0 : self->period_ns);
      add (self, WALL, sample, self->period_ns);
    }
  else if (self->samples_wall ||
           (self->wall_interval_ns > 0 && !g_str_equal (text (self, event, "state"), "STATE_DEFAULT")))
    add (self, WALL, sample, get_wall_interval (self));
  else if (!self->samples_other_event)
    add (self, CPU, sample, self->interval_ns ?: DEFAULT_CPU_INTERVAL_NS);
}

static void
read_cpu_time (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  self->n_samples++;
  add (self, CPU, sample, number (self, event, "samplingPeriod"));
}

static void
read_native (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  self->n_samples++;
  add (self, NATIVE_SAMPLES, sample, 1);
  add (self, WALL, sample, self->native_period_ns);
}

static void
read_wall (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  double n_samples = fmax (number (self, event, "samples"), 1);

  self->n_samples++;
  add (self, WALL_SAMPLES, sample, n_samples);
  add (self, WALL, sample, n_samples * get_wall_interval (self));
}

/* The object that needs a new buffer stands for all that will fill it. */
static void
read_allocation (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  DhJfrValue type = dh_jfr_field (event, "objectClass");
  double size = number (self, event, "allocationSize"), bytes = fmax (number (self, event, "tlabSize"), size);
  DhCell row[DH_ALLOCATION_N_COLUMNS];

  if (isnan (size) && !self->has_tlab_events)
    bytes = number (self, event, "weight");
  if (!(bytes > 0))
    return;
  sample.stack = dh_jfr_names_add_type (self->names, sample.stack, type);
  add (self, ALLOCATED_BYTES, sample, bytes);
  add (self, ALLOCATED_OBJECTS, sample, size > 0 ? round (bytes / size) : 0);
  dh_row_init (row, &dh_allocations_table);
  row[DH_ALLOCATION_TIME].time_ns = sample.time_ns;
  row[DH_ALLOCATION_THREAD].id = sample.thread;
  row[DH_ALLOCATION_TYPE].text = dh_jfr_names_get_text (self->names, type);
  row[DH_ALLOCATION_BYTES].number = bytes;
  row[DH_ALLOCATION_OBJECTS].number = size > 0 ? round (bytes / size) : NAN;
  row[DH_ALLOCATION_ACCURACY].text = "sampled";
  add_row (self, &dh_allocations_table, row, 0);
}

static void
read_live_object (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  DhJfrValue born = dh_jfr_field (event, "allocationTime"), type = dh_jfr_field (event, "objectClass");
  gsize n_known = self->old_objects.items.len;

  if (type.type == NULL)
    type = dh_jfr_member (self->chunk, dh_jfr_field (event, "object"), "type");
  sample.stack = dh_jfr_names_add_type (self->names, sample.stack, type);
  sample.time_ns = to_time (self, born);
  if (dh_records_intern (&self->old_objects, (guint32[]){ born.integer, born.integer >> 32, sample.stack }) <
      n_known)
    return;
  add (self, LIVE_OBJECTS, sample, 1);
  add (self, LIVE_BYTES, sample,
       fmax (number (self, event, "objectSize"), number (self, event, "allocationSize")));
}

static void
read_malloc (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  add (self, MALLOC_BYTES, sample, number (self, event, "size"));
}

static void
read_wait (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  gint64 end_ns = sample.time_ns + dh_to_ns (sample.weight);

  /* async-profiler samples waiting threads too. */
  if (self->is_async_profiler)
    return;
  sample.time_ns = MAX (sample.time_ns, 0);
  sample.weight = (double) (end_ns - sample.time_ns);
  if (sample.weight > 0)
    dh_metric_sink_spread (&self->sinks[WALL], &sample, end_ns, MAX (end_ns, self->chunk_end_ns));
}

static void
read_lock (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  gboolean is_park = dh_jfr_field (event, "parkedClass").field != NULL;
  const char *lock = text (self, event, is_park ? "parkedClass" : "monitorClass");
  DhCell row[DH_LOCK_WAIT_N_COLUMNS];

  read_wait (self, event, sample);
  /* Most parked threads wait for work, not for a lock. */
  if (is_park &&
      !((strstr (lock, "Lock") != NULL || strstr (lock, "Semaphore") != NULL) && !strstr (lock, "Condition")))
    return;
  add (self, LOCK_WAIT, sample, sample.weight);
  dh_row_init (row, &dh_lock_waits_table);
  row[DH_LOCK_WAIT_START].time_ns = sample.time_ns;
  row[DH_LOCK_WAIT_DURATION].number = sample.weight / 1e6;
  row[DH_LOCK_WAIT_THREAD].id = sample.thread;
  row[DH_LOCK_WAIT_LOCK].text = lock;
  row[DH_LOCK_WAIT_OWNER].id = dh_jfr_names_get_thread (self->names, dh_jfr_field (event, "previousOwner"));
  add_row (self, &dh_lock_waits_table, row, sample.stack);
}

static void
read_throw (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  DhJfrValue type = dh_jfr_field (event, "thrownClass");
  g_autofree char *message = dh_jfr_dup_text (self->chunk, dh_jfr_field (event, "message"));
  const char *name = dh_jfr_names_get_text (self->names, type);
  gboolean is_repeat = FALSE;
  guint32 stack =
      dh_jfr_names_get_throw_stack (self->names, dh_jfr_field (event, "stackTrace"), name, &is_repeat);
  DhCell row[DH_EXCEPTION_N_COLUMNS];

  if (g_str_equal (event->type->name, "jdk.JavaErrorThrow") ? self->has_throw_events : is_repeat)
    return;
  sample.stack = dh_jfr_names_add_type (self->names, stack, type);
  add (self, EXCEPTIONS, sample, 1);
  dh_row_init (row, &dh_exceptions_table);
  row[DH_EXCEPTION_TIME].time_ns = sample.time_ns;
  row[DH_EXCEPTION_THREAD].id = sample.thread;
  row[DH_EXCEPTION_TYPE].text = name;
  row[DH_EXCEPTION_COUNT].number = 1;
  row[DH_EXCEPTION_MESSAGE].text = message;
  add_row (self, &dh_exceptions_table, row, stack);
}

static void
read_io (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  static const DhColumn columns[] = {
    { "timeMs", "First", "milliseconds", DH_COLUMN_TIME, DH_FOLD_MIN, .hidden = TRUE },
    { "thread", "Thread", NULL, DH_COLUMN_THREAD, DH_FOLD_FIRST, .hidden = TRUE },
    DH_TEXT_COLUMN ("path", "File or peer"),
    { "readBytes", "Read", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
    { "writtenBytes", "Written", "bytes", DH_COLUMN_NUMBER, DH_FOLD_SUM },
    { "waitMs", "Wait", "milliseconds", DH_COLUMN_NUMBER, DH_FOLD_SUM },
  };
  static const DhTableSpec files = DH_TABLE_SPEC ("files", "Files", columns, "waitMs", TRUE);
  double read = fmax (number (self, event, "bytesRead"), 0),
         written = fmax (number (self, event, "bytesWritten"), 0);
  double port = number (self, event, "port");

  if (isnan (port))
    g_string_assign (self->text, text (self, event, "path"));
  else
    g_string_printf (self->text, "%s:%.0f", text (self, event, "address"), port);
  add (self, IO_WAIT, sample, sample.weight);
  add (self, READ_BYTES, sample, read);
  add (self, WRITTEN_BYTES, sample, written);
  add_row (self, &files,
           (DhCell[]){ { .time_ns = sample.time_ns },
                       { .id = sample.thread },
                       { .text = self->text->str },
                       { .number = read },
                       { .number = written },
                       { .number = sample.weight / 1e6 } },
           0);
}

static DhCell *
find_collection (Jfr *self, const DhJfrRecord *event)
{
  return dh_jfr_collections_get_row (self->collections, dh_jfr_field (event, "gcId").integer);
}

static void
read_collection (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  DhCell *row = find_collection (self, event);

  row[DH_GC_TIME].time_ns = sample.time_ns;
  row[DH_GC_KIND].text = dh_jfr_collections_keep (self->collections, text (self, event, "name"));
  row[DH_GC_REASON].text = dh_jfr_collections_keep (self->collections, text (self, event, "cause"));
  row[DH_GC_DURATION].number = sample.weight / 1e6;
  row[DH_GC_PAUSE].number = number (self, event, "sumOfPauses") / 1e6;
}

static void
read_trigger (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  dh_jfr_collection_set_trigger (find_collection (self, event), &sample);
}

static void
read_explicit_gc (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  dh_jfr_collections_add_call (self->collections, &sample);
}

static void
add_value (Jfr *self, const char *id, const char *name, const char *unit, gint64 time_ns, double value)
{
  DhSeriesInfo info = { .id = id, .name = name, .unit = unit, .provider = "jvm" };

  dh_builder_add_value (self->builder, dh_builder_series (self->builder, &info), time_ns, value);
}

static void
read_heap (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  gboolean is_before = g_str_has_prefix (text (self, event, "when"), "Before");
  double used = number (self, event, "heapUsed");

  find_collection (self, event)[is_before ? DH_GC_BEFORE : DH_GC_AFTER].number = used;
  add_value (self, "jvm/heapUsed", "Heap used", "bytes", sample.time_ns, used);
}

static void
read_load (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  add_value (self, "jvm/cpu", "JVM's share of all processors", "percent", sample.time_ns,
             100 * (number (self, event, "jvmUser") + number (self, event, "jvmSystem")));
}

static void
read_data_loss (Jfr *self, const DhJfrRecord *event, DhSample sample)
{
  dh_builder_count_loss (self->builder, "lostEvents", dh_to_u32 (number (self, event, "amount")),
                         "bytes of events were dropped by the JVM; record fewer kinds of event");
}

static const Handler handlers[] = {
  { "jdk.ExecutionSample", read_execution, TRUE },
  { "jdk.CPUTimeSample", read_cpu_time, TRUE },
  { "jdk.NativeMethodSample", read_native, TRUE },
  { "profiler.WallClockSample", read_wall, TRUE },
  { "jdk.ObjectAllocationInNewTLAB", read_allocation, TRUE },
  { "jdk.ObjectAllocationOutsideTLAB", read_allocation, TRUE },
  { "jdk.ObjectAllocationSample", read_allocation, TRUE },
  { "jdk.OldObjectSample", read_live_object },
  { "profiler.LiveObject", read_live_object },
  { "profiler.Malloc", read_malloc, TRUE },
  { "jdk.ThreadSleep", read_wait },
  { "jdk.JavaMonitorWait", read_wait },
  { "jdk.JavaMonitorEnter", read_lock },
  { "jdk.ThreadPark", read_lock },
  { "jdk.JavaExceptionThrow", read_throw, TRUE },
  { "jdk.JavaErrorThrow", read_throw, TRUE },
  { "jdk.FileRead", read_io },
  { "jdk.FileWrite", read_io },
  { "jdk.FileForce", read_io },
  { "jdk.SocketRead", read_io },
  { "jdk.SocketWrite", read_io },
  { "jdk.GarbageCollection", read_collection },
  { "jdk.AllocationRequiringGC", read_trigger },
  { "jdk.SystemGC", read_explicit_gc },
  { "jdk.GCHeapSummary", read_heap },
  { "jdk.CPULoad", read_load },
  { "jdk.DataLoss", read_data_loss },
};

static void
list_event (Jfr *self, const DhJfrRecord *event, const DhSample *sample)
{
  const char *type = event->type->name, *dot = strrchr (type, '.');
  g_autofree char *provider = g_strndup (type, dot != NULL ? dot - type : 0);
  DhCell row[DH_EVENTS_N_COLUMNS];

  g_string_truncate (self->text, 0);
  for (guint i = 0; i < event->type->n_fields; i++)
    {
      const char *name = event->type->fields[i].name;

      if (g_strv_contains ((const char *const[]){ "startTime", "eventThread", "stackTrace", NULL }, name))
        continue;
      g_string_append (self->text, self->text->len > 0 ? ", " : "");
      g_string_append_c (g_string_append (self->text, name), '=');
      dh_jfr_describe (self->chunk, event->fields[i], self->text);
    }
  row[DH_EVENTS_TIME].time_ns = sample->time_ns;
  row[DH_EVENTS_THREAD].id = sample->thread;
  row[DH_EVENTS_PROVIDER].text = provider;
  row[DH_EVENTS_NAME].text = dot != NULL ? dot + 1 : type;
  row[DH_EVENTS_PAYLOAD].text = self->text->str;
  add_row (self, &dh_events_table, row, sample->stack);
}

static void
read_event (const DhJfrRecord *event, gpointer data)
{
  Jfr *self = data;
  const Handler *handler = event->type->user_data;
  DhJfrValue thread = dh_jfr_field (event, "eventThread");
  DhSample sample = {
    .time_ns = to_time (self, dh_jfr_field (event, "startTime")),
    .thread = dh_jfr_names_get_thread (self->names,
                                       thread.type != NULL ? thread : dh_jfr_field (event, "sampledThread")),
    .stack = dh_jfr_names_get_stack (self->names, dh_jfr_field (event, "stackTrace")),
    .weight = fmax (number (self, event, "duration"), 0),
  };

  self->n_events++;
  if (handler != NULL)
    handler->read (self, event, sample);
  if (handler == NULL || !handler->is_frequent)
    list_event (self, event, &sample);
}

static gboolean
has_events (const DhJfrChunk *chunk, const char *name)
{
  const DhJfrType *type = dh_jfr_chunk_find_type (chunk, name);

  return type != NULL && type->n_events > 0;
}

static void
read_types (Jfr *self, DhJfrChunk *chunk)
{
  for (guint i = 0; i < G_N_ELEMENTS (handlers); i++)
    {
      DhJfrType *type = dh_jfr_chunk_find_type (chunk, handlers[i].type);

      if (type != NULL)
        type->user_data = &handlers[i];
    }
  self->java_sample = dh_jfr_chunk_find_type (chunk, "jdk.ExecutionSample");
  self->native_sample = dh_jfr_chunk_find_type (chunk, "jdk.NativeMethodSample");
  self->has_tlab_events = has_events (chunk, "jdk.ObjectAllocationInNewTLAB");
  self->has_throw_events = has_events (chunk, "jdk.JavaExceptionThrow");
  self->has_cpu_time_events = has_events (chunk, "jdk.CPUTimeSample");
}

static gboolean
read_chunk (Jfr *self, DhReader bytes, gboolean is_first, GError **error)
{
  g_auto (DhJfrChunk) chunk = { 0 };
  g_autoptr (DhJfrNames) names = NULL;

  if (!dh_jfr_chunk_init (&chunk, bytes, error))
    return FALSE;
  if (is_first)
    self->origin_ns = self->handover != NULL ? self->handover->origin_ns : chunk.start_unix_ns;
  self->chunk = &chunk;
  self->chunk_end_ns = chunk.start_unix_ns - self->origin_ns + chunk.duration_ns;
  self->names = names =
      dh_jfr_names_new (&chunk, self->builder, self->handover != NULL ? self->handover->pid : 0);
  read_types (self, &chunk);
  if (has_events (&chunk, "jdk.ActiveSetting"))
    dh_jfr_chunk_foreach_event (&chunk, dh_jfr_chunk_find_type (&chunk, "jdk.ActiveSetting"), read_setting,
                                self);
  dh_jfr_chunk_foreach_event (&chunk, NULL, read_event, self);
  if (!dh_jfr_chunk_check_work (&chunk, error))
    return FALSE;

  dh_builder_extend_duration (self->builder, self->chunk_end_ns);
  dh_builder_count_loss (self->builder, "badRecords", chunk.n_damaged,
                         "records are damaged and were left out");
  dh_builder_count_loss (self->builder, "cutStacks", dh_jfr_names_count_cut (names),
                         "stacks lost their root; raise -XX:FlightRecorderOptions:stackdepth");
  return TRUE;
}

static gboolean
read_chunks (Jfr *self, DhInput *input, GError **error)
{
  for (guint64 offset = 0, size; offset < dh_input_get_size (input); offset += size)
    {
      DhReader bytes;

      if (!dh_input_read (input, DH_JFR_HEADER_SIZE, &bytes, error))
        return FALSE;
      size = dh_jfr_chunk_measure (bytes);
      if (size < DH_JFR_HEADER_SIZE || size > dh_input_get_size (input) - offset)
        return dh_fail (error, DH_ERROR_TRUNCATED,
                        "The JFR file is cut short; let the recording finish and save it again.");
      dh_input_seek (input, offset);
      if (!dh_input_read (input, size, &bytes, error) || !read_chunk (self, bytes, offset == 0, error))
        return FALSE;
    }
  return TRUE;
}

gboolean
dh_jfr_load (DhImport *import, const DhHandover *handover, GError **error)
{
  g_autoptr (GString) scratch = g_string_new (NULL);
  Jfr self = { import->builder, handover, .text = scratch, .collections = dh_jfr_collections_new () };
  GError *cause = NULL;

  for (Metric m = 0; m < N_METRICS; m++)
    self.sinks[m] = (DhMetricSink){ self.builder, metrics[m][0], metrics[m][1], handover };
  dh_records_init (&self.old_objects, 3 * sizeof (guint32));
  read_chunks (&self, import->input, &cause);
  dh_records_clear (&self.old_objects);
  dh_jfr_collections_finish (self.collections, self.builder);
  for (Metric m = N_METRICS; m-- > 0;)
    if (self.sinks[m].table != NULL)
      dh_builder_set_default_metric (self.builder, metrics[m][0]);
  dh_builder_count_samples (self.builder, self.n_samples);
  dh_builder_count_events (self.builder, self.n_events);
  return dh_forgive_cut (self.builder, self.n_events > 0, cause, error);
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  return len >= 4 && memcmp (head, "FLR", 4) == 0;
}

static gboolean
load (DhImport *import, GError **error)
{
  return dh_jfr_load (import, NULL, error);
}

const DhFormat dh_format_jfr = {
  .name = "jfr", .title = "Java Flight Recorder", .sniff = sniff, .load = load
};
