#include "diaghost/benchmarks/dh-csharp-tokens.h"

/* Strings within the holes of strings, deeper than any program has them. */
#define MAX_NESTING 32

static const char *skip_literal (const char *start, guint depth);

static gboolean
is_word_character (char c)
{
  return g_ascii_isalnum (c) || c == '_' || (c & 0x80) != 0;
}

static const char *
skip_line (const char *at)
{
  return at + strcspn (at, "\r\n");
}

/* These return `at` itself when nothing of their kind starts there. */

static const char *
skip_comment (const char *at)
{
  const char *end;

  if (at[0] == '/' && at[1] == '/')
    return skip_line (at);
  if (at[0] != '/' || at[1] != '*')
    return at;
  end = strstr (at + 2, "*/");
  return end != NULL ? end + 2 : at + strlen (at);
}

/* The code in an interpolated string, after its brace. A format after the code is text again. */
static const char *
skip_hole (const char *at, guint depth)
{
  for (int n_open = 0; *at != '\0';)
    {
      const char *next = skip_literal (skip_comment (at), depth + 1);

      if (next != at)
        at = next;
      else if (n_open == 0 && (*at == '}' || *at == ':'))
        return at + strcspn (at, "}\n");
      else
        {
          n_open += (strchr ("([{", *at) != NULL) - (strchr (")]}", *at) != NULL);
          at++;
        }
    }
  return at;
}

static const char *
skip_raw_string (const char *at)
{
  gsize n_quotes = strspn (at, "\"");

  for (at += n_quotes; *(at += strcspn (at, "\"")) != '\0'; at += strspn (at, "\""))
    if (strspn (at, "\"") >= n_quotes)
      return at + strspn (at, "\"");
  return at;
}

static const char *
skip_literal (const char *start, guint depth)
{
  gboolean is_verbatim = FALSE, has_holes = FALSE;
  const char *at = start;
  char quote;

  for (; (*at == '$' || *at == '@') && at - start < MAX_NESTING; at++)
    *(*at == '@' ? &is_verbatim : &has_holes) = TRUE;
  if ((quote = *at) != '"' && (quote != '\'' || at != start))
    return start;
  if (!is_verbatim && g_str_has_prefix (at, "\"\"\""))
    return skip_raw_string (at);

  /* One that is still being typed ends with its line. */
  for (at++; *at != '\0' && (is_verbatim || *at != '\n');)
    if ((*at == '\\' && !is_verbatim && at[1] != '\0') || (*at == '"' && at[1] == '"' && is_verbatim) ||
        (*at == '{' && at[1] == '{'))
      at += 2;
    else if (*at == quote)
      return at + 1;
    else if (*at == '{' && has_holes && depth < MAX_NESTING)
      at = skip_hole (at + 1, depth);
    else
      at++;
  return at;
}

static gboolean
is_directive (const char *at, const char *name)
{
  return *at == '#' && strncmp (at + 1 + strspn (at + 1, " \t"), name, strlen (name)) == 0;
}

static const char *
skip_directive (const char *at)
{
  g_autofree char *line = *at == '#' ? g_strndup (at, skip_line (at) - at) : NULL;

  if (line == NULL || !is_directive (at, "if") ||
      !g_regex_match_simple ("^#\\s*if\\s+false\\s*(//|$)", line, G_REGEX_RAW, 0))
    return line != NULL ? skip_line (at) : at;

  for (guint depth = 1; depth > 0 && *at != '\0';)
    {
      at = skip_line (at);
      at += strspn (at, " \t\r\n");
      depth += is_directive (at, "if");
      depth -= is_directive (at, "endif") || (depth == 1 && is_directive (at, "el"));
    }
  return skip_line (at);
}

DhCSharpToken
dh_csharp_lexer_next (DhCSharpLexer *self)
{
  const char *at = self->at, *end;
  int kind;

  while ((end = skip_directive (skip_comment (at + strspn (at, " \t\r\n\f\v")))) != at)
    at = end;

  if ((end = skip_literal (at, 0)) != at)
    kind = DH_TOKEN_LITERAL;
  else if (is_word_character (at[*at == '@']))
    {
      for (end = at += *at == '@'; is_word_character (*end);)
        end++;
      kind = DH_TOKEN_WORD;
    }
  else
    end = at + ((kind = (guchar) *at) != '\0');

  for (; self->counted < at; self->counted++)
    self->line += *self->counted == '\n' || (*self->counted == '\r' && self->counted[1] != '\n');
  self->at = end;
  return (DhCSharpToken){ kind, at, end - at, self->line };
}
