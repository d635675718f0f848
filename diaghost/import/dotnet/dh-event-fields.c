#include "diaghost/import/dotnet/dh-event-fields.h"

#define MAX_DEPTH 16

/* Names are repeated in the text of every event. */
#define MAX_NAME_LENGTH 256

static gboolean read_members (DhEventFields *object, DhReader *reader, DhFieldsEncoding encoding,
                              guint depth);

static gboolean
is_array (DhFieldType type)
{
  return type == DH_FIELD_ARRAY || type == DH_FIELD_FIXED_ARRAY || type == DH_FIELD_RELATIVE_ARRAY ||
         type == DH_FIELD_ABSOLUTE_ARRAY || type == DH_FIELD_COUNTED_ARRAY;
}

DhEventFields *
dh_event_fields_new (const char *name, DhFieldType type)
{
  DhEventFields *self = g_new0 (DhEventFields, 1);

  self->name = g_strdup (name);
  self->type = type;
  if (type == DH_FIELD_OBJECT || is_array (type))
    self->members = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_event_fields_free);
  return self;
}

void
dh_event_fields_free (DhEventFields *self)
{
  g_clear_pointer (&self->members, g_ptr_array_unref);
  g_free (self->name);
  g_free (self);
}

char *
dh_nettrace_read_utf16 (DhReader *reader)
{
  GString *text = g_string_new (NULL);

  dh_reader_utf16_string (reader, text);
  return g_string_free (text, FALSE);
}

void
dh_nettrace_skip_strings (DhReader *reader, guint n_strings)
{
  while (n_strings-- > 0)
    dh_reader_skip (reader, dh_reader_varint (reader));
}

GDateTime *
dh_nettrace_read_system_time (DhReader *reader)
{
  guint16 parts[8]; /* the third is the day of the week */

  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    parts[i] = dh_reader_u16 (reader);
  return g_date_time_new_utc (parts[0], parts[1], parts[3], parts[4], parts[5], parts[6] + parts[7] / 1e3);
}

static DhEventFields *
read_type (DhReader *reader, DhFieldsEncoding encoding, guint depth)
{
  guint32 code = encoding == DH_FIELDS_V6 ? dh_reader_u8 (reader) : dh_reader_u32 (reader);
  g_autoptr (DhEventFields) field = NULL;

  if (depth > MAX_DEPTH || code == 0 || code == 2 || code > DH_FIELD_BOOLEAN8)
    return NULL;
  if (code == DH_FIELD_FILE_TIME && encoding == DH_FIELDS_V6)
    code = DH_FIELD_SYSTEM_TIME;

  field = dh_event_fields_new (NULL, code);
  if (code == DH_FIELD_OBJECT && !read_members (field, reader, encoding, depth + 1))
    return NULL;
  if (is_array (code))
    {
      DhEventFields *element = encoding != DH_FIELDS_V4 ? read_type (reader, encoding, depth + 1) : NULL;

      if (element == NULL)
        return NULL;
      g_ptr_array_add (field->members, element);
    }
  if (code == DH_FIELD_FIXED_ARRAY)
    field->length = dh_reader_u16 (reader);
  return g_steal_pointer (&field);
}

static DhEventFields *
read_field (DhReader *reader, DhFieldsEncoding encoding, guint depth)
{
  g_autofree char *name = NULL;
  DhEventFields *field;

  if (encoding == DH_FIELDS_V4)
    {
      field = read_type (reader, encoding, depth);
      name = dh_nettrace_read_utf16 (reader);
    }
  else
    {
      gboolean v6 = encoding == DH_FIELDS_V6;
      DhReader row = dh_reader_sub (reader, v6 ? dh_reader_u16 (reader) : dh_reader_u32 (reader) - 4);

      name = v6 ? dh_reader_dup_counted_text (&row) : dh_nettrace_read_utf16 (&row);
      field = read_type (&row, encoding, depth);
    }

  if (field != NULL)
    field->name = g_utf8_make_valid (name, strnlen (name, MAX_NAME_LENGTH));
  return field;
}

static gboolean
read_members (DhEventFields *object, DhReader *reader, DhFieldsEncoding encoding, guint depth)
{
  guint32 count = encoding == DH_FIELDS_V6 ? dh_reader_u16 (reader) : dh_reader_u32 (reader);

  for (guint32 i = 0; i < count; i++)
    {
      DhEventFields *field = read_field (reader, encoding, depth);

      if (field == NULL)
        return FALSE;
      g_ptr_array_add (object->members, field);
    }
  return TRUE;
}

DhEventFields *
dh_event_fields_read (DhReader *reader, DhFieldsEncoding encoding)
{
  DhEventFields *self = dh_event_fields_new (NULL, DH_FIELD_OBJECT);

  if (!read_members (self, reader, encoding, 0))
    g_ptr_array_set_size (self->members, 0);
  return self;
}
