#include "diaghost/heap/dh-heap-type-name.h"

/* What an open bracket stands for. */
#define ARRAY ']'
#define ARGUMENTS '>'
#define QUALIFIED_ARGUMENT 'q'

char *
dh_heap_type_name_tidy (const char *reflection_name)
{
  GString *name = g_string_new (NULL);
  g_autoptr (GString) open = g_string_new (NULL);

  for (const char *c = reflection_name; *c != '\0'; c++)
    {
      char inside = open->len > 0 ? open->str[open->len - 1] : '\0';

      if (*c == '`' && g_ascii_isdigit (c[1]))
        c += strspn (c + 1, "0123456789");
      else if (*c == '[' && strchr ("],*", c[1]) != NULL)
        {
          g_string_append_c (open, ARRAY);
          g_string_append_c (name, '[');
        }
      else if (*c == '[' && inside == ARGUMENTS && (c[-1] == '[' || c[-1] == ','))
        g_string_append_c (open, QUALIFIED_ARGUMENT);
      else if (*c == '[')
        {
          g_string_append_c (open, ARGUMENTS);
          g_string_append_c (name, '<');
        }
      else if (*c == ']' && inside != '\0')
        {
          g_string_truncate (open, open->len - 1);
          if (inside != QUALIFIED_ARGUMENT)
            g_string_append_c (name, inside);
        }
      else if (*c == ',' && inside == QUALIFIED_ARGUMENT)
        c += strcspn (c + 1, "]");
      else if (*c == ',' && inside == ARGUMENTS)
        g_string_append (name, ", ");
      else
        g_string_append_c (name, *c);
    }
  return g_string_free (name, FALSE);
}

const char *
dh_heap_module_name (const char *path)
{
  const char *name = path + strlen (path);

  while (name > path && name[-1] != '/' && name[-1] != '\\')
    name--;
  return name;
}
