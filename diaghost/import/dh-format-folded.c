/* Folded stacks: a line for each stack, as in "main;work;sort 12". */

#include "diaghost/import/dh-importing.h"

#include <math.h>

/* How the lines of a log begin. */
#define DATE "\\d{4}[-/]\\d\\d[-/]\\d\\d[T ]"
#define TIME_OF_DAY "(\\w{3} +\\d+ )?\\d\\d:\\d\\d:\\d\\d"
#define LEVEL "(DEBUG|INFO|WARN|WARNING|ERROR)[]: ]"
#define CAPTION "\\w+:( [^;]*)?$"

typedef struct
{
  DhBuilder *builder;
  GHashTable *frames; /* label to frame */
  DhMetricSink metric;
  guint64 n_stacks, n_skipped;
} Folded;

static gboolean
is_comment (const char *line)
{
  return line[0] == '#' || g_str_has_prefix (line, "// ");
}

/* Takes the number off the end of a line that has no space around it. */
static gboolean
cut_count (char *line, double *out_count)
{
  char *count = line + strlen (line), *end;

  while (count > line && !g_ascii_isspace (count[-1]))
    count--;
  if (!g_ascii_isdigit (count[count[0] == '-']) || strpbrk (count, "xX") != NULL)
    return FALSE;
  *out_count = g_ascii_strtod (count, &end);
  if (*end != '\0' || !isfinite (*out_count))
    return FALSE;
  while (count > line && g_ascii_isspace (count[-1]))
    count--;
  *count = '\0';
  return TRUE;
}

/* A log's lines may end in numbers too. */
typedef enum
{
  LINE_CALLS,    /* "main;work 3" */
  LINE_FUNCTION, /* "operator new(unsigned long) 3" */
  LINE_OTHER,    /* "INFO started; workers 3" */
  N_LINE_KINDS
} LineKind;

/* What stands in brackets belongs to one word. */
static guint
count_words (const char *text)
{
  guint n_words = 1, depth = 0;

  for (const char *c = text; *c != '\0'; c++)
    if (strchr ("([{<", *c) != NULL)
      depth++;
    else if (strchr (")]}>", *c) != NULL)
      depth -= depth > 0;
    else if (depth == 0 && g_ascii_isspace (*c) && !g_ascii_isspace (c[1]))
      n_words++;
  return n_words;
}

static LineKind
classify_stack (const char *stack, GRegex *log_prefix)
{
  if (stack[0] == ';')
    return LINE_CALLS;
  if (g_regex_match (log_prefix, stack, 0, NULL))
    return LINE_OTHER;
  for (const char *c = strchr (stack, ';'); c != NULL; c = strchr (c + 1, ';'))
    if (!g_ascii_isspace (c[1]))
      return LINE_CALLS;
  return stack[0] != '\0' && count_words (stack) <= 2 ? LINE_FUNCTION : LINE_OTHER;
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  g_autoptr (GRegex) log_prefix =
      g_regex_new ("^\\[?(" DATE "|" TIME_OF_DAY "|" LEVEL "|" CAPTION ")", G_REGEX_RAW, 0, NULL);
  g_autofree char *text = g_strndup ((const char *) head, len);
  guint n[N_LINE_KINDS] = { 0 };
  char *rest;

  if (strlen (text) < len)
    return FALSE;
  for (char *line = strtok_r (text, "\r\n", &rest); line != NULL; line = strtok_r (NULL, "\r\n", &rest))
    {
      gboolean is_cut = len == DH_SNIFF_SIZE && *rest == '\0';
      double count;

      if (*g_strstrip (line) == '\0' || is_comment (line))
        continue;
      if (is_cut)
        n[LINE_CALLS] += strchr ("{[<", line[0]) == NULL && classify_stack (line, log_prefix) == LINE_CALLS;
      else
        n[cut_count (line, &count) ? classify_stack (line, log_prefix) : LINE_OTHER]++;
    }
  return n[LINE_CALLS] > 0 ? n[LINE_CALLS] + n[LINE_FUNCTION] >= n[LINE_OTHER]
                           : n[LINE_FUNCTION] > 4 * n[LINE_OTHER];
}

static guint32
find_frame (Folded *self, const char *label)
{
  guint32 frame = GPOINTER_TO_UINT (g_hash_table_lookup (self->frames, label));

  if (frame == 0)
    {
      frame = dh_frame_for_label (self->builder, label);
      g_hash_table_insert (self->frames, g_strdup (label), GUINT_TO_POINTER (frame));
    }
  return frame;
}

static void
read_line (Folded *self, char *line)
{
  DhSample sample = { 0 };

  if (line[0] == '\0' || is_comment (line))
    return;
  if (!cut_count (line, &sample.weight))
    {
      self->n_skipped++;
      return;
    }
  for (char *label = strsep (&line, ";"); label != NULL; label = strsep (&line, ";"))
    if (label[0] != '\0')
      sample.stack = dh_builder_stack (self->builder, sample.stack, find_frame (self, label));
  dh_metric_sink_add (&self->metric, &sample);
  self->n_stacks++;
}

static gboolean
load (DhImport *import, GError **error)
{
  g_autoptr (GHashTable) frames = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  Folded self = { import->builder, frames, { import->builder, "samples", "count" } };
  GError *cause = NULL;
  char *line;

  while ((line = dh_input_read_line (import->input, &cause)) != NULL)
    read_line (&self, g_strstrip (line));
  dh_builder_count_samples (self.builder, self.n_stacks);
  dh_builder_count_loss (self.builder, "skippedLines", self.n_skipped,
                         "lines were skipped because they do not end in a count");
  return dh_forgive_cut (self.builder, self.n_stacks > 0, cause, error);
}

const DhFormat dh_format_folded = {
  .name = "folded", .title = "folded stacks", .sniff = sniff, .load = load
};
