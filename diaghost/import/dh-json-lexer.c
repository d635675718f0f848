#include "diaghost/import/dh-json-lexer.h"

#include <math.h>
#include <yajl/yajl_parse.h>

#include "base/dh-error.h"

#define MAX_DEPTH 100000

/* A list of numbers is looked for this often, and must be this long. */
#define PROBE_DISTANCE 192
#define MIN_LIST_SIZE 64

struct _DhJsonLexer
{
  yajl_handle parser;
  guint64 size;
  DhJsonPiece piece; /* a copy, apart from the reader's other pieces */
  gsize fed;         /* where in the piece the bytes that yajl is reading begin */
  guint depth;
  gboolean has_failed;
};

static inline int
add_token (DhJsonLexer *self, DhJsonToken token)
{
  *(DhJsonToken *) dh_array_extend (&self->piece.tokens, 1) = token;
  return TRUE;
}

/* For text that has escapes, or that began in an earlier piece. */
static int
add_decoded (DhJsonLexer *self, DhJsonTokenKind kind, const void *text, gsize len)
{
  gsize start = self->piece.decoded.len;

  memcpy (dh_array_extend (&self->piece.decoded, len), text, len);
  return add_token (self, (DhJsonToken){ start, len, kind, .is_decoded = TRUE });
}

static inline int
add_text (DhJsonLexer *self, DhJsonTokenKind kind, const void *text, gsize len)
{
  gsize start = GPOINTER_TO_SIZE (text) - GPOINTER_TO_SIZE (self->piece.source.data);

  return G_LIKELY (start < self->piece.source.len) ? add_token (self, (DhJsonToken){ start, len, kind })
                                                   : add_decoded (self, kind, text, len);
}

static int
add_bracket (DhJsonLexer *self, DhJsonTokenKind kind)
{
  add_token (self, (DhJsonToken){ self->fed + yajl_get_bytes_consumed (self->parser) - 1, .kind = kind });
  self->depth += kind == DH_JSON_TOKEN_CLOSE ? -1 : 1;
  return self->depth <= MAX_DEPTH;
}

static int
on_null (void *data)
{
  return add_token (data, (DhJsonToken){ .kind = DH_JSON_TOKEN_SCALAR });
}

static int
on_boolean (void *data, int value)
{
  return add_decoded (data, DH_JSON_TOKEN_SCALAR, value ? "1" : "0", 1);
}

static int
on_number (void *data, const char *text, size_t len)
{
  return add_text (data, DH_JSON_TOKEN_SCALAR, text, len);
}

static int
on_string (void *data, const unsigned char *text, size_t len)
{
  return add_text (data, DH_JSON_TOKEN_SCALAR, text, len);
}

static int
on_key (void *data, const unsigned char *text, size_t len)
{
  return add_text (data, DH_JSON_TOKEN_KEY, text, len);
}

static int
on_object (void *data)
{
  return add_bracket (data, DH_JSON_TOKEN_OBJECT);
}

static int
on_array (void *data)
{
  return add_bracket (data, DH_JSON_TOKEN_ARRAY);
}

static int
on_close (void *data)
{
  return add_bracket (data, DH_JSON_TOKEN_CLOSE);
}

static gboolean
fail_syntax (DhJsonLexer *self, GError **error)
{
  guint64 offset = self->piece.offset + self->fed + yajl_get_bytes_consumed (self->parser);
  unsigned char *reason = yajl_get_error (self->parser, FALSE, NULL, 0);
  /* Writers that stream often leave a comma before the last bracket. */
  gboolean at_end = offset + 4 >= self->size;

  dh_fail (error, at_end ? DH_ERROR_TRUNCATED : DH_ERROR_BAD_FILE,
           "The JSON is damaged near byte %" G_GUINT64_FORMAT " (%s); save or copy the profile again.",
           offset, g_strchomp ((char *) reason));
  yajl_free_error (self->parser, reason);
  return FALSE;
}

/* Has yajl read the piece up to `end`. */
static gboolean
feed (DhJsonLexer *self, gsize end, GError **error)
{
  yajl_status status =
      yajl_parse (self->parser, (guint8 *) self->piece.source.data + self->fed, end - self->fed);

  if (status == yajl_status_client_canceled)
    return dh_fail (error, DH_ERROR_TOO_LARGE,
                    "The JSON is nested deeper than the limit of %d; check that the file is a profile.",
                    MAX_DEPTH);
  if (status != yajl_status_ok)
    return fail_syntax (self, error);
  self->fed = end;
  return TRUE;
}

static inline gboolean
is_blank (char c)
{
  return (guint8) c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

/* Reads up to eight digits without a branch for each, which the processor could not predict. There must be
 * eight bytes at `text`. Returns how many digits it found. */
static inline guint
read_digits (const char *text, guint64 *out_value)
{
  const guint64 each = G_GUINT64_CONSTANT (0x0101010101010101);
  guint64 word, others;
  guint count;

  memcpy (&word, text, sizeof word);
  word = GUINT64_FROM_LE (word) ^ each * '0';
  others = (word | (word + each * (0x80 - 10))) & each * 0x80;
  count = others != 0 ? __builtin_ctzll (others) / 8 : 8;

  /* Neighbours are joined into pairs, then fours, then one. */
  word <<= (64 - 8 * count) % 64;
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  *out_value = (guint32) (word * 10000 + (word >> 32));
  return count;
}

/* Returns the end of a number, a null or a false, or NULL. */
static inline const char *
read_item (const char *text, const char *end, double *out_value)
{
  guint64 whole;
  guint n_digits = read_digits (text, &whole);

  *out_value = (double) (guint32) whole;
  if (n_digits > 0 && text[n_digits] == ',')
    return text + n_digits;
  if (*text != 'n' && *text != 'f')
    return dh_json_read_decimal (text, end, out_value);
  *out_value = *text == 'n' ? NAN : 0;
  return memcmp (text, "null", 4) == 0 ? text + 4 : memcmp (text, "false", 5) == 0 ? text + 5 : NULL;
}

/* Lists of numbers are most of many profiles, and yajl takes several times as long over them as it takes to
 * convert them. After a comma in an array it is in the same state however many items came before, so it can
 * be spared those that are plainly numbers:
 *
 *   "samples":[4,8,15,16,23,42]      yajl reads      "samples":[4,8,42]  */
static void
take_numbers (DhJsonLexer *self)
{
  const char *source = self->piece.source.data, *end = source + self->piece.source.len;
  const char *item = source + self->fed;
  DhArray *numbers = &self->piece.numbers;
  double *first, *next;

  dh_array_reserve (numbers, (end - item) / 2 + 1);
  for (first = next = (double *) numbers->data + numbers->len; end - item > 2 * (gssize) sizeof (guint64);
       next++)
    {
      const char *after;

      while (G_UNLIKELY (is_blank (*item)) && end - item > (gssize) sizeof (guint64) + 1)
        item++;
      after = read_item (item, end, next);
      if (after == NULL || after == end || *after != ',')
        break;
      item = after + 1;
    }
  add_token (self, (DhJsonToken){ numbers->len, next - first, DH_JSON_TOKEN_NUMBERS });
  numbers->len += next - first;
  self->fed = item - source;
}

/* Finds the first two commas of what looks like a list of numbers at `at`. */
static gboolean
probe (const DhArray *source, gsize at, gsize *out_commas)
{
  guint n_commas = 0;

  for (gsize i = at; i < at + MIN_LIST_SIZE; i++)
    {
      char c = ((const char *) source->data)[i];

      if (c == ',' && n_commas < 2)
        out_commas[n_commas++] = i;
      else if (!g_ascii_isdigit (c) && !is_blank (c) && strchr (",.-nulfase", c) == NULL)
        return FALSE;
    }
  return n_commas == 2;
}

static gboolean
parse (DhJsonLexer *self, GError **error)
{
  const DhArray *source = &self->piece.source;
  gsize commas[2], n_tokens;

  for (gsize at = 0; at + MIN_LIST_SIZE < source->len; at = MAX (at + PROBE_DISTANCE, self->fed))
    {
      if (!probe (source, at, commas))
        continue;
      if (!feed (self, commas[0] + 1, error))
        return FALSE;
      n_tokens = self->piece.tokens.len;
      if (!feed (self, commas[1] + 1, error))
        return FALSE;
      /* A value between two commas is an array's. Without one, all this is inside a string. */
      if (self->piece.tokens.len == n_tokens)
        break;
      take_numbers (self);
    }
  return feed (self, source->len, error);
}

static gboolean
finish (DhJsonLexer *self, GError **error)
{
  return yajl_complete_parse (self->parser) == yajl_status_ok ||
         dh_fail (error, DH_ERROR_TRUNCATED,
                  "The JSON ends before the profile does; save or copy the profile again.");
}

DhJsonLexer *
dh_json_lexer_new (guint64 size)
{
  static const yajl_callbacks callbacks = { on_null,   on_boolean, NULL,     NULL,     on_number, on_string,
                                            on_object, on_key,     on_close, on_array, on_close };
  DhJsonLexer *self = g_new (DhJsonLexer, 1);

  *self = (DhJsonLexer){ yajl_alloc (&callbacks, NULL, self), size };
  yajl_config (self->parser, yajl_dont_validate_strings, TRUE);
  return self;
}

void
dh_json_lexer_free (DhJsonLexer *self)
{
  yajl_free (self->parser);
  g_free (self);
}

void
dh_json_lexer_read (DhJsonLexer *self, DhJsonPiece *piece)
{
  if (self->has_failed)
    return;
  self->piece = *piece;
  self->fed = 0;
  self->has_failed = !(piece->source.len > 0 ? parse : finish) (self, &self->piece.error);
  *piece = self->piece;
}
