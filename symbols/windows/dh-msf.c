#include "symbols/windows/dh-msf.h"

#include "base/dh-mapped-file.h"

#define MAGIC "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0"
#define MIN_BLOCK_SIZE 512
#define ABSENT G_MAXUINT32

typedef struct
{
  guint32 size;
  DhReader blocks;
  guint8 *data; /* once read */
} Stream;

struct _DhMsf
{
  GBytes *bytes;
  guint32 block_size;
  guint8 *directory;
  Stream *streams;
  guint32 n_streams;
  gsize bytes_left; /* streams share no blocks, so together they are no larger than the file */
};

gboolean
dh_msf_sniff (GBytes *bytes)
{
  return g_bytes_get_size (bytes) >= sizeof MAGIC &&
         memcmp (g_bytes_get_data (bytes, NULL), MAGIC, sizeof MAGIC) == 0;
}

static guint64
count_blocks (DhMsf *self, guint64 size)
{
  return (size + self->block_size - 1) / self->block_size;
}

/* Joins the blocks that `blocks` numbers, or returns NULL. */
static guint8 *
gather (DhMsf *self, DhReader blocks, guint32 size)
{
  DhReader file = dh_reader_for_bytes (self->bytes);
  g_autofree guint8 *data = size <= self->bytes_left ? g_malloc (size) : NULL;

  for (gsize at = 0; data != NULL && at < size; at += self->block_size)
    {
      DhReader block = dh_reader_slice (&file, (guint64) dh_reader_u32 (&blocks) * self->block_size,
                                        MIN (self->block_size, size - at));

      if (block.failed || blocks.failed)
        return NULL;
      memcpy (data + at, block.data, block.len);
    }

  /* These would be the blocks of another build. */
  if (dh_mapped_file_has_changed (file.data))
    return NULL;
  self->bytes_left -= data != NULL ? size : 0;
  return g_steal_pointer (&data);
}

/* The header lists the blocks that list the directory's blocks. */
static gboolean
read_directory (DhMsf *self)
{
  DhReader header = dh_reader_for_bytes (self->bytes), directory, sizes;
  g_autofree guint8 *blocks = NULL;
  guint32 size;

  dh_reader_skip (&header, sizeof MAGIC);
  self->block_size = dh_reader_u32 (&header);
  dh_reader_skip (&header, 8); /* the map of free blocks, the number of blocks */
  size = dh_reader_u32 (&header);
  dh_reader_skip (&header, 4);
  if (self->block_size < MIN_BLOCK_SIZE ||
      (blocks = gather (self, header, count_blocks (self, size) * 4)) == NULL ||
      (self->directory = gather (self, dh_reader_new (blocks, count_blocks (self, size) * 4), size)) == NULL)
    return FALSE;

  directory = dh_reader_new (self->directory, size);
  sizes = dh_reader_sub (&directory, (guint64) dh_reader_u32 (&directory) * 4);
  self->n_streams = sizes.len / 4;
  self->streams = g_new0 (Stream, self->n_streams);
  for (Stream *stream = self->streams; dh_reader_left (&sizes) > 0; stream++)
    {
      size = dh_reader_u32 (&sizes);
      stream->size = size != ABSENT ? size : 0;
      stream->blocks = dh_reader_sub (&directory, count_blocks (self, stream->size) * 4);
    }
  return !directory.failed;
}

DhMsf *
dh_msf_new (GBytes *bytes, GError **error)
{
  g_autoptr (DhMsf) self = g_new0 (DhMsf, 1);

  self->bytes = g_bytes_ref (bytes);
  self->bytes_left = g_bytes_get_size (bytes);
  if (dh_msf_sniff (bytes) && read_directory (self))
    return g_steal_pointer (&self);

  dh_fail (error, DH_ERROR_BAD_FILE, "This is not a whole Windows PDB; copy it again, or rebuild it");
  return NULL;
}

void
dh_msf_free (DhMsf *self)
{
  for (guint32 i = 0; i < self->n_streams; i++)
    g_free (self->streams[i].data);
  g_free (self->streams);
  g_free (self->directory);
  g_bytes_unref (self->bytes);
  g_free (self);
}

DhReader
dh_msf_read (DhMsf *self, guint32 stream)
{
  Stream *entry = stream < self->n_streams ? &self->streams[stream] : NULL;

  if (entry != NULL && entry->data == NULL &&
      (entry->data = gather (self, entry->blocks, entry->size)) == NULL)
    entry->size = 0;
  return entry != NULL ? dh_reader_new (entry->data, entry->size) : dh_reader_new (NULL, 0);
}
