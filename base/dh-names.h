#pragma once

#include <glib.h>

/* Whether `end` is a .NET name or its last parts: "Cart+Item" and "Item" are such for "Shop.Cart+Item". */
static inline gboolean
dh_name_ends_with_parts (const char *name, const char *end)
{
  gsize start = strlen (name) - strlen (end);

  return g_str_has_suffix (name, end) && (start == 0 || name[start - 1] == '.' || name[start - 1] == '+');
}
