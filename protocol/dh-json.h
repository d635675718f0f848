/* Writes JSON text directly, which is ten times faster than building a value first. The output is always
 * valid: text is cleaned, and a number that is not finite becomes null.
 *
 * Each function takes the member's name, or NULL inside an array and at the top. */
#pragma once

#include <json-glib/json-glib.h>

typedef struct _DhJson DhJson;

DhJson *dh_json_new (void);
void dh_json_free (DhJson *self);

void dh_json_set_pretty (DhJson *self);

/* The text since the last call, so a long document can be written out in pieces. */
GBytes *dh_json_take (DhJson *self);
gboolean dh_json_is_empty (DhJson *self);

void dh_json_begin_object (DhJson *self, const char *key);
void dh_json_end_object (DhJson *self);
void dh_json_begin_array (DhJson *self, const char *key);
void dh_json_end_array (DhJson *self);

void dh_json_string (DhJson *self, const char *key, const char *text); /* NULL is null */
void dh_json_printf (DhJson *self, const char *key, const char *format, ...) G_GNUC_PRINTF (3, 4);
void dh_json_int (DhJson *self, const char *key, gint64 value);
void dh_json_number (DhJson *self, const char *key, double value);
void dh_json_bool (DhJson *self, const char *key, gboolean value);
void dh_json_null (DhJson *self, const char *key);
void dh_json_node (DhJson *self, const char *key, JsonNode *node);
void dh_json_variant (DhJson *self, const char *key, GVariant *value);

/* A whole value that is JSON already. */
void dh_json_raw (DhJson *self, const char *key, GBytes *json);

#define DH_MAX_JSON_DEPTH 32
#define DH_MAX_JSON_VALUES 250000

/* Parses a small document from anywhere. json-glib alone takes text that is not JSON, overflows the stack on
 * deep nesting and spends 200 bytes on a value, so this checks first: DH_ERROR_BAD_FILE, DH_ERROR_TOO_LARGE.
 * A byte order mark is skipped. */
JsonNode *dh_json_parse (const char *text, gsize len, GError **error);

/* Parses what a DhJson wrote, of any size. */
JsonNode *dh_json_parse_own (GBytes *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhJson, dh_json_free)
