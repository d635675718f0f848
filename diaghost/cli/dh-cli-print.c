/* The results that several commands print. */
#include "diaghost/cli/dh-cli.h"

#include <math.h>

#include "diaghost/cli/dh-terminal.h"

static void
print_figure (FILE *stream, double value, const char *unit, const char *label)
{
  g_autofree char *text = dh_format_quantity (value, unit);

  dh_print (stream, DH_STYLE_PLAIN, ", %s %s", text, label);
}

static gboolean
says_stripped (JsonObject *note)
{
  return g_str_equal (json_object_get_string_member (note, "code"), "stripped") &&
         json_object_has_member (note, "subject");
}

/* A runtime brings a dozen stripped libraries, whose notes would bury those about losses. */
static void
print_notes (FILE *stream, JsonArray *diagnostics)
{
  g_autoptr (GString) stripped = g_string_new (NULL);

  for (guint i = 0; i < json_array_get_length (diagnostics); i++)
    {
      JsonObject *note = json_array_get_object_element (diagnostics, i);
      g_autofree char *name =
          says_stripped (note) ? g_path_get_basename (json_object_get_string_member (note, "subject")) : NULL;

      if (name != NULL)
        g_string_append_printf (stripped, "%s%s", stripped->len > 0 ? ", " : "", name);
      else
        dh_print (stream, DH_STYLE_WARM, "note: %s\n", json_object_get_string_member (note, "message"));
    }
  if (stripped->len > 0)
    dh_print (
        stream, DH_STYLE_DIM,
        "note: Only exported functions have names in these stripped files (`diaghost symbols fetch` may "
        "find the rest): %s\n",
        stripped->str);
}

void
dh_cli_print_summary (FILE *stream, JsonObject *summary)
{
  g_autofree char *duration =
      dh_format_quantity (json_object_get_double_member (summary, "durationMs"), "milliseconds");
  JsonArray *metrics = json_object_get_array_member (summary, "metrics");
  JsonArray *diagnostics = json_object_get_array_member (summary, "diagnostics");

  dh_print (stream, DH_STYLE_BOLD, "%s", json_object_get_string_member (summary, "name"));
  dh_print (stream, DH_STYLE_PLAIN, ": %s",
            json_object_get_double_member (summary, "durationMs") > 1e-6 ? duration : "no times");
  print_figure (stream, json_object_get_double_member (summary, "sampleCount"), NULL, "samples");
  if (json_object_get_double_member (summary, "eventCount") > 0)
    print_figure (stream, json_object_get_double_member (summary, "eventCount"), NULL, "events");
  for (guint i = 0; i < json_array_get_length (metrics); i++)
    {
      JsonObject *metric = json_array_get_object_element (metrics, i);
      double total = json_object_get_double_member_with_default (metric, "total", NAN);

      if (!g_str_equal (json_object_get_string_member (metric, "id"), "samples") && total != 0)
        print_figure (stream, total, json_object_get_string_member (metric, "unit"),
                      json_object_get_string_member (metric, "id"));
    }
  fputc ('\n', stream);
  print_notes (stream, diagnostics);
}

static gboolean
has_type (JsonObject *column, const char *type)
{
  return g_str_equal (json_object_get_string_member (column, "type"), type);
}

/* In a table of counters, each row has its own. */
static const char *
unit_of (JsonObject *column, JsonObject *row)
{
  JsonNode *own = json_object_get_member (row, "unit");

  return json_object_get_string_member (column, "unit") ?: own != NULL ? json_node_get_string (own) : NULL;
}

static void
add_cell (DhGrid *grid, JsonObject *column, JsonObject *row, const char *root)
{
  JsonNode *cell = json_object_get_member (row, json_object_get_string_member (column, "id"));

  if (JSON_NODE_HOLDS_NULL (cell))
    dh_grid_add (grid, DH_STYLE_DIM, "-");
  else if (json_node_get_value_type (cell) == G_TYPE_STRING)
    dh_grid_add (grid, DH_STYLE_PLAIN, "%s",
                 has_type (column, "file") ? dh_cli_shorten_path (json_node_get_string (cell), root)
                                           : json_node_get_string (cell));
  else if (has_type (column, "time") || has_type (column, "line"))
    dh_grid_add (grid, DH_STYLE_PLAIN, has_type (column, "time") ? "%.3f ms" : "%.0f",
                 json_node_get_double (cell));
  else
    dh_grid_add_quantity (grid, DH_STYLE_PLAIN, json_node_get_double (cell), unit_of (column, row));
}

void
dh_cli_print_table (JsonObject *result, const char *root)
{
  JsonArray *all = json_object_get_array_member (result, "columns"),
            *rows = json_object_get_array_member (result, "rows");
  g_autoptr (GPtrArray) columns = g_ptr_array_new ();
  g_autoptr (GString) alignments = g_string_new (NULL);
  g_autoptr (DhGrid) grid = NULL;

  for (guint c = 0; c < json_array_get_length (all); c++)
    {
      JsonObject *column = json_array_get_object_element (all, c);

      if (json_object_get_boolean_member (column, "hidden") || has_type (column, "stack") ||
          has_type (column, "function"))
        continue;
      g_ptr_array_add (columns, column);
      g_string_append_c (alignments, has_type (column, "text") || has_type (column, "file") ? 'l' : 'r');
    }
  grid = dh_grid_new (alignments->str);
  for (guint c = 0; c < columns->len; c++)
    dh_grid_add (grid, DH_STYLE_BOLD, "%s", json_object_get_string_member (columns->pdata[c], "title"));
  for (guint r = 0; r < json_array_get_length (rows); r++)
    for (guint c = 0; c < columns->len; c++)
      add_cell (grid, columns->pdata[c], json_array_get_object_element (rows, r), root);
  dh_grid_print (grid, stdout);
  dh_cli_print_rest (json_array_get_length (rows), json_object_get_int_member (result, "count"));
}

void
dh_cli_print_notes (JsonObject *result)
{
  JsonArray *notes =
      json_object_has_member (result, "notes") ? json_object_get_array_member (result, "notes") : NULL;

  for (guint i = 0; notes != NULL && i < json_array_get_length (notes); i++)
    dh_print (stderr, DH_STYLE_WARM, "%s\n", json_array_get_string_element (notes, i));
}

void
dh_cli_print_rest (gint64 n_shown, gint64 count)
{
  if (count == 0)
    dh_print (stdout, DH_STYLE_DIM, "Nothing to show\n");
  else if (count > n_shown)
    dh_print (stdout, DH_STYLE_DIM,
              "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " shown; --limit shows more\n", n_shown, count);
}

const char *
dh_cli_shorten_path (const char *path, const char *root)
{
  return dh_path_below (path, root) ?: path;
}
