#include "diaghost/collect/linux/dh-thread-clocks.h"

#include "diaghost/collect/linux/dh-proc.h"

#define MIN_INTERVAL_MS 20
/* With many threads, readings become rarer, so that they take a fiftieth of one processor. */
#define REST_PER_WORK 50

struct _DhThreadClocks
{
  DhRecording *recording;
  GHashTable *points; /* tid to a GArray of DhClockPoint */
  guint timer;
};

static void
add_point (DhThreadClocks *self, int tid, DhClockPoint point)
{
  GArray *points = g_hash_table_lookup (self->points, GINT_TO_POINTER (tid));
  DhClockPoint *last;

  if (points == NULL)
    g_hash_table_insert (self->points, GINT_TO_POINTER (tid),
                         points = g_array_new (FALSE, FALSE, sizeof point));
  last = points->len > 0 ? &g_array_index (points, DhClockPoint, points->len - 1) : NULL;
  /* A clock that went back belongs to a new thread with an old id. */
  if (last != NULL && point.cpu_ns < last->cpu_ns)
    return;
  /* A sleep takes two points, however long it is. */
  if (points->len >= 2 && last[-1].cpu_ns == point.cpu_ns)
    *last = point;
  else
    g_array_append_val (points, point);
}

static void
read_clocks (DhThreadClocks *self)
{
  g_autoptr (GArray) pids = dh_recording_dup_pids (self->recording);

  for (guint p = 0; p < pids->len; p++)
    {
      int pid = g_array_index (pids, int, p);
      g_autoptr (GArray) tids = dh_proc_list_threads (pid);

      for (guint t = 0; t < tids->len; t++)
        {
          g_autofree char *name = g_strdup_printf ("task/%d/schedstat", g_array_index (tids, int, t));
          g_autofree char *text = dh_proc_read (pid, name);

          if (text != NULL)
            add_point (self, g_array_index (tids, int, t),
                       (DhClockPoint){ dh_recording_get_elapsed_ns (self->recording),
                                       g_ascii_strtoll (text, NULL, 10) });
        }
    }
}

static gboolean
on_timer (gpointer data)
{
  DhThreadClocks *self = data;
  gint64 start_ns = dh_own_thread_cpu_ns ();

  read_clocks (self);
  self->timer = g_timeout_add (
      MAX ((dh_own_thread_cpu_ns () - start_ns) * REST_PER_WORK / DH_MS, MIN_INTERVAL_MS), on_timer, self);
  return G_SOURCE_REMOVE;
}

DhThreadClocks *
dh_thread_clocks_new (DhRecording *recording)
{
  DhThreadClocks *self = g_new0 (DhThreadClocks, 1);

  self->recording = recording;
  self->points = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);
  on_timer (self);
  return self;
}

void
dh_thread_clocks_read (DhThreadClocks *self)
{
  if (self->timer != 0)
    read_clocks (self);
}

void
dh_thread_clocks_stop (DhThreadClocks *self)
{
  dh_thread_clocks_read (self);
  g_clear_handle_id (&self->timer, g_source_remove);
}

void
dh_thread_clocks_free (DhThreadClocks *self)
{
  g_clear_handle_id (&self->timer, g_source_remove);
  g_hash_table_unref (self->points);
  g_free (self);
}

gboolean
dh_thread_clocks_get_life (const DhThreadClocks *self, guint64 tid, DhClockPoint *out_first,
                           DhClockPoint *out_last)
{
  const GArray *points = tid <= G_MAXINT ? g_hash_table_lookup (self->points, GINT_TO_POINTER (tid)) : NULL;

  if (points == NULL)
    return FALSE;
  *out_first = g_array_index (points, DhClockPoint, 0);
  *out_last = g_array_index (points, DhClockPoint, points->len - 1);
  return TRUE;
}

/* Both members of a point only grow, so either can be looked up by the other. */
static gint64
interpolate (const DhThreadClocks *self, guint64 tid, gsize known, gsize wanted, gint64 value)
{
  const GArray *points = g_hash_table_lookup (self->points, GINT_TO_POINTER (tid));
  guint low = 0, high = points->len - 1;

#define AT(index, member) G_STRUCT_MEMBER (gint64, &g_array_index (points, DhClockPoint, index), member)
  if (value <= AT (low, known) || value >= AT (high, known))
    return AT (value <= AT (low, known) ? low : high, wanted);
  while (high - low > 1)
    {
      guint middle = (low + high) / 2;

      *(AT (middle, known) <= value ? &low : &high) = middle;
    }
  return AT (low, wanted) +
         (gint64) ((double) (AT (high, wanted) - AT (low, wanted)) * (double) (value - AT (low, known)) /
                   (double) (AT (high, known) - AT (low, known)));
#undef AT
}

gint64
dh_thread_clocks_cpu_at (const DhThreadClocks *self, guint64 tid, gint64 time_ns)
{
  return interpolate (self, tid, offsetof (DhClockPoint, time_ns), offsetof (DhClockPoint, cpu_ns), time_ns);
}

gint64
dh_thread_clocks_time_at (const DhThreadClocks *self, guint64 tid, gint64 cpu_ns)
{
  return interpolate (self, tid, offsetof (DhClockPoint, cpu_ns), offsetof (DhClockPoint, time_ns), cpu_ns);
}

gint64
dh_thread_clocks_get_total (const DhThreadClocks *self)
{
  DhClockPoint first, last;
  GHashTableIter iter;
  gint64 total_ns = 0;
  gpointer tid;

  g_hash_table_iter_init (&iter, self->points);
  while (g_hash_table_iter_next (&iter, &tid, NULL))
    if (dh_thread_clocks_get_life (self, GPOINTER_TO_INT (tid), &first, &last))
      total_ns += last.cpu_ns - first.cpu_ns;
  return total_ns;
}
