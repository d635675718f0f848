#include "protocol/dh-json.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_gen.h>

struct _DhJson
{
  yajl_gen generator;
  GString *text;
};

static void
append_text (void *data, const char *text, size_t len)
{
  g_string_append_len (((DhJson *) data)->text, text, len);
}

DhJson *
dh_json_new (void)
{
  DhJson *self = g_new0 (DhJson, 1);

  self->text = g_string_sized_new (1024);
  self->generator = yajl_gen_alloc (NULL);
  yajl_gen_config (self->generator, yajl_gen_print_callback, append_text, self);
  return self;
}

void
dh_json_free (DhJson *self)
{
  yajl_gen_free (self->generator);
  g_string_free (self->text, TRUE);
  g_free (self);
}

void
dh_json_set_pretty (DhJson *self)
{
  yajl_gen_config (self->generator, yajl_gen_beautify, 1);
  yajl_gen_config (self->generator, yajl_gen_indent_string, "  ");
}

GBytes *
dh_json_take (DhJson *self)
{
  GBytes *bytes = g_string_free_to_bytes (self->text);

  self->text = g_string_new (NULL);
  return bytes;
}

gboolean
dh_json_is_empty (DhJson *self)
{
  return self->text->len == 0;
}

static void
write_text (DhJson *self, const char *text)
{
  g_autofree char *clean = g_utf8_validate (text, -1, NULL) ? NULL : g_utf8_make_valid (text, -1);

  if (clean != NULL)
    text = clean;
  yajl_gen_string (self->generator, (const guchar *) text, strlen (text));
}

static yajl_gen
member (DhJson *self, const char *key)
{
  if (key != NULL)
    write_text (self, key);
  return self->generator;
}

void
dh_json_begin_object (DhJson *self, const char *key)
{
  yajl_gen_map_open (member (self, key));
}

void
dh_json_end_object (DhJson *self)
{
  yajl_gen_map_close (self->generator);
}

void
dh_json_begin_array (DhJson *self, const char *key)
{
  yajl_gen_array_open (member (self, key));
}

void
dh_json_end_array (DhJson *self)
{
  yajl_gen_array_close (self->generator);
}

void
dh_json_string (DhJson *self, const char *key, const char *text)
{
  yajl_gen generator = member (self, key);

  if (text != NULL)
    write_text (self, text);
  else
    yajl_gen_null (generator);
}

void
dh_json_printf (DhJson *self, const char *key, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list args;

  va_start (args, format);
  text = g_strdup_vprintf (format, args);
  va_end (args);
  dh_json_string (self, key, text);
}

/* yajl_gen_integer () goes through sprintf (), which would be half the time of a large export. */
void
dh_json_int (DhJson *self, const char *key, gint64 value)
{
  char text[sizeof "-9223372036854775808"], *end = text + sizeof text, *start = end;

  for (guint64 rest = value < 0 ? -(guint64) value : (guint64) value; rest > 0 || start == end; rest /= 10)
    *--start = (char) ('0' + rest % 10);
  if (value < 0)
    *--start = '-';
  yajl_gen_number (member (self, key), start, end - start);
}

void
dh_json_number (DhJson *self, const char *key, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (value))
    dh_json_null (self, key);
  else if (fabs (value) < 0x1p63 && value == trunc (value))
    dh_json_int (self, key, (gint64) value);
  else
    {
      g_ascii_formatd (text, sizeof text, "%.15g", value);
      yajl_gen_number (member (self, key), text, strlen (text));
    }
}

void
dh_json_bool (DhJson *self, const char *key, gboolean value)
{
  yajl_gen_bool (member (self, key), value);
}

void
dh_json_null (DhJson *self, const char *key)
{
  yajl_gen_null (member (self, key));
}

static void
write_member (JsonObject *object, const char *key, JsonNode *node, gpointer self)
{
  dh_json_node (self, key, node);
}

static void
write_element (JsonArray *array, guint index, JsonNode *node, gpointer self)
{
  dh_json_node (self, NULL, node);
}

void
dh_json_node (DhJson *self, const char *key, JsonNode *node)
{
  if (node == NULL || JSON_NODE_HOLDS_NULL (node))
    dh_json_null (self, key);
  else if (JSON_NODE_HOLDS_OBJECT (node))
    {
      dh_json_begin_object (self, key);
      json_object_foreach_member (json_node_get_object (node), write_member, self);
      dh_json_end_object (self);
    }
  else if (JSON_NODE_HOLDS_ARRAY (node))
    {
      dh_json_begin_array (self, key);
      json_array_foreach_element (json_node_get_array (node), write_element, self);
      dh_json_end_array (self);
    }
  else if (json_node_get_value_type (node) == G_TYPE_STRING)
    dh_json_string (self, key, json_node_get_string (node));
  else if (json_node_get_value_type (node) == G_TYPE_BOOLEAN)
    dh_json_bool (self, key, json_node_get_boolean (node));
  else if (json_node_get_value_type (node) == G_TYPE_INT64)
    dh_json_int (self, key, json_node_get_int (node));
  else
    dh_json_number (self, key, json_node_get_double (node));
}

void
dh_json_variant (DhJson *self, const char *key, GVariant *value)
{
  g_autoptr (JsonNode) node = value != NULL ? json_gvariant_serialize (value) : NULL;

  dh_json_node (self, key, node);
}

void
dh_json_raw (DhJson *self, const char *key, GBytes *json)
{
  /* yajl copies a number's text as it is. */
  yajl_gen_number (member (self, key), g_bytes_get_data (json, NULL), g_bytes_get_size (json));
}
