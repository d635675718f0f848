#include "diaghost/watch/dh-watch.h"

#include "diaghost/watch/dh-follower.h"
#include "diaghost/watch/dh-slices.h"

#define PICK_INTERVAL_MS 1000
#define IDLE_PRUNE_US (G_GINT64_CONSTANT (600) * G_USEC_PER_SEC)

/* Pruning reads every session's manifest, so with many of them it waits: one part in so many of the time. */
#define PRUNE_BUDGET 1000
#define QUICK_PRUNE_US 10000

struct _DhWatch
{
  const DhWatchSetup *setup;
  GHashTable *followers; /* DhFollower by pid */
  guint timer;
  gboolean has_new_sessions;
  gint64 pruned_us, prune_cost_us;
};

static void
prune (DhWatch *self)
{
  gint64 before_us = g_get_monotonic_time ();

  dh_slices_prune (self->setup->pattern->sessions_dir, self->setup->max_age_ms, self->setup->max_bytes);
  self->has_new_sessions = FALSE;
  self->pruned_us = g_get_monotonic_time ();
  self->prune_cost_us = self->pruned_us - before_us;
}

static gboolean
check_follower (gpointer pid, gpointer follower, gpointer user_data)
{
  DhWatch *self = user_data;
  gboolean is_done = dh_follower_is_done (follower);

  self->has_new_sessions |= dh_follower_take_finished (follower) > 0;
  return is_done;
}

static gboolean
on_timer (gpointer user_data)
{
  DhWatch *self = user_data;
  gint64 idle_us = g_get_monotonic_time () - self->pruned_us;
  g_autoptr (GPtrArray) picked = NULL;

  g_hash_table_foreach_remove (self->followers, check_follower, self);
  picked = dh_process_picker_pick (self->setup->picker, self->followers);
  while (picked->len > 0)
    {
      DhProcessInfo *process = g_ptr_array_steal_index (picked, 0);

      g_hash_table_insert (self->followers, GINT_TO_POINTER (process->pid),
                           dh_follower_new (self->setup, process));
    }

  if (idle_us > IDLE_PRUNE_US ||
      (self->has_new_sessions && idle_us > (self->prune_cost_us - QUICK_PRUNE_US) * PRUNE_BUDGET))
    prune (self);
  return G_SOURCE_CONTINUE;
}

DhWatch *
dh_watch_new (const DhWatchSetup *setup)
{
  DhWatch *self = g_new0 (DhWatch, 1);

  self->setup = setup;
  self->followers = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) dh_follower_free);
  prune (self);
  on_timer (self);
  if (g_hash_table_size (self->followers) == 0)
    setup->say ("No such process is running yet; waiting for one", setup->user_data);
  self->timer = g_timeout_add (PICK_INTERVAL_MS, on_timer, self);
  return self;
}

static void
stop_follower (gpointer pid, gpointer follower, gpointer user_data)
{
  dh_follower_stop (follower);
}

void
dh_watch_free (DhWatch *self)
{
  g_source_remove (self->timer);
  g_hash_table_foreach (self->followers, stop_follower, NULL);
  g_hash_table_unref (self->followers);
  prune (self);
  g_free (self);
}
