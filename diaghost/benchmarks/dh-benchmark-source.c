#include "diaghost/benchmarks/dh-benchmark-source.h"

#include "diaghost/benchmarks/dh-csharp-tokens.h"

/* Far beyond what the compiler takes. */
#define MAX_SCOPES 64
#define MAX_NAME_LENGTH 4096

typedef struct
{
  gsize outer_len; /* of the name, outside this scope */
  gboolean is_type;
  guint line;
} Scope;

typedef struct
{
  DhCSharpLexer lexer;
  GString *name; /* of the innermost scope */
  Scope scopes[MAX_SCOPES];
  guint n_scopes;
  GArray *found;
  const char *file;
  const char *project;
} Scan;

static DhCSharpToken
next (Scan *self)
{
  return dh_csharp_lexer_next (&self->lexer);
}

static void
skip_group (Scan *self, int open, int close)
{
  for (gsize depth = 1; depth > 0;)
    {
      int kind = next (self).kind;

      depth = kind == DH_TOKEN_END ? 0 : depth + (kind == open) - (kind == close);
    }
}

/* Reads on from the [ of a list of attributes. */
static gboolean
read_attributes (Scan *self)
{
  DhCSharpToken previous = { 0 };
  gboolean found = FALSE;

  while (TRUE)
    {
      DhCSharpToken token = next (self);

      if (token.kind == '(' || token.kind == ',' || token.kind == ']')
        found |=
            dh_csharp_token_is (previous, "Benchmark") || dh_csharp_token_is (previous, "BenchmarkAttribute");
      if (token.kind == '(' || token.kind == '<')
        skip_group (self, token.kind, token.kind == '(' ? ')' : '>');
      if (token.kind == ']' || token.kind == DH_TOKEN_END)
        return found;
      previous = token;
    }
}

static const Scope *
get_type_scope (const Scan *self)
{
  return self->n_scopes > 0 && self->scopes[self->n_scopes - 1].is_type ? &self->scopes[self->n_scopes - 1]
                                                                        : NULL;
}

static gboolean
is_type_keyword (DhCSharpToken token)
{
  return dh_csharp_token_is (token, "class") || dh_csharp_token_is (token, "struct") ||
         dh_csharp_token_is (token, "record") || dh_csharp_token_is (token, "interface");
}

/* `record` is also a good name for a field. */
static gboolean
starts_scope (const Scan *self, DhCSharpToken token)
{
  DhCSharpLexer ahead = self->lexer;

  return (is_type_keyword (token) || dh_csharp_token_is (token, "namespace")) &&
         dh_csharp_lexer_next (&ahead).kind == DH_TOKEN_WORD;
}

/* Reads on from the keyword of a namespace or a type, and enters it. */
static void
read_scope (Scan *self, gboolean is_type)
{
  DhCSharpToken token = next (self);
  Scope scope = { self->name->len, is_type, token.line };

  if (self->name->len > 0)
    g_string_append_c (self->name, get_type_scope (self) != NULL ? '+' : '.');
  if (is_type && is_type_keyword (token))
    token = next (self);
  do
    g_string_append_len (self->name, token.text, token.len);
  while (((token = next (self)).kind == DH_TOKEN_WORD || token.kind == '.') && !is_type);

  for (; token.kind != '{' && token.kind != ';' && token.kind != DH_TOKEN_END; token = next (self))
    if (token.kind == '(')
      skip_group (self, '(', ')');

  /* A namespace without braces lasts to the end of the file. */
  if (self->name->len > MAX_NAME_LENGTH || self->n_scopes == MAX_SCOPES || (is_type && token.kind != '{'))
    {
      g_string_truncate (self->name, scope.outer_len);
      if (token.kind == '{')
        skip_group (self, '{', '}');
    }
  else if (token.kind == '{')
    self->scopes[self->n_scopes++] = scope;
}

static void
add_benchmark (Scan *self, DhCSharpToken name)
{
  DhBenchmark benchmark = {
    .id = g_strdup_printf ("%s.%.*s", self->name->str, (int) name.len, name.text),
    .class_id = g_strdup (self->name->str),
    .line = name.line,
    .class_line = get_type_scope (self)->line,
    .file = g_strdup (self->file),
    .project = g_strdup (self->project),
  };

  benchmark.name = benchmark.id + self->name->len + 1;
  g_array_append_val (self->found, benchmark);
}

static gboolean
is_modifier (DhCSharpToken token)
{
  static const char *const words[] = { "public", "static", "virtual", "override",
                                       "sealed", "unsafe", "new",     "ref" };

  for (guint i = 0; i < G_N_ELEMENTS (words); i++)
    if (dh_csharp_token_is (token, words[i]))
      return TRUE;
  return FALSE;
}

/* Reads one declaration, without looking into a body. Returns FALSE at the end of the text. */
static gboolean
read_declaration (Scan *self)
{
  DhCSharpToken token, previous = { 0 };
  gboolean is_benchmark = FALSE, in_head = TRUE;

  while ((token = next (self)).kind == '[')
    is_benchmark |= read_attributes (self);

  for (; token.kind != DH_TOKEN_END && token.kind != ';'; previous = token, token = next (self))
    if (in_head && !is_benchmark && starts_scope (self, token))
      {
        read_scope (self, is_type_keyword (token));
        break;
      }
    else if (token.kind == '(')
      {
        /* The others are those of a tuple that it returns. */
        gboolean has_parameters = in_head && previous.kind == DH_TOKEN_WORD && !is_modifier (previous);

        if (has_parameters && is_benchmark && get_type_scope (self) != NULL)
          add_benchmark (self, previous);
        in_head &= !has_parameters;
        skip_group (self, '(', ')');
      }
    else if (token.kind == '=' || dh_csharp_token_is (token, "where"))
      in_head = FALSE;
    else if (token.kind == '{')
      {
        skip_group (self, '{', '}');
        break;
      }
    else if (token.kind == '}')
      {
        if (self->n_scopes > 0)
          g_string_truncate (self->name, self->scopes[--self->n_scopes].outer_len);
        break;
      }
  return token.kind != DH_TOKEN_END;
}

static void
clear_benchmark (gpointer data)
{
  DhBenchmark *self = data;

  g_free (self->id);
  g_free (self->class_id);
  g_free (self->file);
  g_free (self->project);
}

void
dh_benchmarks_add_text (GArray *found, const char *text, const char *file, const char *project)
{
  g_autoptr (GString) name = g_string_new (NULL);
  Scan scan = { dh_csharp_lexer_new (text + (g_str_has_prefix (text, "\xef\xbb\xbf") ? 3 : 0)), name,
                .found = found, .file = file, .project = project };

  if (strstr (text, "Benchmark") != NULL)
    while (read_declaration (&scan))
      continue;
}

GArray *
dh_benchmarks_in_text (const char *text, const char *file, const char *project)
{
  GArray *found = g_array_new (FALSE, FALSE, sizeof (DhBenchmark));

  g_array_set_clear_func (found, clear_benchmark);
  dh_benchmarks_add_text (found, text, file, project);
  return found;
}
