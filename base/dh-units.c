#include "base/dh-units.h"

#include <math.h>
#include <string.h>

static char *
format_scaled (double value, double step, const char *const *names)
{
  gboolean is_whole = TRUE;

  for (; fabs (value) >= 999.5 && names[1] != NULL; names++, is_whole = FALSE)
    value /= step;
  return g_strdup_printf ("%.*f %s",
                          is_whole || fabs (value) >= 99.95 ? 0
                          : fabs (value) >= 9.995           ? 1
                                                            : 2,
                          value, *names);
}

static char *
format_count (double value)
{
  GString *text = g_string_new (NULL);

  if (fabs (value) >= 1e15 || (fabs (value) < 1000 && value != round (value)))
    g_string_printf (text, "%.4g", value);
  else
    {
      g_string_printf (text, "%.0f", value);
      for (gssize at = (gssize) text->len - 3; at > (value < 0); at -= 3)
        g_string_insert_c (text, at, ',');
    }
  return g_string_free (text, FALSE);
}

char *
dh_format_quantity (double value, const char *unit)
{
  static const char *const time_units[] = { "nanoseconds", "microseconds", "milliseconds", "seconds" };

  if (isnan (value))
    return g_strdup ("-");
  for (gsize i = 0; i < G_N_ELEMENTS (time_units); i++)
    if (g_strcmp0 (unit, time_units[i]) == 0)
      return value != 0 ? format_scaled (value * pow (1000, i), 1000,
                                         (const char *[]){ "ns", "µs", "ms", "s", NULL })
                        : g_strdup ("0");
  if (g_strcmp0 (unit, "bytes") == 0)
    return format_scaled (value, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
  if (g_strcmp0 (unit, "percent") == 0)
    return g_strdup_printf ("%.1f%%", value);
  return format_count (value);
}
