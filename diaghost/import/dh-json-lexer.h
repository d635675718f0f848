/* Turns the pieces of a JSON document into tokens, with yajl. */
#pragma once

#include "diaghost/import/dh-json-tokens.h"

typedef struct _DhJsonLexer DhJsonLexer;

/* `size` is the whole document's. */
DhJsonLexer *dh_json_lexer_new (guint64 size);
void dh_json_lexer_free (DhJsonLexer *self);

/* Sets the tokens and the error of the next piece. An empty one ends the document. */
void dh_json_lexer_read (DhJsonLexer *self, DhJsonPiece *piece);
