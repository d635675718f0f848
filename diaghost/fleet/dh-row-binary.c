#include "diaghost/fleet/dh-row-binary.h"

#include "diaghost/model/dh-packing.h"

void
dh_row_put_number (GByteArray *row, guint64 value, guint n_bytes)
{
  guint64 little = GUINT64_TO_LE (value);

  g_byte_array_append (row, (const guint8 *) &little, n_bytes);
}

void
dh_row_put_double (GByteArray *row, double value)
{
  guint64 bits;

  memcpy (&bits, &value, sizeof bits);
  dh_row_put_number (row, bits, sizeof bits);
}

void
dh_row_put_length (GByteArray *row, guint64 length)
{
  guint8 bytes[DH_MAX_VARINT_SIZE];

  g_byte_array_append (row, bytes, dh_put_varint (bytes, length) - bytes);
}

void
dh_row_put_text (GByteArray *row, const char *text)
{
  dh_row_put_length (row, strlen (text));
  g_byte_array_append (row, (const guint8 *) text, strlen (text));
}
