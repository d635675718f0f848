#include "diaghost/query/dh-search.h"

#include <string.h>

static char *
fold (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  return g_utf8_casefold (valid, -1);
}

DhSearch
dh_search_new (const char *text)
{
  return (DhSearch){ fold (text), g_str_is_ascii (text) };
}

void
dh_search_clear (DhSearch *self)
{
  g_clear_pointer (&self->folded, g_free);
}

gboolean
dh_search_is_in (const DhSearch *self, const char *text)
{
  g_autofree char *folded = NULL;

  if (self->is_ascii)
    return strcasestr (text, self->folded) != NULL;
  return !g_str_is_ascii (text) && strstr (folded = fold (text), self->folded) != NULL;
}

gboolean
dh_search_is_scattered_in (const DhSearch *self, const char *text)
{
  g_autofree char *folded = self->is_ascii ? NULL : fold (text);
  const char *wanted = self->folded + strspn (self->folded, " ");

  for (text = folded != NULL ? folded : text; *text != '\0' && *wanted != '\0'; text++)
    if (g_ascii_tolower (*text) == *wanted)
      wanted += 1 + strspn (wanted + 1, " ");
  return *wanted == '\0';
}
