/* Runs yajl on a thread of its own, a few pieces of the file ahead of the code that uses its tokens. */
#pragma once

#include "diaghost/import/dh-input.h"
#include "diaghost/model/dh-array.h"

typedef enum
{
  DH_JSON_TOKEN_SCALAR,  /* as text: true is "1", false is "0" and null is "" */
  DH_JSON_TOKEN_NUMBERS, /* items of an array: `len` of the piece's `numbers` */
  DH_JSON_TOKEN_KEY,
  DH_JSON_TOKEN_OBJECT,
  DH_JSON_TOKEN_ARRAY,
  DH_JSON_TOKEN_CLOSE,
} DhJsonTokenKind;

typedef struct
{
  guint32 start, len; /* of its text in the piece; a bracket has only a start */
  guint8 kind;
  guint8 is_decoded; /* its text is in `decoded`, not in `source` */
} DhJsonToken;

typedef struct
{
  DhArray source;
  DhArray decoded;
  DhArray numbers; /* double */
  DhArray tokens;  /* those that end in this piece */
  guint64 offset;  /* in the file */
  GError *error;   /* what follows the last token */
} DhJsonPiece;

typedef void (*DhJsonPieceFunc) (const DhJsonPiece *piece, gpointer data);

/* Calls `func` on the caller's thread with each piece in turn, up to the first error. */
gboolean dh_json_tokenize (DhInput *input, DhJsonPieceFunc func, gpointer data, GError **error);

static inline const char *
dh_json_token_text (const DhJsonToken *token, const DhJsonPiece *piece)
{
  return (const char *) (token->is_decoded ? piece->decoded.data : piece->source.data) + token->start;
}

/* Nearly every number in a profile is a short decimal, which one division gives to its last digit or two.
 * Reads one and returns its end, or NULL for any other text. */
static inline const char *
dh_json_read_decimal (const char *text, const char *end, double *out_value)
{
  static const double scales[] = { 1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                   1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18 };
  const char *first = text + (text < end && *text == '-'), *c = first, *point = NULL;
  guint64 digits = 0;

  for (; c < end && (guint8) (*c - '0') <= 9; c++)
    digits = digits * 10 + (*c - '0');
  if (c < end && *c == '.')
    for (point = c++; c < end && (guint8) (*c - '0') <= 9; c++)
      digits = digits * 10 + (*c - '0');
  if (c == first || point == first || point == c - 1 || c - first >= (gssize) G_N_ELEMENTS (scales))
    return NULL;
  *out_value = point != NULL ? (double) (gint64) digits / scales[c - point - 1] : (double) (gint64) digits;
  if (first > text)
    *out_value = -*out_value;
  return c;
}
