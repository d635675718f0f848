#include "diaghost/server/dh-host.h"

#include "diaghost/server/dh-documents.h"
#include "diaghost/server/dh-live.h"
#include "diaghost/server/dh-methods.h"
#include "diaghost/session/dh-session-folder.h"

struct _DhHost
{
  DhSourceMap *sources;
  char *sessions_dir;
  gboolean trusted;
  DhMemo *memo;

  GMutex lock;
  GPtrArray *sessions;

  GRWLock clients_lock;
  GPtrArray *clients;
};

DhHost *
dh_host_new (void)
{
  DhHost *self = g_new0 (DhHost, 1);

  self->memo = dh_memo_new ();
  self->sessions = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_session_unref);
  self->clients = g_ptr_array_new ();
  dh_host_set_workspace (self, &(DhWorkspace){ 0 });
  return self;
}

void
dh_host_set_workspace (DhHost *self, const DhWorkspace *workspace)
{
  g_clear_pointer (&self->sources, dh_source_map_unref);
  g_clear_pointer (&self->sessions_dir, g_free);
  self->sources = dh_source_map_new (workspace->root, workspace->prefix_maps);
  self->trusted = workspace->trusted;
  if (workspace->sessions_dir != NULL)
    self->sessions_dir = g_canonicalize_filename (workspace->sessions_dir, dh_host_get_root (self));
  else if (workspace->root != NULL)
    self->sessions_dir = dh_default_sessions_dir (dh_host_get_root (self));
  else
    self->sessions_dir = g_build_filename (g_get_user_data_dir (), "diaghost", "sessions", NULL);
}

typedef struct
{
  DhHost *host;
  DhSession *session;
} Closing;

static gpointer
close_session (gpointer data)
{
  g_autofree Closing *closing = data;

  dh_host_close_session (closing->host, closing->session, NULL);
  return NULL;
}

void
dh_host_shut_down (DhHost *self)
{
  g_autoptr (GPtrArray) sessions = dh_host_list_sessions (self);
  g_autoptr (GPtrArray) threads = g_ptr_array_new ();

  /* Each recording may take seconds to stop, so they stop together. */
  for (guint i = 0; i < sessions->len; i++)
    if (i + 1 < sessions->len && dh_session_get_folder (sessions->pdata[i]) != NULL &&
        dh_session_folder_is_recording (dh_session_get_folder (sessions->pdata[i])))
      g_ptr_array_add (threads,
                       g_thread_new ("closing", close_session,
                                     g_memdup2 (&(Closing){ self, sessions->pdata[i] }, sizeof (Closing))));
    else
      dh_host_close_session (self, sessions->pdata[i], NULL);
  for (guint i = 0; i < threads->len; i++)
    g_thread_join (threads->pdata[i]);
}

void
dh_host_free (DhHost *self)
{
  dh_host_shut_down (self);
  dh_memo_unref (self->memo);
  g_ptr_array_unref (self->sessions);
  g_ptr_array_unref (self->clients);
  dh_source_map_unref (self->sources);
  g_free (self->sessions_dir);
  g_mutex_clear (&self->lock);
  g_rw_lock_clear (&self->clients_lock);
  g_free (self);
}

const char *
dh_host_get_root (DhHost *self)
{
  return dh_source_map_get_root (self->sources);
}

const char *
dh_host_get_sessions_dir (DhHost *self)
{
  return self->sessions_dir;
}

DhSourceMap *
dh_host_get_sources (DhHost *self)
{
  return self->sources;
}

DhMemo *
dh_host_get_memo (DhHost *self)
{
  return self->memo;
}

gboolean
dh_host_require_trust (DhHost *self, const char *action, GError **error)
{
  return self->trusted ||
         dh_fail (error, DH_ERROR_UNTRUSTED,
                  "%s needs a trusted workspace: trust it in the editor, or initialize with trusted: true",
                  action);
}

void
dh_host_add_session (DhHost *self, DhSession *session)
{
  g_mutex_lock (&self->lock);
  g_ptr_array_add (self->sessions, dh_session_ref (session));
  g_mutex_unlock (&self->lock);
  dh_documents_show (self, session, NULL);
}

DhSession *
dh_host_ref_session (DhHost *self, const char *id, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  for (guint i = 0; i < self->sessions->len; i++)
    if (g_str_equal (dh_session_get_id (self->sessions->pdata[i]), id))
      return dh_session_ref (self->sessions->pdata[i]);
  dh_fail (error, DH_ERROR_UNKNOWN_SESSION,
           "No session '%s' is open: get a handle from session/open or session/start", id);
  return NULL;
}

gboolean
dh_host_close_session (DhHost *self, DhSession *session, GError **error)
{
  g_autoptr (DhSession) held = dh_session_ref (session);
  gboolean stopped = dh_live_release (self, session, TRUE, error);

  g_mutex_lock (&self->lock);
  g_ptr_array_remove (self->sessions, session);
  g_mutex_unlock (&self->lock);
  dh_documents_refresh (self);
  return stopped;
}

GPtrArray *
dh_host_list_sessions (DhHost *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GPtrArray *sessions = g_ptr_array_new_with_free_func ((GDestroyNotify) dh_session_unref);

  for (guint i = 0; i < self->sessions->len; i++)
    g_ptr_array_add (sessions, dh_session_ref (self->sessions->pdata[i]));
  return sessions;
}

DhDispatcher *
dh_host_connect (DhHost *self, void (*send) (GBytes *message, gpointer data), gpointer data,
                 gboolean life_cycle)
{
  g_autoptr (GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new (&self->clients_lock);
  DhDispatcher *dispatcher =
      dh_dispatcher_new (&(DhDispatcherSetup){ dh_methods_find, self, send, data, life_cycle });

  g_ptr_array_add (self->clients, dispatcher);
  return dispatcher;
}

void
dh_host_disconnect (DhHost *self, DhDispatcher *dispatcher)
{
  g_rw_lock_writer_lock (&self->clients_lock);
  g_ptr_array_remove (self->clients, dispatcher);
  g_rw_lock_writer_unlock (&self->clients_lock);
  dh_dispatcher_close (dispatcher);
}

void
dh_host_notify (DhHost *self, const char *method, DhJson *params)
{
  g_autoptr (GBytes) text = dh_json_take (params);

  g_rw_lock_reader_lock (&self->clients_lock);
  for (guint i = 0; i < self->clients->len; i++)
    dh_dispatcher_notify (self->clients->pdata[i], method, text);
  g_rw_lock_reader_unlock (&self->clients_lock);
  if (g_str_equal (method, "session/didStop"))
    dh_documents_refresh (self);
}

void
dh_host_request (DhHost *self, const char *method)
{
  g_autoptr (GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new (&self->clients_lock);

  for (guint i = 0; i < self->clients->len; i++)
    dh_dispatcher_request (self->clients->pdata[i], method, NULL);
}

typedef struct
{
  GBytes *result;
  GError **error;
} Outcome;

static void
keep_outcome (GBytes *result, const GError *error, gpointer data)
{
  Outcome *outcome = data;

  if (result != NULL)
    outcome->result = g_bytes_ref (result);
  else
    g_propagate_error (outcome->error, g_error_copy (error));
}

GBytes *
dh_host_invoke (DhHost *self, const char *method, GVariant *params, const DhProgress *progress,
                GError **error)
{
  const DhMethod *found = dh_methods_find (method);
  Outcome outcome = { NULL, error };

  g_assert (found != NULL);
  dh_method_run (found, self, params, progress, keep_outcome, &outcome);
  return outcome.result;
}
