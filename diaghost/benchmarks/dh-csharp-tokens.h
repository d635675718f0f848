/* Enough of a C# lexer to find declarations: it drops comments, literals and code under `#if false`. */
#pragma once

#include <glib.h>

typedef enum
{
  DH_TOKEN_END = 0,
  DH_TOKEN_WORD = 256,
  DH_TOKEN_LITERAL,
  /* Any other token is its own character. */
} DhCSharpTokenKind;

typedef struct
{
  int kind;
  const char *text; /* not terminated */
  gsize len;
  guint line; /* from 1 */
} DhCSharpToken;

typedef struct
{
  const char *at;
  const char *counted; /* line is the line of this place */
  guint line;
} DhCSharpLexer;

static inline DhCSharpLexer
dh_csharp_lexer_new (const char *text)
{
  return (DhCSharpLexer){ text, text, 1 };
}

DhCSharpToken dh_csharp_lexer_next (DhCSharpLexer *self);

static inline gboolean
dh_csharp_token_is (DhCSharpToken token, const char *word)
{
  return token.kind == DH_TOKEN_WORD && token.len == strlen (word) &&
         memcmp (token.text, word, token.len) == 0;
}
