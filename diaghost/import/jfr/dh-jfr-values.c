#include <math.h>

#include "diaghost/import/jfr/dh-jfr-private.h"

/* Types may contain themselves, and constants may refer to each other. */
#define MAX_STRUCT_DEPTH 8
#define MAX_DESCRIBED_DEPTH 3
#define MAX_DESCRIPTION 8192
#define BYTES_PER_STEP 32

static void
read_chars (const DhJfrChunk *self, DhReader *reader, guint64 length, gboolean is_latin1, GString *out)
{
  g_autofree guint16 *units = NULL;
  DhReader utf16;

  if (!dh_reader_has (reader, length, 1))
    return;
  units = g_new (guint16, length);
  for (guint64 i = 0; i < length; i++)
    {
      guint16 unit = is_latin1 ? dh_reader_u8 (reader) : dh_jfr_read_integer (self, reader, 2);

      units[i] = GUINT16_TO_LE (unit);
    }
  utf16 = dh_reader_new (units, length * 2);
  if (out != NULL && length > 0)
    dh_reader_utf16 (&utf16, length, out);
}

gboolean
dh_jfr_read_text (const DhJfrChunk *self, DhReader *reader, GString *out, guint64 *out_key)
{
  DhJfrTextEncoding encoding = dh_reader_u8 (reader);
  const guint8 *bytes;
  guint64 length;

  if (encoding == DH_JFR_TEXT_CONSTANT)
    {
      *out_key = dh_jfr_read_integer (self, reader, 8);
      return FALSE;
    }
  if (encoding > DH_JFR_TEXT_LATIN1)
    dh_reader_fail (reader);
  if (encoding <= DH_JFR_TEXT_EMPTY)
    return TRUE;
  length = dh_jfr_read_integer (self, reader, 4);
  if (encoding != DH_JFR_TEXT_UTF8)
    read_chars (self, reader, length, encoding == DH_JFR_TEXT_LATIN1, out);
  else if ((bytes = dh_reader_take (reader, length)) != NULL && out != NULL)
    g_string_append_len (out, (const char *) bytes, (gssize) length);
  return TRUE;
}

static guint32
intern_constant (DhJfrChunk *self, const DhJfrType *type, guint64 key)
{
  guint32 constant =
      dh_records_intern (&self->constant_keys, (guint32[]){ type->index, (guint32) key, key >> 32 });

  if (constant >= self->constant_offsets.len)
    DH_PUSH (self->constant_offsets, guint32) = 0;
  return constant;
}

static DhJfrValue
find_constant (DhJfrChunk *self, const DhJfrType *type, guint64 key)
{
  guint32 constant = intern_constant (self, type, key);
  guint32 offset = DH_ITEM (self->constant_offsets, guint32, constant);

  return offset != 0 ? (DhJfrValue){ .type = type, .offset = offset, .constant = constant }
                     : (DhJfrValue){ 0 };
}

static void skip_field (DhJfrChunk *self, DhReader *reader, const DhJfrField *field, guint depth);

/* Moves past a value that is written in place, and returns it if it is an integer. */
static inline gint64
read_in_place (DhJfrChunk *self, DhReader *reader, const DhJfrType *type, guint depth)
{
  guint64 key;

  switch (type->kind)
    {
    case DH_JFR_LONG:
      return (gint64) dh_jfr_read_integer (self, reader, 8);
    case DH_JFR_INT:
      return (gint32) dh_jfr_read_integer (self, reader, 4);
    case DH_JFR_SHORT:
    case DH_JFR_CHAR:
      return (gint16) dh_jfr_read_integer (self, reader, 2);
    case DH_JFR_BOOLEAN:
    case DH_JFR_BYTE:
      return dh_reader_u8 (reader);
    case DH_JFR_FLOAT:
    case DH_JFR_DOUBLE:
      dh_reader_skip (reader, type->kind == DH_JFR_FLOAT ? 4 : 8);
      return 0;
    case DH_JFR_STRING:
      dh_jfr_read_text (self, reader, NULL, &key);
      return 0;
    case DH_JFR_STRUCT:
    default:
      /* A struct may take no bytes, so the bytes alone do not bound the work. */
      if (depth > MAX_STRUCT_DEPTH || self->steps_left-- < 0)
        dh_reader_fail (reader);
      for (guint i = 0; i < type->n_fields && !reader->failed; i++)
        skip_field (self, reader, &type->fields[i], depth + 1);
      return 0;
    }
}

static void
skip_field (DhJfrChunk *self, DhReader *reader, const DhJfrField *field, guint depth)
{
  for (guint64 n = field->is_array ? dh_jfr_read_integer (self, reader, 4) : 1; n > 0 && !reader->failed; n--)
    if (field->is_constant)
      dh_jfr_read_integer (self, reader, 8);
    else
      read_in_place (self, reader, field->type, depth);
}

static DhJfrValue
read_item (DhJfrChunk *self, DhReader *reader, const DhJfrField *field)
{
  DhJfrValue value = { field->type, .offset = reader->data + reader->pos - self->bytes.data };

  if (field->is_constant)
    value = find_constant (self, field->type, dh_jfr_read_integer (self, reader, 8));
  else
    value.integer = read_in_place (self, reader, field->type, 0);
  value.field = field;
  return value;
}

gboolean
dh_jfr_read_record (DhJfrChunk *self, DhReader *reader, const DhJfrType *type, DhJfrRecord *out_record)
{
  gsize start = reader->pos;

  for (guint i = 0; i < type->n_fields; i++)
    {
      const DhJfrField *field = &type->fields[i];
      DhReader items = *reader;
      guint32 length;

      if (!field->is_array)
        {
          out_record->fields[i] = read_item (self, reader, field);
          continue;
        }
      length = dh_jfr_read_integer (self, &items, 4);
      out_record->fields[i] =
          (DhJfrValue){ field->type, field, length, items.data + items.pos - self->bytes.data };
      skip_field (self, reader, field, 0);
    }
  self->steps_left -= reader->failed ? 0 : (reader->pos - start) / BYTES_PER_STEP;
  out_record->type = reader->failed ? NULL : type;
  return !reader->failed;
}

gboolean
dh_jfr_read_constants (DhJfrChunk *self, DhReader reader)
{
  for (int i = 0; i < 3; i++) /* start, duration and the distance to the previous checkpoint */
    dh_jfr_read_integer (self, &reader, 8);
  dh_reader_u8 (&reader);
  for (guint64 n_pools = dh_jfr_read_integer (self, &reader, 4); n_pools > 0 && !reader.failed; n_pools--)
    {
      guint64 id = dh_jfr_read_integer (self, &reader, 8), n = dh_jfr_read_integer (self, &reader, 4);
      const DhJfrType *type = g_hash_table_lookup (self->types_by_id, &id);

      if (type == NULL && n > 0)
        return FALSE;
      for (; n > 0 && !reader.failed; n--)
        {
          guint32 constant = intern_constant (self, type, dh_jfr_read_integer (self, &reader, 8));

          DH_ITEM (self->constant_offsets, guint32, constant) = reader.data + reader.pos - self->bytes.data;
          read_in_place (self, &reader, type, 0);
        }
    }
  return !reader.failed;
}

static DhReader
reader_at (const DhJfrChunk *self, DhJfrValue value)
{
  DhReader reader = self->bytes;

  dh_reader_seek (&reader, value.offset);
  return reader;
}

static gboolean
is_array (DhJfrValue value)
{
  return value.field != NULL && value.field->is_array;
}

void
dh_jfr_open (DhJfrChunk *self, DhJfrValue value, DhJfrRecord *out_record)
{
  DhReader reader = reader_at (self, value);

  out_record->type = NULL;
  if (value.type != NULL && value.type->kind == DH_JFR_STRUCT && !is_array (value))
    dh_jfr_read_record (self, &reader, value.type, out_record);
}

gboolean
dh_jfr_shift (DhJfrChunk *self, DhJfrValue *array, DhJfrRecord *out_record)
{
  DhReader reader = reader_at (self, *array);

  if (!is_array (*array) || array->integer <= 0 || self->steps_left-- < 0)
    return FALSE;
  if (array->field->is_constant)
    dh_jfr_open (self, find_constant (self, array->type, dh_jfr_read_integer (self, &reader, 8)), out_record);
  else
    dh_jfr_read_record (self, &reader, array->type, out_record);
  array->offset = reader.pos;
  array->integer--;
  return !reader.failed;
}

DhJfrValue
dh_jfr_field (const DhJfrRecord *record, const char *name)
{
  for (guint i = 0; record->type != NULL && i < record->type->n_fields; i++)
    if (record->type->fields[i].name[0] == name[0] && g_str_equal (record->type->fields[i].name, name))
      return record->fields[i];
  return (DhJfrValue){ 0 };
}

DhJfrValue
dh_jfr_member (DhJfrChunk *self, DhJfrValue value, const char *name)
{
  DhJfrRecord record;

  dh_jfr_open (self, value, &record);
  return dh_jfr_field (&record, name);
}

double
dh_jfr_number (const DhJfrChunk *self, DhJfrValue value)
{
  DhReader reader = reader_at (self, value);

  if (value.type == NULL || value.type->kind == DH_JFR_STRUCT || value.type->kind == DH_JFR_STRING ||
      value.integer == G_MININT64)
    return NAN;
  if (value.type->kind == DH_JFR_FLOAT)
    return dh_reader_f32 (&reader);
  if (value.type->kind == DH_JFR_DOUBLE)
    return dh_reader_f64 (&reader);
  if (value.field != NULL && value.field->ns_per_unit > 0 && !value.field->is_timestamp)
    return (double) value.integer * value.field->ns_per_unit;
  return (double) value.integer;
}

static void describe (DhJfrChunk *self, DhJfrValue value, guint depth, GString *out);

/* "java/lang/String" is java.lang.String, and "[[I" is int[][]. */
static void
describe_class (DhJfrChunk *self, const DhJfrRecord *record, guint depth, GString *out)
{
  static const char codes[] = "ZBCSIJFD";
  static const char *const primitives[] = { "boolean", "byte", "char",  "short",
                                            "int",     "long", "float", "double" };
  g_autoptr (GString) name = g_string_new (NULL);
  const char *element, *code;

  describe (self, dh_jfr_field (record, "name"), depth, name);
  element = g_strdelimit (name->str, "/", '.') + strspn (name->str, "[");
  if (element == name->str || element[0] == '\0')
    g_string_append (out, element);
  else if ((code = strchr (codes, element[0])) != NULL)
    g_string_append (out, primitives[code - codes]);
  else
    g_string_append_len (out, element + 1, (gssize) strcspn (element + 1, ";"));
  for (const char *c = name->str; c < element; c++)
    g_string_append (out, "[]");
}

static void
describe_struct (DhJfrChunk *self, const DhJfrRecord *record, guint depth, GString *out)
{
  const DhJfrType *type = record->type;
  gsize start = out->len;

  if (g_str_equal (type->name, "java.lang.Class"))
    describe_class (self, record, depth, out);
  else if (g_str_equal (type->name, "java.lang.Thread"))
    {
      describe (self, dh_jfr_field (record, "javaName"), depth, out);
      if (out->len == start)
        describe (self, dh_jfr_field (record, "osName"), depth, out);
    }
  else if (g_str_equal (type->name, "jdk.types.Method"))
    {
      describe (self, dh_jfr_field (record, "type"), depth, out);
      g_string_append (out, out->len > start ? "." : "");
      describe (self, dh_jfr_field (record, "name"), depth, out);
    }
  else if (type->n_fields == 1)
    describe (self, record->fields[0], depth, out);
  else if (depth <= MAX_DESCRIBED_DEPTH)
    {
      for (guint i = 0; i < type->n_fields && out->len < MAX_DESCRIPTION; i++)
        {
          g_string_append_printf (out, "%s%s=", i == 0 ? "{" : ", ", type->fields[i].name);
          describe (self, record->fields[i], depth, out);
        }
      g_string_append (out, out->len > start ? "}" : "");
    }
}

static void
describe_number (DhJfrChunk *self, DhJfrValue value, GString *out)
{
  double number = dh_jfr_number (self, value);
  double ns_per_unit = value.field != NULL ? value.field->ns_per_unit : 0;
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (isnan (number))
    return;
  if (ns_per_unit > 0 && value.field->is_timestamp)
    number = (number - (double) self->start_ticks) * ns_per_unit + (double) self->start_unix_ns;
  if (value.type->kind == DH_JFR_BOOLEAN)
    g_string_append (out, value.integer != 0 ? "true" : "false");
  else if (ns_per_unit > 0)
    g_string_append_printf (out, "%s ms", g_ascii_formatd (digits, sizeof digits, "%.13g", number / 1e6));
  else if (value.type->kind >= DH_JFR_FLOAT)
    g_string_append (out, g_ascii_formatd (digits, sizeof digits, "%.7g", number));
  else
    g_string_append_printf (out, "%" G_GINT64_FORMAT, value.integer);
}

static void
describe (DhJfrChunk *self, DhJfrValue value, guint depth, GString *out)
{
  DhReader reader = reader_at (self, value);
  DhJfrRecord record;
  guint64 key;

  if (value.type == NULL || depth > MAX_STRUCT_DEPTH || self->steps_left < 0)
    return;
  if (is_array (value))
    g_string_append_printf (out, "[%" G_GINT64_FORMAT " items]", value.integer);
  else if (value.type->kind == DH_JFR_STRING)
    {
      if (!dh_jfr_read_text (self, &reader, out, &key))
        describe (self, find_constant (self, value.type, key), depth + 1, out);
      self->steps_left -= reader.failed ? 0 : (reader.pos - value.offset) / BYTES_PER_STEP;
    }
  else if (value.type->kind != DH_JFR_STRUCT)
    describe_number (self, value, out);
  else if (self->steps_left-- > 0 && dh_jfr_read_record (self, &reader, value.type, &record))
    describe_struct (self, &record, depth + 1, out);
}

void
dh_jfr_describe (DhJfrChunk *self, DhJfrValue value, GString *out)
{
  describe (self, value, 0, out);
}

char *
dh_jfr_dup_text (DhJfrChunk *self, DhJfrValue value)
{
  GString *text = g_string_new (NULL);

  describe (self, value, 0, text);
  return g_string_free (text, FALSE);
}
