#include "diaghost/fleet/dh-spool.h"

#include "base/dh-error.h"
#include "diaghost/watch/dh-slices.h"

#define PUSHED_NAME "pushed"
#define FIRST_RETRY_US (G_USEC_PER_SEC / 2)
#define LAST_RETRY_US (G_GINT64_CONSTANT (60) * G_USEC_PER_SEC)
#define PRUNE_INTERVAL_US (G_GINT64_CONSTANT (6 * 3600) * G_USEC_PER_SEC)
#define FAREWELL_US (G_GINT64_CONSTANT (10) * G_USEC_PER_SEC)

struct _DhSpool
{
  const DhSpoolSetup *setup;
  GAsyncQueue *folders; /* an empty name ends the thread */
  GAsyncQueue *ended;
  GCancellable *cancellable;
  GThread *thread;
};

static void
say (const DhSpoolSetup *setup, const char *what, const char *detail)
{
  g_autofree char *message = g_strconcat (what, detail, NULL);

  setup->say (message, setup->user_data);
}

static gboolean
is_to_go (const char *folder, JsonObject *manifest, gboolean again)
{
  g_autofree char *mark = g_build_filename (folder, PUSHED_NAME, NULL);

  return g_strcmp0 (dh_slices_get_kind (manifest), DH_WATCH_SLICE) == 0 &&
         (again || !g_file_test (mark, G_FILE_TEST_EXISTS));
}

/* The oldest first, since retention takes those first. */
static void
list_waiting (const char *dir, gboolean again, GQueue *waiting)
{
  g_autoptr (GPtrArray) entries = dh_session_folder_list (dir);

  for (guint i = 0; i < entries->len; i++)
    {
      const DhSessionEntry *entry = entries->pdata[i];

      if (!entry->recording && is_to_go (entry->path, entry->manifest, again))
        g_queue_push_head (waiting, g_strdup (entry->path));
    }
}

/* Empties the queue, as far as the servers allow. A slice that cannot be read must not hold up the rest. */
static gboolean
push_waiting (const DhSpoolSetup *setup, DhClickHouse *server, GQueue *waiting, guint *n_pushed,
              GError **error)
{
  for (; !g_queue_is_empty (waiting); g_free (g_queue_pop_head (waiting)))
    {
      const char *folder = g_queue_peek_head (waiting);
      g_autofree char *mark = g_build_filename (folder, PUSHED_NAME, NULL);
      g_autoptr (GError) failure = NULL;

      if (!g_file_test (folder, G_FILE_TEST_EXISTS))
        say (setup, "A slice was deleted before the fleet had it; --max-size may be too small: ", folder);
      else if (dh_fleet_push (server, folder, setup->max_age_ms, &failure))
        {
          g_file_set_contents_full (mark, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
          ++*n_pushed;
        }
      else if (g_error_matches (failure, DH_ERROR, DH_ERROR_BAD_FILE))
        say (setup, "A slice is left out of the fleet: ", failure->message);
      else
        {
          g_propagate_error (error, g_steal_pointer (&failure));
          return FALSE;
        }
    }
  return TRUE;
}

gboolean
dh_spool_flush (const DhSpoolSetup *setup, gboolean again, guint *out_n_pushed, GError **error)
{
  g_autoptr (DhClickHouse) server = dh_clickhouse_new (setup->urls, NULL, error);
  GQueue waiting = G_QUEUE_INIT;
  gboolean is_done;

  *out_n_pushed = 0;
  list_waiting (setup->dir, again, &waiting);
  is_done = server != NULL && push_waiting (setup, server, &waiting, out_n_pushed, error);
  g_queue_clear_full (&waiting, g_free);
  return is_done;
}

/* In the background */

/* Takes the folders that end until the deadline; without one, the next. Returns FALSE when it is to end. */
static gboolean
wait_for_slices (DhSpool *self, GQueue *waiting, gint64 deadline_us)
{
  do
    {
      gint64 timeout_us =
          deadline_us > 0 ? MAX (deadline_us - g_get_monotonic_time (), 0) : PRUNE_INTERVAL_US;
      g_autofree char *folder = g_async_queue_timeout_pop (self->folders, timeout_us);
      g_autoptr (JsonObject) manifest = NULL;

      if (folder != NULL && *folder == '\0')
        return FALSE;
      if (folder != NULL && (manifest = dh_manifest_read (folder, NULL)) != NULL &&
          is_to_go (folder, manifest, FALSE))
        g_queue_push_tail (waiting, g_steal_pointer (&folder));
    }
  while (g_get_monotonic_time () < deadline_us || g_async_queue_length (self->folders) > 0);
  return TRUE;
}

static void
prune_if_due (DhSpool *self, DhClickHouse *server, gint64 *next_prune_us)
{
  g_autoptr (GError) error = NULL;

  if (g_get_monotonic_time () < *next_prune_us)
    return;
  *next_prune_us = g_get_monotonic_time () + PRUNE_INTERVAL_US;
  if (!dh_fleet_prune (server, &error) && !g_cancellable_is_cancelled (self->cancellable))
    say (self->setup, "Expired slices stay in the fleet for now: ", error->message);
}

static gpointer
run (gpointer user_data)
{
  DhSpool *self = user_data;
  g_autoptr (DhClickHouse) server = dh_clickhouse_new (self->setup->urls, self->cancellable, NULL);
  GQueue waiting = G_QUEUE_INIT;
  gint64 retry_us = 0, next_prune_us = 0;
  guint n_pushed = 0;

  list_waiting (self->setup->dir, FALSE, &waiting);
  for (gboolean goes_on = TRUE;;)
    {
      g_autoptr (GError) error = NULL;
      gboolean is_done = push_waiting (self->setup, server, &waiting, &n_pushed, &error);

      if (!is_done && (retry_us == 0 || !goes_on))
        say (self->setup, "Slices wait on disk for the fleet: ", error->message);
      else if (is_done && retry_us > 0)
        say (self->setup, "The fleet has every slice again", "");
      if (!goes_on)
        break;
      if (is_done && n_pushed > 0)
        prune_if_due (self, server, &next_prune_us);

      /* At random, so that a whole fleet does not return at the same moment. */
      retry_us = is_done ? 0 : CLAMP (2 * retry_us, FIRST_RETRY_US, LAST_RETRY_US);
      goes_on = wait_for_slices (
          self, &waiting,
          is_done ? 0 : g_get_monotonic_time () + retry_us / 2 + g_random_int_range (0, retry_us));
    }

  g_queue_clear_full (&waiting, g_free);
  g_async_queue_push (self->ended, self);
  return NULL;
}

DhSpool *
dh_spool_new (const DhSpoolSetup *setup, GError **error)
{
  g_autoptr (DhClickHouse) valid = dh_clickhouse_new (setup->urls, NULL, error);
  DhSpool *self;

  if (valid == NULL)
    return NULL;

  self = g_new0 (DhSpool, 1);
  self->setup = setup;
  self->folders = g_async_queue_new_full (g_free);
  self->ended = g_async_queue_new ();
  self->cancellable = g_cancellable_new ();
  self->thread = g_thread_new ("spool", run, self);
  return self;
}

void
dh_spool_add (DhSpool *self, const char *folder)
{
  g_async_queue_push (self->folders, g_strdup (folder));
}

void
dh_spool_free (DhSpool *self)
{
  dh_spool_add (self, "");
  g_async_queue_timeout_pop (self->ended, FAREWELL_US);
  g_cancellable_cancel (self->cancellable);
  g_thread_join (self->thread);
  g_async_queue_unref (self->folders);
  g_async_queue_unref (self->ended);
  g_object_unref (self->cancellable);
  g_free (self);
}
