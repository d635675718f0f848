#include "diaghost/import/dotnet/dh-event-values-private.h"

#include <math.h>

/* GLib's own is not inline before 2.76, and this runs several times for each value. */
static inline void
append (GString *out, const char *text, gsize len)
{
  if (G_LIKELY (out->len + len < out->allocated_len))
    {
      memcpy (out->str + out->len, text, len);
      out->str[out->len += len] = '\0';
    }
  else
    g_string_append_len (out, text, len);
}

static inline void
append_text (GString *out, const char *text)
{
  append (out, text, strlen (text));
}

/* Most of a large trace's text is numbers, and printf would take most of the time that it needs to open. */
static inline void
append_integer (GString *out, guint64 integer, guint base)
{
  char digits[20];
  char *first = digits + sizeof digits;

  do
    *--first = "0123456789abcdef"[integer % base];
  while ((integer /= base) != 0);
  append (out, first, digits + sizeof digits - first);
}

static void
append_real (GString *out, double real)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (real >= 0 && real < 1e15 && real == floor (real))
    append_integer (out, (guint64) real, 10);
  else
    append_text (out, g_ascii_formatd (text, sizeof text, "%.15g", real));
}

static void
append_value (const DhEventValues *self, const DhEventValue *value, GString *out)
{
  gboolean negative = value->kind == DH_EVENT_VALUE_SIGNED && (gint64) value->integer < 0;

  switch (value->kind)
    {
    case DH_EVENT_VALUE_SIGNED:
    case DH_EVENT_VALUE_UNSIGNED:
      if (negative)
        g_string_append_c (out, '-');
      append_integer (out, negative ? -value->integer : value->integer, 10);
      break;
    case DH_EVENT_VALUE_HEX:
      append (out, "0x", 2);
      append_integer (out, value->integer, 16);
      break;
    case DH_EVENT_VALUE_REAL:
      append_real (out, value->real);
      break;
    case DH_EVENT_VALUE_STRING:
      g_string_append_c (out, '"');
      append_text (out, dh_event_value_text (self, value));
      g_string_append_c (out, '"');
      break;
    case DH_EVENT_VALUE_LITERAL:
      append_text (out, dh_event_value_text (self, value));
      break;
    case DH_EVENT_VALUE_OMITTED:
      g_string_append_printf (out, "... %" G_GUINT64_FORMAT " more", value->integer);
      break;
    default:
      g_string_append_c (out, (char) value->integer);
    }
}

void
dh_event_values_format (const DhEventValues *self, GString *out)
{
  const DhEventValue *values = self->values.data;

  for (gsize i = 0; i < self->values.len; i++)
    {
      const DhEventValue *value = &values[i];

      if (i > 0 && value->kind != DH_EVENT_VALUE_CLOSE && value[-1].kind != DH_EVENT_VALUE_OPEN)
        append_text (out, value->name != NULL ? " " : ", ");
      if (value->name != NULL && *value->name != '\0')
        {
          append_text (out, value->name);
          g_string_append_c (out, '=');
        }
      append_value (self, value, out);
    }
}
