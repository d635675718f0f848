#include "symbols/dotnet/dh-managed-name.h"

#include <string.h>

#define LAMBDA " (lambda)"
#define VB_STATE_MACHINE "VB$StateMachine_"

/* Made-up names nest twice at most, as in the state machine of an async lambda. */
#define MAX_NESTING 4

/* The first @wanted outside angle brackets, or the end of @text. */
static const char *
find_outside_brackets (const char *text, char wanted)
{
  for (int depth = 0; *text != '\0'; text++)
    {
      depth -= *text == '>';
      if (*text == wanted && depth <= 0)
        break;
      depth += *text == '<';
    }

  return text;
}

/* C# writes "<origin>" and then a letter for the kind. */
static void
append_source_method (GString *out, const char *name, guint nesting)
{
  const char *close = *name == '<' ? find_outside_brackets (name, '>') : "";
  g_autofree char *origin = NULL;

  if (*close == '\0' || close == name + 1 || nesting > MAX_NESTING)
    {
      g_string_append (out, name);
      return;
    }

  /* A type's name cannot hold the dots of an explicit interface method, so it has dashes. */
  origin = g_strdelimit (g_strndup (name + 1, close - name - 1), "-", '.');
  append_source_method (out, origin, nesting + 1);

  if (g_str_has_prefix (close, ">b__"))
    g_string_append (out, LAMBDA);
  else if (g_str_equal (name, "<Main>")) /* it starts an async Main and waits for it */
    g_string_append (out, " (entry point)");
  else if (g_str_has_prefix (close, ">g__"))
    g_string_append_len (g_string_append_c (out, '.'), close + 4, strcspn (close + 4, "|"));
}

static gboolean
is_closure_type (const char *name)
{
  return g_str_has_prefix (name, "<>c") || g_str_has_prefix (name, "_Closure$__");
}

gboolean
dh_managed_name_is_state_machine (const char *type)
{
  return (type[0] == '<' && g_str_has_prefix (find_outside_brackets (type, '>'), ">d")) ||
         g_str_has_prefix (type, VB_STATE_MACHINE);
}

/* If @type only exists to hold the body of a source method, the name of that method. */
static char *
get_origin_of_type (const char *type, const char *method)
{
  const char *at = strchr (type, '@');

  if (type[0] == '<' && dh_managed_name_is_state_machine (type))
    return g_strdup (type);

  if (g_str_has_prefix (type, VB_STATE_MACHINE))
    {
      const char *origin = strchr (type + strlen (VB_STATE_MACHINE), '_');

      return origin != NULL ? g_strndup (origin + 1, strcspn (origin + 1, "`")) : NULL;
    }

  /* F# writes "origin@line". */
  if (at != NULL && at != type && g_ascii_isdigit (at[1]))
    return g_strdup_printf ("%.*s%s", (int) (at - type), type, g_str_equal (method, "Invoke") ? LAMBDA : "");

  return NULL;
}

char *
dh_managed_name_for_method (const char *type_name, const char *method_name)
{
  const char *type_arguments = find_outside_brackets (type_name, '[');
  g_autofree char *path = g_strndup (type_name, type_arguments - type_name);
  g_autofree char *origin = NULL;
  GString *out = g_string_new (NULL);
  gboolean dropped = FALSE;

  for (const char *rest = path; *rest != '\0';)
    {
      const char *end = find_outside_brackets (rest, '+');
      g_autofree char *part = g_strndup (rest, end - rest);
      gboolean nested = rest != path;

      if (nested && *end == '\0')
        origin = get_origin_of_type (part, method_name);

      if (origin != NULL || (nested && is_closure_type (part)))
        dropped = TRUE;
      else
        g_string_append_printf (out, "%s%s", nested ? "+" : "", part);
      rest = *end != '\0' ? end + 1 : end;
    }

  if (!dropped || strchr (out->str, '`') != NULL)
    g_string_append (out, type_arguments);
  if (out->len > 0)
    g_string_append_c (out, '.');

  append_source_method (out, origin != NULL ? origin : method_name, 0);
  return g_string_free (out, FALSE);
}
