#include "diaghost/import/dotnet/dh-counter-selection.h"

#include "base/dh-error.h"

#include <string.h>

/* These would change the meaning of the arguments in which the runtime is given the names. */
#define FORBIDDEN "\"\\\n\r[];,"

static void
free_choice (gpointer data)
{
  DhCounterChoice *choice = data;

  g_free (choice->provider);
  g_strfreev (choice->names);
  g_free (choice);
}

static char *
take_name (const char **text)
{
  gsize length = strcspn (*text, FORBIDDEN);
  char *name = g_strndup (*text, length);

  *text += length;
  return g_strstrip (name);
}

static gboolean
take_counter_names (const char **text, GStrvBuilder *names)
{
  if (**text != '[')
    return TRUE;

  do
    {
      g_autofree char *name = NULL;

      ++*text;
      name = take_name (text);
      if (*name != '\0')
        g_strv_builder_add (names, name);
    }
  while (**text == ';' || **text == ',');

  if (**text != ']')
    return FALSE;
  *text += 1 + strspn (*text + 1, " \t");
  return TRUE;
}

GPtrArray *
dh_counter_selection_parse (const char *text, GError **error)
{
  g_autoptr (GPtrArray) selection = g_ptr_array_new_with_free_func (free_choice);

  for (const char *at = text;; at++)
    {
      g_autoptr (GStrvBuilder) names = g_strv_builder_new ();
      DhCounterChoice *choice = g_new0 (DhCounterChoice, 1);
      gboolean is_closed;

      g_ptr_array_add (selection, choice);
      choice->provider = take_name (&at);
      is_closed = take_counter_names (&at, names);
      choice->names = g_strv_builder_end (names);

      if (!is_closed || *choice->provider == '\0' || (*at != ',' && *at != '\0'))
        {
          dh_fail (error, DH_ERROR_INVALID_PARAMS,
                   "The choice of counters is not understood at character %d; write it like "
                   "\"System.Runtime[cpu-usage;working-set], MyApp\"",
                   (int) (at - text) + 1);
          return NULL;
        }
      if (*at == '\0')
        return g_steal_pointer (&selection);
    }
}

static gboolean
names_provider (const DhCounterChoice *choice, const char *provider)
{
  if (g_str_has_suffix (choice->provider, "*"))
    return g_ascii_strncasecmp (choice->provider, provider, strlen (choice->provider) - 1) == 0;
  return g_ascii_strcasecmp (choice->provider, provider) == 0;
}

gboolean
dh_counter_selection_includes (const GPtrArray *selection, const char *provider, const char *name)
{
  for (guint i = 0; i < selection->len; i++)
    {
      const DhCounterChoice *choice = selection->pdata[i];

      if (names_provider (choice, provider) &&
          (choice->names[0] == NULL || g_strv_contains ((const char *const *) choice->names, name)))
        return TRUE;
    }
  return FALSE;
}
