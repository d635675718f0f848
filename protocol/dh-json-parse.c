#include "protocol/dh-json.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/dh-error.h"

static int
enter (void *depth)
{
  return ++*(int *) depth <= DH_MAX_JSON_DEPTH;
}

static int
leave (void *depth)
{
  --*(int *) depth;
  return TRUE;
}

static gboolean
check (const char *text, gsize len, GError **error)
{
  static const yajl_callbacks callbacks = {
    .yajl_start_map = enter, .yajl_end_map = leave, .yajl_start_array = enter, .yajl_end_array = leave
  };
  int depth = 0;
  yajl_handle parser = yajl_alloc (&callbacks, NULL, &depth);
  yajl_status status = yajl_parse (parser, (const guchar *) text, len);

  if (status == yajl_status_ok)
    status = yajl_complete_parse (parser);
  if (status == yajl_status_client_canceled)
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

JsonNode *
dh_json_parse (const char *text, gsize len, GError **error)
{
  g_autoptr (JsonParser) parser = json_parser_new ();
  g_autoptr (GError) cause = NULL;
  gsize mark = len >= 3 && memcmp (text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

  if (!check (text + mark, len - mark, error))
    return NULL;
  if (json_parser_load_from_data (parser, text + mark, len - mark, &cause))
    return json_parser_steal_root (parser);
  dh_fail (error, DH_ERROR_BAD_FILE, "The text is not JSON: %s", cause->message);
  return NULL;
}
