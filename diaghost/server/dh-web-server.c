#include "diaghost/server/dh-web-server.h"

#include "diaghost/server/dh-web-client.h"

#include <unistd.h>

#define TOKEN_BYTES 32

#define SECURITY_POLICY                                                                                      \
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "            \
  "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"

#define PAGE_FORMAT                                                                                          \
  "<!doctype html><html lang=en><meta charset=utf-8><title>diaghost</title>"                                 \
  "<meta name=viewport content='width=device-width'><link rel=icon href='icon.svg?token=%s'>"                \
  "<link rel=stylesheet href='page.css?token=%s'><script defer src='page.js?token=%s'></script><body>"

struct _DhWebServer
{
  DhHost *host;
  SoupServer *server;
  GHashTable *clients;
  char *token;
};

static const struct
{
  const char *path;
  const char *type;
} files[] = {
  { "/page.js", "text/javascript; charset=utf-8" },
  { "/page.css", "text/css; charset=utf-8" },
  { "/icon.svg", "image/svg+xml" },
};

static void
respond (SoupServerMessage *message, guint status, const char *type, const char *text)
{
  soup_server_message_set_status (message, status, NULL);
  soup_server_message_set_response (message, type, SOUP_MEMORY_COPY, text, strlen (text));
}

static void
refuse (SoupServerMessage *message, guint status, const char *reason)
{
  soup_message_body_set_accumulate (soup_server_message_get_request_body (message), FALSE);
  respond (message, status, "text/plain; charset=utf-8", reason);
}

/* Guards */

/* Compares digests, so that the time it takes tells nothing of the token. */
static gboolean
is_token (DhWebServer *self, const char *text)
{
  g_autofree char *given = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text != NULL ? text : "", -1);
  g_autofree char *wanted = g_compute_checksum_for_string (G_CHECKSUM_SHA256, self->token, -1);

  return g_str_equal (given, wanted);
}

static gboolean
has_token (DhWebServer *self, SoupMessageHeaders *headers, GHashTable *query)
{
  static const char scheme[] = "Bearer ";
  const char *authorization = soup_message_headers_get_one (headers, "Authorization");

  if (authorization != NULL && g_ascii_strncasecmp (authorization, scheme, strlen (scheme)) == 0)
    return is_token (self, authorization + strlen (scheme));
  return query != NULL && is_token (self, g_hash_table_lookup (query, "token"));
}

/* Any port will do, since `ssh -L` may change it. */
static gboolean
is_loopback (const char *host)
{
  return host != NULL && g_regex_match_simple ("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:[0-9]+)?$", host,
                                               G_REGEX_CASELESS, 0);
}

static void
on_request_chunk (SoupServerMessage *message, GBytes *chunk, gpointer data)
{
  if (soup_server_message_get_status (message) == 0 &&
      soup_server_message_get_request_body (message)->length > DH_MAX_MESSAGE_SIZE)
    refuse (message, SOUP_STATUS_REQUEST_ENTITY_TOO_LARGE,
            "The request is too large; send less at a time.\n");
}

/* Runs when the headers are in. Once it has set a status, no other handler sees the request. */
static void
guard (SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query, gpointer data)
{
  SoupMessageHeaders *request = soup_server_message_get_request_headers (message);
  SoupMessageHeaders *response = soup_server_message_get_response_headers (message);
  const char *host = soup_message_headers_get_one (request, "Host");
  const char *origin = soup_message_headers_get_one (request, "Origin");
  g_autofree char *own_origin = g_strconcat ("http://", host, NULL);

  soup_message_headers_replace (response, "Content-Security-Policy", SECURITY_POLICY);
  soup_message_headers_replace (response, "X-Content-Type-Options", "nosniff");
  soup_message_headers_replace (response, "Referrer-Policy", "no-referrer");
  soup_message_headers_replace (response, "Cache-Control", "no-store");

  if (!is_loopback (host))
    refuse (message, SOUP_STATUS_FORBIDDEN,
            "diaghost answers only as 127.0.0.1 or localhost; use one of those.\n");
  else if (origin != NULL && !g_str_equal (origin, own_origin))
    refuse (message, SOUP_STATUS_FORBIDDEN,
            "Other sites may not call diaghost; open its own page instead.\n");
  else if (!has_token (data, request, query))
    refuse (message, SOUP_STATUS_FORBIDDEN,
            "The token is missing or wrong; use the whole address that `diaghost ui` printed.\n");
  else
    g_signal_connect (message, "got-chunk", G_CALLBACK (on_request_chunk), NULL);
}

/* Handlers */

static void
serve_file (SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
            gpointer data)
{
  DhWebServer *self = data;
  const char *method = soup_server_message_get_method (message);

  if (method != SOUP_METHOD_GET && method != SOUP_METHOD_HEAD)
    {
      refuse (message, SOUP_STATUS_METHOD_NOT_ALLOWED, "This is the page; post requests to /rpc.\n");
      return;
    }

  if (g_str_equal (path, "/"))
    {
      g_autofree char *page = g_strdup_printf (PAGE_FORMAT, self->token, self->token, self->token);

      respond (message, SOUP_STATUS_OK, "text/html; charset=utf-8", page);
      return;
    }

  for (gsize i = 0; i < G_N_ELEMENTS (files); i++)
    if (g_str_equal (path, files[i].path))
      {
        g_autofree char *name = g_strconcat ("/diaghost", path, NULL);
        g_autoptr (GBytes) text = g_resources_lookup_data (name, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);

        respond (message, SOUP_STATUS_OK, files[i].type, g_bytes_get_data (text, NULL));
        return;
      }

  refuse (message, SOUP_STATUS_NOT_FOUND,
          "There is nothing here; the page is at / and the methods at /rpc.\n");
}

static void
serve_rpc (SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query, gpointer data)
{
  DhWebServer *self = data;

  if (soup_server_message_get_method (message) == SOUP_METHOD_POST)
    dh_web_client_serve_post (self->clients, self->host, message);
  else
    refuse (message, SOUP_STATUS_METHOD_NOT_ALLOWED, "/rpc takes a JSON-RPC request; send one with POST.\n");
}

static void
serve_socket (SoupServer *server, SoupServerMessage *message, const char *path,
              SoupWebsocketConnection *socket, gpointer data)
{
  DhWebServer *self = data;

  dh_web_client_serve_socket (self->clients, self->host, socket);
}

DhWebServer *
dh_web_server_new (DhHost *host, guint port, GError **error)
{
  static const char *const paths[] = { "/", "/rpc", "/socket" };
  g_autoptr (DhWebServer) self = g_new0 (DhWebServer, 1);
  g_autoptr (GError) cause = NULL;
  guint8 secret[TOKEN_BYTES];

  self->host = host;
  self->clients = dh_web_clients_new ();
  self->server = soup_server_new (NULL, NULL);
  if (getentropy (secret, sizeof secret) != 0)
    {
      dh_fail_errno (error, "make a random token");
      return NULL;
    }
  self->token = g_compute_checksum_for_data (G_CHECKSUM_SHA1, secret, sizeof secret);

  /* A request reaches only the handlers of its longest matching path, so each path needs the guard. */
  for (gsize i = 0; i < G_N_ELEMENTS (paths); i++)
    soup_server_add_early_handler (self->server, paths[i], guard, self, NULL);
  soup_server_add_handler (self->server, "/", serve_file, self, NULL);
  soup_server_add_handler (self->server, "/rpc", serve_rpc, self, NULL);
  soup_server_add_websocket_handler (self->server, "/socket", NULL, NULL, serve_socket, self, NULL);
  /* On loopback, compression only costs time. */
  soup_server_remove_websocket_extension (self->server, SOUP_TYPE_WEBSOCKET_EXTENSION_DEFLATE);

  if (!soup_server_listen_local (self->server, port, SOUP_SERVER_LISTEN_IPV4_ONLY, &cause))
    {
      dh_fail (error, DH_ERROR_IO, "%s; choose another port with --port, or leave it out", cause->message);
      return NULL;
    }
  return g_steal_pointer (&self);
}

void
dh_web_server_free (DhWebServer *self)
{
  g_hash_table_unref (self->clients);
  soup_server_disconnect (self->server);
  g_object_unref (self->server);
  g_free (self->token);
  g_free (self);
}

char *
dh_web_server_dup_address (DhWebServer *self)
{
  g_autoslist (GUri) uris = soup_server_get_uris (self->server);

  return g_strdup_printf ("http://127.0.0.1:%d/?token=%s", g_uri_get_port (uris->data), self->token);
}
