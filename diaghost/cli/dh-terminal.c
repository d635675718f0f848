#include "diaghost/cli/dh-terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define GAP 2

/* Off a terminal, a longer cell sticks out rather than pushing every other row's columns away. */
#define MAX_WIDTH 72

/* On one, a column of text gives way down to this. */
#define MIN_WIDTH 16

struct _DhGrid
{
  char *alignments;
  GPtrArray *cells;
  GByteArray *styles;
};

static gboolean
is_control (gunichar c)
{
  /* The marks that reorder text could make one name read as another. */
  return g_unichar_iscntrl (c) || (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *
make_printable (const char *text, gssize len)
{
  g_autofree char *valid = g_utf8_make_valid (text, len);
  GString *printable = g_string_new (NULL);

  for (const char *next = valid; *next != '\0'; next = g_utf8_next_char (next))
    {
      gunichar c = g_utf8_get_char (next);

      if (c == '\t')
        g_string_append (printable, "    ");
      else if (is_control (c))
        g_string_append_printf (printable, c == '\n' ? "\\n" : c < 0x100 ? "\\x%02x" : "\\u%04x", c);
      else
        g_string_append_unichar (printable, c);
    }
  return g_string_free (printable, FALSE);
}

static void
print_styled (FILE *stream, DhStyle style, const char *printable)
{
  static const char *const codes[] = { [DH_STYLE_BOLD] = "1",
                                       [DH_STYLE_DIM] = "2",
                                       [DH_STYLE_HOT] = "1;31",
                                       [DH_STYLE_WARM] = "33",
                                       [DH_STYLE_GOOD] = "32" };
  const char *no_colour = g_getenv ("NO_COLOR");

  if (style != DH_STYLE_PLAIN && (no_colour == NULL || *no_colour == '\0') &&
      g_strcmp0 (g_getenv ("TERM"), "dumb") != 0 && isatty (fileno (stream)))
    fprintf (stream, "\033[%sm%s\033[0m", codes[style], printable);
  else
    fputs (printable, stream);
}

void
dh_print (FILE *stream, DhStyle style, const char *format, ...)
{
  g_autofree char *text = NULL;
  g_autofree char *printable = NULL;
  gboolean ends_line = g_str_has_suffix (format, "\n");
  va_list args;

  va_start (args, format);
  text = g_strdup_vprintf (format, args);
  va_end (args);
  printable = make_printable (text, strlen (text) - ends_line);
  print_styled (stream, style, printable);
  if (ends_line)
    fputc ('\n', stream);
}

DhGrid *
dh_grid_new (const char *alignments)
{
  DhGrid *self = g_new0 (DhGrid, 1);

  self->alignments = g_strdup (alignments);
  self->cells = g_ptr_array_new_with_free_func (g_free);
  self->styles = g_byte_array_new ();
  return self;
}

void
dh_grid_free (DhGrid *self)
{
  g_free (self->alignments);
  g_ptr_array_unref (self->cells);
  g_byte_array_unref (self->styles);
  g_free (self);
}

void
dh_grid_add (DhGrid *self, DhStyle style, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list args;

  va_start (args, format);
  text = g_strdup_vprintf (format, args);
  va_end (args);
  g_ptr_array_add (self->cells, make_printable (text, -1));
  g_byte_array_append (self->styles, &(guint8){ style }, 1);
}

void
dh_grid_add_quantity (DhGrid *self, DhStyle style, double value, const char *unit)
{
  g_autofree char *text = dh_format_quantity (value, unit);

  dh_grid_add (self, style, "%s", text);
}

void
dh_grid_add_headings (DhGrid *self, ...)
{
  va_list args;

  va_start (args, self);
  for (gsize c = 0; self->alignments[c] != '\0'; c++)
    dh_grid_add (self, DH_STYLE_BOLD, "%s", va_arg (args, const char *));
  va_end (args);
}

static int
width_of_character (const char *text)
{
  return g_unichar_iszerowidth (g_utf8_get_char (text)) ? 0 : 1 + g_unichar_iswide (g_utf8_get_char (text));
}

static int
width_of (const char *text)
{
  int width = 0;

  for (; *text != '\0'; text = g_utf8_next_char (text))
    width += width_of_character (text);
  return width;
}

/* Narrows the widest columns of text until a row fits. Returns FALSE off a terminal, where nothing is cut. */
static gboolean
fit_terminal (const DhGrid *self, int *widths, FILE *stream)
{
  gsize n_columns = strlen (self->alignments);
  struct winsize size;
  int excess = -GAP;

  if (ioctl (fileno (stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 ||
      strchr (self->alignments, 'r') == NULL)
    return FALSE;
  for (gsize c = 0; c < n_columns; c++)
    excess += (widths[c] = MIN (widths[c], size.ws_col)) + GAP;
  for (excess -= size.ws_col; excess > 0; excess--)
    {
      int *widest = NULL;

      for (gsize c = 0; c < n_columns; c++)
        if (self->alignments[c] == 'l' && widths[c] > (widest != NULL ? *widest : MIN_WIDTH))
          widest = &widths[c];
      if (widest != NULL)
        --*widest;
    }
  return TRUE;
}

/* The middle goes, since names and paths tell most at their ends. */
static char *
elide (const char *text, int width)
{
  const char *head = text, *tail = text + strlen (text);
  int left = width - 1;

  if (width_of (text) <= width)
    return g_strdup (text);
  for (; left - width_of_character (head) >= width / 2; head = g_utf8_next_char (head))
    left -= width_of_character (head);
  for (; left >= width_of_character (g_utf8_prev_char (tail)); tail = g_utf8_prev_char (tail))
    left -= width_of_character (g_utf8_prev_char (tail));
  return g_strdup_printf ("%.*s…%s", (int) (head - text), text, tail);
}

void
dh_grid_print (DhGrid *self, FILE *stream)
{
  gsize n_columns = strlen (self->alignments);
  g_autofree int *widths = g_new0 (int, n_columns);
  gboolean is_fitted;
  int pending = 0;

  for (guint i = 0; i < self->cells->len; i++)
    widths[i % n_columns] = MAX (widths[i % n_columns], width_of (self->cells->pdata[i]));
  is_fitted = fit_terminal (self, widths, stream);
  for (guint i = 0; i < self->cells->len; i++)
    {
      gsize c = i % n_columns;
      g_autofree char *cell = elide (self->cells->pdata[i], is_fitted ? widths[c] : G_MAXINT);
      int padding = MAX ((is_fitted ? widths[c] : MIN (widths[c], MAX_WIDTH)) - width_of (cell), 0);

      pending += self->alignments[c] == 'r' ? padding : 0;
      if (*cell != '\0')
        {
          fprintf (stream, "%*s", pending, "");
          print_styled (stream, self->styles->data[i], cell);
          pending = 0;
        }
      pending += GAP + (self->alignments[c] == 'r' ? 0 : padding);
      if (c + 1 == n_columns || i + 1 == self->cells->len)
        {
          fputc ('\n', stream);
          pending = 0;
        }
    }
}
