#include "diaghost/export/dh-export-table.h"

#include <math.h>

#include "diaghost/export/dh-export.h"

/* A longer cell of a text table pushes its own row aside, rather than every row. */
#define MAX_TEXT_WIDTH 60

const char *const dh_table_format_names[] = { "csv", "json", "xml", "text", NULL };

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
static void
append_csv (GString *line, const char *cell)
{
  g_autofree char *text = g_utf8_make_valid (cell, -1);
  const char *first = text + strspn (text, " ");
  gboolean is_formula = *first != '\0' && strchr ("=+-@\t\r", *first) != NULL;
  gboolean needs_quotes = strpbrk (text, ",;\"\t\r\n") != NULL;

  if (needs_quotes)
    g_string_append_c (line, '"');
  if (is_formula)
    g_string_append_c (line, '\'');
  for (const char *c = text; *c != '\0'; c++)
    {
      if (*c == '"')
        g_string_append_c (line, '"');
      g_string_append_c (line, *c);
    }
  if (needs_quotes)
    g_string_append_c (line, '"');
}

static void
write_csv (DhTablePage *page, const DhTableSpec *spec, GString *line, DhOutput *output)
{
  for (gssize row = -1; row < (gssize) dh_table_page_get_n_rows (page) && dh_output_is_ok (output); row++)
    {
      g_string_truncate (line, 0);
      for (guint c = 0; c < spec->n_columns; c++)
        {
          DhValue value = row < 0 ? (DhValue){ spec->columns[c].id } : dh_table_page_get (page, row, c);

          if (c > 0)
            g_string_append_c (line, ',');
          if (value.text != NULL)
            append_csv (line, value.text);
          else
            dh_append_number (line, value.number);
        }
      dh_output_puts (output, g_string_append (line, "\r\n")->str);
    }
}

void
dh_export_cells (DhTablePage *page, gsize row, DhJson *json)
{
  const DhTableSpec *spec = dh_table_page_get_spec (page);

  for (guint c = 0; c < spec->n_columns; c++)
    {
      DhValue value = dh_table_page_get (page, row, c);

      /* A root's parent is null, as in the trees. */
      if (value.text != NULL && (*value.text != '\0' || !g_str_equal (spec->columns[c].id, "parent")))
        dh_json_string (json, spec->columns[c].id, value.text);
      else
        dh_json_number (json, spec->columns[c].id, value.number);
    }
}

static void
write_json (DhTablePage *page, const DhTableSpec *spec, GString *line, DhOutput *output)
{
  g_autoptr (DhJson) json = dh_json_new ();

  dh_json_begin_array (json, NULL);
  for (gsize row = 0; row < dh_table_page_get_n_rows (page) && dh_output_is_ok (output); row++)
    {
      dh_json_begin_object (json, NULL);
      dh_export_cells (page, row, json);
      dh_json_end_object (json);
      dh_output_drain (output, json);
    }
  dh_json_end_array (json);
  dh_output_drain (output, json);
  dh_output_puts (output, "\n");
}

/* XML 1.0 has no way to write most control characters. */
static void
append_xml (GString *line, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  for (const char *c = valid; *c != '\0'; c = g_utf8_next_char (c))
    {
      gunichar character = g_utf8_get_char (c);

      if (character < 0x80 && strchr ("<>&\"\t\r\n", *c) != NULL)
        g_string_append_printf (line, "&#%u;", character);
      else
        g_string_append_unichar (line, character < ' ' || (character | 1) == 0xffff ? 0xfffd : character);
    }
}

static void
write_xml (DhTablePage *page, const DhTableSpec *spec, GString *line, DhOutput *output)
{
  g_string_assign (line, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<table name=\"");
  append_xml (line, spec->name);
  dh_output_puts (output, g_string_append (line, "\">\n")->str);
  for (gsize row = 0; row < dh_table_page_get_n_rows (page) && dh_output_is_ok (output); row++)
    {
      g_string_assign (line, "  <row>");
      for (guint c = 0; c < spec->n_columns; c++)
        {
          DhValue value = dh_table_page_get (page, row, c);

          g_string_append (line, "<cell column=\"");
          append_xml (line, spec->columns[c].id);
          g_string_append (line, "\">");
          if (value.text != NULL)
            append_xml (line, value.text);
          else
            dh_append_number (line, value.number);
          g_string_append (line, "</cell>");
        }
      dh_output_puts (output, g_string_append (line, "</row>\n")->str);
    }
  dh_output_puts (output, "</table>\n");
}

/* Row -1 is the header. Returns whether the cell is a number. */
static gboolean
format_cell (DhTablePage *page, gssize row, guint column, GString *cell)
{
  const DhColumn *about = &dh_table_page_get_spec (page)->columns[column];
  DhValue value = row < 0 ? (DhValue){ about->id } : dh_table_page_get (page, row, column);

  g_string_truncate (cell, 0);
  if (value.text != NULL)
    dh_append_printable (cell, value.text);
  else
    dh_append_number (cell, value.number);
  return about->type == DH_COLUMN_NUMBER || about->type == DH_COLUMN_TIME;
}

static void
write_text (DhTablePage *page, const DhTableSpec *spec, GString *line, DhOutput *output)
{
  g_autoptr (GString) cell = g_string_new (NULL);
  gssize n_rows = dh_table_page_get_n_rows (page);
  glong widths[DH_MAX_COLUMNS] = { 0 };

  for (gssize row = -1; row < n_rows; row++)
    for (guint c = 0; c < spec->n_columns; c++)
      {
        format_cell (page, row, c, cell);
        widths[c] = CLAMP (g_utf8_strlen (cell->str, -1), widths[c], MAX_TEXT_WIDTH);
      }
  for (gssize row = -1; row < n_rows && dh_output_is_ok (output); row++)
    {
      g_string_truncate (line, 0);
      for (guint c = 0; c < spec->n_columns; c++)
        {
          gboolean is_number = format_cell (page, row, c, cell);
          int padding = MAX (widths[c] - g_utf8_strlen (cell->str, -1), 0);

          if (!spec->columns[c].hidden)
            g_string_append_printf (line, "%*s%s%*s  ", is_number ? padding : 0, "", cell->str,
                                    is_number ? 0 : padding, "");
        }
      dh_output_puts (output, g_strchomp (line->str));
      dh_output_puts (output, "\n");
    }
}

void
dh_export_table (DhTablePage *page, DhTableFormat format, DhOutput *output)
{
  static void (*const writers[]) (DhTablePage *, const DhTableSpec *, GString *, DhOutput *) = {
    [DH_TABLE_CSV] = write_csv,
    [DH_TABLE_JSON] = write_json,
    [DH_TABLE_XML] = write_xml,
    [DH_TABLE_TEXT] = write_text,
  };
  g_autoptr (GString) line = g_string_new (NULL);

  writers[format](page, dh_table_page_get_spec (page), line, output);
}
