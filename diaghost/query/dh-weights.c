#include "diaghost/query/dh-weights.h"

#include <math.h>

#include "base/dh-memory.h"
#include "base/dh-parallel.h"
#include "diaghost/query/dh-selector.h"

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

/* Every view goes on to need the order, so a first view has it made meanwhile. */
static gboolean
sum_or_order (guint job, gpointer data, GError **error)
{
  const Weighing *self = data;

  if (job == 1)
    return dh_stack_order (self->weights->profile) != NULL;
  return dh_filter_foreach_run (self->filter, self->weights->profile, add_run, self->weights->self,
                                self->progress, error);
}

gboolean
dh_weights_init (DhWeights *self, DhProfile *profile, const DhFilter *filter, const DhProgress *progress,
                 GError **error)
{
  *self = (DhWeights){ profile, filter->just_my_code, .self = dh_new0_populated (double, profile->n_stacks) };
  if (!dh_parallel_for (profile->n_stacks > DH_MANY_STACKS ? 2 : 1, sum_or_order,
                        &(Weighing){ self, filter, progress }, error))
    return FALSE;
  /* Fractional births and deaths cancel only up to rounding. */
  if (filter->metric != NULL && dh_metric_is_live (filter->metric))
    for (guint32 stack = 0; stack < profile->n_stacks; stack++)
      if (fabs (self->self[stack]) < 1e-3)
        self->self[stack] = 0;
  for (guint32 stack = 0; stack < profile->n_stacks; stack++)
    self->has_negative |= self->self[stack] < 0;
  self->total = dh_roll_up (profile->stacks, profile->n_stacks, self->self);
  return TRUE;
}

void
dh_weights_clear (DhWeights *self)
{
  g_clear_pointer (&self->self, g_free);
  g_clear_pointer (&self->total, g_free);
}

double *
dh_roll_up (const DhNode *nodes, guint32 n_nodes, const double *self)
{
  double *total = dh_new0_populated (double, n_nodes);

  for (guint32 node = n_nodes - 1; node > 0; node--)
    total[nodes[node].parent] += total[node] += self[node];
  total[0] += self[0];
  return total;
}

DhVisit *
dh_preorder (const DhNode *nodes, guint32 n_nodes)
{
  /* First a node's count of descendants, and once it is placed, the position of its next child. */
  g_autofree guint32 *cursor = dh_new0_populated (guint32, n_nodes);
  DhVisit *order = dh_new0_populated (DhVisit, n_nodes);

  for (guint32 node = n_nodes - 1; node > 0; node--)
    cursor[nodes[node].parent] += cursor[node] + 1;
  order[0] = (DhVisit){ 0, n_nodes };
  cursor[0] = 1;
  for (guint32 node = 1; node < n_nodes; node++)
    {
      guint32 position = cursor[nodes[node].parent];

      order[position] = (DhVisit){ node, position + cursor[node] + 1 };
      cursor[nodes[node].parent] = order[position].end;
      cursor[node] = position + 1;
    }
  return order;
}
