/* The recorder's side of heap snapshots, counts and dumps. They can be asked of any .NET recording. The
 * `memory` tool also takes snapshots by itself: at an interval if one is set, and at the end if none was
 * taken. */

#include <glib/gstdio.h>
#include <math.h>

#include "base/dh-error.h"
#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/linux/dh-dotnet-process.h"
#include "diaghost/collect/linux/dh-heap-capture.h"
#include "diaghost/heap/dh-heap-folder.h"
#include "diaghost/heap/dh-heap-names.h"
#include "diaghost/model/dh-builder.h"

/* The runtime takes only as much of the buffer as the snapshot needs: about 45 bytes an object. */
#define DEFAULT_BUFFER_MB 1024
#define DEFAULT_MAX_BUFFER_MB 16384

typedef struct
{
  DhRecording *recording;
  int pid; /* whose heap the session has, or 0 */
  gboolean is_automatic;
  gint64 interval_ns; /* or 0 */
  gint64 next_ns;
  guint n_snapshots;
  guint n_jobs;
  guint n_running;
} Instrument;

typedef enum
{
  JOB_SNAPSHOT,
  JOB_CENSUS,
  JOB_DUMP,
} JobKind;

/* One capture. It blocks on a thread of its own, and is added to the session on the main thread. */
typedef struct
{
  Instrument *instrument;
  JobKind kind;
  DhHeapCapture capture;
  char *part_path;
  gint64 time_ns;
  gboolean is_awaited;
  gboolean is_done;
  GVariant *result;
  GError *error;
} Job;

static const DhColumn columns[] = {
  { "snapshot", "Snapshot", NULL, DH_COLUMN_TEXT },
  { "timeMs", "Time", "milliseconds", DH_COLUMN_TIME },
  { "objects", "Objects", "count", DH_COLUMN_NUMBER },
  { "bytes", "Size", "bytes", DH_COLUMN_NUMBER },
  { "pauseMs", "Pause", "milliseconds", DH_COLUMN_NUMBER },
};
static const DhTableSpec snapshots = { DH_HEAP_SNAPSHOTS_TABLE, "Heap snapshots", columns,
                                       G_N_ELEMENTS (columns) };

static void
free_job (Job *job)
{
  dh_heap_capture_clear (&job->capture);
  g_free (job->part_path);
  g_free (job);
}

static void
run_job (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  /* Two at once would each see the other's collection. */
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  Job *job = data;

  if (job->kind == JOB_DUMP)
    dh_heap_capture_dump (&job->capture, &job->error);
  else
    dh_heap_capture_snapshot (&job->capture, &job->error);
  g_task_return_boolean (task, TRUE);
}

static int
compare_counts (gconstpointer a, gconstpointer b)
{
  const DhHeapType *x = a, *y = b;

  return (x->count < y->count) - (x->count > y->count);
}

static GVariant *
list_types (DhHeapGraph *census)
{
  GVariantBuilder rows;

  g_array_sort (census->types, compare_counts);
  g_variant_builder_init (&rows, G_VARIANT_TYPE ("a" DH_HEAP_CENSUS_ROW));
  for (guint32 i = 0; i < census->types->len; i++)
    {
      const DhHeapType *type = dh_heap_graph_type (census, i);

      if (dh_heap_type_has_objects (type))
        g_variant_builder_add (&rows, DH_HEAP_CENSUS_ROW, type->runtime_id, type->name, type->module,
                               type->count, type->bytes);
    }
  return g_variant_builder_end (&rows);
}

/* The file gets its name only when it is whole, so that a reader never sees part of a heap. */
static gboolean
keep_file (Job *job, double objects, double bytes, GVariantDict *result, GError **error)
{
  Instrument *self = job->instrument;
  const char *folder = dh_recording_get_folder (self->recording);
  gboolean is_dump = job->kind == JOB_DUMP;
  g_autofree char *id = is_dump ? g_strdup (DH_HEAP_DUMP_ID) : g_strdup_printf ("%u", self->n_snapshots + 1);
  g_autofree char *path = is_dump ? g_build_filename (folder, DH_HEAP_DUMP_FILE, NULL)
                                  : dh_heap_folder_snapshot_path (folder, self->n_snapshots + 1);
  g_autofree char *names_path = dh_heap_names_path (path);

  if ((!is_dump && !g_key_file_save_to_file (job->capture.names, names_path, error)) ||
      (g_rename (job->part_path, path) != 0 && !dh_fail_errno (error, "save %s", path)))
    {
      g_unlink (job->part_path);
      return FALSE;
    }
  self->n_snapshots += !is_dump;
  self->pid = job->capture.pid;

  dh_table_append (dh_builder_table (dh_recording_get_builder (self->recording), &snapshots),
                   (DhCell[]){ { .text = id },
                               { .time_ns = job->time_ns },
                               { .number = objects },
                               { .number = bytes },
                               { .number = is_dump ? NAN : job->capture.pause_ns / 1e6 } });
  g_variant_dict_insert (result, "snapshot", "s", id);
  g_variant_dict_insert_value (result, "path", g_variant_new_take_string (g_utf8_make_valid (path, -1)));
  return TRUE;
}

static GVariant *
complete_job (Job *job, GError **error)
{
  g_auto (GVariantDict) result = G_VARIANT_DICT_INIT (NULL);
  guint64 objects, bytes;

  if (job->kind == JOB_DUMP)
    return keep_file (job, NAN, NAN, &result, error) ? g_variant_dict_end (&result) : NULL;

  dh_heap_graph_get_totals (job->capture.census, &objects, &bytes);
  g_variant_dict_insert (&result, "objects", "x", (gint64) objects);
  g_variant_dict_insert (&result, "bytes", "x", (gint64) bytes);
  g_variant_dict_insert (&result, "pauseMs", "d", job->capture.pause_ns / 1e6);
  g_variant_dict_insert (&result, "attempts", "x", (gint64) job->capture.n_attempts);
  if (job->kind == JOB_CENSUS)
    g_variant_dict_insert_value (&result, "types", list_types (job->capture.census));
  else if (!keep_file (job, objects, bytes, &result, error))
    return NULL;
  return g_variant_dict_end (&result);
}

static void
on_job_done (GObject *source, GAsyncResult *task, gpointer data)
{
  Job *job = data;

  job->is_done = TRUE;
  job->instrument->n_running--;
  if (job->error == NULL)
    job->result = complete_job (job, &job->error);
  if (job->is_awaited)
    return;

  if (job->error != NULL)
    dh_builder_diagnose (dh_recording_get_builder (job->instrument->recording), "heapSnapshotFailed", NULL,
                         "%s", job->error->message);
  g_clear_error (&job->error);
  g_clear_pointer (&job->result, g_variant_unref);
  free_job (job);
}

static guint
get_megabytes (Instrument *self, GVariant *params, const char *name, guint fallback)
{
  gint64 value = dh_recording_get_option_number (self->recording, name, fallback);

  if (params != NULL)
    g_variant_lookup (params, name, "x", &value);
  return CLAMP (value, 1, 1 << 20);
}

/* Snapshots are compared by the runtime's ids, so a session stays with the process that it took first. */
static GArray *
list_candidates (Instrument *self)
{
  GArray *pids =
      self->pid != 0 ? g_array_new (FALSE, FALSE, sizeof (int)) : dh_recording_dup_pids (self->recording);
  int first = self->pid != 0 ? self->pid : dh_recording_get_pid (self->recording);

  return g_array_prepend_val (pids, first);
}

static Job *
start_job (Instrument *self, JobKind kind, GVariant *params, gboolean is_awaited)
{
  Job *job = g_new0 (Job, 1);
  g_autoptr (GTask) task = g_task_new (NULL, NULL, on_job_done, job);

  *job =
      (Job){ self, kind, .time_ns = dh_recording_get_elapsed_ns (self->recording), .is_awaited = is_awaited };
  if (kind != JOB_CENSUS)
    job->part_path =
        g_strdup_printf ("%s/.capture-%u", dh_recording_get_folder (self->recording), self->n_jobs++);
  job->capture.pids = list_candidates (self);
  job->capture.path = job->part_path;
  job->capture.max_buffer_mb = get_megabytes (self, params, "maxBufferMb", DEFAULT_MAX_BUFFER_MB);
  job->capture.buffer_mb =
      MIN (get_megabytes (self, params, "bufferMb", DEFAULT_BUFFER_MB), job->capture.max_buffer_mb);

  self->n_running++;
  g_task_set_task_data (task, job, NULL);
  g_task_run_in_thread (task, run_job);
  return job;
}

static gboolean
is_dotnet (DhRecording *recording)
{
  return g_str_equal (dh_recording_get_runtime (recording), "dotnet");
}

static gboolean
has_dotnet_process (Instrument *self)
{
  g_autoptr (GArray) pids = list_candidates (self);
  gboolean found = is_dotnet (self->recording);

  for (guint i = 0; i < pids->len && !found; i++)
    found = dh_dotnet_process_detect (g_array_index (pids, int, i));
  return found;
}

static GVariant *
run_command (Instrument *self, JobKind kind, GVariant *params, GError **error)
{
  GVariant *result;
  Job *job;

  if (!has_dotnet_process (self))
    {
      dh_fail (error, DH_ERROR_UNSUPPORTED_TOOL,
               "Heap snapshots and dumps of the memory tool need a .NET program; for a native one, record "
               "allocations and look at liveBytes");
      return NULL;
    }

  job = start_job (self, kind, params, TRUE);
  while (!job->is_done)
    g_main_context_iteration (NULL, TRUE);
  if ((result = job->result) == NULL)
    g_propagate_error (error, job->error);
  free_job (job);
  return result;
}

static GVariant *
take_snapshot (gpointer self, GVariant *params, GError **error)
{
  return run_command (self, JOB_SNAPSHOT, params, error);
}

static GVariant *
take_census (gpointer self, GVariant *params, GError **error)
{
  return run_command (self, JOB_CENSUS, params, error);
}

static GVariant *
take_dump (gpointer self, GVariant *params, GError **error)
{
  return run_command (self, JOB_DUMP, params, error);
}

static gpointer
create (DhRecording *recording, GError **error)
{
  Instrument *self = g_new0 (Instrument, 1);
  double interval_ms = dh_recording_get_option_number (recording, "snapshotEveryMs", 0);

  self->recording = recording;
  self->is_automatic = is_dotnet (recording) && (dh_recording_get_tools (recording) & DH_TOOL_MEMORY) != 0;
  if (self->is_automatic)
    {
      dh_recording_serve (recording, DH_TOOL_MEMORY);
      self->next_ns = self->interval_ns = CLAMP (interval_ms, 0, 1e12) * 1e6;
    }
  return self;
}

/* The interval counts from the end of a snapshot, so that the program always gets time to run. */
static void
tick (gpointer data)
{
  Instrument *self = data;
  gint64 now_ns = dh_recording_get_elapsed_ns (self->recording);

  if (self->n_running > 0)
    self->next_ns = now_ns + self->interval_ns;
  else if (self->interval_ns > 0 && now_ns >= self->next_ns &&
           dh_recording_is_program_alive (self->recording))
    {
      self->next_ns = now_ns + self->interval_ns;
      start_job (self, JOB_SNAPSHOT, NULL, FALSE);
    }
}

static void
wait_for_jobs (Instrument *self)
{
  while (self->n_running > 0)
    g_main_context_iteration (NULL, TRUE);
}

static void
stop (gpointer data)
{
  Instrument *self = data;

  self->interval_ns = 0;
  wait_for_jobs (self);
  if (self->is_automatic && self->pid == 0 &&
      dh_recording_get_option_boolean (self->recording, "snapshotAtEnd", TRUE) &&
      dh_recording_is_program_alive (self->recording))
    start_job (self, JOB_SNAPSHOT, NULL, FALSE);
  wait_for_jobs (self);
}

static const DhInstrumentCommand commands[] = {
  { DH_HEAP_COMMAND_SNAPSHOT, take_snapshot },
  { DH_HEAP_COMMAND_CENSUS, take_census },
  { DH_HEAP_COMMAND_DUMP, take_dump },
  { NULL },
};

const DhInstrument dh_instrument_heap = {
  .name = "heap",
  .create = create,
  .tick = tick,
  .stop = stop,
  .free = g_free,
  .commands = commands,
};
