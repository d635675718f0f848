#include "diaghost/import/dh-input.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <glib/gstdio.h>
#include <unistd.h>

#define WINDOW_SIZE ((gsize) 256 * 1024)
#define MAX_SPOOLED_GIB ((guint64) 16)
#define MAX_RATIO 200
#define MAX_LAYERS 3

struct _DhInput
{
  int fd; /* -1 over bytes in memory */
  GBytes *bytes;
  guint64 start; /* of the content in the file: after a byte order mark */
  guint64 size;
  guint64 max_size; /* once unpacked */
  guint64 offset;
  gboolean was_cut;
  DhProgress progress;

  guint8 *window;
  gsize window_capacity;
  guint64 window_offset;
  gsize window_len;
  GString *line;
};

static gboolean
write_all (int fd, const guint8 *data, gsize size)
{
  for (gssize n; size > 0; data += n, size -= n)
    if ((n = write (fd, data, size)) < 0)
      return FALSE;
  return TRUE;
}

/* Converts what has been read, and leaves in `pending` the start of a character or block that needs more. */
static gboolean
convert (DhInput *self, GConverter *converter, GByteArray *pending, gboolean *out_is_whole, GError **error)
{
  g_autofree guint8 *out = g_malloc (WINDOW_SIZE);
  g_autoptr (GError) failure = NULL;
  gsize n_read = pending->len, n_written = pending->len;

  /* A decompressor may hold more output after its last input. */
  do
    {
      GConverterResult result = G_CONVERTER_CONVERTED;

      if (converter != NULL)
        result = g_converter_convert (converter, pending->data, pending->len, out, WINDOW_SIZE,
                                      G_CONVERTER_NO_FLAGS, &n_read, &n_written, &failure);
      if (result == G_CONVERTER_ERROR)
        return g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT) ||
               dh_fail (error, DH_ERROR_BAD_FILE, "The file cannot be unpacked: %s", failure->message);
      self->size += n_written;
      if (self->size > self->max_size)
        return dh_fail (error, DH_ERROR_TOO_LARGE,
                        "The file unpacks to more than the limit of %" G_GUINT64_FORMAT
                        " GiB: unpack it first",
                        self->max_size >> 30);
      if (!write_all (self->fd, converter != NULL ? out : pending->data, n_written))
        return dh_fail_errno (error, "unpack the file into %s", g_get_tmp_dir ());
      g_byte_array_remove_range (pending, 0, n_read);

      /* A gzip file may be several, end to end, as `gzip >>` makes it. */
      *out_is_whole = result == G_CONVERTER_FINISHED || !G_IS_ZLIB_DECOMPRESSOR (converter);
      if (result == G_CONVERTER_FINISHED)
        g_converter_reset (converter);
    }
  while (converter != NULL && (pending->len > 0 || !*out_is_whole));
  return TRUE;
}

/* Replaces the file by a nameless temporary one with its converted content, so that any input can seek. */
static gboolean
spool (DhInput *self, GConverter *converter, GError **error)
{
  g_autoptr (GInputStream) raw = g_unix_input_stream_new (self->fd, TRUE);
  g_autoptr (GByteArray) pending = g_byte_array_new ();
  g_autofree char *name = NULL;
  gboolean is_whole = TRUE;

  lseek (self->fd, self->start, SEEK_SET);
  self->start = self->size = 0;
  self->fd = g_file_open_tmp ("diaghost-XXXXXX", &name, error);
  if (self->fd < 0)
    return FALSE;
  fcntl (self->fd, F_SETFD, FD_CLOEXEC);
  g_unlink (name);

  for (;;)
    {
      g_autoptr (GBytes) piece =
          g_input_stream_read_bytes (raw, WINDOW_SIZE / 4, self->progress.cancellable, error);

      if (piece == NULL || !dh_progress_step (&self->progress, "Unpacking", -1, error))
        return FALSE;
      if (g_bytes_get_size (piece) == 0)
        break;
      g_byte_array_append (pending, g_bytes_get_data (piece, NULL), g_bytes_get_size (piece));
      if (!convert (self, converter, pending, &is_whole, error))
        return FALSE;
    }
  /* Like any cut file, it opens as far as it goes. */
  self->was_cut |= !is_whole || pending->len > 0;
  return TRUE;
}

/* The converter for the file's outermost layer, if it has one. */
static GConverter *
peel (DhInput *self)
{
  guint8 head[3] = { 0 };

  if (pread (self->fd, head, sizeof head, 0) < 2)
    return NULL;
  if (memcmp (head, "\x1f\x8b\x08", 3) == 0)
    return G_CONVERTER (g_zlib_decompressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP));
  if (memcmp (head, "\xff\xfe", 2) == 0 || memcmp (head, "\xfe\xff", 2) == 0)
    return G_CONVERTER (g_charset_converter_new ("UTF-8", "UTF-16", NULL));
  if (memcmp (head, "\xef\xbb\xbf", 3) == 0)
    {
      self->start = 3;
      self->size -= 3;
    }
  return NULL;
}

DhInput *
dh_input_open (const char *path, const DhProgress *progress, GError **error)
{
  g_autoptr (DhInput) self = g_new0 (DhInput, 1);
  GStatBuf status;

  if (progress != NULL)
    self->progress = *progress;
  /* A pipe without a writer would block here, where nothing can cancel it. */
  self->fd = g_open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0);
  if (self->fd < 0 || fstat (self->fd, &status) != 0)
    {
      dh_fail_errno (error, "open %s", path);
      return NULL;
    }
  if (!S_ISREG (status.st_mode) && !S_ISFIFO (status.st_mode))
    {
      dh_fail (error, DH_ERROR_BAD_FILE, "%s is not a file: give a trace file or a session folder", path);
      return NULL;
    }
  self->size = status.st_size;
  /* No real trace packs this well, and so a small file cannot keep the disk busy for long. */
  self->max_size = S_ISFIFO (status.st_mode)
                       ? MAX_SPOOLED_GIB << 30
                       : CLAMP ((self->size * MAX_RATIO >> 30) + 1, 1, MAX_SPOOLED_GIB) << 30;
  if (S_ISFIFO (status.st_mode) && !spool (self, NULL, error))
    return NULL;

  for (guint layer = 0; layer < MAX_LAYERS; layer++)
    {
      g_autoptr (GConverter) converter = peel (self);

      if (converter == NULL)
        break;
      if (!spool (self, converter, error))
        return NULL;
    }
  return g_steal_pointer (&self);
}

DhInput *
dh_input_new_for_bytes (GBytes *bytes)
{
  DhInput *self = g_new0 (DhInput, 1);

  self->fd = -1;
  self->bytes = g_bytes_ref (bytes);
  self->window = (guint8 *) g_bytes_get_data (bytes, &self->window_len);
  self->size = self->window_len;
  return self;
}

void
dh_input_free (DhInput *self)
{
  if (self->fd >= 0)
    close (self->fd);
  if (self->bytes != NULL)
    g_bytes_unref (self->bytes);
  else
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

  if (!dh_progress_step (&self->progress, "Reading", (double) self->offset / (double) self->size, error))
    return FALSE;
  if (wanted > self->window_capacity)
    {
      g_free (self->window);
      self->window = g_malloc (self->window_capacity = wanted);
    }
  self->window_offset = self->offset;
  for (self->window_len = 0; self->window_len < wanted;)
    {
      gssize n_read = pread (self->fd, self->window + self->window_len, wanted - self->window_len,
                             self->start + self->offset + self->window_len);

      if (n_read == 0)
        return dh_fail (error, DH_ERROR_IO, "The file shrank while it was read: open it again");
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

char *
dh_input_read_line (DhInput *self, gsize *out_len, GError **error)
{
  const guint8 *newline = NULL;
  DhReader piece;

  if (self->offset == self->size)
    return NULL;
  self->line = self->line != NULL ? g_string_truncate (self->line, 0) : g_string_new (NULL);
  while (newline == NULL && self->offset < self->size)
    {
      if (!dh_input_read_some (self, &piece, error))
        return NULL;
      newline = memchr (piece.data, '\n', piece.len);
      if (newline != NULL)
        {
          self->offset -= piece.data + piece.len - (newline + 1);
          piece.len = newline - piece.data;
        }
      if (self->line->len + piece.len > DH_INPUT_MAX_READ)
        {
          dh_fail (error, DH_ERROR_TOO_LARGE, "A line in the file is longer than the limit of 1 GiB");
          return NULL;
        }
      g_string_append_len (self->line, (const char *) piece.data, piece.len);
    }
  if (self->line->len > 0 && self->line->str[self->line->len - 1] == '\r')
    g_string_truncate (self->line, self->line->len - 1);
  if (out_len != NULL)
    *out_len = self->line->len;
  return self->line->str;
}
