/* diaghost symbols: fetches the symbols that a session lacks, or looks one place up. */
#include <stdio.h>

#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"

extern const DhCommand dh_command_symbols;

static void
print_modules (JsonArray *modules, gboolean has_servers)
{
  g_autoptr (DhGrid) grid = dh_grid_new ("ll");

  for (guint i = 0; i < json_array_get_length (modules); i++)
    {
      JsonObject *module = json_array_get_object_element (modules, i);
      const char *status = json_object_get_string_member (module, "status");
      const char *path = json_object_get_string_member (module, "path");

      if (g_str_equal (status, "failed"))
        dh_print (stderr, DH_STYLE_PLAIN, "diaghost: %s: %s\n", path,
                  json_object_get_string_member (module, "message"));
      if (g_str_equal (status, "notFound"))
        dh_grid_add (grid, DH_STYLE_DIM, "%s", has_servers ? "not found" : "missing");
      else
        dh_grid_add (grid, g_str_equal (status, "failed") ? DH_STYLE_HOT : DH_STYLE_GOOD, "%s", status);
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", path);
    }
  dh_grid_print (grid, stdout);
}

static gboolean
has_status (JsonArray *modules, const char *status)
{
  for (guint i = 0; i < json_array_get_length (modules); i++)
    if (g_str_equal (json_object_get_string_member (json_array_get_object_element (modules, i), "status"),
                     status))
      return TRUE;
  return FALSE;
}

static int
fetch (DhHost *host, const char *path, char **servers, gboolean json)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) summary = dh_cli_open (host, path, &error), result = NULL;
  GVariantBuilder list;
  JsonArray *modules;
  gboolean has_servers;
  GVariant *params;

  if (summary == NULL)
    return dh_cli_fail (error);

  g_variant_builder_init (&list, G_VARIANT_TYPE ("av"));
  for (guint i = 0; servers != NULL && servers[i] != NULL; i++)
    g_variant_builder_add (&list, "v", g_variant_new_string (servers[i]));
  params = g_variant_new_parsed ("{'session': <%s>, 'servers': %v}",
                                 json_object_get_string_member (summary, "session"),
                                 g_variant_builder_end (&list));
  if (json)
    return dh_cli_print_call (host, "symbols/fetch", params);
  if ((result = dh_cli_call (host, "symbols/fetch", params, &error)) == NULL)
    return dh_cli_fail (error);

  modules = json_object_get_array_member (result, "modules");
  has_servers = json_object_get_int_member (result, "serverCount") > 0;
  if (json_array_get_length (modules) == 0)
    dh_print (stdout, DH_STYLE_PLAIN, "No module lacks symbols that could be fetched.\n");
  print_modules (modules, has_servers);
  if (has_status (modules, "failed"))
    return DH_EXIT_ERROR;
  if (has_servers || !has_status (modules, "notFound"))
    return DH_EXIT_DONE;

  dh_fail (&error, DH_ERROR_INVALID_PARAMS,
           "No server is named; pass --server with your distribution's debuginfod or, for .NET and Windows, "
           "https://msdl.microsoft.com/download/symbols");
  return dh_cli_fail (error);
}

/* `place` is an address, or "TOKEN+OFFSET", all in hex. */
static int
look_up (DhHost *host, const char *file, const char *place, gboolean json)
{
  g_autofree char *path = g_canonicalize_filename (file, NULL),
                  *number = g_strndup (place, strcspn (place, "+"));
  const char *offset = strchr (place, '+');
  g_autoptr (JsonObject) result = NULL;
  g_autoptr (GError) error = NULL;
  g_autoptr (DhGrid) grid = NULL;
  JsonArray *frames;
  GVariant *params;

  if (!g_utf8_validate (path, -1, NULL) || !g_utf8_validate (place, -1, NULL))
    return dh_cli_fail_usage (&dh_command_symbols, "The arguments must be UTF-8");

  params = g_variant_new_parsed (
      "{'path': <%s>, %s: <%s>, 'ilOffset': <%x>}", path, offset != NULL ? "token" : "address", number,
      offset != NULL ? g_ascii_strtoll (offset + 1, NULL, 16) : G_GINT64_CONSTANT (0));
  if (json)
    return dh_cli_print_call (host, "symbols/lookup", params);
  if ((result = dh_cli_call (host, "symbols/lookup", params, &error)) == NULL)
    return dh_cli_fail (error);

  grid = dh_grid_new ("ll");
  frames = json_object_get_array_member (result, "frames");
  for (guint i = 0; i < json_array_get_length (frames); i++)
    {
      JsonObject *frame = json_array_get_object_element (frames, i);

      dh_grid_add (grid, DH_STYLE_BOLD, "%s", json_object_get_string_member (frame, "name") ?: "[unknown]");
      if (json_object_get_null_member (frame, "line"))
        dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (frame, "file") ?: "");
      else
        dh_grid_add (grid, DH_STYLE_PLAIN, "%s:%" G_GINT64_FORMAT,
                     json_object_get_string_member (frame, "file"),
                     json_object_get_int_member (frame, "line"));
    }

  dh_grid_print (grid, stdout);
  if (json_array_get_length (frames) == 0)
    dh_print (stdout, DH_STYLE_PLAIN, "No function is known there.\n");
  if (json_object_has_member (result, "reason"))
    dh_print (stderr, DH_STYLE_DIM, "%s\n", json_object_get_string_member (result, "reason"));
  return DH_EXIT_DONE;
}

static int
run (int argc, char **argv)
{
  g_auto (GStrv) servers = NULL;
  g_autoptr (DhHost) host = NULL;
  gboolean json = FALSE;
  const GOptionEntry entries[] = {
    { "server", 0, 0, G_OPTION_ARG_STRING_ARRAY, &servers,
      "A debuginfod or symbol server to ask (default: $DIAGHOST_SYMBOL_SERVERS, $DEBUGINFOD_URLS)", "URL" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the result as JSON", NULL },
    { NULL },
  };

  if (!dh_cli_parse (&dh_command_symbols, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;

  host = dh_cli_host_new ();
  if (argc == 3 && g_str_equal (argv[1], "fetch"))
    return fetch (host, argv[2], servers, json);
  if (argc == 4 && g_str_equal (argv[1], "lookup"))
    return look_up (host, argv[2], argv[3], json);
  return dh_cli_fail_usage (&dh_command_symbols, "Say what to fetch symbols for, or what to look up");
}

const DhCommand dh_command_symbols = {
  "symbols", "fetch PATH | lookup FILE (ADDRESS | TOKEN+IL_OFFSET)",
  "Download the symbols that a session or trace lacks, or look one place up", run
};
