#include "diaghost/server/dh-live-private.h"

#include "diaghost/server/dh-view.h"
#include "diaghost/session/dh-session-folder.h"

#define MEMO_KEY "live"
#define CONNECT_PATIENCE_MS 500

struct _DhLive
{
  DhHost *host;
  DhSession *session; /* a reference until the end, so that a closed session can still be summed up */
  DhRecorderLink *link;
  gboolean is_owned;
  GCancellable *let_go;

  GMutex lock;
  GCond ended;
  gboolean has_ended;
};

static void
live_clear (gpointer data)
{
  DhLive *self = data;

  g_clear_pointer (&self->link, dh_recorder_link_free);
  g_object_unref (self->let_go);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->ended);
}

static void
live_unref (gpointer data)
{
  g_atomic_rc_box_release_full (data, live_clear);
}

/* Without a link it stands for a session that is not, or no longer, followed. */
static DhLive *
live_new (DhHost *host, DhSession *session, DhRecorderLink *link)
{
  DhLive *self = g_atomic_rc_box_new0 (DhLive);

  self->host = host;
  self->session = link != NULL ? dh_session_ref (session) : NULL;
  self->link = link;
  self->has_ended = link == NULL;
  self->let_go = g_cancellable_new ();
  g_mutex_init (&self->lock);
  g_cond_init (&self->ended);
  return self;
}

static gpointer
hand_over (gpointer live, GError **error)
{
  return g_atomic_rc_box_acquire (live);
}

DhLive *
dh_live_new (DhHost *host, DhSession *session, DhRecorderLink *link, gboolean is_owned)
{
  DhLive *self = live_new (host, session, link);

  self->is_owned = is_owned;
  dh_memo_get (dh_session_get_memo (session), MEMO_KEY, hand_over, self, live_unref, NULL);
  return self;
}

/* Notifications */

static DhJson *
begin_notification (DhLive *self)
{
  DhJson *params = dh_json_new ();

  dh_json_begin_object (params, NULL);
  dh_json_string (params, "session", dh_session_get_id (self->session));
  return params;
}

static void
send_notification (DhLive *self, const char *method, DhJson *params)
{
  dh_json_end_object (params);
  dh_host_notify (self->host, method, params);
}

static void
forward_output (DhLive *self, GVariant *body)
{
  g_autoptr (DhJson) params = begin_notification (self);
  const char *stream = "stdout", *text = "";

  g_variant_lookup (body, "stream", "&s", &stream);
  g_variant_lookup (body, "text", "&s", &text);
  dh_json_string (params, "stream", stream);
  dh_json_string (params, "text", text);
  send_notification (self, "session/output", params);
}

static void
forward_change (DhLive *self)
{
  g_autoptr (DhProfile) profile = dh_session_ref_profile (self->session, NULL);
  g_autoptr (DhJson) params = begin_notification (self);

  if (profile == NULL)
    return;
  dh_json_int (params, "revision", profile->revision);
  send_notification (self, "session/didChange", params);
}

static void
forward (const DhMessage *message, gpointer user_data)
{
  if (g_str_equal (message->kind, "output"))
    forward_output (user_data, message->body);
  else if (g_str_equal (message->kind, "changed"))
    forward_change (user_data);
}

static GBytes *
summarize (DhSession *session)
{
  g_autoptr (DhJson) summary = dh_json_new ();

  dh_json_begin_object (summary, NULL);
  if (!dh_write_summary (summary, session, NULL))
    return g_bytes_new_static ("null", 4);
  dh_json_end_object (summary);
  return dh_json_take (summary);
}

static void
forward_ending (DhLive *self, const DhEnding *ending)
{
  g_autoptr (DhJson) params = begin_notification (self);
  g_autoptr (GBytes) summary = summarize (self->session);

  dh_json_string (params, "reason", ending->reason);
  if (ending->exit_code >= 0)
    dh_json_int (params, "exitCode", ending->exit_code);
  else
    dh_json_null (params, "exitCode");
  if (ending->message != NULL)
    dh_json_string (params, "message", ending->message);
  dh_json_raw (params, "summary", summary);
  send_notification (self, "session/didStop", params);
}

static gpointer
follow (gpointer data)
{
  DhLive *self = data;
  g_autoptr (DhEnding) ending = dh_recorder_link_follow (self->link, forward, self, self->let_go);

  if (ending != NULL)
    forward_ending (self, ending);
  g_clear_pointer (&self->session, dh_session_unref);

  g_mutex_lock (&self->lock);
  g_clear_pointer (&self->link, dh_recorder_link_free);
  self->has_ended = TRUE;
  g_cond_broadcast (&self->ended);
  g_mutex_unlock (&self->lock);
  live_unref (self);
  return NULL;
}

void
dh_live_begin (gpointer live)
{
  g_thread_unref (g_thread_new ("live", follow, live));
}

typedef struct
{
  DhHost *host;
  DhSession *session;
  gboolean may_connect;
} Finding;

static gpointer
connect_to_recorder (gpointer data, GError **error)
{
  Finding *finding = data;
  const char *folder = finding->may_connect ? dh_session_get_folder (finding->session) : NULL;
  DhRecorderLink *link = NULL;
  DhLive *self;

  /* A recorder makes its folder a moment before its socket. */
  for (guint i = 0; folder != NULL && i < CONNECT_PATIENCE_MS && dh_session_folder_is_recording (folder) &&
                    (link = dh_recorder_connect (folder, NULL)) == NULL;
       i++)
    g_usleep (1000);

  self = live_new (finding->host, finding->session, link);
  if (link != NULL)
    dh_live_begin (g_atomic_rc_box_acquire (self));
  return self;
}

/* Opening and stopping may come in either order, so whichever is first connects. */
static DhLive *
find_live (DhHost *host, DhSession *session, gboolean may_connect)
{
  return dh_memo_get (dh_session_get_memo (session), MEMO_KEY, connect_to_recorder,
                      &(Finding){ host, session, may_connect }, live_unref, NULL);
}

void
dh_live_follow (DhHost *host, DhSession *session)
{
  find_live (host, session, TRUE);
}

gboolean
dh_live_release (DhHost *host, DhSession *session, gboolean keep_others, GError **error)
{
  DhLive *self = find_live (host, session, !keep_others);

  g_mutex_lock (&self->lock);
  if (keep_others && !self->is_owned)
    g_cancellable_cancel (self->let_go);
  else if (!self->has_ended)
    dh_recorder_link_stop (self->link);
  while (!self->has_ended)
    g_cond_wait (&self->ended, &self->lock);
  g_mutex_unlock (&self->lock);

  if (keep_others || dh_session_get_folder (session) == NULL ||
      !dh_session_folder_is_recording (dh_session_get_folder (session)))
    return TRUE;
  return dh_fail (
      error, DH_ERROR_BUSY,
      "The recorder of %s is out of reach: stop it as its own user, on its own machine or container",
      dh_session_get_folder (session));
}
