#include "diaghost/import/dh-json-walk.h"

#include <math.h>
#include <yajl/yajl_parse.h>

#include "base/dh-memory.h"
#include "diaghost/import/dh-importing.h"
#include "diaghost/import/dh-json-tokens.h"

#define NUMBERS_PER_STEP (1 << 17)

/* What a format builds at most: samples and stacks for each byte kept, and a function for each text. */
#define BUILT_PER_KEPT 3
#define BUILT_PER_TEXT 256

typedef struct
{
  const DhJsonRule *rule;
  guint8 *fields;
  DhArray *list; /* for DH_JSON_NUMBERS and DH_JSON_TEXTS */
} Level;

/* A field mostly has the text that it had last time, such as a pid or a category. */
#define N_RECENT 64

typedef struct
{
  guint32 text;
  gsize len;
} Recent;

typedef struct
{
  DhJsonWalk *walk;
  const DhJsonRule *roots;
  DhArray levels; /* the first is outside the document */
  Level *top;
  const DhJsonRule *next; /* for the value that comes next, or NULL */
  gsize skipped_depth;
  GString *scratch;
  Recent recent[N_RECENT];
  const DhJsonPiece *piece;
  gssize kept_from; /* where in the piece the kept object's source goes on, or -1 */
} Walker;

void
dh_json_walk_init (DhJsonWalk *self)
{
  *self = (DhJsonWalk){ .kept = DH_ARRAY_OF (char) };
  dh_text_pool_init (&self->texts);
}

void
dh_json_walk_clear (DhJsonWalk *self)
{
  dh_text_pool_clear (&self->texts);
  dh_array_clear (&self->kept);
}

static const char *
terminate (Walker *self, const char *text, gsize len)
{
  g_string_truncate (self->scratch, 0);
  return g_string_append_len (self->scratch, text, len)->str;
}

static double
parse_any_number (Walker *self, const char *text, gsize len)
{
  char *end;
  double value = g_ascii_strtod (terminate (self, text, len), &end);

  return len > 0 && *end == '\0' ? value : NAN;
}

static inline double
parse_number (Walker *self, const char *text, gsize len)
{
  double value = NAN;

  return dh_json_read_decimal (text, text + len, &value) == text + len ? value
                                                                       : parse_any_number (self, text, len);
}

static guint32
intern (Walker *self, const char *text, gsize len)
{
  return dh_text_pool_intern (&self->walk->texts, terminate (self, text, len));
}

static guint32
intern_field (Walker *self, const char *text, gsize len)
{
  Recent *recent = &self->recent[self->next->offset / sizeof (guint32) % N_RECENT];

  if (recent->len != len || memcmp (dh_json_walk_text (self->walk, recent->text), text, len) != 0)
    {
      recent->text = intern (self, text, len);
      recent->len = strlen (dh_json_walk_text (self->walk, recent->text));
    }
  return recent->text;
}

static inline void
on_scalar (Walker *self, const char *text, gsize len)
{
  const Level *top = self->top;

  if (self->skipped_depth > 0)
    return;
  if (top->list != NULL && top->rule->kind == DH_JSON_NUMBERS)
    DH_PUSH (*top->list, double) = parse_number (self, text, len);
  else if (top->list != NULL)
    DH_PUSH (*top->list, guint32) = intern (self, text, len);
  else if (self->next != NULL && self->next->kind == DH_JSON_NUMBER)
    G_STRUCT_MEMBER (double, top->fields, self->next->offset) = parse_number (self, text, len);
  else if (self->next != NULL && self->next->kind == DH_JSON_TEXT)
    G_STRUCT_MEMBER (guint32, top->fields, self->next->offset) = intern_field (self, text, len);
}

/* The pages of a long list are mapped a step ahead, which costs less than a fault for each. */
static void
add_numbers (DhArray *list, const double *numbers, gsize count)
{
  gsize step = (list->len + count) / NUMBERS_PER_STEP;

  if (step > list->len / NUMBERS_PER_STEP)
    {
      dh_array_reserve (list, count + NUMBERS_PER_STEP);
      dh_memory_populate (&DH_ITEM (*list, double, step *NUMBERS_PER_STEP),
                          NUMBERS_PER_STEP * sizeof (double));
    }
  memcpy (dh_array_extend (list, count), numbers, count * sizeof *numbers);
}

static void
on_numbers (Walker *self, const double *numbers, gsize count)
{
  DhArray *list = self->skipped_depth == 0 ? self->top->list : NULL;

  if (list != NULL && self->top->rule->kind == DH_JSON_NUMBERS)
    add_numbers (list, numbers, count);
  else if (list != NULL)
    dh_array_fill_to (list, list->len + count);
}

static inline gboolean
is_key (const char *wanted, const char *key, gsize len)
{
  gsize i = 0;

  while (i < len && wanted[i] != '\0' && wanted[i] == key[i])
    i++;
  return i == len && wanted[i] == '\0';
}

static void
on_key (Walker *self, const char *key, gsize len)
{
  const DhJsonRule *rule;

  if (self->skipped_depth > 0)
    return;
  rule = self->top->rule->inner;
  if (self->top->rule->kind == DH_JSON_MAP)
    self->walk->map_key = intern (self, key, len);
  else
    while (rule->key != NULL && !is_key (rule->key, key, len))
      rule++;
  self->next = rule->key != NULL ? rule : NULL;
}

static gboolean
fits (const DhJsonRule *rule, gboolean is_object)
{
  if (is_object)
    return rule->kind == DH_JSON_OBJECT || rule->kind == DH_JSON_KEPT_OBJECT || rule->kind == DH_JSON_MAP;
  return rule->kind == DH_JSON_ARRAY || rule->kind == DH_JSON_NUMBERS || rule->kind == DH_JSON_TEXTS;
}

static void
expect_item (Walker *self)
{
  const DhJsonRule *rule = self->top->rule;

  self->next = rule != NULL && rule->kind == DH_JSON_ARRAY ? rule->inner : NULL;
}

static void
open_container (Walker *self, gboolean is_object, gsize position)
{
  const DhJsonRule *rule = self->next;
  guint8 *fields = self->top->fields;

  if (self->levels.len == 1)
    for (rule = self->roots; rule->key != NULL && !fits (rule, is_object);)
      rule++;
  if (self->skipped_depth > 0 || rule == NULL || !fits (rule, is_object))
    {
      if (self->top->list != NULL)
        on_scalar (self, "", 0);
      self->skipped_depth++;
      return;
    }

  self->top = dh_array_extend (&self->levels, 1);
  *self->top = (Level){ rule, fields + rule->offset };
  if (rule->kind == DH_JSON_NUMBERS || rule->kind == DH_JSON_TEXTS)
    {
      *self->top = (Level){ rule, fields, G_STRUCT_MEMBER_P (fields, rule->offset) };
      self->top->list->item_size = rule->kind == DH_JSON_NUMBERS ? sizeof (double) : sizeof (guint32);
    }
  else if (rule->kind == DH_JSON_KEPT_OBJECT)
    self->kept_from = position;
  if (rule->begin != NULL)
    rule->begin (self->top->fields);
  expect_item (self);
}

static void
keep_until (Walker *self, gsize end)
{
  gsize len = end - self->kept_from;

  memcpy (dh_array_extend (&self->walk->kept, len), (char *) self->piece->source.data + self->kept_from, len);
}

static void
close_container (Walker *self, gsize position)
{
  const Level *closed = self->top;

  if (self->skipped_depth > 0)
    {
      self->skipped_depth--;
      return;
    }
  if (closed->rule->kind == DH_JSON_KEPT_OBJECT)
    {
      keep_until (self, position + 1);
      self->kept_from = -1;
    }
  if (closed->rule->end != NULL)
    closed->rule->end (closed->fields);
  self->top--;
  self->levels.len--;
  expect_item (self);
}

static void
walk_piece (const DhJsonPiece *piece, gpointer data)
{
  Walker *self = data;
  const DhJsonToken *token = piece->tokens.data;

  self->piece = piece;
  for (gsize n_left = piece->tokens.len; n_left > 0; n_left--, token++)
    if (token->kind == DH_JSON_TOKEN_SCALAR)
      on_scalar (self, dh_json_token_text (token, piece), token->len);
    else if (token->kind == DH_JSON_TOKEN_KEY)
      on_key (self, dh_json_token_text (token, piece), token->len);
    else if (token->kind == DH_JSON_TOKEN_NUMBERS)
      on_numbers (self, &DH_ITEM (piece->numbers, double, token->start), token->len);
    else if (token->kind == DH_JSON_TOKEN_CLOSE)
      close_container (self, token->start);
    else
      open_container (self, token->kind == DH_JSON_TOKEN_OBJECT, token->start);

  if (self->kept_from >= 0 && piece->error == NULL && piece->source.len > 0)
    {
      keep_until (self, piece->source.len);
      self->kept_from = 0;
    }
}

gboolean
dh_json_walk_run (DhJsonWalk *self, DhInput *input, const DhJsonRule *roots, gpointer fields, GError **error)
{
  g_autoptr (GString) scratch = g_string_new (NULL);
  Walker walker = { self, .roots = roots, .levels = DH_ARRAY_OF (Level), .scratch = scratch,
                    .kept_from = -1 };
  DhMemoryGuard guard = dh_memory_guard_start ();
  g_autoptr (GError) failure = NULL;

  walker.top = dh_array_extend (&walker.levels, 1);
  *walker.top = (Level){ .fields = fields };
  dh_json_tokenize (input, walk_piece, &walker, &failure);
  self->open_depth = MIN (walker.levels.len - 1 + walker.skipped_depth, G_MAXUINT);
  dh_array_clear (&walker.levels);

  /* What came before a cut is built too. */
  if ((failure == NULL || g_error_matches (failure, DH_ERROR, DH_ERROR_TRUNCATED)) &&
      !dh_memory_check (BUILT_PER_KEPT * dh_memory_guard_get_taken (&guard) +
                            BUILT_PER_TEXT * (gsize) self->texts.index.n_used,
                        error))
    return FALSE;
  if (failure == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

typedef struct
{
  const char *const *wanted;
  GString *path;
  gboolean found;
} Search;

static void
leave_member (GString *path)
{
  g_string_truncate (path, strrchr (path->str, '/') - path->str);
}

static int
search_key (void *data, const unsigned char *key, size_t len)
{
  Search *self = data;

  leave_member (self->path);
  g_string_append_c (self->path, '/');
  for (gsize i = 0; i < MIN (len, 32); i++)
    g_string_append_c (self->path, g_ascii_isalnum (key[i]) ? key[i] : '_');
  self->found = g_strv_contains (self->wanted, self->path->str);
  return !self->found;
}

static int
search_open (void *data)
{
  Search *self = data;

  return g_string_append (self->path, "/[]")->len < 1024;
}

static int
search_close (void *data)
{
  leave_member (((Search *) data)->path);
  return TRUE;
}

/* Every file is shown to several formats, and a search for a path's first key is far quicker than a parse. */
static gboolean
may_have (const guint8 *head, gsize len, const char *const *paths)
{
  for (; *paths != NULL; paths++)
    {
      const char *key = *paths + strspn (*paths, "/[]");
      g_autofree char *quoted = g_strdup_printf ("\"%.*s\"", (int) strcspn (key, "/"), key);

      if (memmem (head, len, quoted, strlen (quoted)) != NULL)
        return TRUE;
    }
  return FALSE;
}

gboolean
dh_json_head_has (const guint8 *head, gsize len, const char *const *paths)
{
  static const yajl_callbacks callbacks = { .yajl_start_map = search_open,
                                            .yajl_map_key = search_key,
                                            .yajl_end_map = search_close,
                                            .yajl_start_array = search_open,
                                            .yajl_end_array = search_close };
  g_autoptr (GString) path = g_string_new (NULL);
  Search search = { paths, path };
  yajl_handle parser = yajl_alloc (&callbacks, NULL, &search);

  yajl_config (parser, yajl_dont_validate_strings, TRUE);
  if (may_have (head, len, paths))
    yajl_parse (parser, head, len);
  yajl_free (parser);
  return search.found;
}
