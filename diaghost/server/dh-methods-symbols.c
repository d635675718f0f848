/* symbols/lookup and symbols/fetch. */
#include "diaghost/fetch/dh-symbol-fetch.h"
#include "diaghost/server/dh-host.h"
#include "symbols/dh-lookup.h"

static guint64
require_hex (DhCall *call, const char *name, guint64 max)
{
  const char *text = dh_call_require_string (call, name);
  guint64 value = 0;

  if (!g_ascii_string_to_unsigned (text + (g_ascii_strncasecmp (text, "0x", 2) == 0 ? 2 : 0), 16, 0, max,
                                   &value, NULL))
    dh_call_reject (call, name, "a number in hex, such as \"0x1a40\"");
  return value;
}

static gboolean
handle_lookup (DhCall *call, GError **error)
{
  const char *path = dh_call_require_path (call, "path");
  gboolean is_managed = dh_call_get_value (call, "token") != NULL;
  guint64 place =
      is_managed ? require_hex (call, "token", G_MAXUINT32) : require_hex (call, "address", G_MAXUINT64);
  guint32 il_offset = dh_call_get_int (call, "ilOffset", 0, G_MAXUINT32, 0);
  g_autoptr (DhLookup) lookup = NULL;

  if (!dh_call_check (call, error) || (lookup = is_managed ? dh_lookup_method (path, place, il_offset, error)
                                                           : dh_lookup_address (path, place, error)) == NULL)
    return FALSE;

  dh_json_begin_array (call->result, "frames");
  for (guint i = 0; i < lookup->places->len; i++)
    {
      const DhSourcePlace *frame = &g_array_index (lookup->places, DhSourcePlace, i);

      dh_json_begin_object (call->result, NULL);
      dh_json_string (call->result, "name", frame->name);
      dh_json_string (call->result, "file", frame->file);
      if (frame->line != 0)
        dh_json_int (call->result, "line", frame->line);
      else
        dh_json_null (call->result, "line");
      dh_json_end_object (call->result);
    }
  dh_json_end_array (call->result);
  if (lookup->reason != NULL)
    dh_json_string (call->result, "reason", lookup->reason);
  return TRUE;
}

/* There is no built-in server: the ids and names of a private program's files are the user's to send. */
static GStrv
list_servers (const char *const *given)
{
  static const char *const variables[] = { "DIAGHOST_SYMBOL_SERVERS", "DEBUGINFOD_URLS" };
  g_autoptr (GStrvBuilder) servers = g_strv_builder_new ();

  if (given != NULL && given[0] != NULL)
    return g_strdupv ((char **) given);

  for (guint i = 0; i < G_N_ELEMENTS (variables); i++)
    {
      g_auto (GStrv) words = g_strsplit (g_getenv (variables[i]) ?: "", " ", -1);

      for (guint j = 0; words[j] != NULL; j++)
        if (g_str_has_prefix (words[j], "http"))
          g_strv_builder_add (servers, words[j]);
    }
  return g_strv_builder_end (servers);
}

static void
write_modules (DhJson *json, GArray *results)
{
  static const char *const statuses[] = { "found", "fetched", "notFound", "failed" };

  dh_json_begin_array (json, "modules");
  for (guint i = 0; i < results->len; i++)
    {
      const DhFetchResult *result = &g_array_index (results, DhFetchResult, i);

      dh_json_begin_object (json, NULL);
      dh_json_string (json, "path", result->path);
      dh_json_string (json, "id", result->id);
      dh_json_string (json, "status", statuses[result->status]);
      if (result->message != NULL)
        dh_json_string (json, "message", result->message);
      dh_json_end_object (json);
    }
  dh_json_end_array (json);
}

static gboolean
handle_fetch (DhCall *call, GError **error)
{
  const char *id = dh_call_require_string (call, "session");
  g_auto (GStrv) servers = list_servers (dh_call_get_strings (call, "servers"));
  g_autoptr (DhSession) session = NULL;
  g_autoptr (GArray) results = NULL;

  if (!dh_call_check (call, error) || (session = dh_host_ref_session (call->context, id, error)) == NULL ||
      (results = dh_symbol_fetch (session, (const char *const *) servers, &call->progress, error)) == NULL)
    return FALSE;

  write_modules (call->result, results);
  dh_json_int (call->result, "serverCount", g_strv_length (servers));
  dh_json_bool (call->result, "reopen", dh_session_get_folder (session) == NULL);
  return TRUE;
}

const DhMethod dh_methods_symbols[] = {
  { "symbols/lookup", handle_lookup },
  { "symbols/fetch", handle_fetch },
  { NULL },
};
