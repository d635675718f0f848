#include "protocol/dh-json.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/dh-error.h"

typedef struct
{
  int depth;
  int n_values;
} Size;

static int
count (void *size)
{
  return ++((Size *) size)->n_values <= DH_MAX_JSON_VALUES;
}

static int
count_boolean (void *size, int value)
{
  return count (size);
}

static int
count_number (void *size, const char *text, size_t len)
{
  return count (size);
}

static int
count_string (void *size, const guchar *text, size_t len)
{
  return count (size);
}

static int
enter (void *size)
{
  return ++((Size *) size)->depth <= DH_MAX_JSON_DEPTH && count (size);
}

static int
leave (void *size)
{
  --((Size *) size)->depth;
  return TRUE;
}

static gboolean
check (const char *text, gsize len, GError **error)
{
  static const yajl_callbacks callbacks = { .yajl_null = count,
                                            .yajl_boolean = count_boolean,
                                            .yajl_number = count_number,
                                            .yajl_string = count_string,
                                            .yajl_start_map = enter,
                                            .yajl_end_map = leave,
                                            .yajl_start_array = enter,
                                            .yajl_end_array = leave };
  Size size = { 0 };
  yajl_handle parser = yajl_alloc (&callbacks, NULL, &size);
  yajl_status status = yajl_parse (parser, (const guchar *) text, len);

  if (status == yajl_status_ok)
    status = yajl_complete_parse (parser);
  if (size.n_values > DH_MAX_JSON_VALUES)
    dh_fail (error, DH_ERROR_TOO_LARGE, "The JSON has more values than the limit of %d", DH_MAX_JSON_VALUES);
  else if (status == yajl_status_client_canceled)
    dh_fail (error, DH_ERROR_TOO_LARGE, "The JSON is nested deeper than the limit of %d levels",
             DH_MAX_JSON_DEPTH);
  else if (status != yajl_status_ok)
    {
      guchar *cause = yajl_get_error (parser, FALSE, NULL, 0);

      dh_fail (error, DH_ERROR_BAD_FILE, "The text is not JSON: %s", g_strchomp ((char *) cause));
      yajl_free_error (parser, cause);
    }
  yajl_free (parser);
  return status == yajl_status_ok;
}

static gunichar
read_escape (const char *text)
{
  char digits[5] = { 0 };

  return text[0] == '\\' && text[1] == 'u' ? strtoul (memcpy (digits, text + 2, 4), NULL, 16) : G_MAXUINT32;
}

/* JSON can spell a NUL or half a surrogate pair, as an editor's buffer may hold, and a C string cannot. */
static char *
dup_with_valid_characters (const char *checked_text, gsize len)
{
  char *copy = g_strndup (checked_text, len);

  for (char *escape = copy; (escape = strchr (escape, '\\')) != NULL; escape += 2)
    {
      gunichar unit = read_escape (escape);

      if (unit >> 10 == 0xd800 >> 10 && read_escape (escape + 6) >> 10 == 0xdc00 >> 10)
        escape += 6;
      else if (unit == 0 || unit >> 11 == 0xd800 >> 11)
        for (guint i = 0; i < 4; i++)
          escape[2 + i] = "fffd"[i];
    }
  return copy;
}

JsonNode *
dh_json_parse (const char *text, gsize len, GError **error)
{
  g_autoptr (JsonParser) parser = json_parser_new ();
  g_autoptr (GError) cause = NULL;
  g_autofree char *valid = NULL;
  gsize mark = len >= 3 && memcmp (text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

  if (!check (text + mark, len - mark, error))
    return NULL;
  valid = dup_with_valid_characters (text + mark, len - mark);
  if (json_parser_load_from_data (parser, valid, len - mark, &cause))
    return json_parser_steal_root (parser);
  dh_fail (error, DH_ERROR_BAD_FILE, "The text is not JSON: %s", cause->message);
  return NULL;
}

JsonNode *
dh_json_parse_own (GBytes *text)
{
  g_autoptr (JsonParser) parser = json_parser_new ();

  if (!json_parser_load_from_data (parser, g_bytes_get_data (text, NULL), g_bytes_get_size (text), NULL))
    g_assert_not_reached ();
  return json_parser_steal_root (parser);
}
