#include "diaghost/fleet/dh-clickhouse.h"

#include "base/dh-error.h"
#include "diaghost/fleet/dh-row-binary.h"

#include <libsoup/soup.h>

#define TIMEOUT_SECONDS 300
#define MAX_COMPLAINT_BYTES 300

/* Without the first, an error in the middle of an answer would come after the status 200. */
#define SETTINGS "wait_end_of_query=1&insert_distributed_sync=1"

struct _DhClickHouse
{
  SoupSession *http;
  GCancellable *cancellable;
  GPtrArray *servers; /* SCHEME://HOST:PORT */
  guint current;
  char *database;
};

gboolean
dh_clickhouse_is_identifier (const char *text)
{
  return g_regex_match_simple ("^[A-Za-z_][A-Za-z0-9_]*\\z", text, G_REGEX_RAW, 0);
}

/* No message repeats the URL, which may be refused because it holds a password. */
static gboolean
add_server (DhClickHouse *self, const char *url, GError **error)
{
  g_autoptr (GUri) uri = g_uri_parse (url, G_URI_FLAGS_NONE, NULL);
  g_autofree char *database = NULL;

  if (uri == NULL || g_uri_get_host (uri) == NULL || *g_uri_get_host (uri) == '\0' ||
      !g_strv_contains ((const char *[]){ "http", "https", NULL }, g_uri_get_scheme (uri)))
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "That is not the URL of a ClickHouse server: write it like https://HOST:8443/DATABASE");
  if (g_uri_get_userinfo (uri) != NULL || g_uri_get_query (uri) != NULL)
    return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                    "The fleet's URL may not hold credentials or a query: put the credentials in "
                    "DIAGHOST_FLEET_USER and DIAGHOST_FLEET_PASSWORD");

  database = g_strdup (strlen (g_uri_get_path (uri)) > 1 ? g_uri_get_path (uri) + 1 : "diaghost");
  if (g_str_has_suffix (database, "/"))
    database[strlen (database) - 1] = '\0';
  if (!dh_clickhouse_is_identifier (database) ||
      (self->database != NULL && !g_str_equal (database, self->database)))
    return dh_fail (
        error, DH_ERROR_INVALID_PARAMS,
        "The fleet's URLs must all end in the same database: name it with letters, digits and underscores");

  if (self->database == NULL)
    self->database = g_steal_pointer (&database);
  g_ptr_array_add (self->servers, g_uri_join (G_URI_FLAGS_NONE, g_uri_get_scheme (uri), NULL,
                                              g_uri_get_host (uri), g_uri_get_port (uri), "", NULL, NULL));
  return TRUE;
}

const char *
dh_clickhouse_get_default_urls (void)
{
  return g_getenv ("DIAGHOST_FLEET_URL") ?: "";
}

DhClickHouse *
dh_clickhouse_new (const char *urls, GCancellable *cancellable, GError **error)
{
  g_autoptr (DhClickHouse) self = g_new0 (DhClickHouse, 1);
  g_autoptr (GProxyResolver) direct = g_simple_proxy_resolver_new (NULL, NULL);
  g_auto (GStrv) list = g_strsplit (urls != NULL ? urls : dh_clickhouse_get_default_urls (), ",", -1);

  self->servers = g_ptr_array_new_with_free_func (g_free);
  self->cancellable = cancellable != NULL ? g_object_ref (cancellable) : NULL;
  self->http = soup_session_new_with_options ("timeout", TIMEOUT_SECONDS, "proxy-resolver", direct, NULL);
  if (list[0] == NULL)
    {
      dh_fail (error, DH_ERROR_INVALID_PARAMS, "No fleet is named: set DIAGHOST_FLEET_URL, or give its URL");
      return NULL;
    }
  for (char **url = list; *url != NULL; url++)
    if (!add_server (self, g_strstrip (*url), error))
      return NULL;
  return g_steal_pointer (&self);
}

void
dh_clickhouse_free (DhClickHouse *self)
{
  g_object_unref (self->http);
  g_clear_object (&self->cancellable);
  g_ptr_array_unref (self->servers);
  g_free (self->database);
  g_free (self);
}

const char *
dh_clickhouse_get_database (DhClickHouse *self)
{
  return self->database;
}

gboolean
dh_clickhouse_run (DhClickHouse *self, gboolean needs_all, DhClickHouseWork work, gpointer user_data,
                   GError **error)
{
  g_autoptr (GError) first_failure = NULL;

  for (guint i = 0; i < self->servers->len; i++, self->current = (self->current + 1) % self->servers->len)
    {
      g_autoptr (GError) failure = NULL;

      if (work (self, user_data, &failure) && !needs_all)
        return TRUE;
      /* Another server would give the same answer, unless this one is in trouble. */
      if (!needs_all && !g_error_matches (failure, DH_ERROR, DH_ERROR_IO))
        {
          g_propagate_error (error, g_steal_pointer (&failure));
          return FALSE;
        }
      if (first_failure == NULL)
        first_failure = g_steal_pointer (&failure);
    }
  if (first_failure == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&first_failure));
  return FALSE;
}

/* Requests */

static char *
make_url (DhClickHouse *self, const char *statement, const char *more)
{
  g_autofree char *escaped = g_uri_escape_string (statement, NULL, FALSE);

  return g_strconcat (self->servers->pdata[self->current], "/?" SETTINGS "&query=", escaped, more, NULL);
}

static void
fail_with_answer (DhClickHouse *self, SoupMessage *message, GBytes *answer, GError **error)
{
  gsize size = MIN (g_bytes_get_size (answer), MAX_COMPLAINT_BYTES);
  g_autofree char *text = g_utf8_make_valid (size > 0 ? g_bytes_get_data (answer, NULL) : "", size);
  guint status = soup_message_get_status (message);
  gboolean is_refusal = status == SOUP_STATUS_UNAUTHORIZED || status == SOUP_STATUS_FORBIDDEN;

  text[strcspn (text, "\n")] = '\0';
  dh_fail (error, is_refusal ? DH_ERROR_PERMISSION : DH_ERROR_IO, "ClickHouse at %s answers %u (%s): %s",
           (char *) self->servers->pdata[self->current], status, text,
           is_refusal                        ? "check DIAGHOST_FLEET_USER and DIAGHOST_FLEET_PASSWORD"
           : status == SOUP_STATUS_NOT_FOUND ? "run `diaghost fleet init` once"
                                             : "check that the server and all its shards are up");
}

static GBytes *
send_message (DhClickHouse *self, SoupMessage *message, GError **error)
{
  static const char *const credentials[][2] = { { "X-ClickHouse-User", "DIAGHOST_FLEET_USER" },
                                                { "X-ClickHouse-Key", "DIAGHOST_FLEET_PASSWORD" } };
  g_autoptr (GError) failure = NULL;
  g_autoptr (GBytes) answer = NULL;

  /* A redirect would take the password along. */
  soup_message_add_flags (message, SOUP_MESSAGE_NO_REDIRECT);
  for (guint i = 0; i < G_N_ELEMENTS (credentials); i++)
    {
      const char *given = g_getenv (credentials[i][1]);
      g_autofree char *value = g_strdup (given != NULL ? given : i == 0 ? "default" : "");

      value[strcspn (value, "\r\n")] = '\0';
      if (*value != '\0')
        soup_message_headers_replace (soup_message_get_request_headers (message), credentials[i][0], value);
    }

  answer = soup_session_send_and_read (self->http, message, self->cancellable, &failure);
  if (answer != NULL && soup_message_get_status (message) == SOUP_STATUS_OK)
    return g_steal_pointer (&answer);
  if (answer != NULL)
    fail_with_answer (self, message, answer, error);
  else if (!g_cancellable_set_error_if_cancelled (self->cancellable, error))
    dh_fail (error, DH_ERROR_IO,
             "Cannot reach ClickHouse at %s (%s): check the URL, and that the server is up",
             (char *) self->servers->pdata[self->current], failure->message);
  return NULL;
}

static GBytes *
post (DhClickHouse *self, const char *statement, GBytes *body, GError **error)
{
  g_autofree char *url = make_url (self, statement, "");
  g_autoptr (SoupMessage) message = soup_message_new (SOUP_METHOD_POST, url);
  g_autoptr (GBytes) nothing = g_bytes_new_static ("", 0);

  soup_message_set_request_body_from_bytes (message, "application/octet-stream",
                                            body != NULL ? body : nothing);
  return send_message (self, message, error);
}

static GBytes *
post_with_hashes (DhClickHouse *self, const char *statement, GArray *hashes, GError **error)
{
  g_autofree char *url = make_url (self, statement, "&wanted_structure=hash+UInt64&wanted_format=RowBinary");
  g_autoptr (SoupMultipart) form = soup_multipart_new (SOUP_FORM_MIME_TYPE_MULTIPART);
  g_autoptr (SoupMessage) message = NULL;
  g_autoptr (GBytes) table = NULL;
  GByteArray *rows = g_byte_array_new ();

  for (guint i = 0; i < hashes->len; i++)
    dh_row_put_number (rows, g_array_index (hashes, guint64, i), 8);
  table = g_byte_array_free_to_bytes (rows);
  soup_multipart_append_form_file (form, "wanted", "wanted", NULL, table);
  message = soup_message_new_from_multipart (url, form);
  return send_message (self, message, error);
}

gboolean
dh_clickhouse_execute (DhClickHouse *self, GError **error, const char *format, ...)
{
  g_autofree char *statement = NULL;
  g_autoptr (GBytes) answer = NULL;
  va_list args;

  va_start (args, format);
  statement = g_strdup_vprintf (format, args);
  va_end (args);
  return (answer = post (self, statement, NULL, error)) != NULL;
}

GBytes *
dh_clickhouse_select (DhClickHouse *self, GArray *hashes, GError **error, const char *format, ...)
{
  g_autoptr (GString) statement = g_string_new (NULL);
  va_list args;

  va_start (args, format);
  g_string_vprintf (statement, format, args);
  va_end (args);
  g_string_append (statement, " FORMAT RowBinary");
  return hashes != NULL ? post_with_hashes (self, statement->str, hashes, error)
                        : post (self, statement->str, NULL, error);
}

gboolean
dh_clickhouse_insert (DhClickHouse *self, const char *table, GByteArray *rows, GError **error)
{
  g_autofree char *statement = g_strdup_printf ("INSERT INTO %s.%s FORMAT RowBinary", self->database, table);
  g_autoptr (GBytes) body = g_bytes_new (rows->data, rows->len);
  g_autoptr (GBytes) answer = post (self, statement, body, error);

  return answer != NULL;
}

void
dh_clickhouse_append_text (GString *statement, const char *text)
{
  g_string_append (statement, "unhex('");
  for (; *text != '\0'; text++)
    g_string_append_printf (statement, "%02x", (guchar) *text);
  g_string_append (statement, "')");
}
