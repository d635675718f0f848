#include "diaghost/query/dh-weights.h"

#include <math.h>

#include "base/dh-memory.h"
#include "base/dh-parallel.h"
#include "diaghost/query/dh-selector.h"

/* One for the page and one for the editor's hints, or the two sides of a comparison. */
#define N_KEPT_FILTERS 2

/* With the trees that a view derives from the weights, where nothing can fail. */
#define VIEW_SIZE_PER_STACK 80

/* A sweep over a large tree waits for the parents, which lie anywhere, unless it asks for them ahead. */
#define LOOK_AHEAD 128

typedef struct
{
  GMutex lock;
  GQueue weights; /* the last used first */
} Recent;

static void
add_run (const DhSampleRun *run, gpointer data)
{
  double *by_stack = data;

  DH_FOR_EACH_SAMPLE (i, run)
    by_stack[run->stacks[i]] += run->weights[i];
}

static gpointer
order_stacks (gpointer data, GError **error)
{
  return dh_preorder (((DhProfile *) data)->stacks, ((DhProfile *) data)->n_stacks);
}

const DhVisit *
dh_stack_order (DhProfile *profile)
{
  return dh_memo_get (profile->memo, "stack order", order_stacks, profile, g_free, NULL);
}

typedef struct
{
  DhWeights *weights;
  const DhFilter *filter;
  const DhProgress *progress;
} Weighing;

/* Weights below `noise` count as none. */
static void
set_self_weights_aside (DhWeights *self, double noise)
{
  guint32 n_stacks = self->profile->n_stacks;

  self->leaves = dh_bits_new (n_stacks);
  self->self = DH_ARRAY_OF (double);
  for (guint32 stack = 0; stack < n_stacks; stack++)
    {
      double weight = self->total[stack];

      if (weight == 0)
        continue;
      if (fabs (weight) < noise)
        weight = self->total[stack] = 0;
      dh_bits_add (self->leaves, stack);
      *(double *) dh_array_extend (&self->self, 1) = weight;
      self->has_negative |= weight < 0;
    }
  self->ranks = dh_bits_new_ranks (self->leaves, n_stacks);
}

static gboolean
sum (const Weighing *weighing, GError **error)
{
  DhWeights *self = weighing->weights;
  const DhTable *metric = weighing->filter->metric;

  self->total = dh_new0_populated (double, self->profile->n_stacks);
  if (!dh_filter_foreach_run (weighing->filter, self->profile, add_run, self->total, weighing->progress,
                              error))
    {
      g_clear_pointer (&self->total, g_free);
      return FALSE;
    }
  /* Fractional births and deaths cancel only up to rounding. */
  set_self_weights_aside (self, metric != NULL && dh_metric_is_live (metric) ? 1e-3 : 0);
  dh_roll_up (self->profile->stacks, self->profile->n_stacks, self->total);
  return TRUE;
}

/* Every view goes on to need the order, so a first view has it made meanwhile. */
static gboolean
sum_or_order (guint job, gpointer data, GError **error)
{
  const Weighing *self = data;

  return job == 0 ? sum (self, error) : dh_stack_order (self->weights->profile) != NULL;
}

static gpointer
fill_weights (gpointer data, GError **error)
{
  DhWeights *self = ((Weighing *) data)->weights;

  if (!dh_memory_check (VIEW_SIZE_PER_STACK * (gsize) self->profile->n_stacks, error))
    return NULL;
  dh_parallel_for (self->profile->n_stacks > DH_MANY_STACKS ? 2 : 1, sum_or_order, data, error);
  return self->total;
}

static void
weights_clear (gpointer data)
{
  DhWeights *self = data;

  dh_memo_unref (self->memo);
  dh_array_clear (&self->self);
  g_free (self->leaves);
  g_free (self->ranks);
  g_free (self->key);
}

void
dh_weights_unref (DhWeights *self)
{
  g_atomic_rc_box_release_full (self, weights_clear);
}

static gpointer
recent_new (gpointer unused, GError **error)
{
  return g_new0 (Recent, 1);
}

static void
recent_free (gpointer data)
{
  Recent *self = data;

  g_queue_clear_full (&self->weights, (GDestroyNotify) dh_weights_unref);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* They may not be filled yet. */
static DhWeights *
ref_kept_weights (DhProfile *profile, const DhFilter *filter)
{
  Recent *recent = dh_memo_get (profile->lineage, "recent weights", recent_new, NULL, recent_free, NULL);
  g_autofree char *filter_key = dh_filter_dup_key (filter);
  g_autofree char *key = g_strdup_printf ("%u %s", profile->serial, filter_key);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&recent->lock);
  DhWeights *self = NULL;

  for (GList *link = recent->weights.head; link != NULL; link = link->next)
    if (g_str_equal (((DhWeights *) link->data)->key, key))
      self = link->data;
  if (!g_queue_remove (&recent->weights, self))
    {
      self = g_atomic_rc_box_new (DhWeights);
      *self =
          (DhWeights){ profile, filter->just_my_code, .memo = dh_memo_new (), .key = g_steal_pointer (&key) };
    }
  g_queue_push_head (&recent->weights, self);
  if (recent->weights.length > N_KEPT_FILTERS)
    dh_weights_unref (g_queue_pop_tail (&recent->weights));
  return g_atomic_rc_box_acquire (self);
}

DhWeights *
dh_weigh (DhProfile *profile, const DhFilter *filter, const DhProgress *progress, GError **error)
{
  g_autoptr (DhWeights) self = ref_kept_weights (profile, filter);

  /* Through the memo, overlapping requests share the work, and one that is cancelled leaves it to the next.
   */
  if (dh_memo_get (self->memo, "totals", fill_weights, &(Weighing){ self, filter, progress }, g_free,
                   error) == NULL)
    return NULL;
  return g_steal_pointer (&self);
}

void
dh_roll_up (const DhNode *nodes, guint32 n_nodes, double *weights)
{
  for (guint32 node = n_nodes - 1; node > 0; node--)
    {
      if (node > LOOK_AHEAD)
        __builtin_prefetch (&weights[nodes[node - LOOK_AHEAD].parent]);
      weights[nodes[node].parent] += weights[node];
    }
}

DhVisit *
dh_preorder (const DhNode *nodes, guint32 n_nodes)
{
  /* First a node's count of descendants, and once it is placed, the position of its next child. */
  g_autofree guint32 *cursor = dh_new0_populated (guint32, n_nodes);
  DhVisit *order = dh_new0_populated (DhVisit, n_nodes);

  for (guint32 node = n_nodes - 1; node > 0; node--)
    {
      if (node > LOOK_AHEAD)
        __builtin_prefetch (&cursor[nodes[node - LOOK_AHEAD].parent]);
      cursor[nodes[node].parent] += cursor[node] + 1;
    }
  order[0] = (DhVisit){ 0, n_nodes };
  cursor[0] = 1;
  for (guint32 node = 1; node < n_nodes; node++)
    {
      guint32 position = cursor[nodes[node].parent];

      if (node + LOOK_AHEAD < n_nodes)
        {
          __builtin_prefetch (&cursor[nodes[node + LOOK_AHEAD].parent]);
          __builtin_prefetch (&order[cursor[nodes[node + LOOK_AHEAD / 2].parent]]);
        }
      order[position] = (DhVisit){ node, position + cursor[node] + 1 };
      cursor[nodes[node].parent] = order[position].end;
      cursor[node] = position + 1;
    }
  return order;
}
