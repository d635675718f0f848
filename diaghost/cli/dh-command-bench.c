/* diaghost bench: BenchmarkDotNet benchmarks of the projects under the current folder. */

#include <math.h>

#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"
#include "diaghost/server/dh-benchmark-methods.h"

#define SHORT_COMMIT 10

typedef struct
{
  gboolean json;
  gboolean quiet;
  gboolean in_process;
  int limit;
  char *job;
  char *project;
} Options;

extern const DhCommand dh_command_bench;

static const char *
get_text (JsonObject *object, const char *member)
{
  return dh_manifest_get_text (object, member, "");
}

static void
add_figure (DhGrid *grid, JsonObject *result, const char *member, const char *unit)
{
  double value = dh_manifest_get_number (result, member, NAN);

  if (isnan (value))
    dh_grid_add (grid, DH_STYLE_DIM, "-");
  else
    dh_grid_add_quantity (grid, DH_STYLE_PLAIN, value, unit);
}

static void
print_results (JsonObject *reply)
{
  JsonArray *results = json_object_get_array_member (reply, "results");
  g_autoptr (DhGrid) grid = dh_grid_new ("llllrrrrl");

  dh_grid_add_headings (grid, "Time (UTC)", "Commit", "Job", "Benchmark", "Mean", "Error", "StdDev",
                        "Allocated", "Change");
  for (guint i = 0; i < json_array_get_length (results); i++)
    {
      JsonObject *result = json_array_get_object_element (results, i);
      g_autofree char *change = dh_benchmark_describe_change (result);
      DhStyle verdict = dh_manifest_get_number (result, "change", 0) > 0 ? DH_STYLE_HOT : DH_STYLE_GOOD;

      dh_grid_add (grid, DH_STYLE_DIM, "%.16s", get_text (result, "time"));
      dh_grid_add (grid, DH_STYLE_DIM, "%.*s%s", SHORT_COMMIT, get_text (result, "commit"),
                   json_object_get_boolean_member (result, "dirty") ? "+" : "");
      dh_grid_add (grid, DH_STYLE_DIM, "%s", get_text (result, "job"));
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s %s", get_text (result, "benchmark"),
                   get_text (result, "parameters"));
      add_figure (grid, result, "meanNs", "nanoseconds");
      add_figure (grid, result, "errorNs", "nanoseconds");
      add_figure (grid, result, "stdDevNs", "nanoseconds");
      add_figure (grid, result, "allocatedBytes", "bytes");
      dh_grid_add (grid, json_object_get_boolean_member (result, "significant") ? verdict : DH_STYLE_PLAIN,
                   "%s", change);
    }
  dh_grid_print (grid, stdout);
}

static void
print_list (JsonObject *reply)
{
  JsonArray *benchmarks = json_object_get_array_member (reply, "benchmarks");
  g_autoptr (DhGrid) grid = dh_grid_new ("ll");
  g_autofree char *root = g_get_current_dir ();

  if (json_array_get_length (benchmarks) == 0)
    dh_print (stderr, DH_STYLE_PLAIN,
              "No project here references BenchmarkDotNet and has a [Benchmark] method.\n");
  for (guint i = 0; i < json_array_get_length (benchmarks); i++)
    {
      JsonObject *benchmark = json_array_get_object_element (benchmarks, i);

      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", get_text (benchmark, "id"));
      dh_grid_add (grid, DH_STYLE_DIM, "%s:%.0f", dh_cli_shorten_path (get_text (benchmark, "file"), root),
                   dh_manifest_get_number (benchmark, "line", 0));
    }
  dh_grid_print (grid, stdout);
}

static void
print_profile (JsonObject *reply)
{
  g_autofree char *quoted = g_shell_quote (get_text (reply, "path"));

  dh_print (stdout, DH_STYLE_PLAIN, "See the hot lines with: diaghost report %s --view lines\n", quoted);
}

static int
report_failures (JsonObject *reply)
{
  JsonArray *failures =
      json_object_has_member (reply, "failures") ? json_object_get_array_member (reply, "failures") : NULL;

  for (guint i = 0; failures != NULL && i < json_array_get_length (failures); i++)
    dh_print (stderr, DH_STYLE_HOT, "Failed: %s %s\n",
              get_text (json_array_get_object_element (failures, i), "benchmark"),
              get_text (json_array_get_object_element (failures, i), "parameters"));
  return failures != NULL && json_array_get_length (failures) > 0 ? DH_EXIT_ERROR : DH_EXIT_DONE;
}

/* The build's and the benchmarks' own output goes to stderr, which leaves stdout to the results. */
static void
forward_output (GBytes *text, gpointer data)
{
  g_autoptr (JsonObject) message = dh_benchmark_parse_reply (text);
  g_auto (GStrv) lines = NULL;

  if (!g_str_has_suffix (get_text (message, "method"), "/output"))
    return;
  lines = g_strsplit (get_text (json_object_get_object_member (message, "params"), "text"), "\n", -1);
  for (char **line = lines; *line != NULL; line++)
    dh_print (stderr, DH_STYLE_DIM, line[1] != NULL ? "%s\n" : "%s", *line);
}

static GVariant *
make_params (const Options *options, gboolean takes_many, char **names)
{
  g_autofree char *project =
      options->project != NULL ? g_canonicalize_filename (options->project, NULL) : NULL;
  GVariantBuilder list;
  GVariantDict params;

  g_variant_dict_init (&params, NULL);
  g_variant_builder_init (&list, G_VARIANT_TYPE ("av"));
  for (char **name = names; *name != NULL; name++)
    g_variant_builder_add (&list, "v", g_variant_new_take_string (g_utf8_make_valid (*name, -1)));
  g_variant_dict_insert_value (&params, "benchmarks", g_variant_builder_end (&list));
  if (!takes_many && names[0] != NULL)
    g_variant_dict_insert_value (&params, "benchmark",
                                 g_variant_new_take_string (g_utf8_make_valid (names[0], -1)));
  if (project != NULL)
    g_variant_dict_insert_value (&params, "project",
                                 g_variant_new_take_string (g_utf8_make_valid (project, -1)));
  if (options->job != NULL)
    {
      char *job = g_ascii_strdown (options->job, -1);

      *job = g_ascii_toupper (*job);
      g_variant_dict_insert_value (&params, "job", g_variant_new_take_string (job));
    }
  g_variant_dict_insert (&params, "inProcess", "b", options->in_process);
  g_variant_dict_insert (&params, "limit", "x", (gint64) options->limit);
  return g_variant_dict_end (&params);
}

static int
perform (const Options *options, const char *method, GVariant *params, void (*print) (JsonObject *reply))
{
  g_autoptr (DhHost) host = dh_cli_host_new ();
  DhDispatcher *listener = options->quiet ? NULL : dh_host_connect (host, forward_output, NULL, FALSE);
  g_autoptr (GError) error = NULL;
  g_autoptr (GBytes) text = dh_cli_call_text (host, method, params, &error);
  g_autoptr (JsonObject) reply = text != NULL ? dh_benchmark_parse_reply (text) : NULL;

  if (listener != NULL)
    dh_host_disconnect (host, listener);
  if (reply == NULL)
    return dh_cli_fail (error);
  if (options->json)
    printf ("%.*s\n", (int) g_bytes_get_size (text), (const char *) g_bytes_get_data (text, NULL));
  else
    print (reply);
  dh_cli_print_notes (reply);
  return report_failures (reply);
}

static int
run (int argc, char **argv)
{
  static const struct
  {
    const char *name;
    int min_names, max_names;
    void (*print) (JsonObject *reply);
  } actions[] = {
    { "list", 0, 0, print_list },
    { "run", 0, G_MAXINT, print_results },
    { "profile", 1, 1, print_profile },
    { "history", 0, 1, print_results },
  };
  static Options options = { .limit = 10000 };
  const GOptionEntry entries[] = {
    { "job", 0, 0, G_OPTION_ARG_STRING, &options.job, "Dry, Short (the default), Medium or Default", "JOB" },
    { "in-process", 0, 0, G_OPTION_ARG_NONE, &options.in_process, "Run without a second build and process" },
    { "project", 0, 0, G_OPTION_ARG_FILENAME, &options.project, "Only this project's benchmarks", "CSPROJ" },
    { "limit", 0, 0, G_OPTION_ARG_INT, &options.limit, "List at most this many", "N" },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &options.quiet, "Hide the build's and BenchmarkDotNet's output" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Print the method's result" },
    { NULL },
  };

  if (!dh_cli_parse (&dh_command_bench, entries, FALSE, &argc, &argv))
    return DH_EXIT_ERROR;
  for (guint i = 0; i < G_N_ELEMENTS (actions) && argc > 1; i++)
    if (g_str_equal (argv[1], actions[i].name) && argc - 2 >= actions[i].min_names &&
        argc - 2 <= actions[i].max_names)
      {
        g_autofree char *method = g_strconcat ("benchmark/", argv[1], NULL);
        g_autofree char **names = g_new0 (char *, argc - 1);

        memcpy (names, argv + 2, (argc - 2) * sizeof *names);
        return perform (&options, method, make_params (&options, actions[i].max_names > 1, names),
                        actions[i].print);
      }
  return dh_cli_fail_usage (&dh_command_bench, "Give one of the actions, with the names that it takes");
}

const DhCommand dh_command_bench = {
  "bench",
  "list | run [NAME...] | profile NAME | history [NAME]",
  "Run BenchmarkDotNet benchmarks, and keep their history",
  run,
};
