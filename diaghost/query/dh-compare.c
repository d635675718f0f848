#include "diaghost/query/dh-compare.h"

#include <math.h>

#include "diaghost/model/dh-builder.h"
#include "diaghost/query/dh-selector.h"
#include "diaghost/query/dh-tally.h"

/* The chance that noise alone marks any function of a comparison. */
#define FALSE_ALARM_RATE 0.01

/* Unsampled time is no sample, and a busy machine moves its share by several points from run to run. */
#define UNSAMPLED_NOISE 0.1

#define SHORTEST_PERIOD_NS 50000

typedef struct
{
  guint32 *of_function[DH_N_SIDES];
  guint32 count;
} Matching;

/* Module names are left out where they can be, since two builds of a program often differ in theirs. */
static Matching
match_functions (const DhProfile *profiles[DH_N_SIDES])
{
  g_autoptr (GHashTable) ambiguous = g_hash_table_new (g_str_hash, g_str_equal);
  g_auto (DhTextPool) texts = { 0 };
  g_auto (DhRecords) keys = { 0 };
  Matching self;

  for (DhSide side = 0; side < DH_N_SIDES; side++)
    {
      g_autoptr (GHashTable) modules = g_hash_table_new (g_str_hash, g_str_equal);

      for (guint32 f = 0; f < profiles[side]->n_functions; f++)
        {
          const char *name = dh_profile_function_name (profiles[side], f),
                     *module = dh_profile_module_name (profiles[side], f);
          const char *other = g_hash_table_lookup (modules, name);

          if (other != NULL && !g_str_equal (other, module))
            g_hash_table_add (ambiguous, (gpointer) name);
          g_hash_table_insert (modules, (gpointer) name, (gpointer) module);
        }
    }

  dh_text_pool_init (&texts);
  dh_records_init (&keys, sizeof (DhLabel));
  for (DhSide side = 0; side < DH_N_SIDES; side++)
    {
      self.of_function[side] = g_new (guint32, profiles[side]->n_functions);
      for (guint32 f = 0; f < profiles[side]->n_functions; f++)
        {
          const char *name = dh_profile_function_name (profiles[side], f);
          DhLabel key = { dh_text_pool_intern (&texts, name) };

          if (g_hash_table_contains (ambiguous, name))
            key.value = dh_text_pool_intern (&texts, dh_profile_module_name (profiles[side], f));
          self.of_function[side][f] = dh_records_intern (&keys, &key);
        }
    }
  self.count = keys.items.len;
  return self;
}

static void
matching_clear (Matching *self)
{
  for (DhSide side = 0; side < DH_N_SIDES; side++)
    g_free (self->of_function[side]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Matching, matching_clear)

typedef struct
{
  double sum, sum_of_squares, least;
} Moments;

static void
add_moments (const DhSampleRun *run, gpointer data)
{
  Moments *self = data;

  DH_FOR_EACH_SAMPLE (i, run)
    {
      self->least = run->weights[i] > 0 ? MIN (self->least, run->weights[i]) : self->least;
      self->sum += run->weights[i];
      self->sum_of_squares += run->weights[i] * run->weights[i];
    }
}

gboolean
dh_metric_samples_time (const DhTable *metric)
{
  static const char *const of_events[] = { "lockWait",         "lockHeld",    "lockAcquires", "ioWait",
                                           "allocatedObjects", "liveObjects", "exceptions",   NULL };

  return !g_str_equal (dh_metric_unit (metric), "bytes") && !g_strv_contains (of_events, metric->spec.name);
}

/* Where a file has summed its samples, one row stands for many, and another metric says for how many. */
static const DhTable *
find_sample_counts (const DhProfile *profile, const DhTable *metric)
{
  const DhTable *samples = dh_profile_find_table (profile, DH_ROLE_METRIC, "samples");

  if (metric == NULL || (metric != samples && !(dh_metric_samples_time (metric) &&
                                                g_str_equal (dh_metric_unit (metric), "nanoseconds"))))
    return NULL;
  if (g_str_equal (metric->spec.name, "wall"))
    return dh_profile_find_table (profile, DH_ROLE_METRIC, "wallSamples") ?: samples;
  return samples;
}

gboolean
dh_count_observations (DhProfile *profile, const DhFilter *filter, double *out_count,
                       const DhProgress *progress, GError **error)
{
  const DhTable *samples = find_sample_counts (profile, filter->metric);
  DhFilter counting = *filter;
  Moments moments = { .least = INFINITY };

  if (samples != NULL)
    counting.metric = samples;
  if (!dh_filter_foreach_run (&counting, profile, add_moments, &moments, progress, error))
    return FALSE;
  /* Folded stacks have no unit. If even the rarest has so many, they are nanoseconds, and it is about one
   * sample. */
  if (samples != NULL && moments.least >= SHORTEST_PERIOD_NS)
    moments.sum /= moments.least;
  /* Otherwise, Kish's effective size of a weighted sample. */
  *out_count =
      samples != NULL || moments.sum == 0 ? moments.sum : moments.sum * moments.sum / moments.sum_of_squares;
  return TRUE;
}

/* A two-sided test of two proportions, with Bonferroni's allowance for the number of tests. */
static gboolean
is_significant (const double share[DH_N_SIDES], const double n[DH_N_SIDES], guint n_tests)
{
  double pooled = (share[0] * n[0] + share[1] * n[1]) / (n[0] + n[1]);
  double deviation = sqrt (pooled * (1 - pooled) * (1 / n[0] + 1 / n[1]));

  return deviation > 0 &&
         erfc (fabs (share[1] - share[0]) / deviation / G_SQRT2) < FALSE_ALARM_RATE / n_tests;
}

static gboolean
is_machine_noise (const DhChange *change, const DhWeights *weights[DH_N_SIDES])
{
  DhSide side = change->function[DH_CANDIDATE] >= 0 ? DH_CANDIDATE : DH_BASELINE;

  return g_str_equal (dh_profile_function_name (weights[side]->profile, change->function[side]),
                      DH_UNSAMPLED) &&
         fabs (change->share[1] - change->share[0]) < UNSAMPLED_NOISE;
}

static int
largest_change_first (gconstpointer a, gconstpointer b, gpointer by_weight)
{
  const DhChange *left = a, *right = b;
  const double *first = by_weight != NULL ? left->self : left->share,
               *second = by_weight != NULL ? right->self : right->share;
  double gap = fabs (second[1] - second[0]) - fabs (first[1] - first[0]);

  /* Of two that trade places, the one that rose is the news. */
  if (fabs (gap) < 1e-12)
    gap = (second[1] - second[0]) - (first[1] - first[0]);
  return (gap > 0) - (gap < 0);
}

static void
add_side (DhChange *changes, const DhWeights *weights, DhSide side, const guint32 *match_of_function)
{
  const DhTally *tally = dh_tally (weights, DH_BY_FUNCTION);

  for (guint32 f = 0; f < tally->n_keys; f++)
    {
      DhChange *change = &changes[match_of_function[f]];

      /* Namesakes may call each other, so their totals cannot be added. */
      if (tally->amounts[f].total > change->total[side])
        {
          change->total[side] = tally->amounts[f].total;
          change->function[side] = f;
        }
      change->self[side] += tally->amounts[f].self;
      change->total[side] = MAX (change->total[side], change->self[side]);
      change->share[side] = weights->total[0] != 0 ? change->self[side] / weights->total[0] : 0;
    }
}

GArray *
dh_compare_functions (const DhWeights *weights[DH_N_SIDES], const double n_observations[DH_N_SIDES],
                      gboolean by_weight)
{
  g_auto (Matching) matching =
      match_functions ((const DhProfile *[]){ weights[0]->profile, weights[1]->profile });
  g_autofree DhChange *all = g_new (DhChange, matching.count);
  GArray *changes = g_array_new (FALSE, FALSE, sizeof (DhChange));
  guint n_tests = 0;

  for (guint32 i = 0; i < matching.count; i++)
    all[i] = (DhChange){ .function = { -1, -1 } };
  for (DhSide side = 0; side < DH_N_SIDES; side++)
    add_side (all, weights[side], side, matching.of_function[side]);
  for (guint32 i = 0; i < matching.count; i++)
    n_tests += all[i].self[0] != 0 || all[i].self[1] != 0;
  for (guint32 i = 0; i < matching.count; i++)
    if (all[i].function[0] >= 0 || all[i].function[1] >= 0)
      {
        all[i].significant = is_significant (all[i].share, n_observations, MAX (n_tests, 1)) &&
                             !is_machine_noise (&all[i], weights);
        g_array_append_val (changes, all[i]);
      }
  g_array_sort_with_data (changes, largest_change_first, GINT_TO_POINTER (by_weight));
  return changes;
}

/* Each node's path of names, as a node of `paths`; 0 for nodes without weight. */
static guint32 *
trace_paths (const DhCallTree *tree, const guint32 *match_of_function, DhTrie *paths)
{
  guint32 *path_of = g_new0 (guint32, tree->n_nodes);

  for (guint32 node = 1; node < tree->n_nodes; node++)
    if (tree->total[node] != 0)
      path_of[node] =
          dh_trie_child (paths, path_of[tree->nodes[node].parent], match_of_function[tree->nodes[node].key]);
  return path_of;
}

double *
dh_compare_trees (const DhCallTree *baseline, const DhCallTree *candidate)
{
  g_auto (Matching) matching =
      match_functions ((const DhProfile *[]){ baseline->profile, candidate->profile });
  g_auto (DhTrie) paths = { 0 };
  g_autofree guint32 *before = NULL;
  g_autofree guint32 *after = NULL;
  g_autofree double *by_path = NULL;
  double *totals = g_new (double, candidate->n_nodes);

  dh_trie_init (&paths);
  before = trace_paths (baseline, matching.of_function[DH_BASELINE], &paths);
  after = trace_paths (candidate, matching.of_function[DH_CANDIDATE], &paths);
  by_path = g_new0 (double, paths.nodes.items.len);
  for (guint32 node = 1; node < baseline->n_nodes; node++)
    by_path[before[node]] += baseline->total[node];
  for (guint32 node = 0; node < candidate->n_nodes; node++)
    totals[node] = by_path[after[node]];
  return totals;
}
