#include "base/dh-reader.h"

gint64
dh_reader_sleb128 (DhReader *self)
{
  gsize start = self->pos;
  guint64 value = dh_reader_varint (self);
  gsize n_bits = 7 * (self->pos - start);

  if (!self->failed && n_bits < 64 && (value >> (n_bits - 1)) != 0)
    value |= G_MAXUINT64 << n_bits;
  return (gint64) value;
}

const char *
dh_reader_string (DhReader *self)
{
  gsize left = dh_reader_left (self);
  const guint8 *text =
      dh_reader_take (self, left > 0 ? strnlen ((const char *) self->data + self->pos, left) + 1 : 1);

  return text != NULL ? (const char *) text : "";
}

char *
dh_reader_dup_counted_text (DhReader *self)
{
  guint64 length = dh_reader_varint (self);
  const guint8 *text = dh_reader_take (self, length);

  return text != NULL ? g_utf8_make_valid ((const char *) text, (gssize) length) : g_strdup ("");
}

static gunichar
unit_at (const guint8 *units, gsize index)
{
  return units[2 * index] | units[2 * index + 1] << 8;
}

/* By hand, because g_utf16_to_utf8 () needs aligned input and allocates for each string. */
void
dh_reader_utf16 (DhReader *self, guint64 n_units, GString *out)
{
  const guint8 *units = dh_reader_has (self, n_units, 2) ? dh_reader_take (self, 2 * n_units) : NULL;

  for (gsize i = 0; units != NULL && i < n_units; i++)
    {
      gunichar c = unit_at (units, i);

      if (c < 0x80)
        {
          g_string_append_c (out, (char) c);
          continue;
        }
      if ((c & 0xfc00) == 0xd800 && i + 1 < n_units && (unit_at (units, i + 1) & 0xfc00) == 0xdc00)
        c = 0x10000 + ((c & 0x3ff) << 10) + (unit_at (units, ++i) & 0x3ff);
      g_string_append_unichar (out, g_unichar_validate (c) ? c : 0xfffd);
    }
}

void
dh_reader_utf16_string (DhReader *self, GString *out)
{
  gsize n_units = 0;

  while (n_units < dh_reader_left (self) / 2 && unit_at (self->data + self->pos, n_units) != 0)
    n_units++;
  dh_reader_utf16 (self, n_units, out);
  dh_reader_skip (self, 2);
}

gboolean
dh_reader_check (const DhReader *self, const char *what, GError **error)
{
  return !self->failed || dh_fail (error, DH_ERROR_TRUNCATED,
                                   "The data ends in the middle of %s: it is cut short or damaged", what);
}
