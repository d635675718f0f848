#include "diaghost/export/dh-export.h"

#include <math.h>

#include "base/dh-error.h"
#include "diaghost/model/dh-sample-order.h"
#include "diaghost/query/dh-stacks.h"

/* Beyond this many samples, their order is given up for a file that a browser can still load. */
#define MAX_ORDERED_SAMPLES 500000

typedef struct
{
  DhExportStacks *stacks;
  const DhExport *job;
  DhKeep keep;
  guint32 *paths; /* by the profile's stack; 0 until asked for */
  GArray *places;
  DhRecords groups; /* of thread, stack and labels: the position of their sample, plus 1 */
  gboolean has_too_many;
} Gatherer;

static guint32
find_path (Gatherer *self, guint32 stack)
{
  guint32 path = self->paths[stack];

  if (path != 0)
    return path;
  dh_stack_expand (self->job->profile, stack, self->job->filter->just_my_code, self->places);
  if (self->places->len == 0)
    g_array_set_size (self->places, 1);
  for (guint i = self->places->len; i-- > 0;)
    {
      DhPlace place = g_array_index (self->places, DhPlace, i);

      if (!(self->keep & DH_KEEP_LINES))
        place.file = place.line = 0;
      path = dh_trie_child (&self->stacks->tree, path, dh_records_intern (&self->stacks->places, &place));
    }
  return self->paths[stack] = path;
}

static void
gather (const DhSample *source, gpointer data)
{
  Gatherer *self = data;
  DhArray *samples = &self->stacks->samples;
  DhSample sample = {
    .time_ns = self->keep & DH_KEEP_TIMES ? source->time_ns : 0,
    .thread = self->keep & DH_KEEP_THREADS ? source->thread : 0,
    .stack = find_path (self, source->stack),
    .labels = self->keep & DH_KEEP_LABELS ? source->labels : 0,
    .weight = source->weight,
  };
  gsize group = samples->len + 1;

  self->has_too_many |= (self->keep & DH_KEEP_TIMES) && samples->len == MAX_ORDERED_SAMPLES;
  if ((self->keep & DH_KEEP_TIMES) && self->has_too_many)
    return;
  if (!(self->keep & DH_KEEP_TIMES))
    group = dh_records_intern (&self->groups, (guint32[]){ sample.thread, sample.stack, sample.labels });
  if (group > samples->len)
    *(DhSample *) dh_array_extend (samples, 1) = sample;
  else
    ((DhSample *) samples->data)[group - 1].weight += sample.weight;
}

static void
drop_weightless (DhExportStacks *self)
{
  DhSample *samples = self->samples.data;
  gsize n_kept = 0;

  self->has_negative = FALSE;
  for (gsize i = 0; i < self->samples.len; i++)
    {
      self->has_negative |= samples[i].weight < 0;
      if (samples[i].weight != 0)
        samples[n_kept++] = samples[i];
    }
  self->samples.len = n_kept;
}

static gboolean
gather_all (Gatherer *self, GError **error)
{
  const DhExport *job = self->job;

  self->stacks->samples.len = 0;
  if (!dh_filter_foreach_sample (job->filter, job->profile, gather, self, job->progress, error))
    return FALSE;
  drop_weightless (self->stacks);
  return TRUE;
}

gboolean
dh_export_stacks_init (DhExportStacks *self, const DhExport *job, DhKeep keep, GError **error)
{
  g_autofree guint32 *paths = g_new0 (guint32, job->profile->n_stacks);
  g_autoptr (GArray) places = g_array_new (FALSE, TRUE, sizeof (DhPlace));
  Gatherer gatherer = { self, job, keep, paths, places };
  gboolean ok;

  *self = (DhExportStacks){ .samples = DH_ARRAY_OF (DhSample) };
  dh_records_init (&self->places, sizeof (DhPlace));
  dh_trie_init (&self->tree);
  if (job->filter->metric == NULL)
    return TRUE;

  dh_records_init (&gatherer.groups, 3 * sizeof (guint32));
  /* Births and deaths only make sense added up, and may happen on different threads. */
  if (dh_metric_is_live (job->filter->metric))
    gatherer.keep &= ~(DH_KEEP_TIMES | DH_KEEP_THREADS);
  ok = gather_all (&gatherer, error);
  if (ok && (gatherer.keep & DH_KEEP_TIMES) && (gatherer.has_too_many || self->has_negative))
    {
      gatherer.keep &= ~DH_KEEP_TIMES;
      ok = gather_all (&gatherer, error);
    }
  dh_records_clear (&gatherer.groups);
  dh_sort_samples (self->samples.data, self->samples.len);
  return ok;
}

void
dh_export_stacks_clear (DhExportStacks *self)
{
  dh_records_clear (&self->places);
  dh_trie_clear (&self->tree);
  dh_array_clear (&self->samples);
}

gboolean
dh_export_stacks_require_positive (const DhExportStacks *self, GError **error)
{
  return !self->has_negative ||
         dh_fail (
             error, DH_ERROR_UNSUPPORTED,
             "This metric has negative weights, which the format cannot hold; export it as pprof or folded.");
}

void
dh_export_stacks_get_path (const DhExportStacks *self, guint32 stack, GArray *path)
{
  const DhNode *nodes = self->tree.nodes.items.data;
  guint depth = 0;

  for (guint32 at = stack; at != 0; at = nodes[at].parent)
    depth++;
  g_array_set_size (path, depth);
  for (guint32 at = stack; at != 0; at = nodes[at].parent)
    g_array_index (path, guint32, --depth) = nodes[at].key;
}

char *
dh_export_dup_thread_name (const DhProfile *profile, guint32 thread)
{
  const DhThreadName *name = dh_profile_thread_name (profile, thread);

  if (thread == 0)
    return g_strdup ("All threads");
  return g_strdup_printf ("%s (%s)", name->name != 0 ? dh_profile_text (profile, name->name) : "Thread",
                          dh_profile_text (profile, name->id));
}

void
dh_append_number (GString *text, double number)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (number))
    return;
  if (number == trunc (number) && fabs (number) < 9e18)
    g_snprintf (digits, sizeof digits, "%" G_GINT64_FORMAT, (gint64) number);
  else if (g_ascii_strtod (g_ascii_formatd (digits, sizeof digits, "%.15g", number), NULL) != number)
    g_ascii_dtostr (digits, sizeof digits, number);
  g_string_append (text, digits);
}

void
dh_append_printable (GString *text, const char *more)
{
  g_autofree char *valid = g_utf8_make_valid (more, -1);

  for (const char *c = valid; *c != '\0'; c = g_utf8_next_char (c))
    if (g_unichar_iscntrl (g_utf8_get_char (c)))
      g_string_append_c (text, ' ');
    else
      g_string_append_len (text, c, g_utf8_next_char (c) - c);
}
