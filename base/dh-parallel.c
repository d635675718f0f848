#include "base/dh-parallel.h"

#define MAX_THREADS 8

typedef struct
{
  DhJobFunc job;
  gpointer data;
  int n_jobs;
  int next;
} Jobs;

/* Returns the GError that stopped it, if any. */
static gpointer
work (gpointer data)
{
  Jobs *jobs = data;
  GError *error = NULL;
  int index;

  while ((index = g_atomic_int_add (&jobs->next, 1)) < jobs->n_jobs)
    if (!jobs->job (index, jobs->data, &error))
      g_atomic_int_set (&jobs->next, jobs->n_jobs);
  return error;
}

guint
dh_parallel_count_threads (void)
{
  return MIN (g_get_num_processors (), MAX_THREADS);
}

gboolean
dh_parallel_for (guint n_jobs, DhJobFunc job, gpointer data, GError **error)
{
  Jobs jobs = { job, data, n_jobs, 0 };
  guint n_threads = n_jobs > 1 ? MIN (n_jobs, dh_parallel_count_threads ()) : 1;
  GThread *threads[MAX_THREADS];
  GError *first;

  for (guint i = 1; i < n_threads; i++)
    threads[i] = g_thread_new ("parallel", work, &jobs);
  first = work (&jobs);
  for (guint i = 1; i < n_threads; i++)
    {
      g_autoptr (GError) other = g_thread_join (threads[i]);

      if (first == NULL)
        first = g_steal_pointer (&other);
    }
  if (first == NULL)
    return TRUE;
  g_propagate_error (error, first);
  return FALSE;
}
