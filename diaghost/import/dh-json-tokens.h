/* Runs yajl on a thread of its own, a few pieces of the file ahead of the code that uses its tokens. */
#pragma once

#include "diaghost/import/dh-input.h"
#include "diaghost/model/dh-array.h"

typedef enum
{
  DH_JSON_TOKEN_SCALAR, /* as text: true is "1", false is "0" and null is "" */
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
  DhArray tokens; /* those that end in this piece */
  guint64 offset; /* in the file */
  GError *error;  /* what follows the last token */
} DhJsonPiece;

typedef void (*DhJsonPieceFunc) (const DhJsonPiece *piece, gpointer data);

/* Calls `func` on the caller's thread with each piece in turn, up to the first error. */
gboolean dh_json_tokenize (DhInput *input, DhJsonPieceFunc func, gpointer data, GError **error);

static inline const char *
dh_json_token_text (const DhJsonToken *token, const DhJsonPiece *piece)
{
  return (const char *) (token->is_decoded ? piece->decoded.data : piece->source.data) + token->start;
}
