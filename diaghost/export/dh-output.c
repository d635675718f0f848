#include "diaghost/export/dh-output.h"

#include <fcntl.h>
#include <gio/gunixoutputstream.h>
#include <glib/gstdio.h>

#include "base/dh-error.h"

#define BUFFER_SIZE (256 * 1024)
#define GZIP_LEVEL 4

struct _DhOutput
{
  char *path;
  char *temporary; /* NULL for a pipe or a device, which must not be replaced */
  int fd;
  GOutputStream *stream;
  GString *buffer;
  GCancellable *cancellable;
  GError *failure;
};

static void
open_destination (DhOutput *self)
{
  GStatBuf old;
  gboolean exists = g_stat (self->path, &old) == 0;
  g_autofree char *folder = NULL;

  if (exists && (!S_ISREG (old.st_mode) || g_str_equal (self->path, "/dev/stdout")))
    {
      self->fd = g_open (self->path, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
      return;
    }
  if (exists)
    {
      /* A link stays a link. */
      g_autofree char *given = self->path;

      self->path = realpath (given, NULL) ?: g_strdup (given);
    }
  folder = g_path_get_dirname (self->path);
  self->temporary = g_build_filename (folder, ".diaghost-export-XXXXXX", NULL);
  self->fd = g_mkstemp_full (self->temporary, O_WRONLY | O_CLOEXEC, exists ? old.st_mode & 0777 : 0666);
}

DhOutput *
dh_output_open (const char *path, gboolean gzip, GCancellable *cancellable, GError **error)
{
  g_autoptr (DhOutput) self = g_new0 (DhOutput, 1);

  self->path = g_strdup (path);
  self->buffer = g_string_new (NULL);
  self->cancellable = cancellable;
  open_destination (self);
  if (self->fd < 0)
    {
      dh_fail (error, DH_ERROR_IO, "Cannot write %s (%s); name a file in a folder that you may write to.",
               path, g_strerror (errno));
      return NULL;
    }
  self->stream = g_unix_output_stream_new (self->fd, FALSE);
  if (gzip)
    {
      g_autoptr (GZlibCompressor) compressor =
          g_zlib_compressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP, GZIP_LEVEL);
      g_autoptr (GOutputStream) file = self->stream;

      self->stream = g_converter_output_stream_new (file, G_CONVERTER (compressor));
    }
  return g_steal_pointer (&self);
}

void
dh_output_free (DhOutput *self)
{
  g_clear_object (&self->stream);
  if (self->fd >= 0)
    close (self->fd);
  if (self->fd >= 0 && self->temporary != NULL)
    g_unlink (self->temporary);
  g_clear_error (&self->failure);
  g_string_free (self->buffer, TRUE);
  g_free (self->temporary);
  g_free (self->path);
  g_free (self);
}

static void
flush (DhOutput *self)
{
  if (self->failure == NULL && !g_cancellable_set_error_if_cancelled (self->cancellable, &self->failure))
    g_output_stream_write_all (self->stream, self->buffer->str, self->buffer->len, NULL, self->cancellable,
                               &self->failure);
  g_string_truncate (self->buffer, 0);
}

void
dh_output_write (DhOutput *self, gconstpointer data, gsize len)
{
  if (len > 0 && g_string_append_len (self->buffer, data, len)->len >= BUFFER_SIZE)
    flush (self);
}

void
dh_output_puts (DhOutput *self, const char *text)
{
  dh_output_write (self, text, strlen (text));
}

void
dh_output_drain (DhOutput *self, DhJson *json)
{
  g_autoptr (GBytes) text = dh_json_take (json);

  dh_output_write (self, g_bytes_get_data (text, NULL), g_bytes_get_size (text));
}

gboolean
dh_output_is_ok (const DhOutput *self)
{
  return self->failure == NULL;
}

gboolean
dh_output_commit (DhOutput *self, GError **error)
{
  flush (self);
  if (self->failure == NULL)
    g_output_stream_close (self->stream, self->cancellable, &self->failure);
  if (g_cancellable_set_error_if_cancelled (self->cancellable, error))
    return FALSE;
  if (self->failure != NULL)
    return dh_fail (error, DH_ERROR_IO, "Cannot write %s (%s); make room or choose another place.",
                    self->path, self->failure->message);
  if (self->temporary != NULL && (g_fsync (self->fd) != 0 || g_rename (self->temporary, self->path) != 0))
    return dh_fail_errno (error, "write %s", self->path);
  g_clear_pointer (&self->temporary, g_free);
  return TRUE;
}
