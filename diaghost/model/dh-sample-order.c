#include "diaghost/model/dh-sample-order.h"

static int
compare_samples (gconstpointer a, gconstpointer b)
{
  const DhSample *x = a, *y = b;

  if (x->thread != y->thread)
    return x->thread < y->thread ? -1 : 1;
  if (x->time_ns != y->time_ns)
    return x->time_ns < y->time_ns ? -1 : 1;
  return (x->stack > y->stack) - (x->stack < y->stack);
}

void
dh_sort_samples (DhSample *samples, gsize n_samples)
{
  if (n_samples > 0)
    qsort (samples, n_samples, sizeof (DhSample), compare_samples);
}
