/* How columns become bytes: varints of small differences, then zstd. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/model/dh-array.h"

static inline void
dh_pack_varint (DhArray *out, guint64 value)
{
  guint8 *next = dh_array_extend (out, 10);

  for (; value >= 0x80; value >>= 7)
    *next++ = (guint8) (value | 0x80);
  *next++ = (guint8) value;
  out->len = next - (guint8 *) out->data;
}

/* The counterpart of dh_reader_zigzag (). */
static inline void
dh_pack_zigzag (DhArray *out, gint64 value)
{
  dh_pack_varint (out, ((guint64) value << 1) ^ (guint64) (value >> 63));
}

GBytes *dh_compress (gconstpointer data, gsize size);

/* 0 for bytes that are not compressed. */
guint64 dh_decompressed_size (GBytes *packed);
GBytes *dh_decompress (GBytes *packed, gsize max_size, GError **error);

/* Sets the error that any inconsistency in stored data gets, and returns FALSE. */
gboolean dh_fail_damaged (GError **error, const char *what);
