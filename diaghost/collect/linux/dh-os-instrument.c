/* What the operating system counts for any program, with its descendants, as series: `counters`, and the
 * bytes and operations of `fileIo`. */

#include "diaghost/collect/dh-recording.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/model/dh-builder.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/dh-keyed-text.h"

#define MIN_INTERVAL_NS 20000000 /* a share of a shorter time is mostly noise */

typedef enum
{
  CPU,
  MEMORY,
  THREADS,
  FIRST_IO,
  N_COUNTS = FIRST_IO + 6,
} Count;

static const struct
{
  DhSeriesInfo info;
  const char *io_key;
} counts[N_COUNTS] = {
  [CPU] = { { "os/cpu", "cpu", "percent", "OS" } },
  [MEMORY] = { { "os/memory", "memory", "bytes", "OS" } },
  [THREADS] = { { "os/threads", "threads", "count", "OS" } },
  { { "os/readBytes", "read-bytes", "bytes", "OS", NULL, "counter" }, "rchar:" },
  { { "os/writtenBytes", "written-bytes", "bytes", "OS", NULL, "counter" }, "wchar:" },
  { { "os/reads", "reads", "count", "OS", NULL, "counter" }, "syscr:" },
  { { "os/writes", "writes", "count", "OS", NULL, "counter" }, "syscw:" },
  { { "os/diskReadBytes", "disk-read-bytes", "bytes", "OS", NULL, "counter" }, "read_bytes:" },
  { { "os/diskWrittenBytes", "disk-written-bytes", "bytes", "OS", NULL, "counter" }, "write_bytes:" },
};

typedef struct
{
  DhRecording *recording;
  gboolean has_counters, has_stopped;
  int io_fd; /* the program's; once it has ended, the file can be read but no longer opened */
  gint64 totals[N_COUNTS];
  gint64 read_ns, cpu_read_ns;
} OsInstrument;

static gpointer
os_create (DhRecording *recording, GError **error)
{
  DhTools tools = dh_recording_get_tools (recording) & (DH_TOOL_COUNTERS | DH_TOOL_FILE_IO);
  OsInstrument *self;

  if (tools == 0)
    return NULL;

  dh_recording_serve (recording, tools);
  self = g_new0 (OsInstrument, 1);
  self->recording = recording;
  self->has_counters = (tools & DH_TOOL_COUNTERS) != 0;
  self->io_fd = -1;
  return self;
}

static char *
read_io (OsInstrument *self, int pid)
{
  char text[512];
  gssize length;

  if (pid != dh_recording_get_pid (self->recording))
    return dh_proc_read (pid, "io");
  length = pread (self->io_fd, text, sizeof text, 0);
  return length > 0 ? g_strndup (text, length) : NULL;
}

/* A parent's counts include those of the children that it has reaped, so the sums go on growing. */
static void
read_counts (OsInstrument *self, gint64 *values)
{
  g_autoptr (GArray) pids = dh_recording_dup_pids (self->recording);

  for (guint i = 0; i < pids->len; i++)
    {
      int pid = g_array_index (pids, int, i);
      g_autofree char *io = read_io (self, pid);
      gint64 cpu_ns = dh_proc_read_family_cpu_ns (pid);
      DhProcStat stat;

      values[CPU] += MAX (cpu_ns, 0);
      if (dh_proc_read_thread_stat (pid, dh_proc_find_living_thread (pid), &stat) &&
          !dh_proc_stat_is_dead (&stat))
        {
          values[MEMORY] += stat.resident_bytes;
          values[THREADS] += stat.n_threads;
        }
      for (Count count = FIRST_IO; count < N_COUNTS && io != NULL; count++)
        values[count] += dh_find_keyed_number (io, counts[count].io_key);
    }
}

static void
add_value (OsInstrument *self, Count count, double value)
{
  DhBuilder *builder = dh_recording_get_builder (self->recording);

  dh_builder_add_value (builder, dh_builder_series (builder, &counts[count].info), self->read_ns, value);
}

static gint64
take_change (OsInstrument *self, Count count, const gint64 *values)
{
  gint64 change = MAX (values[count] - self->totals[count], 0);

  self->totals[count] += change;
  return change;
}

static gboolean
os_start (gpointer data, GError **error)
{
  OsInstrument *self = data;
  g_autofree char *path = g_strdup_printf ("/proc/%d/io", dh_recording_get_pid (self->recording));

  if ((self->io_fd = open (path, O_RDONLY | O_CLOEXEC)) < 0)
    dh_builder_diagnose (
        dh_recording_get_builder (self->recording), "noIoCounters", NULL,
        "The I/O counters are missing because %s cannot be read: record as the program's user", path);
  read_counts (self, self->totals);
  self->cpu_read_ns = dh_recording_get_elapsed_ns (self->recording);
  return TRUE;
}

static void
os_tick (gpointer data)
{
  OsInstrument *self = data;
  gint64 values[N_COUNTS] = { 0 };

  if (self->has_stopped)
    return;

  read_counts (self, values);
  self->read_ns = dh_recording_get_elapsed_ns (self->recording);
  if (self->has_counters && self->read_ns - self->cpu_read_ns >= MIN_INTERVAL_NS)
    {
      add_value (self, CPU, 100.0 * take_change (self, CPU, values) / (self->read_ns - self->cpu_read_ns));
      self->cpu_read_ns = self->read_ns;
    }
  for (Count count = MEMORY; count <= THREADS && self->has_counters && values[THREADS] > 0; count++)
    add_value (self, count, values[count]);
  for (Count count = FIRST_IO; count < N_COUNTS && self->io_fd >= 0; count++)
    add_value (self, count, take_change (self, count, values));
}

static void
os_stop (gpointer data)
{
  OsInstrument *self = data;

  os_tick (self);
  self->has_stopped = TRUE;
}

static void
os_free (gpointer data)
{
  OsInstrument *self = data;

  if (self->io_fd >= 0)
    close (self->io_fd);
  g_free (self);
}

const DhInstrument dh_instrument_os = {
  .name = "os",
  .create = os_create,
  .start = os_start,
  .tick = os_tick,
  .stop = os_stop,
  .free = os_free,
};
