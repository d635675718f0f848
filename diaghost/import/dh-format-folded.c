/* Folded stacks: a line for each stack, as in "main;work;sort 12". */

#include "diaghost/import/dh-importing.h"

#include <math.h>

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
cut_count (char *line, gsize len, double *out_count)
{
  char *count = line + len, *end;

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

/* Prose may end in a number too, so most lines must be stacks, and some stack must not look like a sentence.
 */
static gboolean
sniff (const guint8 *head, gsize len)
{
  g_autofree char *text = g_strndup ((const char *) head, len);
  guint n_stacks = 0, n_others = 0;
  gboolean has_calls = FALSE;
  char *rest;

  if (len == 0 || strlen (text) < len)
    return FALSE;
  for (char *line = strtok_r (text, "\n", &rest); line != NULL; line = strtok_r (NULL, "\n", &rest))
    {
      gboolean is_cut = len == DH_SNIFF_SIZE && *rest == '\0';
      double count;

      if (*g_strstrip (line) == '\0' || is_comment (line))
        continue;
      if (is_cut)
        n_stacks += strchr (line, ';') != NULL && strchr ("{[<", line[0]) == NULL;
      else if (cut_count (line, strlen (line), &count) && line[0] != '\0')
        n_stacks++;
      else
        {
          n_others++;
          continue;
        }
      has_calls |= strchr (line, ';') != NULL;
    }
  return n_stacks > 0 && (n_others == 0 || (has_calls && n_stacks >= n_others));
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
  if (!cut_count (line, strlen (line), &sample.weight))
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
  gsize len;

  while ((line = dh_input_read_line (import->input, &len, &cause)) != NULL)
    read_line (&self, g_strstrip (line));
  dh_builder_count_samples (self.builder, self.n_stacks);
  dh_builder_count_loss (self.builder, "skippedLines", self.n_skipped,
                         "lines were skipped because they do not end in a count");
  return dh_forgive_cut (self.builder, self.n_stacks > 0, cause, error);
}

const DhFormat dh_format_folded = {
  .name = "folded", .title = "folded stacks", .sniff = sniff, .load = load
};
