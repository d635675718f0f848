/* One request, as its handler sees it. A handler runs on a worker, writes the members of its result and
 * returns; only the dispatcher replies, so each request gets exactly one answer.
 *
 *   const char *file = dh_call_require_string (call, "file");
 *   gint64 limit = dh_call_get_int (call, "limit", 0, 1000, 200);
 *
 *   if (!dh_call_check (call, error))
 *     return FALSE;
 *   dh_json_string (call->result, "file", file);
 *
 * A parameter is named by its path, such as "target.launch.program". null counts as absent. The first
 * parameter that is missing or wrong is remembered for dh_call_check (); until then getters return harmless
 * values. What they return lives as long as the call. */
#pragma once

#include "base/dh-error.h"
#include "base/dh-progress.h"
#include "protocol/dh-json.h"

typedef struct
{
  gpointer context; /* whose methods these are */
  GVariant *params; /* a{sv}, never NULL */
  DhJson *result;
  DhProgress progress;

  /* A handler may set these: called once its reply, or its error, is on its way. */
  void (*after_reply) (gpointer data);
  gpointer after_reply_data;

  /*< private >*/
  GError *bad_param;
  GPtrArray *values;
  GPtrArray *lists;
} DhCall;

typedef enum
{
  DH_RESULT_OBJECT, /* the handler writes its members */
  DH_RESULT_VALUE,  /* the handler writes one whole value, or nothing for null */
} DhResultKind;

typedef struct
{
  const char *name; /* NULL ends a table */
  gboolean (*handle) (DhCall *call, GError **error);
  DhResultKind result;
  gboolean in_order; /* is quick, and finishes before the next message is looked at */
} DhMethod;

/* Gets the result as JSON text, or else the error. */
typedef void (*DhReplyFunc) (GBytes *result, const GError *error, gpointer data);

/* Runs a handler on this thread. `params` and `progress` may be NULL. */
void dh_method_run (const DhMethod *self, gpointer context, GVariant *params, const DhProgress *progress,
                    DhReplyFunc reply, gpointer data);

gboolean dh_call_check (DhCall *self, GError **error);

/* Lua and Lisp clients spell an empty object as an empty list. */
gboolean dh_variant_is_empty_list (GVariant *value);

/* Marks a parameter as wrong: "Parameter '<path>' must be <expected>". */
void dh_call_reject (DhCall *self, const char *path, const char *expected);

/* Any value, or NULL. Objects are a{sv}, arrays av, numbers x or d. */
GVariant *dh_call_get_value (DhCall *self, const char *path);
GVariant *dh_call_get_object (DhCall *self, const char *path);

const char *dh_call_require_string (DhCall *self, const char *path);
const char *dh_call_get_string (DhCall *self, const char *path, const char *fallback);

/* A string that must be an absolute path. */
const char *dh_call_require_path (DhCall *self, const char *path);

/* The index of a string among the NULL-terminated `choices`. A negative fallback makes it required. */
int dh_call_get_choice (DhCall *self, const char *path, const char *const *choices, int fallback);

gboolean dh_call_get_bool (DhCall *self, const char *path, gboolean fallback);
double dh_call_get_number (DhCall *self, const char *path, double fallback);
gint64 dh_call_get_int (DhCall *self, const char *path, gint64 min, gint64 max, gint64 fallback);
gint64 dh_call_require_int (DhCall *self, const char *path, gint64 min, gint64 max);

/* A NULL-terminated list, or NULL. */
const char *const *dh_call_get_strings (DhCall *self, const char *path);

/* An object of strings as key, value, key, value..., NULL; or NULL. A member may also be a list of strings,
 * which gives a pair for each. */
const char *const *dh_call_get_pairs (DhCall *self, const char *path);
