#include "diaghost/cli/dh-report-text.h"

#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"

#define CONTEXT_LINES 2
#define MAX_INDENT 32
#define MIN_LINE_SHARE 0.005

static double
share_of (JsonObject *row, const char *member, JsonObject *result)
{
  double total = json_object_get_double_member_with_default (result, "total", 0);

  return total != 0 ? json_object_get_double_member_with_default (row, member, 0) / total : 0;
}

static DhStyle
heat_of (double share)
{
  return share >= 0.2 ? DH_STYLE_HOT : share >= 0.05 ? DH_STYLE_WARM : DH_STYLE_PLAIN;
}

/* Four cells: self and total, each as a share and as a quantity. */
static void
add_weights (DhGrid *grid, JsonObject *row, JsonObject *result)
{
  for (const char *const *member = (const char *[]){ "self", "total", NULL }; *member != NULL; member++)
    {
      double share = row != NULL ? share_of (row, *member, result) : 0;
      g_autofree char *percent = share != 0 ? dh_format_quantity (100 * share, "percent") : NULL;
      g_autofree char *quantity = share != 0
                                      ? dh_format_quantity (json_object_get_double_member (row, *member),
                                                            json_object_get_string_member (result, "unit"))
                                      : NULL;

      dh_grid_add (grid, g_str_equal (*member, "self") ? heat_of (share) : DH_STYLE_PLAIN, "%s",
                   share != 0 ? percent : "");
      dh_grid_add (grid, DH_STYLE_DIM, "%s", share != 0 ? quantity : "");
    }
}

static void
add_place (DhGrid *grid, JsonObject *row, const char *root)
{
  const char *file = json_object_get_string_member (row, "file");
  gint64 line = json_object_get_null_member (row, "line") ? 0 : json_object_get_int_member (row, "line");

  dh_grid_add (grid, DH_STYLE_DIM, "%s", json_object_get_string_member (row, "module"));
  if (file != NULL && line > 0)
    dh_grid_add (grid, DH_STYLE_DIM, "%s:%" G_GINT64_FORMAT, dh_cli_shorten_path (file, root), line);
  else
    dh_grid_add (grid, DH_STYLE_DIM, "%s", file != NULL ? dh_cli_shorten_path (file, root) : "");
}

void
dh_report_print_functions (JsonObject *result, const char *root)
{
  JsonArray *rows = json_object_get_array_member (result, "rows");
  g_autoptr (DhGrid) grid = dh_grid_new ("rrrrlll");

  dh_grid_add_headings (grid, "Self", "", "Total", "", "Function", "Module", "Hottest line");
  for (guint i = 0; i < json_array_get_length (rows); i++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);

      add_weights (grid, row, result);
      dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_object_get_string_member (row, "name"));
      add_place (grid, row, root);
    }
  dh_grid_print (grid, stdout);
  dh_cli_print_rest (json_array_get_length (rows), json_object_get_int_member (result, "count"));
}

/* How many rows from `first` on are one function calling itself and nothing else. */
static guint
count_recursion (JsonArray *rows, guint first)
{
  JsonObject *top = json_array_get_object_element (rows, first);
  guint count = 1;

  for (; first + count < json_array_get_length (rows); count++)
    {
      JsonObject *next = json_array_get_object_element (rows, first + count);

      if (!g_str_equal (json_object_get_string_member (next, "function"),
                        json_object_get_string_member (top, "function")) ||
          json_object_get_int_member (next, "depth") != json_object_get_int_member (top, "depth") + count ||
          json_object_get_double_member (next, "total") != json_object_get_double_member (top, "total"))
        break;
    }
  return count;
}

void
dh_report_print_tree (JsonObject *result, const char *root)
{
  JsonArray *rows = json_object_get_array_member (result, "rows");
  g_autoptr (DhGrid) grid = dh_grid_new ("rrrrlll");
  g_autofree int *indents = g_new0 (int, json_array_get_length (rows) + 1); /* by depth */

  dh_grid_add_headings (grid, "Self", "", "Total", "", "Function (* hot path)", "Module", "Hottest line");
  for (guint i = 0, n_calls; i < json_array_get_length (rows); i += n_calls)
    {
      gint64 depth = json_object_get_int_member (json_array_get_object_element (rows, i), "depth");
      JsonObject *row = json_array_get_object_element (rows, i + (n_calls = count_recursion (rows, i)) - 1);
      g_autofree char *times = n_calls > 1 ? g_strdup_printf (" × %u", n_calls) : g_strdup ("");
      gboolean hot = json_object_get_boolean_member (row, "hot");

      indents[depth + n_calls] = MIN (indents[depth] + 1, MAX_INDENT);
      add_weights (grid, row, result);
      dh_grid_add (grid, hot ? DH_STYLE_BOLD : DH_STYLE_PLAIN, "%*s%s %s%s", indents[depth], "",
                   hot ? "*" : " ", json_object_get_string_member (row, "name"), times);
      add_place (grid, row, root);
    }
  dh_grid_print (grid, stdout);
  if (json_object_get_int_member (result, "count") == 0)
    dh_cli_print_rest (0, 0);
}

void
dh_report_print_files (JsonObject *result, const char *root)
{
  JsonArray *files = json_object_get_array_member (result, "files");
  g_autoptr (DhGrid) grid = dh_grid_new ("rrrrl");

  dh_grid_add_headings (grid, "Self", "", "Total", "", "File");
  for (guint i = 0; i < json_array_get_length (files); i++)
    {
      add_weights (grid, json_array_get_object_element (files, i), result);
      dh_grid_add (
          grid, DH_STYLE_PLAIN, "%s",
          dh_cli_shorten_path (
              json_object_get_string_member (json_array_get_object_element (files, i), "file"), root));
    }
  dh_grid_print (grid, stdout);
  dh_cli_print_rest (json_array_get_length (files), json_object_get_int_member (result, "count"));
}

static void
add_source_line (DhGrid *grid, JsonObject *row, JsonObject *result, gint64 number, char *text)
{
  add_weights (grid, row, result);
  dh_grid_add (grid, DH_STYLE_DIM, "%" G_GINT64_FORMAT, number);
  dh_grid_add (grid, row != NULL ? heat_of (share_of (row, "self", result)) : DH_STYLE_DIM, "%s",
               text != NULL ? g_strchomp (text) : "");
}

void
dh_report_print_lines (JsonObject *result, const char *path, const char *text, const char *root)
{
  JsonArray *rows = json_object_get_array_member (result, "lines");
  g_auto (GStrv) source = g_strsplit (text != NULL ? text : "", "\n", -1);
  gint64 n_lines = g_strv_length (source), shown = 0;
  g_autoptr (GHashTable) by_line = g_hash_table_new (NULL, NULL);
  g_autoptr (DhGrid) grid = dh_grid_new ("rrrrrl");

  for (guint i = 0; i < json_array_get_length (rows); i++)
    g_hash_table_insert (
        by_line,
        GSIZE_TO_POINTER (json_object_get_int_member (json_array_get_object_element (rows, i), "line")),
        json_array_get_object_element (rows, i));
  dh_grid_add_headings (grid, "Self", "", "Total", "", "Line", dh_cli_shorten_path (path, root));
  for (guint i = 0; i < json_array_get_length (rows); i++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);
      gint64 line = json_object_get_int_member (row, "line"), context = line <= n_lines ? CONTEXT_LINES : 0;

      if (ABS (share_of (row, "total", result)) < MIN_LINE_SHARE && json_array_get_length (rows) > 20)
        continue;
      for (guint c = 0; c < 6 && shown > 0 && context > 0 && line - context > shown + 1; c++)
        dh_grid_add (grid, DH_STYLE_DIM, "%s", c == 4 ? "…" : "");
      for (gint64 n = MAX (line - context, shown + 1); n <= MAX (line, MIN (line + context, n_lines));
           shown = n++)
        add_source_line (grid, g_hash_table_lookup (by_line, GSIZE_TO_POINTER (n)), result, n,
                         n <= n_lines ? source[n - 1] : NULL);
    }
  dh_grid_print (grid, stdout);
  if (json_object_get_boolean_member (result, "stale"))
    dh_print (stdout, DH_STYLE_WARM,
              "The file has changed since the recording, which was saved without its text: check out that "
              "version\n");
  else if (text == NULL)
    dh_print (stdout, DH_STYLE_DIM, "The source was not found: --workspace or --map finds it\n");
}
