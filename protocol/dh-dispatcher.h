/* JSON-RPC 2.0 for one client, over any transport: it checks each message, runs its handler, and sends
 * exactly one reply. Requests overlap, can be cancelled, and report progress when they carry a
 * `workDoneToken`. */
#pragma once

#include "protocol/dh-call.h"

#define DH_MAX_MESSAGE_SIZE (16 << 20)

/* How much a transport holds for a client that does not read. */
#define DH_MAX_BACKLOG (64 << 20)

gboolean dh_check_message_size (guint64 size, GError **error);

typedef struct _DhDispatcher DhDispatcher;

typedef struct
{
  const DhMethod *(*find_method) (const char *name);
  gpointer context; /* for handlers */

  /* Gets each whole message, in order and one at a time, on any thread. */
  void (*send) (GBytes *message, gpointer data);
  gpointer data;

  /* Follow the Language Server Protocol's life cycle: `initialize` first, and nothing after `shutdown`. */
  gboolean life_cycle;

  /* The transport has room for replies alone, so progress is not reported. */
  gboolean replies_only;
} DhDispatcherSetup;

DhDispatcher *dh_dispatcher_new (const DhDispatcherSetup *setup);

/* Takes one message's body, which may be anything. Returns whether a reply was or will be sent. */
gboolean dh_dispatcher_receive (DhDispatcher *self, GBytes *body);

/* Answers a message that the transport could not deliver. */
void dh_dispatcher_refuse (DhDispatcher *self, const GError *error);

/* From any thread; `params` is JSON text. A request's reply is ignored. */
void dh_dispatcher_notify (DhDispatcher *self, const char *method, GBytes *params);
void dh_dispatcher_request (DhDispatcher *self, const char *method, GBytes *params);

/* Whether it is between `initialize` and `shutdown`. */
gboolean dh_dispatcher_is_serving (DhDispatcher *self);

/* Whether `exit` has come, and with which status. */
gboolean dh_dispatcher_has_exited (DhDispatcher *self, int *out_status);

/* Gives the requests so far `grace_ms` to finish, cancels the rest, and waits until all are answered. */
void dh_dispatcher_drain (DhDispatcher *self, guint grace_ms);

/* Cancels what still runs, without waiting for it. `send` is not called again. */
void dh_dispatcher_close (DhDispatcher *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhDispatcher, dh_dispatcher_close)
