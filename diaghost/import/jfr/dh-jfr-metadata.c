/* A chunk's types, which come as a tree of elements with attributes:
 *
 *   class (id, name) > field (name, class, constantPool, dimension) > annotation (class, value) */

#include "diaghost/import/jfr/dh-jfr-private.h"

#define MAX_ELEMENT_DEPTH 16

typedef struct
{
  const char *tag;
  const char *id, *name, *type, *constant_pool, *dimension, *value;
  guint depth;
} Element;

static const char *
read_reference (const DhJfrChunk *self, DhReader *reader)
{
  guint64 index = dh_jfr_read_integer (self, reader, 4);

  if (index < self->texts->len)
    return self->texts->pdata[index];
  dh_reader_fail (reader);
  return "";
}

static void
set_attribute (Element *element, const char *key, const char *value)
{
  static const struct
  {
    const char *key;
    gsize offset;
  } known[] = {
    { "id", offsetof (Element, id) },
    { "name", offsetof (Element, name) },
    { "class", offsetof (Element, type) },
    { "constantPool", offsetof (Element, constant_pool) },
    { "dimension", offsetof (Element, dimension) },
    { "value", offsetof (Element, value) },
  };

  for (guint i = 0; i < G_N_ELEMENTS (known); i++)
    if (g_str_equal (key, known[i].key))
      G_STRUCT_MEMBER (const char *, element, known[i].offset) = value;
}

/* Flattens the tree, parents first. */
static void
read_element (const DhJfrChunk *self, DhReader *reader, guint depth, DhArray *elements)
{
  Element element = { read_reference (self, reader), "", "", "", "", "", "", depth };

  for (guint64 n = dh_jfr_read_integer (self, reader, 4); n > 0 && !reader->failed; n--)
    {
      const char *key = read_reference (self, reader);

      set_attribute (&element, key, read_reference (self, reader));
    }
  DH_PUSH (*elements, Element) = element;
  if (depth > MAX_ELEMENT_DEPTH)
    dh_reader_fail (reader);
  for (guint64 n = dh_jfr_read_integer (self, reader, 4); n > 0 && !reader->failed; n--)
    read_element (self, reader, depth + 1, elements);
}

static DhJfrType *
find_type (const DhJfrChunk *self, const char *id_text)
{
  guint64 id = g_ascii_strtoull (id_text, NULL, 10);

  return g_hash_table_lookup (self->types_by_id, &id);
}

static void
declare_type (DhJfrChunk *self, const Element *element)
{
  static const char *const primitives[] = {
    [DH_JFR_BOOLEAN] = "boolean", [DH_JFR_BYTE] = "byte",     [DH_JFR_CHAR] = "char",
    [DH_JFR_SHORT] = "short",     [DH_JFR_INT] = "int",       [DH_JFR_LONG] = "long",
    [DH_JFR_FLOAT] = "float",     [DH_JFR_DOUBLE] = "double", [DH_JFR_STRING] = "java.lang.String",
  };
  DhJfrType *type = g_new0 (DhJfrType, 1);

  type->id = g_ascii_strtoull (element->id, NULL, 10);
  type->index = self->types->len + 1;
  type->name = element->name;
  for (DhJfrKind kind = DH_JFR_BOOLEAN; kind <= DH_JFR_STRING; kind++)
    if (g_str_equal (type->name, primitives[kind]))
      type->kind = kind;
  g_ptr_array_add (self->types, type);
  g_hash_table_replace (self->types_by_id, &type->id, type);
}

static DhJfrField *
add_field (DhJfrChunk *self, DhJfrType *type, const Element *element)
{
  DhJfrType *field_type = find_type (self, element->type);

  if (field_type == NULL || type->n_fields == DH_JFR_MAX_FIELDS)
    {
      /* Its records cannot be decoded, but those of other types can. */
      g_hash_table_remove (self->types_by_id, &type->id);
      return NULL;
    }
  type->fields = g_renew (DhJfrField, type->fields, type->n_fields + 1);
  type->fields[type->n_fields] =
      (DhJfrField){ element->name, field_type, g_str_equal (element->constant_pool, "true"),
                    g_ascii_strtoull (element->dimension, NULL, 10) > 0 };
  return &type->fields[type->n_fields++];
}

static void
annotate (const DhJfrChunk *self, DhJfrField *field, const Element *element)
{
  const DhJfrType *annotation = find_type (self, element->type);
  g_autofree char *unit = g_ascii_strdown (element->value, -1);

  if (annotation == NULL)
    return;
  if (g_str_equal (annotation->name, "jdk.jfr.Timestamp"))
    field->is_timestamp = TRUE;
  else if (g_str_equal (annotation->name, "jdk.jfr.Timespan"))
    dh_convert_unit (unit, &field->ns_per_unit);
  else
    return;
  if (g_str_equal (unit, "ticks"))
    field->ns_per_unit = self->ns_per_tick;
}

gboolean
dh_jfr_read_metadata (DhJfrChunk *self, DhReader reader)
{
  g_auto (DhArray) elements = DH_ARRAY_OF (Element);
  DhJfrType *type = NULL;
  DhJfrField *field = NULL;
  guint n_types = 0, field_depth = 0;
  guint64 key;

  for (int i = 0; i < 3; i++) /* start, duration and id */
    dh_jfr_read_integer (self, &reader, 8);
  for (guint64 n = dh_jfr_read_integer (self, &reader, 4); n > 0 && !reader.failed; n--)
    {
      GString *text = g_string_new (NULL);

      dh_jfr_read_text (self, &reader, text, &key);
      g_ptr_array_add (self->texts, g_string_free (text, FALSE));
    }
  read_element (self, &reader, 0, &elements);

  for (gsize i = 0; i < elements.len; i++)
    if (g_str_equal (DH_ITEM (elements, Element, i).tag, "class"))
      declare_type (self, &DH_ITEM (elements, Element, i));
  for (gsize i = 0; i < elements.len; i++)
    {
      const Element *element = &DH_ITEM (elements, Element, i);

      if (element->depth <= field_depth)
        field = NULL;
      if (g_str_equal (element->tag, "class"))
        type = self->types->pdata[n_types++];
      else if (g_str_equal (element->tag, "field") && type != NULL)
        {
          field = add_field (self, type, element);
          field_depth = element->depth;
        }
      else if (g_str_equal (element->tag, "annotation") && field != NULL)
        annotate (self, field, element);
    }
  return !reader.failed;
}
