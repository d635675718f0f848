#include "diaghost/query/dh-selector.h"

#include <string.h>

#include "diaghost/query/dh-span-windows.h"

static guint8 *
mask_of (const GArray *ids, guint32 n_ids)
{
  guint8 *mask = g_new0 (guint8, n_ids);

  for (guint i = 0; i < ids->len; i++)
    mask[g_array_index (ids, guint32, i)] = TRUE;
  return mask;
}

static guint8 *
stacks_with_any (const DhProfile *profile, const GArray *functions)
{
  g_autofree guint8 *wanted = mask_of (functions, profile->n_functions);
  g_autofree guint8 *frames = g_new0 (guint8, profile->n_frames);
  guint8 *stacks = g_new0 (guint8, profile->n_stacks);

  for (guint32 frame = 0; frame < profile->n_frames; frame++)
    {
      guint n_places;
      const DhPlace *places = dh_profile_places (profile, frame, &n_places);

      for (guint i = 0; i < n_places; i++)
        frames[frame] |= wanted[places[i].function];
    }
  for (guint32 stack = 1; stack < profile->n_stacks; stack++)
    stacks[stack] = stacks[profile->stacks[stack].parent] | frames[profile->stacks[stack].key];
  return stacks;
}

static gboolean
has_pair (const GPtrArray *pairs, const char *key, const char *value)
{
  for (guint i = 0; i + 1 < pairs->len; i += 2)
    if (strcmp (pairs->pdata[i], key) == 0 && strcmp (pairs->pdata[i + 1], value) == 0)
      return TRUE;
  return FALSE;
}

static guint8 *
label_sets_with (const DhProfile *profile, const GPtrArray *pairs)
{
  guint8 *passing = memset (g_malloc (profile->n_label_sets), TRUE, profile->n_label_sets);
  g_autofree guint8 *has_key = g_new0 (guint8, profile->n_label_sets);

  for (guint i = 0; i < pairs->len; i += 2)
    {
      if (i > 0 && strcmp (pairs->pdata[i], pairs->pdata[i - 2]) == 0)
        continue;
      passing[0] = FALSE;
      for (guint32 set = 1; set < profile->n_label_sets; set++)
        {
          const DhLabel *label = &profile->labels[profile->label_sets[set].key];
          const char *key = dh_profile_text (profile, label->key);

          has_key[set] = has_key[profile->label_sets[set].parent] ||
                         (strcmp (key, pairs->pdata[i]) == 0 &&
                          has_pair (pairs, key, dh_profile_text (profile, label->value)));
          passing[set] &= has_key[set];
        }
    }
  return passing;
}

gboolean
dh_selector_init (DhSelector *self, const DhFilter *filter, DhProfile *profile, GError **error)
{
  *self = (DhSelector){ .start_ns = filter->start_ns, .end_ns = filter->end_ns };
  if (filter->threads != NULL)
    self->threads = mask_of (filter->threads, profile->n_threads);
  if (filter->focus != NULL)
    self->stacks = stacks_with_any (profile, filter->focus);
  if (filter->labels != NULL)
    self->label_sets = label_sets_with (profile, filter->labels);
  return filter->span == NULL || (self->windows = dh_span_windows (profile, filter->span, error)) != NULL;
}

void
dh_selector_clear (DhSelector *self)
{
  g_free (self->threads);
  g_free (self->stacks);
  g_free (self->label_sets);
  g_clear_pointer (&self->windows, g_array_unref);
}

gboolean
dh_selector_is_in_span (const DhSelector *self, guint32 thread, gint64 time_ns)
{
  return self->windows == NULL || dh_span_windows_contain (self->windows, thread, time_ns);
}
