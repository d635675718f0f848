#include "diaghost/collect/dh-pauses.h"

gboolean
dh_pauses_set (DhPauses *self, gboolean paused, gint64 time_ns)
{
  if (!paused == (self->len % 2 == 0))
    return FALSE;
  if (self->len > 0)
    time_ns = MAX (time_ns, g_array_index (self, gint64, self->len - 1));
  g_array_append_val (self, time_ns);
  return TRUE;
}

gboolean
dh_pauses_contain (const DhPauses *self, gint64 time_ns)
{
  guint n_before = 0;

  for (guint end = self->len; n_before < end;)
    {
      guint middle = n_before + (end - n_before) / 2;

      if (g_array_index (self, gint64, middle) <= time_ns)
        n_before = middle + 1;
      else
        end = middle;
    }
  return n_before % 2 == 1;
}
