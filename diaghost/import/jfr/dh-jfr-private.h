/* The encodings that a chunk's metadata and its values share. */
#pragma once

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/jfr/dh-jfr-chunk.h"

typedef enum
{
  DH_JFR_TEXT_NULL,
  DH_JFR_TEXT_EMPTY,
  DH_JFR_TEXT_CONSTANT,
  DH_JFR_TEXT_UTF8,
  DH_JFR_TEXT_CHARS,
  DH_JFR_TEXT_LATIN1,
} DhJfrTextEncoding;

/* Like LEB128, but a ninth byte gives all its eight bits. Without compression it is `size` bytes. */
static inline guint64
dh_jfr_read_integer (const DhJfrChunk *self, DhReader *reader, guint size)
{
  guint64 value = 0;

  if (G_UNLIKELY (!self->has_varints))
    return size == 2 ? dh_reader_u16 (reader) : dh_reader_word (reader, size);
  for (guint shift = 0; shift < 56; shift += 7)
    {
      guint8 byte = dh_reader_u8 (reader);

      value |= (guint64) (byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }
  return value | (guint64) dh_reader_u8 (reader) << 56;
}

/* Appends a string to `out`, unless that is NULL. For one that refers to a constant, sets out_key and is
 * FALSE. */
gboolean dh_jfr_read_text (const DhJfrChunk *self, DhReader *reader, GString *out, guint64 *out_key);

/* Reads the types from the body of the metadata event. */
gboolean dh_jfr_read_metadata (DhJfrChunk *self, DhReader reader);

/* Indexes the constants in the body of a checkpoint event. */
gboolean dh_jfr_read_constants (DhJfrChunk *self, DhReader reader);

gboolean dh_jfr_read_record (DhJfrChunk *self, DhReader *reader, const DhJfrType *type,
                             DhJfrRecord *out_record);
