/* perf.data: follows the processes through their records, and adds each sample to its event's metric. */
#include <sys/stat.h>

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/perf/dh-perf-jit.h"
#include "diaghost/import/perf/dh-perf-metric.h"
#include "diaghost/import/perf/dh-perf-stacks.h"
#include "diaghost/import/perf/dh-perf-stream.h"
#include "symbols/dh-elf-file.h"

#define MISC_MMAP_DATA 0x2000
#define MISC_MMAP_BUILD_ID 0x4000
#define MISC_COMM_EXEC 0x2000
#define MISC_FORK_MADE_UP 0x2000 /* by perf, for a process that was already running */
#define SAMPLES_PER_NAMING 1024

typedef struct
{
  char *name;
  guint32 pid;
  guint32 thread; /* the builder's; 0 until it has a sample */
} Task;

typedef struct
{
  DhImport *import;
  DhPerfHeader header;
  DhPerfStacks stacks;
  DhPerfJit *jit;
  char *kernel_build_id;
  gint64 written_at_s;

  GHashTable *tasks;    /* by tid */
  GHashTable *counters; /* a counter's id to its last total */
  GPtrArray *metrics;   /* by event */
  guint default_event;
  gboolean has_cpu_metric;

  gint64 start_ns;
  guint64 n_samples, n_damaged, n_lost_records, n_lost_samples;
} Importer;

static gboolean
is_this_host (Importer *self)
{
  return self->header.host == NULL || strcmp (self->header.host, g_get_host_name ()) == 0;
}

/* Tasks */

static void
task_free (Task *task)
{
  g_free (task->name);
  g_free (task);
}

static const char *
name_of (Importer *self, guint32 tid)
{
  Task *task = g_hash_table_lookup (self->tasks, GUINT_TO_POINTER (tid));

  return task != NULL ? task->name : NULL;
}

static Task *
get_task (Importer *self, guint32 pid, guint32 tid)
{
  Task *task = g_hash_table_lookup (self->tasks, GUINT_TO_POINTER (tid));

  if (task == NULL || task->pid != pid)
    {
      task = g_new0 (Task, 1);
      task->pid = pid;
      task->name = g_strdup (tid == 0 ? "swapper" : NULL);
      g_hash_table_insert (self->tasks, GUINT_TO_POINTER (tid), task);
    }
  return task;
}

static void
rename_task (Importer *self, guint32 pid, guint32 tid, char *name)
{
  Task *task = get_task (self, pid, tid);

  g_free (task->name);
  task->name = name;
  if (task->thread != 0)
    dh_builder_name_thread (self->import->builder, task->thread, name, name_of (self, pid));
}

static guint32
get_thread (Importer *self, guint32 pid, guint32 tid)
{
  Task *task = get_task (self, pid, tid);

  if (task->thread == 0)
    {
      task->thread = dh_builder_thread (self->import->builder, pid, tid);
      dh_builder_name_thread (self->import->builder, task->thread, task->name, name_of (self, pid));
    }
  return task->thread;
}

static void
read_comm (Importer *self, DhPerfRecord *record)
{
  guint32 pid = dh_reader_u32 (&record->body), tid = dh_reader_u32 (&record->body);

  rename_task (self, pid, tid, g_strdup (dh_reader_string (&record->body)));
  if ((record->misc & MISC_COMM_EXEC) != 0)
    dh_address_space_exec (dh_native_frames_get_space (self->stacks.frames, pid), record->time_ns);
}

static void
read_fork (Importer *self, DhPerfRecord *record)
{
  guint32 pid = dh_reader_u32 (&record->body), parent_pid = dh_reader_u32 (&record->body);
  guint32 tid = dh_reader_u32 (&record->body), parent_tid = dh_reader_u32 (&record->body);

  if ((record->misc & MISC_FORK_MADE_UP) != 0)
    return;
  rename_task (self, pid, tid, g_strdup (name_of (self, parent_tid)));
  dh_native_frames_fork (self->stacks.frames, parent_pid, pid);
}

/* Mappings */

/* Reads what MMAP2 adds: a build id, or an inode. */
static char *
read_identity (DhPerfRecord *record, DhImageSource *source)
{
  DhReader identity = dh_reader_sub (&record->body, 24);

  dh_reader_skip (&record->body, 8); /* protection and flags */
  if (identity.failed)
    return NULL;
  if ((record->misc & MISC_MMAP_BUILD_ID) != 0)
    return identity.data[0] > 0 ? dh_build_id_to_string (identity.data + 4, MIN (identity.data[0], 20))
                                : NULL;

  dh_reader_skip (&identity, 8); /* the device */
  source->inode = dh_reader_u64 (&identity);
  return NULL;
}

static void
read_mmap (Importer *self, DhPerfRecord *record)
{
  DhReader *body = &record->body;
  DhImageSource source = { .ran_before_s = self->written_at_s, .is_from_elsewhere = !is_this_host (self) };
  DhReader ids = dh_reader_sub (body, 8);
  guint32 pid = dh_reader_u32 (&ids);
  guint64 start = dh_reader_u64 (body), length = dh_reader_u64 (body), offset = dh_reader_u64 (body);
  g_autofree char *build_id = record->type == DH_PERF_MMAP2 ? read_identity (record, &source) : NULL;
  const DhPerfEvent *event = self->header.events->len > 0 ? g_ptr_array_index (self->header.events, 0) : NULL;

  source.path = dh_reader_string (body);
  source.build_id = build_id ?: g_hash_table_lookup (self->header.build_ids, source.path);
  if (body->failed || (record->misc & MISC_MMAP_DATA) != 0)
    return;

  if (dh_perf_record_is_from_kernel (record))
    {
      dh_perf_kernel_map (self->stacks.kernel, start, length, offset, source.path);
      if (self->kernel_build_id == NULL && g_str_has_prefix (source.path, DH_PERF_KERNEL_PATH))
        self->kernel_build_id = g_steal_pointer (&build_id);
    }
  else if (!dh_perf_jit_add_mapping (self->jit, pid, source.path,
                                     event != NULL && event->has_monotonic_clock))
    dh_address_space_map (dh_native_frames_get_space (self->stacks.frames, pid), record->time_ns, start,
                          length, offset, &source);
}

/* Samples */

static void
add_to_event (Importer *self, const DhPerfEvent *event, DhSample *sample, guint64 weight)
{
  DhTable **metric;
  const char *id;

  if (event->index >= self->metrics->len)
    g_ptr_array_set_size (self->metrics, event->index + 1);

  metric = (DhTable **) &g_ptr_array_index (self->metrics, event->index);
  if (*metric == NULL)
    {
      *metric = dh_perf_metric (self->import->builder, event->name, &self->has_cpu_metric, &id);
      self->default_event = MIN (self->default_event, event->index);
      if (self->default_event == event->index)
        dh_builder_set_default_metric (self->import->builder, id);
    }

  sample->weight = weight;
  dh_builder_add_sample (self->import->builder, *metric, sample);
}

static void
add_counters (Importer *self, DhPerfSample *fields, DhSample *sample)
{
  guint64 id, total;

  while (dh_perf_sample_next_counter (fields, &id, &total))
    {
      const DhPerfEvent *event = dh_perf_header_find_event (&self->header, id);
      guint64 before = GPOINTER_TO_SIZE (g_hash_table_lookup (self->counters, GSIZE_TO_POINTER (id)));

      g_hash_table_insert (self->counters, GSIZE_TO_POINTER (id), GSIZE_TO_POINTER (total));
      if (event != NULL && total > before)
        add_to_event (self, event, sample, total - before);
    }
}

static void
read_sample (Importer *self, DhPerfRecord *record)
{
  DhSample sample = { 0 };
  DhPerfSample fields;

  if (!dh_perf_sample_parse (&fields, record, &self->header))
    {
      self->n_damaged++;
      return;
    }

  if (self->n_samples == 0)
    self->start_ns = record->time_ns;
  sample.time_ns = MAX (record->time_ns - self->start_ns, 0);
  sample.thread = get_thread (self, fields.pid, fields.tid);
  sample.stack = dh_perf_stacks_get (&self->stacks, record, &fields);
  if (fields.counters.len > 0)
    add_counters (self, &fields, &sample);
  else
    add_to_event (self, fields.event, &sample, fields.period);

  /* Most often at the start, so that debug files load while the rest is read. */
  self->n_samples++;
  if (self->n_samples % SAMPLES_PER_NAMING == 0 || (self->n_samples & (self->n_samples - 1)) == 0)
    dh_native_frames_name (self->stacks.frames);
}

static void
read_record (DhPerfRecord *record, gpointer user_data)
{
  Importer *self = user_data;

  switch (record->type)
    {
    case DH_PERF_SAMPLE:
      read_sample (self, record);
      break;
    case DH_PERF_MMAP:
    case DH_PERF_MMAP2:
      read_mmap (self, record);
      break;
    case DH_PERF_COMM:
      read_comm (self, record);
      break;
    case DH_PERF_FORK:
      read_fork (self, record);
      break;
    case DH_PERF_LOST:
      dh_reader_skip (&record->body, 8);
      self->n_lost_records += dh_reader_u64 (&record->body);
      break;
    case DH_PERF_LOST_SAMPLES:
      self->n_lost_samples += dh_reader_u64 (&record->body);
      break;
    case DH_PERF_THROTTLE:
      dh_builder_count_loss (
          self->import->builder, "throttled", 1,
          "times the kernel paused sampling because it took too long; record at a lower rate.");
      break;
    case DH_PERF_AUXTRACE:
      dh_builder_count_loss (self->import->builder, "hardwareTrace", 1,
                             "blocks of a hardware trace were not decoded; turn them into samples with "
                             "`perf inject --itrace`.");
      break;
    default:
      break;
    }
}

/* The file */

static void
set_info (Importer *self, const char *key, const char *value)
{
  if (value != NULL)
    dh_builder_set_info (self->import->builder, key, value);
}

static void
finish (Importer *self, guint64 bytes_lost)
{
  DhBuilder *builder = self->import->builder;

  dh_native_frames_name (self->stacks.frames);
  dh_perf_kernel_finish (self->stacks.kernel,
                         self->kernel_build_id
                             ?: g_hash_table_lookup (self->header.build_ids, DH_PERF_KERNEL_PATH),
                         is_this_host (self), self->import->dependencies);
  dh_native_frames_finish (self->stacks.frames);
  dh_native_frames_list_files (self->stacks.frames, self->import->dependencies);
  dh_free_later (self->import, g_steal_pointer (&self->stacks.frames),
                 (GDestroyNotify) dh_native_frames_free);
  dh_builder_count_samples (builder, self->n_samples);

  /* Newer versions of perf report one loss in both ways. */
  dh_builder_count_loss (
      builder, "lostSamples", MAX (self->n_lost_records, self->n_lost_samples),
      "samples were lost while perf recorded; lower its rate, or enlarge its buffer with -m.");
  dh_builder_count_loss (builder, "damagedSamples", self->n_damaged,
                         "samples are damaged or of no known event, and were left out.");
  dh_builder_count_loss (builder, "truncated", bytes_lost,
                         "bytes at the end are missing or damaged; what came before was read.");
  set_info (self, "host", self->header.host);
  set_info (self, "os", self->header.os_release);
  set_info (self, "commandLine", self->header.command_line);
}

static Importer *
importer_new (DhImport *import)
{
  g_autofree char *folder = g_path_get_dirname (import->path);
  Importer *self = g_new0 (Importer, 1);
  struct stat status;

  self->import = import;
  dh_perf_header_init (&self->header);
  self->stacks.builder = import->builder;
  self->stacks.header = &self->header;
  self->stacks.frames = dh_native_frames_new (import->builder, FALSE);
  self->stacks.kernel = dh_perf_kernel_new (import->builder);
  self->jit = dh_perf_jit_new (import, self->stacks.frames);
  self->written_at_s = stat (import->path, &status) == 0 ? status.st_mtime + 1 : 0;
  self->tasks = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) task_free);
  self->counters = g_hash_table_new (NULL, NULL);
  self->metrics = g_ptr_array_new ();
  self->default_event = G_MAXUINT;
  dh_native_frames_set_perf_map_folder (self->stacks.frames, folder);
  return self;
}

static void
importer_free (Importer *self)
{
  g_clear_pointer (&self->stacks.frames, dh_native_frames_free);
  dh_perf_kernel_free (self->stacks.kernel);
  dh_perf_jit_free (self->jit);
  dh_perf_header_clear (&self->header);
  g_hash_table_unref (self->tasks);
  g_hash_table_unref (self->counters);
  g_ptr_array_unref (self->metrics);
  g_free (self->kernel_build_id);
  g_free (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Importer, importer_free)

static gboolean
load_perf_data (DhImport *import, GError **error)
{
  g_autoptr (Importer) self = importer_new (import);
  guint64 bytes_lost;

  if (!dh_perf_stream_read (import, &self->header, read_record, self, &bytes_lost, error))
    return FALSE;
  if (self->header.events->len == 0)
    return dh_fail (error, DH_ERROR_BAD_FILE, "This perf.data file describes no event; record again");
  finish (self, bytes_lost);
  return TRUE;
}

const DhFormat dh_format_perf_data = { "perf-data", "perf.data", dh_perf_stream_sniff, load_perf_data };
