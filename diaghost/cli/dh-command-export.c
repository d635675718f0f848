#include "diaghost/cli/dh-selection.h"

extern const DhCommand dh_command_export;

static int
run (int argc, char **argv)
{
  g_autofree char *format = NULL, *output = NULL, *table = NULL, *search = NULL, *path = NULL;
  gboolean json = FALSE;
  const GOptionEntry entries[] = {
    { "format", 'f', 0, G_OPTION_ARG_STRING, &format,
      "speedscope, chromium, pprof, folded, html or raw; for a table csv, json, xml or text", "FORMAT" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The file to write, or - for standard output",
      "FILE" },
    { "table", 0, 0, G_OPTION_ARG_STRING, &table, "Export this table instead of the stacks", "TABLE" },
    { "search", 0, 0, G_OPTION_ARG_STRING, &search, "Only a table's rows with this text", "TEXT" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the protocol's result" },
    { NULL },
  };
  g_auto (DhSelection) selection = { 0 };
  g_auto (GVariantDict) params = G_VARIANT_DICT_INIT (NULL);
  g_autoptr (DhHost) host = NULL;
  g_autoptr (JsonObject) summary = NULL, result = NULL;
  g_autoptr (GError) error = NULL;
  const char *method;
  GVariant *filter;

  if (!dh_selection_parse (&selection, &dh_command_export, entries, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc != 2 || output == NULL || (format == NULL && table == NULL))
    return dh_cli_fail_usage (&dh_command_export,
                              "export takes one session folder or trace file, --format or --table, and -o");
  host = dh_selection_new_host (&selection);
  summary = dh_selection_open (&selection, host, argv[1], &error);
  filter = summary != NULL ? dh_selection_make_filter (&selection, host, summary, &error) : NULL;
  if (filter == NULL)
    return dh_cli_fail (error);

  path = g_canonicalize_filename (g_str_equal (output, "-") ? "/dev/stdout" : output, NULL);
  method = table != NULL ? "table/export" : "session/export";
  g_variant_dict_insert (&params, "session", "s", json_object_get_string_member (summary, "session"));
  g_variant_dict_insert_value (&params, "filter", filter);
  g_variant_dict_insert (&params, "path", "^ay", path);
  g_variant_dict_insert (&params, "format", "ms", format);
  g_variant_dict_insert (&params, "table", "ms", table);
  g_variant_dict_insert (&params, "search", "ms", search);
  if (json)
    return dh_cli_print_call (host, method, g_variant_dict_end (&params));
  result = dh_cli_call (host, method, g_variant_dict_end (&params), &error);
  return result != NULL ? DH_EXIT_DONE : dh_cli_fail (error);
}

const DhCommand dh_command_export = { "export", "PATH --format FORMAT -o FILE",
                                      "Write a session's stacks for another viewer, or one of its tables",
                                      run };
