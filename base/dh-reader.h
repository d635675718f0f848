/* The checked cursor that all binary input goes through.
 *
 * A read past the end yields zeros and marks the reader failed, for good. So a parser reads a whole record
 * and checks once:
 *
 *   kind = dh_reader_u8 (&reader);
 *   size = dh_reader_u32 (&reader);
 *   if (!dh_reader_check (&reader, "a record's header", error)) ...
 */
#pragma once

#include <string.h>

#include "base/dh-error.h"

typedef struct
{
  const guint8 *data;
  gsize len;
  gsize pos; /* never above len */
  gboolean big_endian;
  gboolean failed;
} DhReader;

static inline DhReader
dh_reader_new (const void *data, gsize len)
{
  return (DhReader){ .data = data, .len = len };
}

static inline gsize
dh_reader_left (const DhReader *self)
{
  return self->len - self->pos;
}

static inline void
dh_reader_fail (DhReader *self)
{
  self->failed = TRUE;
  self->pos = self->len;
}

/* The next n_bytes, or NULL when fewer remain. */
static inline const guint8 *
dh_reader_take (DhReader *self, guint64 n_bytes)
{
  /* Subtract, because pos + n_bytes can wrap when the size comes from a file. */
  if (G_UNLIKELY (n_bytes > dh_reader_left (self) || self->data == NULL))
    {
      if (n_bytes > 0)
        dh_reader_fail (self);
      return NULL;
    }
  self->pos += n_bytes;
  return self->data + self->pos - n_bytes;
}

static inline void
dh_reader_skip (DhReader *self, guint64 n_bytes)
{
  dh_reader_take (self, n_bytes);
}

static inline void
dh_reader_seek (DhReader *self, guint64 pos)
{
  if (self->failed || pos > self->len)
    dh_reader_fail (self);
  else
    self->pos = pos;
}

/* Skips to the next multiple of `alignment`. */
static inline void
dh_reader_align (DhReader *self, gsize alignment)
{
  dh_reader_skip (self, (alignment - self->pos % alignment) % alignment);
}

/* A reader of the next n_bytes alone; both fail when fewer remain. */
static inline DhReader
dh_reader_sub (DhReader *self, guint64 n_bytes)
{
  const guint8 *data = dh_reader_take (self, n_bytes);

  return (DhReader){ data, data != NULL ? n_bytes : 0, 0, self->big_endian, self->failed };
}

/* Whether `count` items of at least `item_size` bytes can remain. Ask before allocating for them. */
static inline gboolean
dh_reader_has (DhReader *self, guint64 count, gsize item_size)
{
  if (count > dh_reader_left (self) / item_size)
    dh_reader_fail (self);
  return !self->failed;
}

static inline guint8
dh_reader_u8 (DhReader *self)
{
  const guint8 *byte = dh_reader_take (self, 1);

  return byte != NULL ? *byte : 0;
}

#define DH_READER_DEFINE(bits)                                                                               \
  static inline guint##bits dh_reader_u##bits (DhReader *self)                                               \
  {                                                                                                          \
    guint##bits value = 0;                                                                                   \
    const guint8 *bytes = dh_reader_take (self, sizeof value);                                               \
    if (bytes != NULL)                                                                                       \
      memcpy (&value, bytes, sizeof value);                                                                  \
    return self->big_endian ? GUINT##bits##_FROM_BE (value) : GUINT##bits##_FROM_LE (value);                 \
  }
DH_READER_DEFINE (16)
DH_READER_DEFINE (32)
DH_READER_DEFINE (64)
#undef DH_READER_DEFINE

/* A pointer-sized value of 4 or 8 bytes. */
static inline guint64
dh_reader_word (DhReader *self, guint word_size)
{
  return word_size == 8 ? dh_reader_u64 (self) : dh_reader_u32 (self);
}

static inline float
dh_reader_f32 (DhReader *self)
{
  guint32 bits = dh_reader_u32 (self);
  float value;

  memcpy (&value, &bits, sizeof value);
  return value;
}

static inline double
dh_reader_f64 (DhReader *self)
{
  guint64 bits = dh_reader_u64 (self);
  double value;

  memcpy (&value, &bits, sizeof value);
  return value;
}

/* An unsigned LEB128 number: seven bits a byte, the lowest first. */
static inline guint64
dh_reader_varint (DhReader *self)
{
  guint64 value = 0;

  for (guint shift = 0; shift < 64 && self->pos < self->len; shift += 7)
    {
      guint8 byte = self->data[self->pos++];

      value |= (guint64) (byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }
  dh_reader_fail (self);
  return 0;
}

/* A varint whose lowest bit is the sign. */
static inline gint64
dh_reader_zigzag (DhReader *self)
{
  guint64 value = dh_reader_varint (self);

  return (gint64) ((value >> 1) ^ -(value & 1));
}

/* A signed LEB128 number. */
gint64 dh_reader_sleb128 (DhReader *self);

/* A NUL-terminated string inside the reader's data; "" on failure. */
const char *dh_reader_string (DhReader *self);

/* A varint length and that many bytes, as valid UTF-8; "" on failure. */
char *dh_reader_dup_counted_text (DhReader *self);

/* Appends n_units of little-endian UTF-16 to `out` as UTF-8. A lone surrogate becomes U+FFFD. */
void dh_reader_utf16 (DhReader *self, guint64 n_units, GString *out);

/* The same for a string that ends with a zero unit. */
void dh_reader_utf16_string (DhReader *self, GString *out);

/* Sets DH_ERROR_TRUNCATED, naming `what` was being read, if any read has failed. */
gboolean dh_reader_check (const DhReader *self, const char *what, GError **error);
