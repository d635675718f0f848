#include "base/dh-quantity.h"

#include "base/dh-error.h"

#define LARGEST 1e15

typedef struct
{
  const char *suffix; /* NULL ends a list */
  double factor;
} Unit;

static gboolean
parse_with_units (const char *text, const Unit *units, gint64 *out_value)
{
  char *suffix;
  double number = g_ascii_strtod (text, &suffix);

  for (; suffix != text && units->suffix != NULL; units++)
    if (g_ascii_strcasecmp (suffix + (*suffix == ' '), units->suffix) == 0 && number >= 0 &&
        number * units->factor <= LARGEST)
      {
        *out_value = number * units->factor;
        return TRUE;
      }
  return FALSE;
}

gboolean
dh_parse_duration (const char *text, gint64 *out_ms, GError **error)
{
  static const Unit units[] = { { "ms", 1 },      { "", 1e3 },       { "s", 1e3 },
                                { "m", 60e3 },    { "min", 60e3 },   { "h", 3600e3 },
                                { "d", 86400e3 }, { "w", 604800e3 }, { NULL } };

  return parse_with_units (text, units, out_ms) ||
         dh_fail (error, DH_ERROR_INVALID_PARAMS,
                  "'%s' is not a duration: write it like 500ms, 30s, 5m, 2h or 7d", text);
}

gboolean
dh_parse_size (const char *text, gint64 *out_bytes, GError **error)
{
  static const Unit units[] = { { "", 1 },         { "B", 1 },        { "K", 0x1p10 },   { "KB", 0x1p10 },
                                { "KiB", 0x1p10 }, { "M", 0x1p20 },   { "MB", 0x1p20 },  { "MiB", 0x1p20 },
                                { "G", 0x1p30 },   { "GB", 0x1p30 },  { "GiB", 0x1p30 }, { "T", 0x1p40 },
                                { "TB", 0x1p40 },  { "TiB", 0x1p40 }, { NULL } };

  return parse_with_units (text, units, out_bytes) ||
         dh_fail (error, DH_ERROR_INVALID_PARAMS, "'%s' is not a size: write it like 800KB, 500MB or 2GB",
                  text);
}

gint64
dh_parse_iso_time (const char *text)
{
  g_autoptr (GTimeZone) local = g_time_zone_new_local ();
  g_autoptr (GDateTime) time = g_date_time_new_from_iso8601 (text, local);

  return time != NULL
             ? MAX (g_date_time_to_unix (time) * G_USEC_PER_SEC + g_date_time_get_microsecond (time), 0)
             : -1;
}

gboolean
dh_parse_moment (const char *text, gint64 *out_unix_us, GError **error)
{
  gint64 unix_us = dh_parse_iso_time (text), ago_ms = 0;

  if (unix_us >= 0)
    *out_unix_us = unix_us;
  else if (g_str_equal (text, "now") || dh_parse_duration (text, &ago_ms, NULL))
    *out_unix_us = MAX (g_get_real_time () - ago_ms * 1000, 0);
  else
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "'%s' is not a time: write it like 2030-05-17T14:30:00, or like 90m for that long ago",
                    text);
  return TRUE;
}

char *
dh_format_moment (gint64 unix_us)
{
  g_autoptr (GDateTime) epoch = g_date_time_new_from_unix_utc (0);
  g_autoptr (GDateTime) moment = g_date_time_add (epoch, unix_us);

  return moment != NULL ? g_date_time_format_iso8601 (moment) : g_strdup ("");
}
