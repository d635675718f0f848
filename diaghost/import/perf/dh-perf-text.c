#include "diaghost/import/perf/dh-perf-text.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define BLANKS " \t"
#define MAX_WORDS 24
#define MAX_SECONDS_DIGITS 10

typedef struct
{
  char *start;
  gsize len;
} Word;

static gboolean
is_made_of (Word word, const char *characters)
{
  return strspn (word.start, characters) >= word.len;
}

/* "8231.441207:" */
static gboolean
is_time (Word word)
{
  gsize whole = strspn (word.start, DIGITS);

  return whole > 0 && whole <= MAX_SECONDS_DIGITS && word.start[whole] == '.' &&
         word.start[word.len - 1] == ':' && whole + strspn (word.start + whole + 1, DIGITS) + 2 == word.len;
}

/* "4022", "4021/4022" or "-1/-1" */
static gboolean
is_thread (Word word)
{
  return is_made_of (word, DIGITS "/-") && g_ascii_isdigit (word.start[word.len - 1]);
}

static gboolean
is_processor (Word word)
{
  return word.start[0] == '[' && strspn (word.start + 1, DIGITS "-") + 2 == word.len;
}

static gint64
parse_time (const char *text)
{
  char *digit;
  guint64 time_ns = g_ascii_strtoull (text, &digit, 10);

  digit++;
  for (guint i = 0; i < 9; i++)
    time_ns = time_ns * 10 + (g_ascii_isdigit (*digit) ? *digit++ - '0' : 0);
  return MIN (time_ns, G_MAXINT64);
}

static guint
split (char *line, Word *words)
{
  guint n = 0;

  for (line += strspn (line, BLANKS); *line != '\0' && n < MAX_WORDS; line += strspn (line, BLANKS))
    {
      words[n] = (Word){ line, strcspn (line, BLANKS) };
      line += words[n++].len;
    }
  return n;
}

static int
find_thread_without_anchor (const Word *words, guint n_words, guint *out_next)
{
  for (guint at = 1; at < n_words; at++)
    if (is_thread (words[at]))
      {
        *out_next = at + 1 + (at + 1 < n_words && is_processor (words[at + 1]));
        return *out_next == n_words || is_made_of (words[*out_next], HEX_DIGITS) ? (int) at : -1;
      }
  return -1;
}

/* The command may be any words, so the fields are found backwards from the time, or from the event if there
 * is no time. Returns the index of the thread's word, or -1. */
static int
find_thread (const Word *words, guint n_words, guint *out_next)
{
  guint anchor = 0;
  int at;

  while (anchor < n_words && !is_time (words[anchor]))
    anchor++;
  if (anchor == n_words)
    {
      for (anchor = 1; anchor < n_words && words[anchor].start[words[anchor].len - 1] != ':'; anchor++)
        continue;
      if (anchor >= n_words)
        return find_thread_without_anchor (words, n_words, out_next);
      if (anchor >= 3 && is_made_of (words[anchor - 1], DIGITS) &&
          (is_thread (words[anchor - 2]) || is_processor (words[anchor - 2])))
        anchor--;
    }

  *out_next = anchor;
  at = (int) anchor - 1;
  if (at >= 0 && words[at].len <= 3 && is_made_of (words[at], "KUHGgMESp")) /* the processor's mode */
    at--;
  if (at >= 0 && is_processor (words[at]))
    at--;
  return at >= 0 && is_thread (words[at]) ? at : -1;
}

gboolean
dh_perf_text_parse_sample (char *line, DhPerfTextSample *out_sample)
{
  Word words[MAX_WORDS];
  guint n_words = split (line, words), next;
  int thread = find_thread (words, n_words, &next);
  char *slash;

  if (thread < 0)
    return FALSE;

  *out_sample = (DhPerfTextSample){ .command = thread > 0 ? words[0].start : NULL };
  out_sample->pid = out_sample->tid = g_ascii_strtoll (words[thread].start, &slash, 10);
  if (*slash == '/')
    out_sample->tid = g_ascii_strtoll (slash + 1, NULL, 10);
  if (next < n_words && is_time (words[next]))
    out_sample->time_ns = parse_time (words[next++].start);

  /* A number with more after it is the period only before an event; otherwise it is the frame's address. */
  if (next < n_words && is_made_of (words[next], DIGITS) &&
      (next + 1 == n_words || words[next + 1].start[words[next + 1].len - 1] == ':' ||
       (next + 2 < n_words && is_made_of (words[next + 1], HEX_DIGITS))))
    out_sample->period = g_ascii_strtoull (words[next++].start, NULL, 10);
  if (next < n_words && words[next].start[words[next].len - 1] == ':')
    {
      out_sample->event = words[next].start;
      words[next].start[words[next].len - 1] = '\0';
      next++;
    }

  out_sample->rest = next < n_words ? words[next].start : NULL;
  if (thread > 0)
    words[thread - 1].start[words[thread - 1].len] = '\0';
  return TRUE;
}

/* The parenthesis that the line's last one closes, if a blank comes before it. Paths and names have their
 * own. */
static char *
find_module (char *line)
{
  gsize at = strlen (line);
  guint depth = 0;

  if (at == 0 || line[at - 1] != ')')
    return NULL;
  while (at-- > 1)
    {
      depth += (line[at] == ')') - (line[at] == '(');
      if (depth == 0)
        return g_ascii_isspace (line[at - 1]) ? line + at : NULL;
    }
  return NULL;
}

static void
drop_offset (char *text)
{
  char *plus = strrchr (text, '+');

  if (plus != NULL && g_str_has_prefix (plus, "+0x") && plus[3 + strspn (plus + 3, HEX_DIGITS)] == '\0')
    *plus = '\0';
}

static const char *
known (const char *text)
{
  return text[0] != '\0' && strcmp (text, "[unknown]") != 0 ? text : NULL;
}

gboolean
dh_perf_text_parse_frame (char *line, DhPerfTextFrame *out_frame)
{
  char *text = g_strchomp (line + strspn (line, BLANKS)), *module = find_module (text);
  char *symbol = text + strcspn (text, BLANKS);

  if (text == symbol || (module == NULL && !is_made_of ((Word){ text, symbol - text }, HEX_DIGITS)))
    return FALSE;

  *out_frame = (DhPerfTextFrame){ .address = g_ascii_strtoull (text, NULL, 16) };
  if (module != NULL)
    {
      module[strlen (module) - 1] = '\0';
      *module++ = '\0';
      drop_offset (module);
      out_frame->module = strcmp (module, "inlined") == 0 ? NULL : known (module);
    }

  drop_offset (g_strstrip (symbol));
  out_frame->symbol = known (symbol);
  return TRUE;
}

gboolean
dh_perf_text_parse_source_line (char *line, const char **out_file, guint *out_line)
{
  char *colon = strrchr (line, ':'), *end;

  if (!g_str_has_prefix (line, "  ") || g_ascii_isspace (line[2]))
    return FALSE;

  *out_file = NULL;
  *out_line = 0;
  if (colon == NULL)
    return g_str_has_suffix (line, "]") && strpbrk (line + 2, BLANKS) == NULL; /* "libc.so.6[2724a]" */

  *out_line = g_ascii_strtoull (colon + 1, &end, 10);
  if (end == colon + 1 || (*end != '\0' && !g_str_has_prefix (end, " (")))
    return FALSE;
  *colon = '\0';
  *out_file = *out_line > 0 ? line + 2 : NULL;
  return TRUE;
}
