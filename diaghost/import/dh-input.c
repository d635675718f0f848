#include "diaghost/import/dh-input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/dh-mapped-file.h"
#include "base/dh-memory.h"
#include "diaghost/import/dh-unpack.h"

#define WINDOW_SIZE ((gsize) 256 << 10)
#define LINE_SEARCH_SIZE 1024
#define TAIL_SIZE 512
#define UTF8_MARK "\xef\xbb\xbf"

struct _DhInput
{
  int fd, source_fd; /* of the content, and of the file as it was named */
  guint64 start;     /* of the content in its file: after a byte order mark */
  guint64 size;
  guint64 offset;
  gboolean was_cut;
  DhProgress progress;
  DhMemoryGuard guard;

  /* The source as it was opened. */
  struct stat status;
  guint8 tail[TAIL_SIZE];

  guint8 *window;
  gsize window_capacity;
  guint64 window_offset;
  gsize window_len;
  GString *line;
  guint64 after_return; /* the offset that follows the CR which ended the last line, or 0 */
};

static gboolean
read_tail (const DhInput *self, guint8 *tail)
{
  gssize size = MIN (self->status.st_size, TAIL_SIZE);

  return pread (self->source_fd, tail, size, self->status.st_size - size) == size;
}

static gboolean
open_source (DhInput *self, const char *path, GError **error)
{
  /* A pipe without a writer would block here, where nothing can cancel it. */
  self->source_fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (self->source_fd < 0 || fstat (self->source_fd, &self->status) != 0)
    return dh_fail_errno (error, "open %s", path);
  if (!S_ISREG (self->status.st_mode) && !S_ISFIFO (self->status.st_mode))
    return dh_fail (error, DH_ERROR_BAD_FILE, "%s is not a file: give a trace file or a session folder",
                    path);
  read_tail (self, self->tail);
  return TRUE;
}

DhInput *
dh_input_open (const char *path, const DhProgress *progress, GError **error)
{
  g_autoptr (DhInput) self = g_new0 (DhInput, 1);
  DhUnpacked content = { .fd = -1 };
  char head[sizeof UTF8_MARK] = "";
  gboolean ok;

  if (progress != NULL)
    self->progress = *progress;
  self->guard = dh_memory_guard_start ();
  ok = open_source (self, path, error) && dh_unpack (self->source_fd, &self->progress, &content, error);
  self->fd = content.fd;
  if (!ok)
    return NULL;

  if (pread (self->fd, head, MIN (strlen (UTF8_MARK), content.size), 0) > 0 && g_str_equal (head, UTF8_MARK))
    self->start = strlen (UTF8_MARK);
  self->size = content.size - self->start;
  self->was_cut = content.was_cut;
  return g_steal_pointer (&self);
}

void
dh_input_free (DhInput *self)
{
  if (self->fd >= 0 && self->fd != self->source_fd)
    close (self->fd);
  if (self->source_fd >= 0)
    close (self->source_fd);
  g_free (self->window);
  if (self->line != NULL)
    g_string_free (self->line, TRUE);
  g_free (self);
}

guint64
dh_input_get_size (const DhInput *self)
{
  return self->size;
}

gboolean
dh_input_was_cut (const DhInput *self)
{
  return self->was_cut;
}

static gboolean
fail_changed (GError **error)
{
  return dh_fail (error, DH_ERROR_IO, "The file was written over while it was read: open it again");
}

gboolean
dh_input_check_unchanged (const DhInput *self, GError **error)
{
  guint8 tail[TAIL_SIZE] = { 0 };
  struct stat now;

  if (!S_ISREG (self->status.st_mode) || fstat (self->source_fd, &now) != 0 ||
      !dh_file_was_written (&self->status, &now))
    return TRUE;
  /* A profiler that is still running only adds to its file. */
  return (now.st_size > self->status.st_size && read_tail (self, tail) &&
          memcmp (tail, self->tail, sizeof tail) == 0) ||
         fail_changed (error);
}

guint64
dh_input_tell (const DhInput *self)
{
  return self->offset;
}

void
dh_input_seek (DhInput *self, guint64 offset)
{
  self->offset = MIN (offset, self->size);
}

static inline gsize
n_buffered (const DhInput *self)
{
  guint64 into = self->offset - self->window_offset;

  return into < self->window_len ? self->window_len - into : 0;
}

static gboolean
move_window (DhInput *self, gsize size, GError **error)
{
  gsize wanted = MIN (MAX (size, WINDOW_SIZE), self->size - self->offset);

  if (!dh_progress_step (&self->progress, "Reading", (double) self->offset / (double) self->size, error) ||
      !dh_memory_guard_step (&self->guard, error))
    return FALSE;
  if (wanted > self->window_capacity)
    {
      if (!dh_memory_check (wanted, error))
        return FALSE;
      g_free (self->window);
      self->window = g_malloc (wanted);
      self->window_capacity = wanted;
    }
  self->window_offset = self->offset;
  for (self->window_len = 0; self->window_len < wanted;)
    {
      gssize n_read = pread (self->fd, self->window + self->window_len, wanted - self->window_len,
                             self->start + self->offset + self->window_len);

      if (n_read == 0)
        return fail_changed (error);
      if (n_read < 0 && errno != EINTR)
        return dh_fail_errno (error, "read the file");
      self->window_len += MAX (n_read, 0);
    }
  return TRUE;
}

gboolean
dh_input_read (DhInput *self, guint64 size, DhReader *out_reader, GError **error)
{
  *out_reader = dh_reader_new ("", 0);
  if (size == 0)
    return TRUE;
  if (G_UNLIKELY (size > n_buffered (self)))
    {
      if (size > self->size - self->offset)
        return dh_fail (error, DH_ERROR_TRUNCATED,
                        "The file is cut short or damaged: %" G_GUINT64_FORMAT
                        " bytes are needed at offset %" G_GUINT64_FORMAT ", but %" G_GUINT64_FORMAT " remain",
                        size, self->offset, self->size - self->offset);
      if (size > DH_INPUT_MAX_READ)
        return dh_fail (error, DH_ERROR_TOO_LARGE, "A record in the file is larger than the limit of 1 GiB");
      if (!move_window (self, size, error))
        return FALSE;
    }
  *out_reader = dh_reader_new (self->window + (self->offset - self->window_offset), size);
  self->offset += size;
  return TRUE;
}

gboolean
dh_input_read_some (DhInput *self, DhReader *out_reader, GError **error)
{
  gsize size = n_buffered (self) > 0 ? n_buffered (self) : MIN (WINDOW_SIZE, self->size - self->offset);

  return dh_input_read (self, size, out_reader, error);
}

/* Adds to the line up to its end, if that is near. Looking no further keeps a file with one kind of line end
 * from being searched again and again for the other. */
static gboolean
extend_line (DhInput *self, gboolean *out_has_ended, GError **error)
{
  guint64 offset = self->offset;
  const guint8 *end;
  DhReader piece;
  gsize len;

  if (!dh_input_read_some (self, &piece, error))
    return FALSE;
  if (offset > 0 && offset == self->after_return && piece.data[0] == '\n')
    {
      self->offset = offset + 1;
      return TRUE;
    }

  len = MIN (piece.len, LINE_SEARCH_SIZE);
  end = memchr (piece.data, '\n', len);
  end = memchr (piece.data, '\r', end != NULL ? (gsize) (end - piece.data) : len) ?: end;
  *out_has_ended = end != NULL;
  len = end != NULL ? (gsize) (end - piece.data) : len;
  self->offset = offset + len + *out_has_ended;
  self->after_return = end != NULL && *end == '\r' ? self->offset : 0;
  if (self->line->len + len > DH_INPUT_MAX_LINE)
    return dh_fail (error, DH_ERROR_TOO_LARGE,
                    "A line is longer than the limit of %zu MiB: check that the file is a profile",
                    DH_INPUT_MAX_LINE >> 20);
  g_string_append_len (self->line, (const char *) piece.data, len);
  return TRUE;
}

char *
dh_input_read_line (DhInput *self, GError **error)
{
  gboolean has_ended = FALSE;

  self->line = self->line != NULL ? g_string_truncate (self->line, 0) : g_string_new (NULL);
  while (!has_ended && self->offset < self->size)
    if (!extend_line (self, &has_ended, error))
      return NULL;
  return has_ended || self->line->len > 0 ? self->line->str : NULL;
}
