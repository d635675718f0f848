#include "diaghost/query/dh-span-windows.h"

#include "base/dh-error.h"
#include "diaghost/query/dh-selector.h"

typedef struct
{
  guint32 thread;
  gint64 start_ns, end_ns;
} Window;

/* A column's index if it has the expected type, else -1. */
static int
column_of (const DhTable *table, const char *id, DhColumnType type)
{
  int column = table != NULL ? dh_table_find_column (table, id) : -1;

  return column >= 0 && table->spec.columns[column].type == type ? column : -1;
}

/* Each span's id to its children's. The strings are the segments'. */
static gpointer
index_children (gpointer profile, GError **error)
{
  const DhTable *spans = dh_profile_find_table (profile, DH_ROLE_TABLE, "spans");
  int id = column_of (spans, "id", DH_COLUMN_TEXT), parent = column_of (spans, "parent", DH_COLUMN_TEXT);
  g_autoptr (GHashTable) children =
      g_hash_table_new_full (g_str_hash, g_str_equal, NULL, (GDestroyNotify) g_slist_free);
  g_autoptr (GPtrArray) segments =
      id >= 0 && parent >= 0 ? dh_table_unpack_range (spans, 0, G_MAXINT64, error) : g_ptr_array_new ();

  if (segments == NULL)
    return NULL;
  for (guint s = 0; s < segments->len; s++)
    for (guint32 row = 0; row < ((DhSegment *) segments->pdata[s])->n_rows; row++)
      {
        gpointer child = (gpointer) dh_segment_cell (segments->pdata[s], row, id).text;
        gpointer key = (gpointer) dh_segment_cell (segments->pdata[s], row, parent).text;
        gpointer list = NULL;

        g_hash_table_steal_extended (children, key, NULL, &list);
        g_hash_table_insert (children, key, g_slist_prepend (list, child));
        if (!g_hash_table_contains (children, child))
          g_hash_table_insert (children, child, NULL);
      }
  return g_steal_pointer (&children);
}

static GHashTable *
find_family (DhProfile *profile, const char *span, GError **error)
{
  GHashTable *children = dh_memo_get (profile->memo, "span children", index_children, profile,
                                      (GDestroyNotify) g_hash_table_unref, error);
  g_autoptr (GPtrArray) queue = g_ptr_array_new ();
  GHashTable *family;

  if (children == NULL)
    return NULL;
  if (!g_hash_table_contains (children, span))
    {
      dh_fail (error, DH_ERROR_UNKNOWN_ID, "The session has no span '%s': take an id from the table 'spans'",
               span);
      return NULL;
    }
  family = g_hash_table_new (g_str_hash, g_str_equal);
  g_ptr_array_add (queue, (gpointer) span);
  for (guint i = 0; i < queue->len; i++)
    if (g_hash_table_add (family, queue->pdata[i]))
      for (GSList *child = g_hash_table_lookup (children, queue->pdata[i]); child != NULL;
           child = child->next)
        g_ptr_array_add (queue, child->data);
  return family;
}

static int
compare_windows (gconstpointer a, gconstpointer b)
{
  const Window *left = a, *right = b;

  if (left->thread != right->thread)
    return left->thread < right->thread ? -1 : 1;
  return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

GArray *
dh_span_windows (DhProfile *profile, const char *span, GError **error)
{
  const DhTable *runs = dh_profile_find_table (profile, DH_ROLE_TABLE, "spanRuns");
  int id = column_of (runs, "span", DH_COLUMN_TEXT), thread = column_of (runs, "thread", DH_COLUMN_THREAD);
  int start = column_of (runs, "startMs", DH_COLUMN_TIME),
      duration = column_of (runs, "durationMs", DH_COLUMN_NUMBER);
  g_autoptr (GHashTable) family = find_family (profile, span, error);
  g_autoptr (GPtrArray) segments = NULL;
  GArray *windows;

  if (family == NULL)
    return NULL;
  segments = (id | thread | start | duration) >= 0 ? dh_table_unpack_range (runs, 0, G_MAXINT64, error)
                                                   : g_ptr_array_new ();
  if (segments == NULL)
    return NULL;
  windows = g_array_new (FALSE, FALSE, sizeof (Window));
  for (guint s = 0; s < segments->len; s++)
    for (guint32 row = 0; row < ((DhSegment *) segments->pdata[s])->n_rows; row++)
      {
        const DhSegment *segment = segments->pdata[s];
        Window window = { dh_segment_cell (segment, row, thread).id,
                          dh_segment_cell (segment, row, start).time_ns };

        window.end_ns = window.start_ns + dh_ns_from_ms (dh_segment_cell (segment, row, duration).number);
        if (g_hash_table_contains (family, dh_segment_cell (segment, row, id).text))
          g_array_append_val (windows, window);
      }

  /* With each end at least the one before, the last window that starts in time decides. */
  g_array_sort (windows, compare_windows);
  for (Window *window = (Window *) windows->data;
       windows->len > 0 && ++window < (Window *) windows->data + windows->len;)
    if (window->thread == window[-1].thread)
      window->end_ns = MAX (window->end_ns, window[-1].end_ns);
  return windows;
}

gboolean
dh_span_windows_contain (const GArray *windows, guint32 thread, gint64 time_ns)
{
  const Window *all = (const Window *) windows->data, key = { thread, time_ns };
  guint low = 0, high = windows->len;

  while (low < high)
    {
      guint middle = low + (high - low) / 2;

      if (compare_windows (&all[middle], &key) <= 0)
        low = middle + 1;
      else
        high = middle;
    }
  return low > 0 && all[low - 1].thread == thread && time_ns < all[low - 1].end_ns;
}
