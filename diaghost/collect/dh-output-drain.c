#include "diaghost/collect/dh-output-drain.h"

#include <fcntl.h>
#include <gio/gio.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CHUNK_BYTES 65536
#define N_STREAMS 2
#define GATHER_US 2000 /* a program that writes a line at a time should not cost a message for each */

typedef struct
{
  int fd;
  char buffer[CHUNK_BYTES];
  gsize n_held; /* the start of a character whose end has not come yet */
} Stream;

struct _DhOutputDrain
{
  Stream streams[N_STREAMS];
  int write_fds[N_STREAMS];
  DhOutputFunc func;
  gpointer user_data;
  GCancellable *stop;
  GThread *thread;
};

static gsize
count_unfinished_bytes (const char *text, gsize length)
{
  for (gsize n = 1; n <= MIN (length, 3); n++)
    if ((text[length - n] & 0xc0) == 0xc0)
      return g_utf8_get_char_validated (text + length - n, n) == (gunichar) -2 ? n : 0;
  return 0;
}

static void
pass_on (DhOutputDrain *self, guint index, gsize length, gsize n_held)
{
  Stream *stream = &self->streams[index];
  g_autofree char *text = g_utf8_make_valid (stream->buffer, length - n_held);

  if (*text != '\0')
    self->func (index == 0 ? "stdout" : "stderr", text, self->user_data);
  memmove (stream->buffer, stream->buffer + length - n_held, n_held);
  stream->n_held = n_held;
}

static gssize
read_chunk (DhOutputDrain *self, guint index)
{
  Stream *stream = &self->streams[index];
  gssize n_read = read (stream->fd, stream->buffer + stream->n_held, CHUNK_BYTES - stream->n_held);

  if (n_read > 0)
    pass_on (self, index, stream->n_held + n_read,
             count_unfinished_bytes (stream->buffer, stream->n_held + n_read));
  return n_read;
}

static void
read_rest (DhOutputDrain *self, guint index)
{
  int n_left = 0;
  gssize n_read;

  ioctl (self->streams[index].fd, FIONREAD, &n_left);
  while (n_left > 0 && (n_read = read_chunk (self, index)) > 0)
    n_left -= n_read;
  pass_on (self, index, self->streams[index].n_held, 0);
}

/* We keep the write ends open ourselves, so the pipes never end and only `stop` ends the loop. */
static gpointer
run (gpointer user_data)
{
  DhOutputDrain *self = user_data;
  GPollFD fds[N_STREAMS + 1] = { { self->streams[0].fd, G_IO_IN, 0 }, { self->streams[1].fd, G_IO_IN, 0 } };

  g_cancellable_make_pollfd (self->stop, &fds[N_STREAMS]);
  while (!g_cancellable_is_cancelled (self->stop))
    {
      gssize n_read = 0;

      if (g_poll (fds, G_N_ELEMENTS (fds), -1) <= 0)
        continue;
      for (guint i = 0; i < N_STREAMS; i++)
        n_read += fds[i].revents != 0 ? read_chunk (self, i) : 0;
      if (n_read < CHUNK_BYTES / 64)
        g_usleep (GATHER_US);
    }
  g_cancellable_release_fd (self->stop);

  for (guint i = 0; i < N_STREAMS; i++)
    read_rest (self, i);
  return NULL;
}

DhOutputDrain *
dh_output_drain_new (DhOutputFunc func, gpointer user_data, GError **error)
{
  int pipes[N_STREAMS][2];
  DhOutputDrain *self;

  if (!g_unix_open_pipe (pipes[0], FD_CLOEXEC, error) || !g_unix_open_pipe (pipes[1], FD_CLOEXEC, error))
    return NULL;

  self = g_new0 (DhOutputDrain, 1);
  for (guint i = 0; i < N_STREAMS; i++)
    {
      self->streams[i].fd = pipes[i][0];
      self->write_fds[i] = pipes[i][1];
    }
  self->func = func;
  self->user_data = user_data;
  self->stop = g_cancellable_new ();
  return self;
}

void
dh_output_drain_start (DhOutputDrain *self)
{
  self->thread = g_thread_new ("output", run, self);
}

const int *
dh_output_drain_get_fds (DhOutputDrain *self)
{
  return self->write_fds;
}

void
dh_output_drain_free (DhOutputDrain *self)
{
  g_cancellable_cancel (self->stop);
  g_clear_pointer (&self->thread, g_thread_join);
  for (guint i = 0; i < N_STREAMS; i++)
    {
      close (self->streams[i].fd);
      close (self->write_fds[i]);
    }
  g_object_unref (self->stop);
  g_free (self);
}
