/* Search in arrays whose elements begin with a guint64 address and are sorted by it. */
#pragma once

#include <glib.h>

/* How many of the elements start at or below `address`: the last of those is the one that may hold it. */
static inline guint
dh_bisect (const void *elements, guint count, gsize element_size, guint64 address)
{
  guint low = 0;

  while (count > 0)
    {
      guint half = count / 2;
      gboolean is_below =
          *(const guint64 *) ((const char *) elements + (low + half) * element_size) <= address;

      low = is_below ? low + half + 1 : low;
      count = is_below ? count - half - 1 : half;
    }
  return low;
}

/* The last element that starts at or below `address`, or NULL. */
static inline gpointer
dh_bisect_array (GArray *array, guint64 address)
{
  gsize size = g_array_get_element_size (array);
  guint n = dh_bisect (array->data, array->len, size, address);

  return n > 0 ? array->data + (n - 1) * size : NULL;
}

static inline int
dh_compare_addresses (gconstpointer a, gconstpointer b)
{
  guint64 left = *(const guint64 *) a, right = *(const guint64 *) b;

  return (left > right) - (left < right);
}
