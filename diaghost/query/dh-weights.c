#include "diaghost/query/dh-weights.h"

#include <math.h>

#include "diaghost/query/dh-selector.h"

static void
add_run (const DhSampleRun *run, gpointer data)
{
  double *by_stack = data;

  DH_FOR_EACH_SAMPLE (i, run)
    by_stack[run->stacks[i]] += run->weights[i];
}

gboolean
dh_weights_init (DhWeights *self, DhProfile *profile, const DhFilter *filter, const DhProgress *progress,
                 GError **error)
{
  *self = (DhWeights){ profile, filter->just_my_code, g_new0 (double, profile->n_stacks), NULL };
  if (!dh_filter_foreach_run (filter, profile, add_run, self->self, progress, error))
    return FALSE;
  /* Fractional births and deaths cancel only up to rounding. */
  if (filter->metric != NULL && dh_metric_is_live (filter->metric))
    for (guint32 stack = 0; stack < profile->n_stacks; stack++)
      if (fabs (self->self[stack]) < 1e-3)
        self->self[stack] = 0;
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
  double *total = g_memdup2 (self, n_nodes * sizeof *self);

  for (guint32 node = n_nodes - 1; node > 0; node--)
    total[nodes[node].parent] += total[node];
  return total;
}

DhVisit *
dh_preorder (const DhNode *nodes, guint32 n_nodes)
{
  /* First a node's count of descendants, and once it is placed, the position of its next child. */
  g_autofree guint32 *cursor = g_new0 (guint32, n_nodes);
  DhVisit *order = g_new (DhVisit, n_nodes);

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
