#include "diaghost/import/dh-json-tokens.h"

#include <yajl/yajl_parse.h>

#include "base/dh-error.h"

#define N_AHEAD 4
#define MAX_PIECE_SIZE ((gsize) 128 << 10)

/* A cache line that both threads write to would travel between their cores. So this is aligned, has
 * its own copy of the piece, and leaves it to the worker to allocate the parser. */
typedef struct
{
  _Alignas(128) yajl_handle parser;
  guint64 size;
  GAsyncQueue *done;
  DhJsonPiece piece;
  gboolean has_failed;
} Tokenizer;

static inline int
add_token (Tokenizer *self, DhJsonToken token)
{
  *(DhJsonToken *) dh_array_extend (&self->piece.tokens, 1) = token;
  return TRUE;
}

/* For text that has escapes, or that began in an earlier piece. */
static int
add_decoded (Tokenizer *self, DhJsonTokenKind kind, const void *text, gsize len)
{
  gsize start = self->piece.decoded.len;

  if (len > DH_INPUT_MAX_READ)
    return FALSE;
  memcpy (dh_array_extend (&self->piece.decoded, len), text, len);
  return add_token (self, (DhJsonToken){ start, len, kind, .is_decoded = TRUE });
}

static inline int
add_text (Tokenizer *self, DhJsonTokenKind kind, const void *text, gsize len)
{
  gsize start = GPOINTER_TO_SIZE (text) - GPOINTER_TO_SIZE (self->piece.source.data);

  return G_LIKELY (start < self->piece.source.len) ? add_token (self, (DhJsonToken){ start, len, kind })
                                                   : add_decoded (self, kind, text, len);
}

static int
add_bracket (Tokenizer *self, DhJsonTokenKind kind)
{
  return add_token (self, (DhJsonToken){ yajl_get_bytes_consumed (self->parser) - 1, .kind = kind });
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
fail_syntax (Tokenizer *self, GError **error)
{
  guint64 offset = self->piece.offset + yajl_get_bytes_consumed (self->parser);
  unsigned char *reason = yajl_get_error (self->parser, FALSE, NULL, 0);
  /* Writers that stream often leave a comma before the last bracket. */
  gboolean at_end = offset + 4 >= self->size;

  dh_fail (error, at_end ? DH_ERROR_TRUNCATED : DH_ERROR_BAD_FILE,
           "The JSON is damaged near byte %" G_GUINT64_FORMAT " (%s); save or copy the profile again.",
           offset, g_strchomp ((char *) reason));
  yajl_free_error (self->parser, reason);
  return FALSE;
}

/* An empty piece ends the file. */
static gboolean
parse (Tokenizer *self, const DhArray *source, GError **error)
{
  yajl_status status = source->len > 0 ? yajl_parse (self->parser, source->data, source->len)
                                       : yajl_complete_parse (self->parser);

  if (status == yajl_status_ok)
    return TRUE;
  if (status == yajl_status_client_canceled)
    return dh_fail (error, DH_ERROR_TOO_LARGE, "A value in the JSON is longer than the limit of 1 GiB");
  if (source->len > 0)
    return fail_syntax (self, error);
  return dh_fail (error, DH_ERROR_TRUNCATED,
                  "The JSON ends before the profile does; save or copy the profile again.");
}

static void
make_parser (Tokenizer *self)
{
  static const yajl_callbacks callbacks = { on_null,   on_boolean, NULL,     NULL,     on_number, on_string,
                                            on_object, on_key,     on_close, on_array, on_close };

  self->parser = yajl_alloc (&callbacks, NULL, self);
  yajl_config (self->parser, yajl_dont_validate_strings, TRUE);
}

static void
tokenize_piece (gpointer data, gpointer tokenizer)
{
  Tokenizer *self = tokenizer;
  DhJsonPiece *piece = data;

  if (self->parser == NULL)
    make_parser (self);
  self->piece = *piece;
  self->has_failed = self->has_failed || !parse (self, &self->piece.source, &self->piece.error);
  *piece = self->piece;
  g_async_queue_push (self->done, piece);
}

static gboolean
read_piece (DhJsonPiece *piece, DhInput *input, GError **error)
{
  DhReader bytes;

  piece->offset = dh_input_tell (input);
  piece->source.len = piece->decoded.len = piece->tokens.len = 0;
  if (!dh_input_read_some (input, &bytes, error))
    return FALSE;
  /* Input in memory comes all at once. */
  bytes.len = MIN (bytes.len, MAX_PIECE_SIZE);
  dh_input_seek (input, piece->offset + bytes.len);
  memcpy (dh_array_extend (&piece->source, bytes.len), bytes.data, bytes.len);
  return TRUE;
}

static gboolean
pass_pieces (Tokenizer *self, GThreadPool *worker, DhJsonPiece *pieces, DhInput *input, DhJsonPieceFunc func,
             gpointer data, GError **error)
{
  gboolean is_all_read = FALSE;

  for (gsize n_read = 0, n_used = 0; !is_all_read || n_used < n_read; n_used++)
    {
      DhJsonPiece *piece;

      for (; !is_all_read && n_read < n_used + N_AHEAD; n_read++)
        {
          piece = &pieces[n_read % N_AHEAD];
          if (!read_piece (piece, input, error))
            return FALSE;
          is_all_read = piece->source.len == 0;
          if (worker != NULL)
            g_thread_pool_push (worker, piece, NULL);
          else
            tokenize_piece (piece, self);
        }
      piece = g_async_queue_pop (self->done);
      func (piece, data);
      if (piece->error != NULL)
        {
          g_propagate_error (error, g_steal_pointer (&piece->error));
          return FALSE;
        }
    }
  return TRUE;
}

gboolean
dh_json_tokenize (DhInput *input, DhJsonPieceFunc func, gpointer data, GError **error)
{
  Tokenizer *self = &(Tokenizer){ .size = dh_input_get_size (input), .done = g_async_queue_new () };
  GThreadPool *worker = NULL;
  DhJsonPiece pieces[N_AHEAD];
  gboolean ok;

  if (self->size > MAX_PIECE_SIZE)
    worker = g_thread_pool_new (tokenize_piece, self, 1, TRUE, NULL);
  for (guint i = 0; i < N_AHEAD; i++)
    pieces[i] = (DhJsonPiece){ DH_ARRAY_OF (char), DH_ARRAY_OF (char), DH_ARRAY_OF (DhJsonToken) };

  ok = pass_pieces (self, worker, pieces, input, func, data, error);

  if (worker != NULL)
    g_thread_pool_free (worker, TRUE, TRUE);
  for (guint i = 0; i < N_AHEAD; i++)
    {
      dh_array_clear (&pieces[i].source);
      dh_array_clear (&pieces[i].decoded);
      dh_array_clear (&pieces[i].tokens);
      g_clear_error (&pieces[i].error);
    }
  g_async_queue_unref (self->done);
  g_clear_pointer (&self->parser, yajl_free);
  return ok;
}
