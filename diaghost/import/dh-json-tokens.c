#include "diaghost/import/dh-json-tokens.h"

#include "base/dh-error.h"
#include "diaghost/import/dh-json-lexer.h"

#define N_AHEAD 4
#define PIECE_SIZE ((gsize) 128 << 10)
#define MAX_VALUE_SIZE ((gsize) 256 << 20)

typedef struct
{
  DhInput *input;
  DhJsonLexer *lexer;
  GThreadPool *worker; /* NULL for a small file */
  GAsyncQueue *done;
  DhJsonPiece pieces[N_AHEAD];
  gsize n_read, n_used;
  gboolean is_all_read;
  gsize unfinished; /* how much has come since the last token */
} Tokenizer;

/* The worker makes the lexer, and so it lies in that thread's heap: a cache line that both threads wrote to
 * would travel between their cores. */
static void
tokenize_piece (gpointer piece, gpointer tokenizer)
{
  Tokenizer *self = tokenizer;

  if (self->lexer == NULL)
    self->lexer = dh_json_lexer_new (dh_input_get_size (self->input));
  dh_json_lexer_read (self->lexer, piece);
  g_async_queue_push (self->done, piece);
}

static gboolean
read_piece (DhJsonPiece *piece, DhInput *input, gsize size, GError **error)
{
  DhReader bytes;

  piece->offset = dh_input_tell (input);
  piece->source.len = piece->decoded.len = piece->numbers.len = piece->tokens.len = 0;
  for (size = MIN (size, dh_input_get_size (input) - piece->offset); size > 0; size -= bytes.len)
    {
      if (!dh_input_read (input, MIN (size, PIECE_SIZE), &bytes, error))
        return FALSE;
      memcpy (dh_array_extend (&piece->source, bytes.len), bytes.data, bytes.len);
    }
  return TRUE;
}

/* yajl reads an unfinished value again with each piece, so those of a long one come singly and double in
 * size. */
static gboolean
read_ahead (Tokenizer *self, GError **error)
{
  gsize size = MAX (MIN (self->unfinished, MAX_VALUE_SIZE - self->unfinished), PIECE_SIZE);

  while (!self->is_all_read && self->n_read < self->n_used + (self->unfinished > 0 ? 1 : N_AHEAD))
    {
      DhJsonPiece *piece = &self->pieces[self->n_read++ % N_AHEAD];

      if (!read_piece (piece, self->input, size, error))
        return FALSE;
      self->is_all_read = piece->source.len == 0;
      if (self->worker != NULL)
        g_thread_pool_push (self->worker, piece, NULL);
      else
        tokenize_piece (piece, self);
    }
  return TRUE;
}

static gboolean
pass_piece (Tokenizer *self, DhJsonPieceFunc func, gpointer data, GError **error)
{
  DhJsonPiece *piece = g_async_queue_pop (self->done);

  func (piece, data);
  if (piece->error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&piece->error));
      return FALSE;
    }
  self->n_used++;
  self->unfinished = piece->tokens.len == 0 ? self->unfinished + piece->source.len : 0;
  if (piece->source.len > PIECE_SIZE)
    dh_array_clear (&piece->source);
  return self->unfinished < MAX_VALUE_SIZE ||
         dh_fail (error, DH_ERROR_TOO_LARGE,
                  "A string in the JSON is longer than the limit of %zu MiB; record without what it holds.",
                  MAX_VALUE_SIZE >> 20);
}

static void
tokenizer_init (Tokenizer *self, DhInput *input)
{
  *self = (Tokenizer){ input, .done = g_async_queue_new () };
  if (dh_input_get_size (input) > PIECE_SIZE)
    self->worker = g_thread_pool_new (tokenize_piece, self, 1, TRUE, NULL);
  for (guint i = 0; i < N_AHEAD; i++)
    self->pieces[i] = (DhJsonPiece){ DH_ARRAY_OF (char), DH_ARRAY_OF (char), DH_ARRAY_OF (double),
                                     DH_ARRAY_OF (DhJsonToken) };
}

static void
tokenizer_clear (Tokenizer *self)
{
  if (self->worker != NULL)
    g_thread_pool_free (self->worker, TRUE, TRUE);
  for (DhJsonPiece *piece = self->pieces; piece < self->pieces + N_AHEAD; piece++)
    {
      dh_array_clear (&piece->source);
      dh_array_clear (&piece->decoded);
      dh_array_clear (&piece->numbers);
      dh_array_clear (&piece->tokens);
      g_clear_error (&piece->error);
    }
  g_async_queue_unref (self->done);
  g_clear_pointer (&self->lexer, dh_json_lexer_free);
}

gboolean
dh_json_tokenize (DhInput *input, DhJsonPieceFunc func, gpointer data, GError **error)
{
  Tokenizer self;
  gboolean ok = TRUE;

  tokenizer_init (&self, input);
  while (ok && (!self.is_all_read || self.n_used < self.n_read))
    ok = read_ahead (&self, error) && pass_piece (&self, func, data, error);
  tokenizer_clear (&self);
  return ok;
}
