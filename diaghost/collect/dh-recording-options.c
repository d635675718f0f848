/* The free-form options. Instruments ask for those that they know, so what is wrong or unknown shows only
 * once they have. */

#include "diaghost/collect/dh-recording-private.h"

#include "base/dh-error.h"

#include <math.h>

static char *
format_option (GVariant *value)
{
  g_autoptr (GString) text = NULL;

  if (g_variant_is_of_type (value, G_VARIANT_TYPE_STRING))
    return g_variant_dup_string (value, NULL);
  if (!g_variant_is_container (value))
    return g_variant_print (value, FALSE);

  text = g_string_new (NULL);
  for (gsize i = 0; i < g_variant_n_children (value); i++)
    {
      g_autoptr (GVariant) child = g_variant_get_child_value (value, i);
      g_autofree char *part = format_option (child);

      g_string_append_printf (text, "%s%s", i > 0 ? "," : "", part);
    }
  return g_strdup (text->str);
}

static GVariant *
find_option (DhRecording *self, const char *name)
{
  g_autoptr (GVariant) value =
      self->request->options != NULL ? g_variant_lookup_value (self->request->options, name, NULL) : NULL;

  /* JSON's null arrives as a maybe. */
  return value != NULL && !g_variant_is_of_type (value, G_VARIANT_TYPE_MAYBE) ? g_steal_pointer (&value)
                                                                              : NULL;
}

const char *
dh_recording_get_option (DhRecording *self, const char *name)
{
  g_autoptr (GVariant) value = g_hash_table_contains (self->options, name) ? NULL : find_option (self, name);

  if (value != NULL)
    g_hash_table_insert (self->options, g_strdup (name), format_option (value));
  return g_hash_table_lookup (self->options, name);
}

static void
reject (DhRecording *self, const char *name, const char *expected)
{
  if (self->bad_option == NULL)
    dh_fail (&self->bad_option, DH_ERROR_INVALID_PARAMS, "The option %s cannot be '%s': give %s", name,
             dh_recording_get_option (self, name), expected);
}

double
dh_recording_get_option_number (DhRecording *self, const char *name, double fallback)
{
  const char *text = dh_recording_get_option (self, name);
  char *end;
  double number;

  if (text == NULL)
    return fallback;
  number = g_ascii_strtod (text, &end);
  if (end != text && *end == '\0' && isfinite (number))
    return number;
  reject (self, name, "a number, without a unit");
  return fallback;
}

gboolean
dh_recording_get_option_boolean (DhRecording *self, const char *name, gboolean fallback)
{
  static const char *const spellings[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
  const char *text = dh_recording_get_option (self, name);

  if (text == NULL)
    return fallback;
  for (guint i = 0; i < G_N_ELEMENTS (spellings); i++)
    if (g_ascii_strcasecmp (text, spellings[i]) == 0)
      return i % 2;
  reject (self, name, "true or false");
  return fallback;
}

GStrv
dh_recording_dup_option_list (DhRecording *self, const char *name)
{
  g_autoptr (GVariant) value = find_option (self, name);
  g_autoptr (GStrvBuilder) list = NULL;
  const char *text = dh_recording_get_option (self, name);

  if (text == NULL)
    return NULL;
  if (!g_variant_is_of_type (value, G_VARIANT_TYPE_ARRAY))
    return g_strsplit (text, ",", -1);

  list = g_strv_builder_new ();
  for (gsize i = 0; i < g_variant_n_children (value); i++)
    {
      g_autoptr (GVariant) child = g_variant_get_child_value (value, i);
      g_autofree char *item = format_option (child);

      g_strv_builder_add (list, item);
    }
  return g_strv_builder_end (list);
}

gboolean
dh_recording_check_options (DhRecording *self, GError **error)
{
  if (self->bad_option == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&self->bad_option));
  return FALSE;
}

void
dh_recording_diagnose_options (DhRecording *self)
{
  GVariant *given = self->request->options;

  if (self->bad_option != NULL)
    dh_builder_diagnose (self->builder, "badOption", NULL, "%s", self->bad_option->message);
  for (gsize i = 0; given != NULL && i < g_variant_n_children (given); i++)
    {
      g_autoptr (GVariant) value = NULL;
      g_autofree char *name = NULL;

      g_variant_get_child (given, i, "{sv}", &name, NULL);
      if (!g_hash_table_contains (self->options, name) && (value = find_option (self, name)) != NULL)
        dh_builder_diagnose (self->builder, "unusedOption", name,
                             "The option %s had no effect on this recording: check its spelling and its tool",
                             name);
    }
}
