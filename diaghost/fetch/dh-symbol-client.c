#include "diaghost/fetch/dh-symbol-client.h"

#include <glib/gstdio.h>
#include <libsoup/soup.h>

#include "symbols/dh-symbol-files.h"
#include "symbols/dotnet/dh-portable-pdb.h"
#include "symbols/windows/dh-windows-pdb.h"

#define TIMEOUT_S 90 /* debuginfod may unpack a whole package before it answers */
#define MAX_FILE_SIZE (G_GUINT64_CONSTANT (16) << 30)
#define SERVER_BUILD_ID_DIGITS 40
#define PORTABLE_AGE "ffffffff"

struct _DhSymbolClient
{
  SoupSession *session;
  GStrv servers;
  GError **failures; /* by server: why it could not be reached, so that it is not waited for again */
  const DhProgress *progress;
};

/* One file, and where servers may have it. */
typedef struct
{
  const char *name, *id; /* in the store */
  const char *identity;
  gboolean (*is_right) (const char *path, const char *identity);
  const char *routes[3];
} Wanted;

DhSymbolClient *
dh_symbol_client_new (const char *const *servers, const DhProgress *progress, GError **error)
{
  DhSymbolClient *self;

  for (guint i = 0; servers[i] != NULL; i++)
    if (!(g_str_has_prefix (servers[i], "http://") || g_str_has_prefix (servers[i], "https://")) ||
        !g_uri_is_valid (servers[i], SOUP_HTTP_URI_FLAGS, NULL))
      {
        dh_fail (error, DH_ERROR_INVALID_PARAMS, "'%s' is not a server's address; give an http or https URL",
                 servers[i]);
        return NULL;
      }

  self = g_new0 (DhSymbolClient, 1);
  self->session =
      soup_session_new_with_options ("timeout", TIMEOUT_S, "user-agent", "diaghost/" DH_VERSION, NULL);
  self->servers = g_strdupv ((char **) servers);
  self->failures = g_new0 (GError *, g_strv_length (self->servers));
  self->progress = progress;
  return self;
}

void
dh_symbol_client_free (DhSymbolClient *self)
{
  for (guint i = 0; self->servers[i] != NULL; i++)
    g_clear_error (&self->failures[i]);
  g_free (self->failures);
  g_strfreev (self->servers);
  g_object_unref (self->session);
  g_free (self);
}

static gboolean
copy_body (DhSymbolClient *self, GInputStream *body, GOutputStream *file, GError **error)
{
  guint8 buffer[1 << 16];
  guint64 total = 0;
  gssize n;

  while ((n = g_input_stream_read (body, buffer, sizeof buffer, self->progress->cancellable, error)) > 0)
    {
      if ((total += n) > MAX_FILE_SIZE)
        return dh_fail (error, DH_ERROR_TOO_LARGE,
                        "The server sent more than 16 GiB for one file; use another server");
      if (!g_output_stream_write_all (file, buffer, n, NULL, NULL, error))
        return FALSE;
    }
  return n == 0 && g_output_stream_close (file, NULL, error);
}

/* The file gets its name only once it is whole and checked. */
static gboolean
store (DhSymbolClient *self, const Wanted *wanted, SoupMessage *message, GInputStream *body, GError **error)
{
  g_autofree char *path = dh_symbol_store_get_path (wanted->name, wanted->id),
                  *folder = g_path_get_dirname (path);
  g_autofree char *partial = g_strdup_printf ("%s.%08x.part", path, g_random_int ());
  g_autoptr (GFile) file = g_file_new_for_path (partial);
  g_autoptr (GFileOutputStream) output = NULL;
  gboolean ok;

  if (g_mkdir_with_parents (folder, 0700) != 0)
    return dh_fail_errno (error, "make %s", folder);

  ok = (output = g_file_create (file, G_FILE_CREATE_PRIVATE, NULL, error)) != NULL &&
       copy_body (self, body, G_OUTPUT_STREAM (output), error) &&
       (wanted->is_right (partial, wanted->identity) ||
        dh_fail (error, DH_ERROR_BAD_FILE,
                 "%s sent a file that is damaged or of another build; use another server",
                 g_uri_get_host (soup_message_get_uri (message)))) &&
       (g_rename (partial, path) == 0 || dh_fail_errno (error, "write %s", path));
  g_unlink (partial);
  return ok;
}

/* Returns FALSE without an error if the server has no such file. */
static gboolean
ask (DhSymbolClient *self, guint server, const char *route, const Wanted *wanted, GError **error)
{
  g_autofree char *url = g_build_path ("/", self->servers[server], route, NULL);
  g_autoptr (SoupMessage) message = soup_message_new (SOUP_METHOD_GET, url);
  g_autoptr (GInputStream) body = NULL;
  guint status;

  if (message == NULL)
    return dh_fail (error, DH_ERROR_INVALID_PARAMS, "'%s' is not a URL; check the server's address", url);
  if (self->failures[server] == NULL)
    body = soup_session_send (self->session, message, self->progress->cancellable, &self->failures[server]);
  if (body == NULL)
    return dh_fail (error, DH_ERROR_IO, "Cannot reach %s: %s",
                    g_uri_get_host (soup_message_get_uri (message)), self->failures[server]->message);

  /* A server of the other protocol may call the request bad. */
  status = soup_message_get_status (message);
  if (status == SOUP_STATUS_NOT_FOUND || status == SOUP_STATUS_BAD_REQUEST)
    return FALSE;
  if (status != SOUP_STATUS_OK)
    return dh_fail (error, DH_ERROR_IO, "%s answered with status %u; try again later",
                    g_uri_get_host (soup_message_get_uri (message)), status);
  return store (self, wanted, message, body, error);
}

static gboolean
fetch (DhSymbolClient *self, const Wanted *wanted, GError **error)
{
  g_autofree char *path = dh_symbol_store_get_path (wanted->name, wanted->id);
  g_autoptr (GError) first_error = NULL;

  for (guint i = 0; path != NULL && self->servers[i] != NULL; i++)
    for (const char *const *route = wanted->routes; *route != NULL; route++)
      if (ask (self, i, *route, wanted, first_error == NULL ? &first_error : NULL))
        return TRUE;

  if (first_error == NULL)
    return dh_fail (error, DH_ERROR_NOT_FOUND, "No server has it");
  g_propagate_error (error, g_steal_pointer (&first_error));
  return FALSE;
}

/* NAME/ID/NAME, as symbol servers lay files out. */
static char *
make_route (const char *name, const char *id)
{
  g_autofree char *lower = g_ascii_strdown (name, -1), *escaped = g_uri_escape_string (lower, NULL, FALSE);
  g_autofree char *escaped_id = g_uri_escape_string (id, NULL, FALSE);

  return g_strconcat (escaped, "/", escaped_id, "/", escaped, NULL);
}

static gboolean
is_right_elf (const char *path, const char *build_id)
{
  g_autoptr (DhElfFile) file = dh_elf_file_open (path, NULL);

  return file != NULL && file->sections->len > 0 && dh_build_id_matches (file->build_id, build_id);
}

static gboolean
fetch_elf (DhSymbolClient *self, const char *build_id, const char *stored_name, const char *debuginfod_name,
           const char *server_name, const char *server_prefix, GError **error)
{
  g_autofree char *padding =
      g_strnfill (SERVER_BUILD_ID_DIGITS - MIN (strlen (build_id), SERVER_BUILD_ID_DIGITS), '0');
  g_autofree char *id = g_strconcat (server_prefix, build_id, padding, NULL),
                  *server_route = make_route (server_name, id);
  g_autofree char *debuginfod_route = g_strconcat ("buildid/", build_id, "/", debuginfod_name, NULL);

  if (build_id[strspn (build_id, "0123456789abcdef")] != '\0')
    return dh_fail (error, DH_ERROR_NOT_FOUND, "Its id is not an ELF build id");
  return fetch (
      self, &(Wanted){ stored_name, build_id, build_id, is_right_elf, { debuginfod_route, server_route } },
      error);
}

gboolean
dh_symbol_client_fetch_debug_file (DhSymbolClient *self, const char *build_id, GError **error)
{
  return fetch_elf (self, build_id, DH_STORE_DEBUG_FILE, "debuginfo", "_.debug", "elf-buildid-sym-", error);
}

gboolean
dh_symbol_client_fetch_executable (DhSymbolClient *self, const char *path, const char *build_id,
                                   GError **error)
{
  g_autofree char *name = g_path_get_basename (path);

  return fetch_elf (self, build_id, DH_STORE_EXECUTABLE, "executable", name, "elf-buildid-", error);
}

static gboolean
is_right_pdb (const char *path, const char *key)
{
  g_autoptr (DhWindowsPdb) windows = dh_windows_pdb_open (path, NULL);
  g_autoptr (DhPortablePdb) portable = windows == NULL ? dh_portable_pdb_open (path, NULL) : NULL;

  return windows != NULL ? dh_pdb_key_has_guid (key, dh_windows_pdb_get_guid (windows))
                         : portable != NULL && dh_pdb_key_has_guid (key, dh_portable_pdb_get_id (portable));
}

gboolean
dh_symbol_client_fetch_pdb (DhSymbolClient *self, const char *key, GError **error)
{
  g_autofree char *name = g_strndup (key, strcspn (key, "/")),
                  *id = g_ascii_strup (key + strlen (name) + 1, -1);
  g_autofree char *route = make_route (name, id), *windows_route = NULL;

  /* A trace does not say which kind of PDB an assembly has. A compiler's Windows PDB is of age 1. */
  if (g_str_has_suffix (key, PORTABLE_AGE) && strlen (id) > strlen (PORTABLE_AGE))
    {
      g_autofree char *windows_id =
          g_strdup_printf ("%.*s1", (int) (strlen (id) - strlen (PORTABLE_AGE)), id);

      windows_route = make_route (name, windows_id);
    }
  return fetch (self, &(Wanted){ name, id, key, is_right_pdb, { route, windows_route } }, error);
}
