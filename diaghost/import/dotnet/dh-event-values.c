#include "diaghost/import/dotnet/dh-event-values-private.h"

#include <math.h>

#define MAX_VALUES 4096
#define MAX_UNIFORM_ELEMENTS 8
#define MAX_SHOWN_BYTES 64

static void decode_field (DhEventValues *self, DhReader *reader, const DhEventFields *field);

DhEventValues *
dh_event_values_new (void)
{
  DhEventValues *self = g_new0 (DhEventValues, 1);

  self->values = DH_ARRAY_OF (DhEventValue);
  self->text = g_string_new (NULL);
  return self;
}

void
dh_event_values_free (DhEventValues *self)
{
  dh_array_clear (&self->values);
  g_string_free (self->text, TRUE);
  g_free (self);
}

static inline DhEventValue *
add (DhEventValues *self, const char *name, DhEventValueKind kind, guint64 integer)
{
  DhEventValue *value = dh_array_extend (&self->values, 1);

  *value = (DhEventValue){ .name = name, .kind = kind, .text = DH_NO_TEXT, .integer = integer };
  return value;
}

/* Adds a value whose text is what has been appended to self->text from `start` on. */
static DhEventValue *
add_text (DhEventValues *self, const char *name, DhEventValueKind kind, gsize start)
{
  DhEventValue *value = add (self, name, kind, 0);

  value->text = start;
  g_string_append_c (self->text, '\0');
  return value;
}

static void
add_word (DhEventValues *self, const char *name, const char *word, guint64 integer)
{
  gsize start = self->text->len;

  g_string_append (self->text, word);
  add_text (self, name, DH_EVENT_VALUE_LITERAL, start)->integer = integer;
}

static void
add_unsigned (DhEventValues *self, const DhEventFields *field, guint64 integer)
{
  if (field->is_count)
    self->count = integer;
  for (guint64 i = 0; field->words != NULL && field->words[i] != NULL; i++)
    if (i == integer)
      {
        add_word (self, field->name, field->words[i], integer);
        return;
      }
  add (self, field->name, DH_EVENT_VALUE_UNSIGNED, integer);
}

static void
append_hex (GString *out, const guint8 *bytes, gsize len, gboolean reversed)
{
  for (gsize i = 0; bytes != NULL && i < len; i++)
    {
      guint8 byte = bytes[reversed ? len - 1 - i : i];

      g_string_append_c (out, "0123456789abcdef"[byte >> 4]);
      g_string_append_c (out, "0123456789abcdef"[byte & 15]);
    }
}

static void
append_guid (GString *out, DhReader *reader)
{
  static const guint8 group_sizes[] = { 4, 2, 2, 2, 6 };

  for (guint i = 0; i < G_N_ELEMENTS (group_sizes); i++)
    {
      if (i > 0)
        g_string_append_c (out, '-');
      append_hex (out, dh_reader_take (reader, group_sizes[i]), group_sizes[i], i < 3);
    }
}

static GDateTime *
read_file_time (DhReader *reader)
{
  const gint64 seconds_before_1970 = 11644473600;
  guint64 microseconds = dh_reader_u64 (reader) / 10;
  g_autoptr (GDateTime) whole =
      g_date_time_new_from_unix_utc ((gint64) (microseconds / G_USEC_PER_SEC) - seconds_before_1970);

  return whole != NULL ? g_date_time_add (whole, microseconds % G_USEC_PER_SEC) : NULL;
}

static void
append_time (GString *out, DhReader *reader, DhFieldType type)
{
  g_autoptr (GDateTime) time =
      (type == DH_FIELD_FILE_TIME ? read_file_time : dh_nettrace_read_system_time) (reader);
  g_autofree char *text = time != NULL ? g_date_time_format_iso8601 (time) : NULL;

  g_string_append (out, text != NULL ? text : "invalid");
}

static double
read_decimal (DhReader *reader)
{
  guint32 flags = dh_reader_u32 (reader);
  double high = dh_reader_u32 (reader);
  double magnitude = (ldexp (high, 64) + (double) dh_reader_u64 (reader)) / pow (10, (flags >> 16) & 0xff);

  return flags >> 31 ? -magnitude : magnitude;
}

static void
decode_characters (DhEventValues *self, DhReader *reader, const char *name, DhFieldType unit, guint64 length)
{
  gsize start = self->text->len;

  if (unit == DH_FIELD_UTF16_UNIT)
    dh_reader_utf16 (reader, length, self->text);
  else
    {
      const char *bytes = (const char *) dh_reader_take (reader, length);
      g_autofree char *text =
          bytes != NULL ? g_utf8_make_valid (bytes, strnlen (bytes, length)) : g_strdup ("");

      g_string_append (self->text, text);
    }
  add_text (self, name, DH_EVENT_VALUE_STRING, start);
}

static gboolean
has_one_size (const DhEventFields *field)
{
  if (field->type == DH_FIELD_OBJECT || field->type == DH_FIELD_FIXED_ARRAY)
    {
      for (guint i = 0; i < field->members->len; i++)
        if (!has_one_size (field->members->pdata[i]))
          return FALSE;
      return TRUE;
    }
  return field->members == NULL && field->type != DH_FIELD_STRING && field->type != DH_FIELD_VARINT &&
         field->type != DH_FIELD_VARUINT;
}

/* A length of G_MAXUINT64 means as many as the reader holds. */
static void
decode_elements (DhEventValues *self, DhReader *reader, const DhEventFields *array, guint64 length)
{
  const DhEventFields *element = array->members->pdata[0];
  gboolean to_end = length == G_MAXUINT64;
  gsize start = reader->pos;

  if (element->type == DH_FIELD_UTF16_UNIT || element->type == DH_FIELD_UTF8_UNIT)
    {
      guint unit_size = element->type == DH_FIELD_UTF16_UNIT ? 2 : 1;

      decode_characters (self, reader, array->name, element->type,
                         to_end ? dh_reader_left (reader) / unit_size : length);
      return;
    }

  add (self, array->name, DH_EVENT_VALUE_OPEN, '[');
  for (guint64 i = 0; i < length && dh_reader_left (reader) > 0; i++)
    {
      if (i == MAX_UNIFORM_ELEMENTS && has_one_size (element))
        {
          gsize size = (reader->pos - start) / i;
          guint64 n_more = size > 0 ? MIN (length - i, dh_reader_left (reader) / size) : 0;

          add (self, NULL, DH_EVENT_VALUE_OMITTED, n_more);
          dh_reader_skip (reader, n_more * size);
          break;
        }
      decode_field (self, reader, element);
    }
  add (self, NULL, DH_EVENT_VALUE_CLOSE, ']');
}

/* The field holds the size and the place of an array that lies elsewhere in the payload. */
static void
decode_distant_array (DhEventValues *self, DhReader *reader, const DhEventFields *array)
{
  guint32 word = dh_reader_u32 (reader);
  gsize base = array->type == DH_FIELD_RELATIVE_ARRAY ? reader->data + reader->pos - self->payload.data : 0;
  DhReader whole = self->payload, elements;

  dh_reader_seek (&whole, base + (word & 0xffff));
  elements = dh_reader_sub (&whole, word >> 16);
  decode_elements (self, &elements, array, G_MAXUINT64);
}

static void
decode_members (DhEventValues *self, DhReader *reader, const DhEventFields *object)
{
  guint64 outer_count = self->count;

  for (guint i = 0; i < object->members->len && dh_reader_left (reader) > 0; i++)
    decode_field (self, reader, object->members->pdata[i]);
  self->count = outer_count;
}

static void
decode_compound (DhEventValues *self, DhReader *reader, const DhEventFields *field)
{
  switch (field->type)
    {
    case DH_FIELD_OBJECT:
      add (self, field->name, DH_EVENT_VALUE_OPEN, '{');
      decode_members (self, reader, field);
      add (self, NULL, DH_EVENT_VALUE_CLOSE, '}');
      break;
    case DH_FIELD_ARRAY:
      decode_elements (self, reader, field, dh_reader_u16 (reader));
      break;
    case DH_FIELD_FIXED_ARRAY:
      decode_elements (self, reader, field, field->length);
      break;
    case DH_FIELD_COUNTED_ARRAY:
      decode_elements (self, reader, field, self->count);
      break;
    default:
      decode_distant_array (self, reader, field);
    }
}

static void
decode_scalar (DhEventValues *self, DhReader *reader, const DhEventFields *field)
{
  const char *name = field->name;
  gsize start = self->text->len;
  gboolean truth;

  switch (field->type)
    {
    case DH_FIELD_BOOLEAN8:
    case DH_FIELD_BOOLEAN32:
      truth = (field->type == DH_FIELD_BOOLEAN8 ? dh_reader_u8 (reader) : dh_reader_u32 (reader)) != 0;
      add_word (self, name, truth ? "true" : "false", truth);
      break;
    case DH_FIELD_INT8:
      add (self, name, DH_EVENT_VALUE_SIGNED, (gint8) dh_reader_u8 (reader));
      break;
    case DH_FIELD_INT16:
      add (self, name, DH_EVENT_VALUE_SIGNED, (gint16) dh_reader_u16 (reader));
      break;
    case DH_FIELD_INT32:
      add (self, name, DH_EVENT_VALUE_SIGNED, (gint32) dh_reader_u32 (reader));
      break;
    case DH_FIELD_INT64:
      add (self, name, DH_EVENT_VALUE_SIGNED, dh_reader_u64 (reader));
      break;
    case DH_FIELD_VARINT:
      add (self, name, DH_EVENT_VALUE_SIGNED, dh_reader_zigzag (reader));
      break;
    case DH_FIELD_UINT8:
      add_unsigned (self, field, dh_reader_u8 (reader));
      break;
    case DH_FIELD_UINT16:
      add_unsigned (self, field, dh_reader_u16 (reader));
      break;
    case DH_FIELD_UINT32:
      add_unsigned (self, field, dh_reader_u32 (reader));
      break;
    case DH_FIELD_UINT64:
      add_unsigned (self, field, dh_reader_u64 (reader));
      break;
    case DH_FIELD_VARUINT:
      add_unsigned (self, field, dh_reader_varint (reader));
      break;
    case DH_FIELD_SIZE:
      add_unsigned (self, field, dh_reader_word (reader, self->pointer_size));
      break;
    case DH_FIELD_POINTER:
      add (self, name, DH_EVENT_VALUE_HEX, dh_reader_word (reader, self->pointer_size));
      break;
    case DH_FIELD_HEX32:
    case DH_FIELD_HEX64:
      add (self, name, DH_EVENT_VALUE_HEX, dh_reader_word (reader, field->type == DH_FIELD_HEX64 ? 8 : 4));
      break;
    case DH_FIELD_FLOAT:
      add (self, name, DH_EVENT_VALUE_REAL, 0)->real = dh_reader_f32 (reader);
      break;
    case DH_FIELD_DOUBLE:
      add (self, name, DH_EVENT_VALUE_REAL, 0)->real = dh_reader_f64 (reader);
      break;
    case DH_FIELD_DECIMAL:
      add (self, name, DH_EVENT_VALUE_REAL, 0)->real = read_decimal (reader);
      break;
    case DH_FIELD_STRING:
      dh_reader_utf16_string (reader, self->text);
      add_text (self, name, DH_EVENT_VALUE_STRING, start);
      break;
    case DH_FIELD_GUID:
      append_guid (self->text, reader);
      add_text (self, name, DH_EVENT_VALUE_LITERAL, start);
      break;
    case DH_FIELD_FILE_TIME:
    case DH_FIELD_SYSTEM_TIME:
      append_time (self->text, reader, field->type);
      add_text (self, name, DH_EVENT_VALUE_LITERAL, start);
      break;
    default:
      decode_characters (self, reader, name, field->type, 1);
    }
}

static void
decode_field (DhEventValues *self, DhReader *reader, const DhEventFields *field)
{
  if (self->values.len >= self->max_values || self->text->len >= self->max_text)
    dh_reader_fail (reader);
  else if (field->members != NULL)
    decode_compound (self, reader, field);
  else
    {
      decode_scalar (self, reader, field);
      if (reader->failed)
        self->values.len--;
    }
}

/* Event sources wrap what they write in an object without a name. */
static const DhEventFields *
unwrap (const DhEventFields *object)
{
  const DhEventFields *only = object->members->len == 1 ? object->members->pdata[0] : NULL;

  return only != NULL && only->type == DH_FIELD_OBJECT && *only->name == '\0' ? only : object;
}

void
dh_event_values_decode (DhEventValues *self, const DhNettraceEvent *event)
{
  DhReader reader = self->payload = dh_reader_new (event->payload, event->payload_len);

  self->values.len = 0;
  self->count = 0;
  self->max_values = MIN (MAX_VALUES, 64 + 4 * event->payload_len);
  self->max_text = 8 * event->payload_len;
  self->pointer_size = event->pointer_size;
  g_string_truncate (self->text, 0);
  decode_members (self, &reader, unwrap (event->type->fields));

  if (event->type->fields->members->len == 0 && event->payload_len > 0)
    {
      append_hex (self->text, event->payload, MIN (event->payload_len, MAX_SHOWN_BYTES), FALSE);
      if (event->payload_len > MAX_SHOWN_BYTES)
        g_string_append_printf (self->text, "... (%zu bytes)", event->payload_len);
      add_text (self, "Bytes", DH_EVENT_VALUE_LITERAL, 0);
    }
}

static const DhEventValue *
find (const DhEventValues *self, const char *name, guint nth)
{
  const DhEventValue *values = self->values.data;

  for (gsize i = 0; i < self->values.len; i++)
    if (values[i].name != NULL && *values[i].name == *name && strcmp (values[i].name, name) == 0 &&
        nth-- == 0)
      return &values[i];
  return NULL;
}

gboolean
dh_event_values_has (const DhEventValues *self, const char *name)
{
  return find (self, name, 0) != NULL;
}

guint64
dh_event_values_integer (const DhEventValues *self, const char *name)
{
  const DhEventValue *value = find (self, name, 0);

  return value != NULL && value->kind != DH_EVENT_VALUE_REAL ? value->integer : 0;
}

double
dh_event_values_nth_number (const DhEventValues *self, const char *name, guint nth)
{
  const DhEventValue *value = find (self, name, nth);
  char *end;
  double number;

  if (value == NULL)
    return NAN;
  if (value->kind == DH_EVENT_VALUE_REAL)
    return value->real;
  if (value->kind != DH_EVENT_VALUE_STRING)
    return value->kind == DH_EVENT_VALUE_SIGNED ? (double) (gint64) value->integer : (double) value->integer;

  number = g_ascii_strtod (dh_event_value_text (self, value), &end);
  return end != dh_event_value_text (self, value) ? number : NAN;
}

double
dh_event_values_number (const DhEventValues *self, const char *name)
{
  return dh_event_values_nth_number (self, name, 0);
}

const char *
dh_event_values_text (const DhEventValues *self, const char *name)
{
  return dh_event_value_text (self, find (self, name, 0));
}

const char *
dh_event_values_lookup (const DhEventValues *self, const char *key, guint nth)
{
  const DhEventValue *values = self->values.data;

  for (gsize i = 0; i + 1 < self->values.len; i++)
    if (values[i].kind == DH_EVENT_VALUE_STRING &&
        strcmp (dh_event_value_text (self, &values[i]), key) == 0 && g_strcmp0 (values[i].name, "Key") == 0 &&
        nth-- == 0)
      return dh_event_value_text (self, &values[i + 1]);
  return NULL;
}
