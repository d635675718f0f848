/* What the protocol's handlers and the command line share: the workspace, the open sessions, and the clients
 * to notify. Every function may be called from any thread. The main thread runs the default main context. */
#pragma once

#include "diaghost/query/dh-table-query.h"
#include "diaghost/session/dh-session.h"
#include "protocol/dh-dispatcher.h"

typedef struct _DhHost DhHost;

typedef struct
{
  const char *root;         /* NULL: no workspace */
  const char *sessions_dir; /* NULL: <root>/.diaghost/sessions */
  const char *const *prefix_maps;
  gboolean trusted;
} DhWorkspace;

DhHost *dh_host_new (void);

/* Once, before any other method runs. */
void dh_host_set_workspace (DhHost *self, const DhWorkspace *workspace);

/* Closes every session, which stops the recordings that are not detached. */
void dh_host_shut_down (DhHost *self);
void dh_host_free (DhHost *self);

const char *dh_host_get_root (DhHost *self); /* may be NULL */
const char *dh_host_get_sessions_dir (DhHost *self);
DhSourceMap *dh_host_get_sources (DhHost *self);

/* For state that a group of methods keeps. */
DhMemo *dh_host_get_memo (DhHost *self);

/* Fails with DH_ERROR_UNTRUSTED; `action` is like "Launching a program". */
gboolean dh_host_require_trust (DhHost *self, const char *action, GError **error);

/* Makes the session known by its id, and the one that documents get their hot lines from. */
void dh_host_add_session (DhHost *self, DhSession *session);
DhSession *dh_host_ref_session (DhHost *self, const char *id, GError **error);
gboolean dh_host_close_session (DhHost *self, DhSession *session, GError **error);

/* The open sessions, the one opened last at the end. */
GPtrArray *dh_host_list_sessions (DhHost *self);

/* Clients */

/* Serves one client over any transport: feed the dispatcher, and end with dh_host_disconnect (). The client
 * gets every notification meanwhile. Without `life_cycle` it needs no `initialize`, and cannot change the
 * workspace. */
DhDispatcher *dh_host_connect (DhHost *self, void (*send) (GBytes *message, gpointer data), gpointer data,
                               gboolean life_cycle);
void dh_host_disconnect (DhHost *self, DhDispatcher *dispatcher);

/* Sends a notification to every client. `params` is one whole value, and is emptied. */
void dh_host_notify (DhHost *self, const char *method, DhJson *params);

/* Sends a request without params, such as a refresh, whose reply is of no interest. */
void dh_host_request (DhHost *self, const char *method);

/* Runs a method on this thread, and returns its result as JSON text. Consumes floating `params`. */
GBytes *dh_host_invoke (DhHost *self, const char *method, GVariant *params, const DhProgress *progress,
                        GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhHost, dh_host_free)
