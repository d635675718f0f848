#pragma once

#include <glib.h>

/* The number after the `key` that starts a line, as in /proc's status; -1 without one. `text` may be NULL. */
static inline gint64
dh_find_keyed_number (const char *text, const char *key)
{
  for (const char *at = text; at != NULL && (at = strstr (at, key)) != NULL; at++)
    if (at == text || at[-1] == '\n')
      return g_ascii_strtoll (at + strlen (key), NULL, 10);
  return -1;
}
