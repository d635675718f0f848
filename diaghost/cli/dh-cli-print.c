/* The results that several commands print. */
#include "diaghost/cli/dh-cli.h"

#include <math.h>

#include "diaghost/cli/dh-terminal.h"

#define MAX_STRIPPED_NOTES 2

static void
print_figure (FILE *stream, double value, const char *unit, const char *label)
{
  g_autofree char *text = dh_format_quantity (value, unit);

  dh_print (stream, DH_STYLE_PLAIN, ", %s %s", text, label);
}

/* A runtime brings a dozen stripped libraries, whose notes would bury those about losses. */
static void
print_notes (FILE *stream, JsonArray *diagnostics)
{
  guint n_stripped = 0;

  for (guint i = 0; i < json_array_get_length (diagnostics); i++)
    {
      JsonObject *note = json_array_get_object_element (diagnostics, i);

      if (!g_str_equal (json_object_get_string_member (note, "code"), "stripped") ||
          ++n_stripped <= MAX_STRIPPED_NOTES)
        dh_print (stream, DH_STYLE_WARM, "note: %s\n", json_object_get_string_member (note, "message"));
    }
  if (n_stripped > MAX_STRIPPED_NOTES)
    dh_print (stream, DH_STYLE_WARM,
              "note: %u files in all are stripped: `report --view summary --json` lists them.\n", n_stripped);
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

      if (!g_str_equal (json_object_get_string_member (metric, "id"), "samples"))
        print_figure (stream, json_object_get_double_member_with_default (metric, "total", NAN),
                      json_object_get_string_member (metric, "unit"),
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

static void
add_cell (DhGrid *grid, JsonObject *column, JsonNode *cell)
{
  const char *unit = json_object_get_string_member (column, "unit");

  if (JSON_NODE_HOLDS_NULL (cell))
    dh_grid_add (grid, DH_STYLE_DIM, "-");
  else if (json_node_get_value_type (cell) == G_TYPE_STRING)
    dh_grid_add (grid, DH_STYLE_PLAIN, "%s", json_node_get_string (cell));
  else if (has_type (column, "time") || has_type (column, "line"))
    dh_grid_add (grid, DH_STYLE_PLAIN, has_type (column, "time") ? "%.3f ms" : "%.0f",
                 json_node_get_double (cell));
  else
    dh_grid_add_quantity (grid, DH_STYLE_PLAIN, json_node_get_double (cell), unit);
}

void
dh_cli_print_table (FILE *stream, JsonObject *result)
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
      add_cell (grid, columns->pdata[c],
                json_object_get_member (json_array_get_object_element (rows, r),
                                        json_object_get_string_member (columns->pdata[c], "id")));
  dh_grid_print (grid, stream);
  dh_cli_print_rest (stream, json_array_get_length (rows), json_object_get_int_member (result, "count"));
}

void
dh_cli_print_rest (FILE *stream, gint64 n_shown, gint64 count)
{
  if (count > n_shown)
    dh_print (stream, DH_STYLE_DIM,
              "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " shown; --limit shows more\n", n_shown, count);
}
