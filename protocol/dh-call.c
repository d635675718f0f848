#include "protocol/dh-call.h"

#include <math.h>
#include <string.h>

void
dh_method_run (const DhMethod *self, gpointer context, GVariant *params, const DhProgress *progress,
               DhReplyFunc reply, gpointer data)
{
  g_autoptr (GVariant) given = g_variant_ref_sink (params != NULL ? params : g_variant_new ("a{sv}", NULL));
  g_autoptr (GPtrArray) values = g_ptr_array_new_with_free_func ((GDestroyNotify) g_variant_unref);
  g_autoptr (GPtrArray) lists = g_ptr_array_new_with_free_func ((GDestroyNotify) g_ptr_array_unref);
  g_autoptr (DhJson) json = dh_json_new ();
  g_autoptr (GBytes) result = NULL;
  DhCall call = { .context = context, .params = given, .result = json, .values = values, .lists = lists };
  g_autoptr (GError) error = NULL;

  if (progress != NULL)
    call.progress = *progress;
  if (self->result == DH_RESULT_OBJECT)
    dh_json_begin_object (json, NULL);
  if (self->handle (&call, &error) && dh_call_check (&call, &error))
    {
      if (self->result == DH_RESULT_OBJECT)
        dh_json_end_object (json);
      else if (dh_json_is_empty (json))
        dh_json_null (json, NULL);
      result = dh_json_take (json);
    }
  g_assert (result != NULL || error != NULL);
  reply (result, result == NULL ? error : NULL, data);
  g_clear_error (&call.bad_param);
  if (call.after_reply != NULL)
    call.after_reply (call.after_reply_data);
}

gboolean
dh_call_check (DhCall *self, GError **error)
{
  if (self->bad_param == NULL)
    return TRUE;
  g_propagate_error (error, g_error_copy (self->bad_param));
  return FALSE;
}

void
dh_call_reject (DhCall *self, const char *path, const char *expected)
{
  if (self->bad_param == NULL)
    dh_fail (&self->bad_param, DH_ERROR_INVALID_PARAMS, "Parameter '%s' must be %s", path, expected);
}

/* Takes `value`, and returns what it boxes, or NULL for null. */
static GVariant *
keep (DhCall *self, GVariant *value)
{
  while (value != NULL)
    {
      g_ptr_array_add (self->values, value);
      if (g_variant_is_of_type (value, G_VARIANT_TYPE_MAYBE))
        value = g_variant_get_maybe (value);
      else if (g_variant_is_of_type (value, G_VARIANT_TYPE_VARIANT))
        value = g_variant_get_variant (value);
      else
        break;
    }
  return value;
}

static GVariant *
get_typed (DhCall *self, const char *path, const GVariantType *type, const char *expected)
{
  GVariant *value = dh_call_get_value (self, path);

  if (value == NULL || g_variant_is_of_type (value, type))
    return value;
  dh_call_reject (self, path, expected);
  return NULL;
}

gboolean
dh_variant_is_empty_list (GVariant *value)
{
  return value != NULL && g_variant_is_of_type (value, G_VARIANT_TYPE ("av")) &&
         g_variant_n_children (value) == 0;
}

GVariant *
dh_call_get_object (DhCall *self, const char *path)
{
  if (dh_variant_is_empty_list (dh_call_get_value (self, path)))
    return keep (self, g_variant_ref_sink (g_variant_new ("a{sv}", NULL)));
  return get_typed (self, path, G_VARIANT_TYPE_VARDICT, "an object");
}

GVariant *
dh_call_get_value (DhCall *self, const char *path)
{
  const char *dot = strrchr (path, '.');
  g_autofree char *parent_path = dot != NULL ? g_strndup (path, dot - path) : NULL;
  GVariant *parent = dot != NULL ? dh_call_get_object (self, parent_path) : self->params;

  return parent != NULL ? keep (self, g_variant_lookup_value (parent, dot != NULL ? dot + 1 : path, NULL))
                        : NULL;
}

const char *
dh_call_get_string (DhCall *self, const char *path, const char *fallback)
{
  GVariant *value = dh_call_get_value (self, path);

  /* A path from the command line need not be UTF-8. */
  if (value != NULL && g_variant_is_of_type (value, G_VARIANT_TYPE_BYTESTRING))
    return g_variant_get_bytestring (value);
  value = get_typed (self, path, G_VARIANT_TYPE_STRING, "a string");
  return value != NULL ? g_variant_get_string (value, NULL) : fallback;
}

const char *
dh_call_require_string (DhCall *self, const char *path)
{
  const char *text = dh_call_get_string (self, path, NULL);

  if (text == NULL)
    dh_call_reject (self, path, "given, as a string");
  return text != NULL ? text : "";
}

const char *
dh_call_require_path (DhCall *self, const char *path)
{
  const char *text = dh_call_require_string (self, path);

  if (!g_path_is_absolute (text))
    dh_call_reject (self, path, "an absolute path on the host, not a URI");
  return text;
}

int
dh_call_get_choice (DhCall *self, const char *path, const char *const *choices, int fallback)
{
  const char *text = dh_call_get_string (self, path, NULL);
  g_autofree char *list = NULL;
  g_autofree char *expected = NULL;

  if (text == NULL && fallback >= 0)
    return fallback;
  for (int i = 0; choices[i] != NULL; i++)
    if (g_strcmp0 (choices[i], text) == 0)
      return i;
  list = g_strjoinv (", ", (char **) choices);
  expected = g_strconcat ("one of: ", list, NULL);
  dh_call_reject (self, path, expected);
  return 0;
}

gboolean
dh_call_get_bool (DhCall *self, const char *path, gboolean fallback)
{
  GVariant *value = get_typed (self, path, G_VARIANT_TYPE_BOOLEAN, "true or false");

  return value != NULL ? g_variant_get_boolean (value) : fallback;
}

double
dh_call_get_number (DhCall *self, const char *path, double fallback)
{
  GVariant *value = dh_call_get_value (self, path);

  if (value == NULL)
    return fallback;
  if (g_variant_is_of_type (value, G_VARIANT_TYPE_INT64))
    return (double) g_variant_get_int64 (value);
  if (g_variant_is_of_type (value, G_VARIANT_TYPE_INT32))
    return g_variant_get_int32 (value);
  if (g_variant_is_of_type (value, G_VARIANT_TYPE_DOUBLE) && isfinite (g_variant_get_double (value)))
    return g_variant_get_double (value);
  dh_call_reject (self, path, "a number");
  return fallback;
}

gint64
dh_call_require_int (DhCall *self, const char *path, gint64 min, gint64 max)
{
  double number = dh_call_get_number (self, path, NAN);
  g_autofree char *expected = NULL;

  if (number >= (double) min && number <= (double) max && number < 0x1p63 && number == trunc (number))
    return (gint64) number;
  expected = g_strdup_printf ("a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, min, max);
  dh_call_reject (self, path, expected);
  return min;
}

gint64
dh_call_get_int (DhCall *self, const char *path, gint64 min, gint64 max, gint64 fallback)
{
  return dh_call_get_value (self, path) != NULL ? dh_call_require_int (self, path, min, max) : fallback;
}

/* Adds the string, or each string of the list, after `key` if there is one. */
static gboolean
add_strings (DhCall *self, GPtrArray *list, const char *key, GVariant *value)
{
  gboolean is_list = value != NULL && g_variant_is_of_type (value, G_VARIANT_TYPE_ARRAY);
  gsize count = is_list ? g_variant_n_children (value) : 1;

  for (gsize i = 0; i < count; i++)
    {
      GVariant *item = is_list ? keep (self, g_variant_get_child_value (value, i)) : value;

      if (item == NULL || !g_variant_is_of_type (item, G_VARIANT_TYPE_STRING))
        return FALSE;
      if (key != NULL)
        g_ptr_array_add (list, (gpointer) key);
      g_ptr_array_add (list, (gpointer) g_variant_get_string (item, NULL));
    }
  return TRUE;
}

static const char *const *
finish_list (DhCall *self, GPtrArray *list)
{
  g_ptr_array_add (list, NULL);
  g_ptr_array_add (self->lists, list);
  return (const char *const *) list->pdata;
}

const char *const *
dh_call_get_strings (DhCall *self, const char *path)
{
  GVariant *value = get_typed (self, path, G_VARIANT_TYPE_ARRAY, "a list of strings");
  GPtrArray *list;

  if (value == NULL)
    return NULL;
  list = g_ptr_array_new ();
  if (g_variant_is_of_type (value, G_VARIANT_TYPE_VARDICT) || !add_strings (self, list, NULL, value))
    dh_call_reject (self, path, "a list of strings");
  return finish_list (self, list);
}

const char *const *
dh_call_get_pairs (DhCall *self, const char *path)
{
  GVariant *object = dh_call_get_object (self, path);
  GPtrArray *list;

  if (object == NULL)
    return NULL;
  list = g_ptr_array_new ();
  for (gsize i = 0; i < g_variant_n_children (object); i++)
    {
      GVariant *entry = keep (self, g_variant_get_child_value (object, i));
      const char *key = g_variant_get_string (keep (self, g_variant_get_child_value (entry, 0)), NULL);

      if (!add_strings (self, list, key, keep (self, g_variant_get_child_value (entry, 1))))
        dh_call_reject (self, path, "an object whose members are strings");
    }
  return finish_list (self, list);
}
