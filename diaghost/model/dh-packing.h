/* How columns become bytes: varints of small differences, then zstd. */
#pragma once

#include "base/dh-reader.h"
#include "diaghost/model/dh-array.h"

#define DH_MAX_VARINT_SIZE 10

/* Returns where the next one goes. */
static inline guint8 *
dh_put_varint (guint8 *next, guint64 value)
{
  for (; value >= 0x80; value >>= 7)
    *next++ = (guint8) (value | 0x80);
  *next++ = (guint8) value;
  return next;
}

/* The counterpart of dh_reader_zigzag (). */
static inline guint64
dh_zigzag (gint64 value)
{
  return ((guint64) value << 1) ^ (guint64) (value >> 63);
}

static inline void
dh_pack_varint (DhArray *out, guint64 value)
{
  guint8 *end = dh_put_varint (dh_array_extend (out, DH_MAX_VARINT_SIZE), value);

  out->len = end - (guint8 *) out->data;
}

static inline void
dh_pack_zigzag (DhArray *out, gint64 value)
{
  dh_pack_varint (out, dh_zigzag (value));
}

GBytes *dh_compress (gconstpointer data, gsize size);

/* 0 for bytes that are not compressed. */
guint64 dh_decompressed_size (GBytes *packed);
GBytes *dh_decompress (GBytes *packed, gsize max_size, GError **error);

/* Sets the error that any inconsistency in stored data gets, and returns FALSE. */
gboolean dh_fail_damaged (GError **error, const char *what);
