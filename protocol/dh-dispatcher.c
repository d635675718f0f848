#include "protocol/dh-dispatcher.h"

#include <string.h>

#define PROGRESS_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
#define MAX_RUNNING_REQUESTS 64

enum
{
  PARSE_ERROR = -32700,
  INVALID_REQUEST = -32600,
  METHOD_NOT_FOUND = -32601,
  INVALID_PARAMS = -32602,
  SERVER_NOT_INITIALIZED = -32002,
  REQUEST_CANCELLED = -32800,
  CONTENT_MODIFIED = -32801,
  REQUEST_FAILED = -32803,
};

typedef enum
{
  STAGE_NEW,
  STAGE_SERVING,
  STAGE_SHUT_DOWN,
} Stage;

struct _DhDispatcher
{
  DhDispatcherSetup setup;
  Stage stage;
  int exit_status; /* -1 until `exit` */

  GMutex send_lock;
  gboolean closed;
  guint n_requests_sent;

  GMutex lock;
  GCond idle;
  GQueue running;
};

typedef struct
{
  DhDispatcher *dispatcher;
  const DhMethod *method;
  GVariant *id; /* NULL for a notification */
  GVariant *params;
  GVariant *progress_token;
  GCancellable *cancellable;
  gint64 progress_sent_at;
  gboolean succeeded;
  GList link;
} Request;

DhDispatcher *
dh_dispatcher_new (const DhDispatcherSetup *setup)
{
  DhDispatcher *self = g_atomic_rc_box_new0 (DhDispatcher);

  self->setup = *setup;
  self->stage = setup->life_cycle ? STAGE_NEW : STAGE_SERVING;
  self->exit_status = -1;
  return self;
}

static void
dispatcher_clear (gpointer data)
{
  DhDispatcher *self = data;

  g_mutex_clear (&self->send_lock);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->idle);
}

static DhJson *
begin_message (const char *method)
{
  DhJson *json = dh_json_new ();

  dh_json_begin_object (json, NULL);
  dh_json_string (json, "jsonrpc", "2.0");
  if (method != NULL)
    dh_json_string (json, "method", method);
  return json;
}

static void
send_message (DhDispatcher *self, DhJson *json)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->send_lock);
  g_autoptr (GBytes) message = NULL;

  dh_json_end_object (json);
  message = dh_json_take (json);
  if (!self->closed)
    self->setup.send (message, self->setup.data);
}

static void
send_error (DhDispatcher *self, GVariant *id, int code, const char *kind, const char *message)
{
  g_autoptr (DhJson) json = begin_message (NULL);

  dh_json_variant (json, "id", id);
  dh_json_begin_object (json, "error");
  dh_json_int (json, "code", code);
  dh_json_string (json, "message", message);
  dh_json_begin_object (json, "data");
  dh_json_string (json, "kind", kind);
  dh_json_end_object (json);
  dh_json_end_object (json);
  send_message (self, json);
}

void
dh_dispatcher_refuse (DhDispatcher *self, const GError *error)
{
  if (g_error_matches (error, DH_ERROR, DH_ERROR_TOO_LARGE))
    send_error (self, NULL, INVALID_REQUEST, dh_error_kind (error), error->message);
  else
    send_error (self, NULL, PARSE_ERROR, "parseError", error->message);
}

void
dh_dispatcher_notify (DhDispatcher *self, const char *method, GBytes *params)
{
  g_autoptr (DhJson) json = begin_message (method);

  dh_json_raw (json, "params", params);
  send_message (self, json);
}

void
dh_dispatcher_request (DhDispatcher *self, const char *method, GBytes *params)
{
  g_autoptr (DhJson) json = begin_message (method);

  dh_json_printf (json, "id", "host-%d", g_atomic_int_add (&self->n_requests_sent, 1));
  if (params != NULL)
    dh_json_raw (json, "params", params);
  send_message (self, json);
}

static void
send_progress (Request *request, const char *kind, const char *message, double fraction)
{
  g_autoptr (DhJson) json = begin_message ("$/progress");

  dh_json_begin_object (json, "params");
  dh_json_variant (json, "token", request->progress_token);
  dh_json_begin_object (json, "value");
  dh_json_string (json, "kind", kind);
  if (message != NULL)
    dh_json_string (json, g_str_equal (kind, "begin") ? "title" : "message", message);
  if (fraction >= 0)
    dh_json_int (json, "percentage", (gint64) (100 * MIN (fraction, 1)));
  dh_json_end_object (json);
  dh_json_end_object (json);
  send_message (request->dispatcher, json);
}

static void
report_progress (gpointer data, const char *message, double fraction)
{
  Request *request = data;
  gint64 now = g_get_monotonic_time ();

  if (request->progress_sent_at != 0 && now - request->progress_sent_at < PROGRESS_INTERVAL_US)
    return;
  send_progress (request, request->progress_sent_at == 0 ? "begin" : "report", message, fraction);
  request->progress_sent_at = now;
}

static int
code_of (const GError *error)
{
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return REQUEST_CANCELLED;
  if (g_error_matches (error, DH_ERROR, DH_ERROR_STALE_REVISION))
    return CONTENT_MODIFIED;
  return g_error_matches (error, DH_ERROR, DH_ERROR_INVALID_PARAMS) ? INVALID_PARAMS : REQUEST_FAILED;
}

static void
send_reply (GBytes *result, const GError *error, gpointer data)
{
  Request *request = data;
  g_autoptr (DhJson) json = NULL;

  request->succeeded = result != NULL;
  if (request->progress_sent_at != 0)
    send_progress (request, "end", NULL, -1);
  if (request->id == NULL)
    return;
  if (result == NULL)
    {
      send_error (request->dispatcher, request->id, code_of (error), dh_error_kind (error), error->message);
      return;
    }
  json = begin_message (NULL);
  dh_json_variant (json, "id", request->id);
  dh_json_raw (json, "result", result);
  send_message (request->dispatcher, json);
}

static gboolean
run (Request *request)
{
  DhDispatcher *self = request->dispatcher;
  DhProgress progress = { request->cancellable, request->progress_token != NULL ? report_progress : NULL,
                          request };
  g_autoptr (GError) cancelled = NULL;
  gboolean succeeded;

  if (g_cancellable_set_error_if_cancelled (request->cancellable, &cancelled))
    send_reply (NULL, cancelled, request);
  else
    dh_method_run (request->method, self->setup.context, request->params, &progress, send_reply, request);
  succeeded = request->succeeded;

  g_mutex_lock (&self->lock);
  g_queue_unlink (&self->running, &request->link);
  g_cond_broadcast (&self->idle);
  g_mutex_unlock (&self->lock);

  g_clear_pointer (&request->id, g_variant_unref);
  g_clear_pointer (&request->params, g_variant_unref);
  g_clear_pointer (&request->progress_token, g_variant_unref);
  g_object_unref (request->cancellable);
  g_free (request);
  g_atomic_rc_box_release_full (self, dispatcher_clear);
  return succeeded;
}

static void
run_on_worker (gpointer request, gpointer unused)
{
  run (request);
}

static gpointer
make_workers (gpointer unused)
{
  return g_thread_pool_new (run_on_worker, NULL, MAX_RUNNING_REQUESTS, FALSE, NULL);
}

/* Returns whether it ran here and now, and succeeded. */
static gboolean
start (DhDispatcher *self, const DhMethod *method, GVariant *id, GVariant *params)
{
  static GOnce workers = G_ONCE_INIT;
  Request *request = g_new0 (Request, 1);

  request->dispatcher = g_atomic_rc_box_acquire (self);
  request->method = method;
  request->id = id != NULL ? g_variant_ref (id) : NULL;
  request->params = params != NULL ? g_variant_ref (params) : NULL;
  if (params != NULL && !self->setup.replies_only)
    request->progress_token = g_variant_lookup_value (params, "workDoneToken", NULL);
  request->cancellable = g_cancellable_new ();
  request->link.data = request;
  g_mutex_lock (&self->lock);
  g_queue_push_tail_link (&self->running, &request->link);
  g_mutex_unlock (&self->lock);

  if (method->in_order)
    return run (request);
  g_thread_pool_push (g_once (&workers, make_workers, NULL), request, NULL);
  return FALSE;
}

/* A NULL id cancels them all. */
static void
cancel (DhDispatcher *self, GVariant *id)
{
  g_autoptr (GPtrArray) cancellables = g_ptr_array_new_with_free_func (g_object_unref);

  g_mutex_lock (&self->lock);
  for (GList *link = self->running.head; link != NULL; link = link->next)
    {
      Request *request = link->data;

      if (id == NULL || (request->id != NULL && g_variant_equal (request->id, id)))
        g_ptr_array_add (cancellables, g_object_ref (request->cancellable));
    }
  g_mutex_unlock (&self->lock);
  for (guint i = 0; i < cancellables->len; i++)
    g_cancellable_cancel (cancellables->pdata[i]);
}

static gboolean
is_null (GVariant *value)
{
  return value == NULL || g_variant_is_of_type (value, G_VARIANT_TYPE_MAYBE);
}

/* Refuses a request; a notification gets no answer, not even this. */
static gboolean
reject (DhDispatcher *self, GVariant *id, int code, const char *kind, const char *message)
{
  if (id != NULL)
    send_error (self, id, code, kind, message);
  return id != NULL;
}

static gboolean
dispatch (DhDispatcher *self, const char *name, GVariant *id, GVariant *params)
{
  const DhMethod *method = self->setup.find_method (name);
  gboolean is_initialize = g_str_equal (name, "initialize"), is_shutdown = g_str_equal (name, "shutdown");
  g_autofree char *unknown = NULL;

  if (g_str_equal (name, "exit") && self->setup.life_cycle)
    {
      self->exit_status = self->stage == STAGE_SHUT_DOWN ? 0 : 1;
      return FALSE;
    }
  if (self->stage == STAGE_NEW && !is_initialize)
    return reject (self, id, SERVER_NOT_INITIALIZED, "notInitialized",
                   "The host is not initialized: send 'initialize' first");
  if (self->stage == STAGE_SHUT_DOWN)
    return reject (self, id, INVALID_REQUEST, "invalidRequest", "The host has shut down: send 'exit'");
  if ((is_initialize && self->stage != STAGE_NEW) || (is_shutdown && !self->setup.life_cycle))
    return reject (self, id, INVALID_REQUEST, "invalidRequest",
                   "The host is initialized already: go on with other requests");
  if (method == NULL)
    return reject (self, id, METHOD_NOT_FOUND, "unknownMethod",
                   unknown = g_strdup_printf ("There is no method '%s': openrpc.json lists them", name));
  if (params != NULL && !g_variant_is_of_type (params, G_VARIANT_TYPE_VARDICT))
    return reject (self, id, INVALID_PARAMS, "invalidParams",
                   "The params must be an object with named members");

  if (is_shutdown)
    {
      self->stage = STAGE_SHUT_DOWN;
      dh_dispatcher_drain (self, 2000);
    }
  if (start (self, method, id, params) && is_initialize)
    self->stage = STAGE_SERVING;
  return id != NULL;
}

static gboolean
receive_object (DhDispatcher *self, GVariant *message)
{
  g_autoptr (GVariant) id = g_variant_lookup_value (message, "id", NULL);
  g_autoptr (GVariant) params = g_variant_lookup_value (message, "params", NULL);
  g_autoptr (GVariant) result = g_variant_lookup_value (message, "result", NULL);
  g_autoptr (GVariant) failure = g_variant_lookup_value (message, "error", NULL);
  gboolean id_is_valid = is_null (id) || strchr ("sxd", g_variant_classify (id)) != NULL;
  const char *version = NULL, *name = NULL;

  g_variant_lookup (message, "jsonrpc", "&s", &version);
  g_variant_lookup (message, "method", "&s", &name);
  if (name == NULL && (result != NULL || failure != NULL))
    return FALSE;
  if (name == NULL || !id_is_valid || g_strcmp0 (version, "2.0") != 0)
    {
      send_error (self, id_is_valid ? id : NULL, INVALID_REQUEST, "invalidRequest",
                  "A request needs \"jsonrpc\": \"2.0\", a method's name, and a string or number as its id");
      return TRUE;
    }
  if (g_str_equal (name, "$/cancelRequest") && id == NULL)
    {
      g_autoptr (GVariant) target = params != NULL && g_variant_is_of_type (params, G_VARIANT_TYPE_VARDICT)
                                        ? g_variant_lookup_value (params, "id", NULL)
                                        : NULL;

      if (target != NULL)
        cancel (self, target);
      return FALSE;
    }
  return dispatch (self, name, id, is_null (params) || dh_variant_is_empty_list (params) ? NULL : params);
}

gboolean
dh_dispatcher_receive (DhDispatcher *self, GBytes *body)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonNode) root = NULL;
  g_autoptr (GVariant) message = NULL;
  gsize size = g_bytes_get_size (body);

  if (dh_check_message_size (size, &error))
    root = dh_json_parse (size > 0 ? g_bytes_get_data (body, NULL) : "", size, &error);
  if (root != NULL && JSON_NODE_HOLDS_OBJECT (root))
    message = json_gvariant_deserialize (root, NULL, &error);

  if (message != NULL)
    return receive_object (self, g_variant_ref_sink (message));
  if (error != NULL)
    dh_dispatcher_refuse (self, error);
  else
    send_error (self, NULL, INVALID_REQUEST, "invalidRequest",
                "A message must be one object: send a batch's requests one by one");
  return TRUE;
}

gboolean
dh_check_message_size (guint64 size, GError **error)
{
  return size <= DH_MAX_MESSAGE_SIZE ||
         dh_fail (error, DH_ERROR_TOO_LARGE, "The message is larger than the limit of 16 MiB");
}

gboolean
dh_dispatcher_is_serving (DhDispatcher *self)
{
  return self->stage == STAGE_SERVING;
}

gboolean
dh_dispatcher_has_exited (DhDispatcher *self, int *out_status)
{
  *out_status = self->exit_status >= 0 ? self->exit_status : self->stage != STAGE_SHUT_DOWN;
  return self->exit_status >= 0;
}

static void
wait_until_idle (DhDispatcher *self, gint64 deadline_us)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  while (self->running.length > 0 && g_cond_wait_until (&self->idle, &self->lock, deadline_us))
    ;
}

void
dh_dispatcher_drain (DhDispatcher *self, guint grace_ms)
{
  wait_until_idle (self, g_get_monotonic_time () + grace_ms * G_TIME_SPAN_MILLISECOND);
  cancel (self, NULL);
  wait_until_idle (self, g_get_monotonic_time () + G_TIME_SPAN_DAY);
}

void
dh_dispatcher_close (DhDispatcher *self)
{
  g_mutex_lock (&self->send_lock);
  self->closed = TRUE;
  g_mutex_unlock (&self->send_lock);
  cancel (self, NULL);
  g_atomic_rc_box_release_full (self, dispatcher_clear);
}
