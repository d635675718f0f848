#include "diaghost/model/dh-packing.h"

#include <zstd.h>

#include "base/dh-memory.h"

static void
free_compressor (gpointer compressor)
{
  ZSTD_freeCCtx (compressor);
}

GBytes *
dh_compress (gconstpointer data, gsize size)
{
  static GPrivate per_thread = G_PRIVATE_INIT (free_compressor);
  ZSTD_CCtx *compressor = g_private_get (&per_thread);
  gsize bound = ZSTD_compressBound (size);
  gpointer packed = g_malloc (bound);

  if (compressor == NULL)
    {
      compressor = ZSTD_createCCtx ();
      ZSTD_CCtx_setParameter (compressor, ZSTD_c_compressionLevel, 1);
      /* Damage must be an error, never a wrong number. */
      ZSTD_CCtx_setParameter (compressor, ZSTD_c_checksumFlag, 1);
      g_private_set (&per_thread, compressor);
    }
  size = ZSTD_compress2 (compressor, packed, bound, data, size);
  g_assert (!ZSTD_isError (size));
  return g_bytes_new_take (g_realloc (packed, size), size);
}

guint64
dh_decompressed_size (GBytes *packed)
{
  guint64 size = ZSTD_getFrameContentSize (g_bytes_get_data (packed, NULL), g_bytes_get_size (packed));

  return size < ZSTD_CONTENTSIZE_ERROR ? size : 0;
}

GBytes *
dh_decompress (GBytes *packed, gsize max_size, GError **error)
{
  gsize packed_size;
  gconstpointer packed_data = g_bytes_get_data (packed, &packed_size);
  guint64 size = dh_decompressed_size (packed);
  g_autofree gpointer data = NULL;

  if (size <= max_size && !dh_memory_check (size, error))
    return NULL;
  data = size <= max_size ? g_malloc (size + 1) : NULL;
  if (data == NULL || ZSTD_decompress (data, size, packed_data, packed_size) != size)
    {
      dh_fail_damaged (error, "a block does not decompress");
      return NULL;
    }
  return g_bytes_new_take (g_steal_pointer (&data), size);
}

gboolean
dh_fail_damaged (GError **error, const char *what)
{
  return dh_fail (error, DH_ERROR_BAD_FILE, "The session's database is damaged (%s): copy or record it again",
                  what);
}
