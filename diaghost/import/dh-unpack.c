#include "diaghost/import/dh-unpack.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <gio/gunixoutputstream.h>
#include <glib/gstdio.h>

#include "base/dh-error.h"

#define PIECE_SIZE ((gsize) 64 << 10)
#define OUTPUT_SIZE (4 * PIECE_SIZE)
#define MAX_LAYERS 3

/* No real trace packs as well as this, and so a small file cannot keep the disk busy for long. */
#define MAX_RATIO 400
#define ALWAYS_ALLOWED_SIZE ((guint64) 1 << 30)
#define MAX_SIZE ((guint64) 64 << 30)

/* One pass from a file to the next. */
typedef struct
{
  GConverter *converter; /* NULL for a plain copy */
  GOutputStream *output;
  GByteArray *pending; /* read, but only the start of a character or a block */
  guint64 size, max_size;
  gboolean is_whole;
} Pass;

static gboolean
put (Pass *self, const guint8 *data, gsize size, GError **error)
{
  g_autoptr (GError) failure = NULL;

  self->size += size;
  if (self->size > self->max_size)
    return dh_fail (error, DH_ERROR_TOO_LARGE,
                    "The file unpacks to more than the limit of %" G_GUINT64_FORMAT
                    " MiB: save it as a plain file first",
                    self->max_size >> 20);
  return g_output_stream_write_all (self->output, data, size, NULL, NULL, &failure) ||
         dh_fail (error, DH_ERROR_IO, "Cannot unpack the file into %s (%s): make room there, or set TMPDIR",
                  g_get_tmp_dir (), failure->message);
}

static gboolean
convert (Pass *self, const guint8 *data, gsize size, GError **error)
{
  g_autofree guint8 *out = g_malloc (OUTPUT_SIZE);
  g_autoptr (GError) failure = NULL;
  GByteArray *pending = g_byte_array_append (self->pending, data, size);

  /* A decompressor may hold more output after its last input. */
  do
    {
      gsize n_read, n_written;
      GConverterResult result = g_converter_convert (self->converter, pending->data, pending->len, out,
                                                     OUTPUT_SIZE, 0, &n_read, &n_written, &failure);

      if (result == G_CONVERTER_ERROR)
        return g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT) ||
               dh_fail (error, DH_ERROR_BAD_FILE, "The file cannot be unpacked (%s): save or copy it again",
                        failure->message);
      if (!put (self, out, n_written, error))
        return FALSE;
      g_byte_array_remove_range (pending, 0, n_read);

      /* A gzip file may be several, end to end, as `gzip >>` makes it. */
      self->is_whole = result == G_CONVERTER_FINISHED || !G_IS_ZLIB_DECOMPRESSOR (self->converter);
      if (result == G_CONVERTER_FINISHED)
        g_converter_reset (self->converter);
    }
  while (pending->len > 0 || !self->is_whole);
  return TRUE;
}

static gboolean
copy (Pass *self, GInputStream *input, const DhProgress *progress, GError **error)
{
  g_autofree guint8 *piece = g_malloc (PIECE_SIZE);
  gssize size;

  while ((size = g_input_stream_read (input, piece, PIECE_SIZE, progress->cancellable, error)) > 0)
    if (!dh_progress_step (progress, "Unpacking", -1, error) ||
        !(self->converter != NULL ? convert : put) (self, piece, size, error))
      return FALSE;
  return size == 0;
}

/* Replaces the content by a temporary file, and closes the old one unless it is the `source`. */
static gboolean
spool (DhUnpacked *content, int source, Pass pass, const DhProgress *progress, GError **error)
{
  g_autofree char *name = g_build_filename (g_get_tmp_dir (), "diaghost-XXXXXX", NULL);
  int fd = g_mkstemp_full (name, O_RDWR | O_CLOEXEC, 0600);
  g_autoptr (GByteArray) pending = NULL;
  g_autoptr (GOutputStream) output = NULL;
  g_autoptr (GInputStream) input = NULL;

  if (fd < 0)
    return dh_fail_errno (error, "unpack the file into %s", g_get_tmp_dir ());
  g_unlink (name);
  lseek (content->fd, 0, SEEK_SET);
  input = g_unix_input_stream_new (content->fd, content->fd != source);
  content->fd = fd;

  pass.output = output = g_unix_output_stream_new (fd, FALSE);
  pass.pending = pending = g_byte_array_new ();
  pass.is_whole = TRUE;
  if (!copy (&pass, input, progress, error))
    return FALSE;
  content->size = pass.size;
  content->was_cut |= !pass.is_whole || pending->len > 0;
  return TRUE;
}

/* The converter for the file's outermost layer, if it has one. */
static GConverter *
find_converter (int fd)
{
  guint8 head[3] = { 0 };

  if (pread (fd, head, sizeof head, 0) < 2)
    return NULL;
  if (memcmp (head, "\x1f\x8b\x08", 3) == 0)
    return G_CONVERTER (g_zlib_decompressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP));
  if (memcmp (head, "\xff\xfe", 2) == 0 || memcmp (head, "\xfe\xff", 2) == 0)
    return G_CONVERTER (g_charset_converter_new ("UTF-8", "UTF-16", NULL));
  return NULL;
}

gboolean
dh_unpack (int fd, const DhProgress *progress, DhUnpacked *out_content, GError **error)
{
  off_t size = lseek (fd, 0, SEEK_END);
  guint64 max_size;

  *out_content = (DhUnpacked){ fd, MAX (size, 0) };
  if (size < 0 && !spool (out_content, fd, (Pass){ .max_size = MAX_SIZE }, progress, error))
    return FALSE;

  max_size = MAX (MIN (out_content->size, MAX_SIZE / MAX_RATIO) * MAX_RATIO, ALWAYS_ALLOWED_SIZE);
  for (guint layer = 0; layer < MAX_LAYERS; layer++)
    {
      g_autoptr (GConverter) converter = find_converter (out_content->fd);

      if (converter == NULL)
        break;
      if (!spool (out_content, fd, (Pass){ converter, .max_size = max_size }, progress, error))
        return FALSE;
    }
  return TRUE;
}
