/* Streams a JSON document of any size into plain structs, as a table of rules says.
 *
 *   static const DhJsonRule point[] = { DH_JSON_FIELD ("x", NUMBER, State, x), { 0 } };
 *   static const DhJsonRule root[]  = { DH_JSON_EACH ("points", point, add_point), { 0 } };
 *
 * stores each "x" of {"points": [{"x": 1}, {"x": 2}]} in State.x and calls add_point (state) after each
 * point. Members come in any order. A value that has no rule, or another type than its rule, is passed over.
 */
#pragma once

#include "diaghost/import/dh-input.h"
#include "diaghost/model/dh-intern.h"

typedef enum
{
  DH_JSON_NUMBER,  /* a double; true is 1, null is NAN, and a string may spell the number */
  DH_JSON_TEXT,    /* a guint32 in the walk's texts; a number counts as it is spelled */
  DH_JSON_NUMBERS, /* an array, added to a DhArray of such doubles; other items are NAN */
  DH_JSON_TEXTS,   /* an array, added to a DhArray of such guint32s; items but strings may be 0 */
  DH_JSON_OBJECT,
  DH_JSON_KEPT_OBJECT, /* its source is also added to the walk's `kept`; these must not nest */
  DH_JSON_ARRAY,       /* `inner` is the rule for each item */
  DH_JSON_MAP,         /* `inner` is the rule for each member, whose name is the walk's `map_key` */
} DhJsonKind;

typedef struct _DhJsonRule DhJsonRule;

struct _DhJsonRule
{
  const char *key; /* NULL ends a list of members */
  DhJsonKind kind;
  gsize offset; /* of the field; for a container, of the struct that its inner rules fill */
  const DhJsonRule *inner;
  void (*end) (gpointer fields); /* of a container; gets the struct that holds the field, or that it filled */
  void (*begin) (gpointer fields);
};

#define DH_JSON_FIELD(key, kind, Type, field)                                                                \
  {                                                                                                          \
    key, DH_JSON_##kind, G_STRUCT_OFFSET (Type, field)                                                       \
  }
#define DH_JSON_MEMBERS(key, members)                                                                        \
  {                                                                                                          \
    key, DH_JSON_OBJECT, 0, members                                                                          \
  }
#define DH_JSON_ITEMS(key, ...)                                                                              \
  {                                                                                                          \
    key, DH_JSON_ARRAY, 0, &(const DhJsonRule) { "", __VA_ARGS__ }                                           \
  }
#define DH_JSON_EACH(key, members, end) DH_JSON_ITEMS (key, DH_JSON_OBJECT, 0, members, end)

typedef struct
{
  DhTextPool texts;
  DhArray kept;
  guint32 map_key;
  guint open_depth; /* how many containers were open where the document was cut */
} DhJsonWalk;

void dh_json_walk_init (DhJsonWalk *self);
void dh_json_walk_clear (DhJsonWalk *self);

/* `roots` is a list of rules; the one that fits the document's type is used. A document that ends early fails
 * with DH_ERROR_TRUNCATED, after everything before the cut has been delivered. */
gboolean dh_json_walk_run (DhJsonWalk *self, DhInput *input, const DhJsonRule *roots, gpointer fields,
                           GError **error);

/* Valid until the walk goes on. */
static inline const char *
dh_json_walk_text (const DhJsonWalk *self, guint32 text)
{
  return (const char *) self->texts.bytes.data + text;
}

/* Whether the start of a document has a member at any of the paths, such as "/nodes/[]/id". */
gboolean dh_json_head_has (const guint8 *head, gsize len, const char *const *paths);
