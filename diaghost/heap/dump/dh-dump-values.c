#include "diaghost/heap/dump/dh-dump-values.h"

#include "base/dh-reader.h"

/* Bounds for types that a damaged dump has made endless. */
#define MAX_DEPTH 32
#define MAX_STEPS 10000
#define MAX_RANK 32

#define STRING_TEXT_OFFSET 12
#define ARRAY_BOUNDS_OFFSET 16

typedef struct
{
  const DhDump *dump;
  GArray *members;
  guint n_steps;
} Listing;

static const struct
{
  const char *name;
  guint8 size;
  gboolean is_signed;
} primitives[] = {
  [DH_KIND_BOOLEAN] = { "System.Boolean", 1 },
  [DH_KIND_CHAR] = { "System.Char", 2 },
  [DH_KIND_I1] = { "System.SByte", 1, TRUE },
  [DH_KIND_U1] = { "System.Byte", 1 },
  [DH_KIND_I2] = { "System.Int16", 2, TRUE },
  [DH_KIND_U2] = { "System.UInt16", 2 },
  [DH_KIND_I4] = { "System.Int32", 4, TRUE },
  [DH_KIND_U4] = { "System.UInt32", 4 },
  [DH_KIND_I8] = { "System.Int64", 8, TRUE },
  [DH_KIND_U8] = { "System.UInt64", 8 },
  [DH_KIND_R4] = { "System.Single", 4 },
  [DH_KIND_R8] = { "System.Double", 8 },
  [DH_KIND_POINTER] = { "pointer", 8 },
  [DH_KIND_NATIVE_INT] = { "System.IntPtr", 8 },
  [DH_KIND_NATIVE_UINT] = { "System.UIntPtr", 8 },
  [DH_KIND_FUNCTION_POINTER] = { "function pointer", 8 },
};

/* The fewest digits that read back as the same number. */
static char *
format_real (double value, gboolean is_single)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE], format[8];

  for (int digits = is_single ? 6 : 15; digits <= 17; digits++)
    {
      double read_back;

      g_snprintf (format, sizeof format, "%%.%dg", digits);
      read_back = g_ascii_strtod (g_ascii_formatd (text, sizeof text, format, value), NULL);
      if ((is_single ? (float) read_back : read_back) == value)
        break;
    }
  return g_strdup (text);
}

/* A zero character would end the text early, so it becomes its visible symbol. */
static char *
format_text (const guint8 *units, guint32 length, guint32 max_length)
{
  DhReader reader = dh_reader_new (units, 2 * (gsize) length);
  GString *text = g_string_new (NULL);

  dh_reader_utf16 (&reader, MIN (length, max_length), text);
  for (gsize i = 0; i < text->len; i++)
    if (text->str[i] == '\0')
      g_string_insert (g_string_erase (text, i, 1), i, "␀");
  if (length > max_length)
    g_string_append (text, "…");
  return g_string_free (text, FALSE);
}

static char *
format_primitive (const DhDump *self, guint kind, guint64 address)
{
  guint size = primitives[kind].size, unused_bits = 64 - 8 * size;
  const guint8 *data = dh_core_peek (self->core, address, size);
  guint64 bits = dh_core_get_number (self->core, address, size);
  DhReader reader = dh_reader_new (data, size);

  if (data == NULL)
    return g_strdup ("[not in the dump]");
  if (kind == DH_KIND_BOOLEAN)
    return g_strdup (bits != 0 ? "true" : "false");
  if (kind == DH_KIND_CHAR)
    return format_text (data, 1, 1);
  if (kind == DH_KIND_R4 || kind == DH_KIND_R8)
    return format_real (kind == DH_KIND_R4 ? dh_reader_f32 (&reader) : dh_reader_f64 (&reader),
                        kind == DH_KIND_R4);
  if (kind >= DH_KIND_POINTER)
    return g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", bits);
  if (primitives[kind].is_signed)
    return g_strdup_printf ("%" G_GINT64_FORMAT, (gint64) (bits << unused_bits) >> unused_bits);
  return g_strdup_printf ("%" G_GUINT64_FORMAT, bits);
}

/* The one field of a primitive's or an enum's own type, else NULL. */
static const DhDumpField *
find_wrapped_field (const DhDumpType *type)
{
  const DhDumpField *field =
      type != NULL && type->fields->len == 1 ? (DhDumpField *) type->fields->data : NULL;

  return field != NULL && dh_value_kind_is_primitive (field->kind) &&
                 (g_str_equal (type->name, primitives[field->kind].name) ||
                  g_str_equal (field->name, "value__"))
             ? field
             : NULL;
}

static guint64
get_elements_offset (const DhDumpType *type)
{
  return dh_dump_type_is_string (type) ? STRING_TEXT_OFFSET
                                       : MAX (type->base_size, 8) - DH_OBJECT_HEADER_SIZE;
}

const guint8 *
dh_dump_get_elements (const DhDumpObject *object, guint64 *out_n_bytes)
{
  guint64 offset = get_elements_offset (object->type);

  *out_n_bytes = MIN ((guint64) object->type->component_size * dh_object_length (object->data),
                      object->size - DH_OBJECT_HEADER_SIZE - offset);
  return object->data + offset;
}

char *
dh_dump_dup_value (const DhDump *self, const DhDumpObject *object, guint32 max_length)
{
  const DhDumpField *wrapped = find_wrapped_field (object->type);

  if (dh_dump_type_is_string (object->type))
    {
      guint64 n_bytes;
      const guint8 *units = dh_dump_get_elements (object, &n_bytes);

      return format_text (units, n_bytes / 2, max_length);
    }
  return wrapped != NULL ? format_primitive (self, wrapped->kind, object->address + DH_OBJECT_HEADER_SIZE)
                         : NULL;
}

static void add_fields (Listing *self, const char *prefix, const DhDumpType *type, guint64 base, guint depth);

static void
add_value (Listing *self, const char *name, guint kind, guint64 method_table, guint64 address, guint depth)
{
  const DhDumpType *type = dh_dump_find_type (self->dump, method_table);
  DhDumpMember member = { .type = type != NULL ? type->name : "", .address = address };
  DhDumpObject target;

  if (kind == DH_KIND_STRUCT && find_wrapped_field (type) != NULL)
    kind = find_wrapped_field (type)->kind;

  if (dh_value_kind_is_primitive (kind))
    {
      member.type =
          find_wrapped_field (type) != NULL && kind != DH_KIND_POINTER ? type->name : primitives[kind].name;
      member.value = format_primitive (self->dump, kind, address);
    }
  else if (kind == DH_KIND_STRUCT && type != NULL && type->fields->len > 0)
    {
      g_autofree char *prefix = g_strconcat (name, ".", NULL);

      add_fields (self, prefix, type, address, depth + 1);
      return;
    }
  else if (kind == DH_KIND_STRUCT)
    member.value = g_strdup (type != NULL ? "{}" : "[struct of unknown layout]");
  else if ((member.object = dh_core_get_number (self->dump->core, address, 8)) == 0)
    member.value = g_strdup ("null");
  else if (dh_dump_get_object (self->dump, member.object, &target))
    {
      member.type = target.type->name;
      member.value = dh_dump_dup_value (self->dump, &target, DH_DUMP_MAX_TEXT);
    }
  member.name = g_strdup (name);
  g_array_append_val (self->members, member);
}

/* The inherited ones first. base is the address that offsets count from. */
static void
add_fields (Listing *self, const char *prefix, const DhDumpType *type, guint64 base, guint depth)
{
  if (type == NULL || depth > MAX_DEPTH)
    return;
  add_fields (self, prefix, dh_dump_find_type (self->dump, type->parent), base, depth + 1);
  for (guint i = 0; i < type->fields->len && self->n_steps++ < MAX_STEPS; i++)
    {
      const DhDumpField *field = &g_array_index (type->fields, DhDumpField, i);
      g_autofree char *name = g_strconcat (prefix, field->name, NULL);

      add_value (self, name, field->kind, field->type, base + field->offset, depth);
    }
}

/* An array of several dimensions stores their lengths and then their lower bounds before its elements. */
static char *
name_element (const DhDump *self, const DhDumpObject *array, guint64 index)
{
  guint rank = MIN (array->type->rank, MAX_RANK);
  guint64 bounds = array->address + ARRAY_BOUNDS_OFFSET;
  GString *name;

  if (get_elements_offset (array->type) <= ARRAY_BOUNDS_OFFSET)
    return g_strdup_printf ("[%" G_GUINT64_FORMAT "]", index);

  name = g_string_new ("]");
  for (guint i = rank; i-- > 0;)
    {
      guint64 length = MAX (1, dh_core_get_number (self->core, bounds + 4 * i, 4));
      gint32 lower = dh_core_get_number (self->core, bounds + 4 * (rank + i), 4);
      g_autofree char *part =
          g_strdup_printf ("%c%" G_GINT64_FORMAT, i > 0 ? ',' : '[', (gint64) (index % length) + lower);

      g_string_prepend (name, part);
      index /= length;
    }
  return g_string_free (name, FALSE);
}

static void
clear_member (gpointer data)
{
  DhDumpMember *member = data;

  g_free (member->name);
  g_free (member->value);
}

static Listing
start_listing (const DhDump *dump)
{
  Listing listing = { dump, g_array_new (FALSE, FALSE, sizeof (DhDumpMember)), 0 };

  g_array_set_clear_func (listing.members, clear_member);
  return listing;
}

GArray *
dh_dump_list_members (const DhDump *self, const DhDumpObject *object, guint64 offset, guint64 limit,
                      guint64 *out_count)
{
  const DhDumpType *type = object->type;
  Listing listing = start_listing (self);

  if (type->rank == 0 || type->component_size == 0)
    {
      add_fields (&listing, "", type, object->address + DH_OBJECT_HEADER_SIZE, 0);
      *out_count = listing.members->len;
      g_array_remove_range (listing.members, 0, MIN (offset, *out_count));
      return g_array_set_size (listing.members, MIN (listing.members->len, limit));
    }

  *out_count = dh_object_length (object->data);
  for (guint64 i = offset; i < *out_count && i - offset < limit; i++)
    {
      g_autofree char *name = name_element (self, object, i);

      listing.n_steps = 0;
      add_value (&listing, name, type->element_kind, type->element_type,
                 object->address + get_elements_offset (type) + i * type->component_size, 0);
    }
  return listing.members;
}

GArray *
dh_dump_list_static (const DhDump *self, const DhDumpStatic *item)
{
  Listing listing = start_listing (self);

  add_value (&listing, item->field.name, item->field.kind, item->field.type, item->address, 0);
  return listing.members;
}

guint64
dh_dump_find_reference (const DhDumpObject *object, guint64 target, guint64 after)
{
  for (guint64 at = after + 8; at + 8 <= object->size - DH_OBJECT_HEADER_SIZE; at += 8)
    if (memcmp (object->data + at, &target, 8) == 0)
      return at;
  return 0;
}

char *
dh_dump_dup_member_name (const DhDump *self, const DhDumpObject *object, guint64 offset)
{
  const DhDumpType *type = object->type;
  gboolean is_array = type->rank > 0 && type->component_size > 0;
  guint64 index = is_array ? (offset - get_elements_offset (type)) / type->component_size : 0, count;
  g_autoptr (GArray) members = dh_dump_list_members (self, object, index, is_array ? 1 : G_MAXUINT64, &count);

  for (guint i = 0; i < members->len; i++)
    if (g_array_index (members, DhDumpMember, i).address == object->address + offset)
      return g_strdup (g_array_index (members, DhDumpMember, i).name);
  return NULL;
}
