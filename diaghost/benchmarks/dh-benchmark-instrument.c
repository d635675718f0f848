/* Keeps a recording paused except while a benchmark's measured iterations run. The runner appends a 64-bit
 * time to a file at each start, and its negative at each stop. Samples wait until that file has been read up
 * to their time, so the cut is exact however late the recorder gets to it. */

#include <fcntl.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "diaghost/benchmarks/dh-benchmark-runner.h"
#include "diaghost/collect/dh-recording.h"

/* From the runner's reading the clock to its write. */
#define WRITE_DELAY_NS 5000000

typedef struct
{
  DhRecording *recording;
  int fd;
  off_t n_read;
} Gate;

static gpointer
create (DhRecording *recording, GError **error)
{
  if (!dh_recording_is_launch (recording) ||
      !dh_recording_get_option_boolean (recording, DH_BENCHMARK_GATE_OPTION, FALSE))
    return NULL;
  return g_memdup2 (&(Gate){ recording, -1, 0 }, sizeof (Gate));
}

static gboolean
prepare (gpointer data, DhLaunch *launch, GError **error)
{
  Gate *self = data;
  g_autofree char *path = g_build_filename (dh_recording_get_scratch_dir (self->recording), "gate", NULL);

  launch->envp = g_environ_setenv (launch->envp, DH_BENCHMARK_GATE_VARIABLE, path, TRUE);
  self->fd = open (path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
  return self->fd >= 0 || dh_fail_errno (error, "create %s", path);
}

static gint64
read_marks (gpointer data)
{
  Gate *self = data;
  gint64 now_ns = g_get_monotonic_time () * 1000, mark;

  for (; pread (self->fd, &mark, sizeof mark, self->n_read) == sizeof mark; self->n_read += sizeof mark)
    dh_recording_set_paused (self->recording, mark < 0, mark < 0 ? -(mark + 1) : mark);
  return now_ns - WRITE_DELAY_NS;
}

static void
stop (gpointer self)
{
  read_marks (self);
}

static void
free_gate (gpointer data)
{
  Gate *self = data;

  if (self->fd >= 0)
    close (self->fd);
  g_free (self);
}

const DhInstrument dh_instrument_benchmark = {
  .name = "benchmark",
  .create = create,
  .prepare = prepare,
  .get_settled_ns = read_marks,
  .stop = stop,
  .free = free_gate,
};
