#include "diaghost/export/dh-export.h"

#include <math.h>

#include "base/dh-error.h"
#include "base/dh-memory.h"
#include "diaghost/model/dh-sample-order.h"
#include "diaghost/query/dh-stacks.h"
#include "diaghost/query/dh-weights.h"

/* Beyond this many samples, their order is given up for a file that a browser can still load. */
#define MAX_ORDERED_SAMPLES 500000

#define SAMPLES_PER_STEP 1024

typedef struct
{
  DhExportStacks *stacks;
  const DhExport *job;
  DhKeep keep;
  const guint8 *shown; /* by function; NULL for all */
  guint32 *paths;      /* by the profile's stack, plus 1; 0 until asked for */
  DhArray unknown;     /* guint32: stacks whose paths are being made */
  DhRecords groups;    /* of thread, stack and labels: the position of their sample, plus 1 */
  gboolean has_too_many;
  gsize n_seen;
  DhMemoryGuard guard;
  GError *refusal;
} Gatherer;

static guint32
add_place (Gatherer *self, guint32 path, DhPlace place)
{
  if (!(self->keep & DH_KEEP_LINES))
    place.file = place.line = 0;
  return dh_trie_child (&self->stacks->tree, path, dh_records_intern (&self->stacks->places, &place));
}

static guint32
add_frame (Gatherer *self, guint32 path, guint32 frame)
{
  const DhProfile *profile = self->job->profile;
  const DhNode *caller = (const DhNode *) self->stacks->tree.nodes.items.data + path;
  guint32 replaced = dh_profile_replaced_function (profile, frame);
  guint n_places;
  const DhPlace *chain = dh_profile_places (profile, frame, &n_places);

  if (replaced != G_MAXUINT32 && dh_export_stacks_get_place (self->stacks, caller->key)->function == replaced)
    path = caller->parent;
  while (n_places-- > 0)
    if (self->shown == NULL || self->shown[chain[n_places].function])
      path = add_place (self, path, chain[n_places]);
  return path;
}

/* Starts from the nearest caller that is known, so that each stack costs one step and not its depth. */
static guint32
find_path (Gatherer *self, guint32 stack)
{
  const DhNode *nodes = self->job->profile->stacks;
  guint32 path;

  for (; stack != 0 && self->paths[stack] == 0; stack = nodes[stack].parent)
    *(guint32 *) dh_array_extend (&self->unknown, 1) = stack;
  for (path = stack != 0 ? self->paths[stack] - 1 : 0; self->unknown.len > 0; self->paths[stack] = path + 1)
    {
      stack = ((guint32 *) self->unknown.data)[--self->unknown.len];
      path = add_frame (self, path, nodes[stack].key);
    }
  return path ?: add_place (self, 0, (DhPlace){ DH_FUNCTION_EXTERNAL });
}

static void
add_sample (Gatherer *self, const DhSample *source)
{
  DhArray *samples = &self->stacks->samples;
  DhSample sample = {
    .time_ns = self->keep & DH_KEEP_TIMES ? source->time_ns : 0,
    .thread = self->keep & DH_KEEP_THREADS ? source->thread : 0,
    .stack = find_path (self, source->stack),
    .labels = self->keep & DH_KEEP_LABELS ? source->labels : 0,
    .weight = source->weight,
  };
  gsize group = samples->len + 1;

  if ((self->keep & DH_KEEP_TIMES) && samples->len == MAX_ORDERED_SAMPLES)
    {
      self->has_too_many = TRUE;
      return;
    }
  if (!(self->keep & DH_KEEP_TIMES))
    group = dh_records_intern (&self->groups, (guint32[]){ sample.thread, sample.stack, sample.labels });
  if (group > samples->len)
    *(DhSample *) dh_array_extend (samples, 1) = sample;
  else
    ((DhSample *) samples->data)[group - 1].weight += sample.weight;
}

static void
gather (const DhSample *source, gpointer data)
{
  Gatherer *self = data;

  if (self->refusal == NULL &&
      (self->n_seen++ % SAMPLES_PER_STEP != 0 || dh_memory_guard_step (&self->guard, &self->refusal)))
    add_sample (self, source);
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
  gboolean ok;

  self->stacks->samples.len = 0;
  self->guard = dh_memory_guard_start ();
  ok = dh_filter_foreach_sample (job->filter, job->profile, gather, self, job->progress, error);
  if (self->refusal != NULL)
    {
      g_propagate_error (ok ? error : NULL, g_steal_pointer (&self->refusal));
      return FALSE;
    }
  drop_weightless (self->stacks);
  return ok;
}

/* In the order of a walk of the tree, totals that share callers lie side by side, as in a flame graph. */
static void
sort_totals (DhExportStacks *self)
{
  guint32 n_paths = self->tree.nodes.items.len;
  g_autofree DhVisit *visits = dh_preorder (self->tree.nodes.items.data, n_paths);
  g_autofree guint32 *positions = g_new (guint32, n_paths);
  DhSample *samples = self->samples.data;

  for (guint32 i = 0; i < n_paths; i++)
    positions[visits[i].node] = i;
  for (gsize i = 0; i < self->samples.len; i++)
    samples[i].stack = positions[samples[i].stack];
  dh_sort_samples (samples, self->samples.len);
  for (gsize i = 0; i < self->samples.len; i++)
    samples[i].stack = visits[samples[i].stack].node;
}

gboolean
dh_export_stacks_init (DhExportStacks *self, const DhExport *job, DhKeep keep, GError **error)
{
  g_autofree guint32 *paths = g_new0 (guint32, job->profile->n_stacks);
  const guint8 *shown = job->filter->just_my_code ? dh_shown_functions (job->profile) : NULL;
  Gatherer gatherer = { self, job, keep, shown, paths, DH_ARRAY_OF (guint32) };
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
  dh_array_clear (&gatherer.unknown);
  if (ok && (gatherer.keep & DH_KEEP_TIMES))
    dh_sort_samples (self->samples.data, self->samples.len);
  else if (ok)
    sort_totals (self);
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

guint
dh_export_path_move (DhExportPath *self, const DhExportStacks *stacks, guint32 stack)
{
  const DhNode *tree = stacks->tree.nodes.items.data;
  guint n_shared = self->len, n_new = 0;

  /* Parents precede their children, so the later of two nodes is not where they meet. */
  for (guint32 at = stack; at != (n_shared > 0 ? self->steps[n_shared - 1].stack : 0);)
    if (n_shared > 0 && self->steps[n_shared - 1].stack > at)
      n_shared--;
    else
      {
        at = tree[at].parent;
        n_new++;
      }

  self->len = n_shared + n_new;
  if (self->len > self->capacity)
    self->steps = g_renew (DhExportStep, self->steps, self->capacity = 2 * self->len);
  for (guint i = self->len; i > n_shared; stack = tree[stack].parent)
    self->steps[--i] = (DhExportStep){ stack, tree[stack].key };
  return n_shared;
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
