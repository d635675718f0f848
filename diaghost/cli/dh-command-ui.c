/* diaghost ui: the profiler page in a browser. */
#include "diaghost/cli/dh-cli.h"
#include "diaghost/server/dh-web-server.h"

#include <glib-unix.h>
#include <glib/gstdio.h>

extern const DhCommand dh_command_ui;

/* Every user can read a command line, so the browser is given a private file that leads on to the address.
 * Returns that file, or NULL. */
static char *
open_browser (const char *address)
{
  g_autofree char *name = g_strdup_printf ("diaghost-ui-%d.html", getpid ());
  g_autofree char *path = g_build_filename (g_get_user_runtime_dir (), name, NULL);
  g_autofree char *uri = g_filename_to_uri (path, NULL, NULL);
  g_autofree char *page =
      g_markup_printf_escaped ("<!doctype html><meta http-equiv=refresh content=\"0;url=%s\">", address);

  if (!g_file_set_contents_full (path, page, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL))
    return NULL;
  g_app_info_launch_default_for_uri_async (uri, NULL, NULL, NULL, NULL);
  return g_steal_pointer (&path);
}

static gboolean
is_at_a_desktop (void)
{
  return isatty (STDOUT_FILENO) && (g_getenv ("DISPLAY") != NULL || g_getenv ("WAYLAND_DISPLAY") != NULL);
}

static gboolean
on_signal (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_CONTINUE;
}

static void
serve_until_signal (const char *address, gboolean with_browser)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  guint sources[] = { g_unix_signal_add (SIGINT, on_signal, loop),
                      g_unix_signal_add (SIGTERM, on_signal, loop),
                      g_unix_signal_add (SIGHUP, on_signal, loop) };
  g_autofree char *launcher = with_browser ? open_browser (address) : NULL;

  g_printerr ("The profiler page is at this address, until you press Ctrl+C:\n");
  g_print ("%s\n", address);
  g_main_loop_run (loop);

  if (launcher != NULL)
    g_unlink (launcher);
  for (gsize i = 0; i < G_N_ELEMENTS (sources); i++)
    g_source_remove (sources[i]);
}

/* The part of the address that makes the page show `path`. Opening it here makes a bad file an error at once.
 */
static char *
open_route (DhHost *host, const char *path, GError **error)
{
  g_autoptr (JsonObject) summary = dh_cli_open (host, path, error);
  g_autofree char *escaped = NULL;

  if (summary == NULL)
    return NULL;
  escaped = g_uri_escape_string (json_object_get_string_member (summary, "path"), "/", FALSE);
  return g_strconcat ("#view=report&path=", escaped, NULL);
}

static int
run (int argc, char **argv)
{
  int port = 0;
  gboolean no_browser = FALSE;
  const GOptionEntry entries[] = {
    { "port", 0, 0, G_OPTION_ARG_INT, &port, "Listen on this port instead of a free one", "PORT" },
    { "no-browser", 0, 0, G_OPTION_ARG_NONE, &no_browser, "Only print the address" },
    { NULL },
  };
  g_autoptr (GError) error = NULL;
  g_autoptr (DhHost) host = NULL;
  g_autoptr (DhWebServer) server = NULL;
  g_autofree char *route = NULL;
  g_autofree char *base = NULL;
  g_autofree char *address = NULL;

  if (!dh_cli_parse (&dh_command_ui, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc > 2)
    return dh_cli_fail_usage (&dh_command_ui, "Give one session or trace file at most");
  if (port < 0 || port > G_MAXUINT16)
    return dh_cli_fail_usage (&dh_command_ui, "A port is a number from 0 to %d", G_MAXUINT16);

  host = dh_cli_host_new ();
  if (argc == 2 && (route = open_route (host, argv[1], &error)) == NULL)
    return dh_cli_fail (error);
  if ((server = dh_web_server_new (host, port, &error)) == NULL)
    return dh_cli_fail (error);

  base = dh_web_server_dup_address (server);
  address = g_strconcat (base, route, NULL);
  serve_until_signal (address, !no_browser && is_at_a_desktop ());
  return DH_EXIT_DONE;
}

const DhCommand dh_command_ui = { "ui", "[PATH]", "Show the profiler page in a browser", run };
