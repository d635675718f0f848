#include <math.h>

#include "diaghost/cli/dh-selection.h"
#include "diaghost/cli/dh-terminal.h"

#define TEXT_ROWS 20
#define JSON_ROWS 200

extern const DhCommand dh_command_compare;

static void
add_difference (DhGrid *grid, DhStyle style, double difference, const char *unit)
{
  g_autofree char *size = dh_format_quantity (fabs (difference), unit);

  dh_grid_add (grid, style, "%s%s", difference > 0 ? "+" : difference < 0 ? "-" : "", size);
}

static void
print_functions (JsonObject *result)
{
  JsonArray *functions = json_object_get_array_member (result, "functions");
  const char *unit = json_object_get_string_member (result, "unit");
  const char *unit_before = json_object_get_string_member (result, "baselineUnit");
  g_autofree char *before =
      dh_format_quantity (json_object_get_double_member (result, "baselineTotal"), unit_before);
  g_autofree char *after =
      dh_format_quantity (json_object_get_double_member (result, "candidateTotal"), unit);
  g_autoptr (DhGrid) grid = dh_grid_new ("rrrrrlll");

  dh_print (stdout, DH_STYLE_PLAIN, "Total: %s before, %s after\n", before, after);
  putchar ('\n');
  dh_grid_add_headings (grid, "Points", "Before", "After", "Self", "Change", "", "Function", "Module");
  for (guint i = 0; i < json_array_get_length (functions); i++)
    {
      JsonObject *row = json_array_get_object_element (functions, i);
      double share_before = json_object_get_double_member (row, "baselineShare"),
             share = json_object_get_double_member (row, "candidateShare");
      double self = json_object_get_double_member (row, "candidateSelf");
      gboolean significant = json_object_get_boolean_member (row, "significant");
      DhStyle style = !significant ? DH_STYLE_DIM : share > share_before ? DH_STYLE_HOT : DH_STYLE_GOOD;

      if (share == 0 && share_before == 0)
        continue;
      dh_grid_add (grid, style, "%+.1f", 100 * (share - share_before));
      dh_grid_add_quantity (grid, DH_STYLE_PLAIN, 100 * share_before, "percent");
      dh_grid_add_quantity (grid, DH_STYLE_PLAIN, 100 * share, "percent");
      dh_grid_add_quantity (grid, DH_STYLE_PLAIN, self, unit);
      add_difference (
          grid, DH_STYLE_PLAIN,
          g_str_equal (unit, unit_before) ? self - json_object_get_double_member (row, "baselineSelf") : NAN,
          unit);
      dh_grid_add (grid, style, "%s", significant ? "significant" : "within noise");
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (row, "name"));
      dh_grid_add (grid, DH_STYLE_DIM, "%s", json_object_get_string_member (row, "module"));
    }
  dh_grid_print (grid, stdout);
}

static void
print_heap (JsonArray *types)
{
  g_autoptr (DhGrid) grid = dh_grid_new ("rrl");

  putchar ('\n');
  dh_grid_add_headings (grid, "Heap", "Objects", "Type");
  for (guint i = 0; i < MIN (json_array_get_length (types), TEXT_ROWS); i++)
    {
      JsonObject *type = json_array_get_object_element (types, i);

      add_difference (grid, DH_STYLE_PLAIN, json_object_get_double_member (type, "bytesDelta"), "bytes");
      add_difference (grid, DH_STYLE_PLAIN, json_object_get_double_member (type, "countDelta"), NULL);
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (type, "type"));
    }
  dh_grid_print (grid, stdout);
}

static gboolean
add_side (GVariantDict *params, const char *side, const char *path, const DhSelection *selection,
          DhHost *host, GError **error)
{
  g_autoptr (JsonObject) summary = dh_selection_open (selection, host, path, error);
  GVariant *filter = summary != NULL ? dh_selection_make_filter (selection, host, summary, error) : NULL;
  g_autofree char *filter_name = g_strconcat (side, "Filter", NULL);

  if (filter == NULL)
    return FALSE;
  g_variant_dict_insert (params, side, "s", json_object_get_string_member (summary, "session"));
  g_variant_dict_insert_value (params, filter_name, filter);
  return TRUE;
}

/* A gate must not pass because a recording failed. */
static int
judge (JsonObject *result, double fail_above)
{
  double rise = 100 * json_object_get_double_member (result, "largestRise");

  if (json_object_get_double_member (result, "baselineTotal") == 0 ||
      json_object_get_double_member (result, "candidateTotal") == 0)
    return dh_cli_fail_usage (&dh_command_compare, "--fail-above needs samples on both sides");
  if (rise <= fail_above)
    return DH_EXIT_DONE;
  fflush (stdout);
  dh_print (stderr, DH_STYLE_HOT, "diaghost: A function's share rose by %.1f points, which is above %g\n",
            rise, fail_above);
  return DH_EXIT_THRESHOLD;
}

static int
run (int argc, char **argv)
{
  double fail_above = NAN;
  gboolean json = FALSE, by_time = FALSE;
  int limit = -1;
  const GOptionEntry entries[] = {
    { "fail-above", 0, 0, G_OPTION_ARG_DOUBLE, &fail_above,
      "Exit with 1 if a function's self share rose significantly by more than this", "POINTS" },
    { "by-time", 0, 0, G_OPTION_ARG_NONE, &by_time, "Order by the change of absolute weight, not of share" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the protocol's result" },
    { "limit", 'n', 0, G_OPTION_ARG_INT, &limit, "How many rows (default: 20, or 200 as JSON)", "N" },
    { NULL },
  };
  g_auto (DhSelection) selection = { 0 };
  g_auto (GVariantDict) params = G_VARIANT_DICT_INIT (NULL);
  g_autoptr (DhHost) host = NULL;
  g_autoptr (GBytes) text = NULL;
  g_autoptr (JsonNode) root = NULL;
  g_autoptr (GError) error = NULL;
  JsonObject *result;

  if (!dh_selection_parse (&selection, &dh_command_compare, entries, &argc, &argv))
    return DH_EXIT_ERROR;
  if (argc != 3 || fail_above < 0)
    return dh_cli_fail_usage (&dh_command_compare, argc != 3 ? "compare takes two sessions or trace files"
                                                             : "--fail-above cannot be negative");
  host = dh_selection_new_host (&selection);
  g_variant_dict_insert (&params, "sort", "s", by_time ? "time" : "share");
  g_variant_dict_insert (&params, "limit", "i", limit >= 0 ? limit : json ? JSON_ROWS : TEXT_ROWS);
  if (!add_side (&params, "baseline", argv[1], &selection, host, &error) ||
      !add_side (&params, "candidate", argv[2], &selection, host, &error) ||
      (text = dh_cli_call_text (host, "session/compare", g_variant_dict_end (&params), &error)) == NULL)
    return dh_cli_fail (error);

  root = dh_json_parse_own (text);
  result = json_node_get_object (root);
  if (json)
    printf ("%.*s\n", (int) g_bytes_get_size (text), (const char *) g_bytes_get_data (text, NULL));
  else
    print_functions (result);
  if (!json && json_object_has_member (result, "heap"))
    print_heap (json_object_get_array_member (json_object_get_object_member (result, "heap"), "types"));
  return isnan (fail_above) ? DH_EXIT_DONE : judge (result, fail_above);
}

const DhCommand dh_command_compare = { "compare", "BASELINE CANDIDATE",
                                       "Show which functions got slower or faster between two sessions",
                                       run };
