#include "diaghost/benchmarks/dh-benchmark-search.h"

#include "diaghost/benchmarks/dh-csharp-tokens.h"
#include "diaghost/import/dh-input.h"

#define MAX_SOURCE_SIZE (32 << 20)
#define MAX_SCOPES 64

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
  if (token.kind == '{' && self->n_scopes < MAX_SCOPES)
    self->scopes[self->n_scopes++] = scope;
  else if (is_type || token.kind == '{' || self->name->len > 4096)
    g_string_truncate (self->name, scope.outer_len);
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
    if (in_head && !is_benchmark && (is_type_keyword (token) || dh_csharp_token_is (token, "namespace")))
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

static GArray *
new_list (void)
{
  GArray *found = g_array_new (FALSE, FALSE, sizeof (DhBenchmark));

  g_array_set_clear_func (found, clear_benchmark);
  return found;
}

static void
scan_text (GArray *found, const char *text, const char *file, const char *project)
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
  GArray *found = new_list ();

  scan_text (found, text, file, project);
  return found;
}

/* "" for a file that cannot be read. */
static char *
read_text (const char *path)
{
  g_autoptr (DhInput) input =
      g_file_test (path, G_FILE_TEST_IS_REGULAR) ? dh_input_open (path, NULL, NULL) : NULL;
  DhReader all;

  if (input == NULL || dh_input_get_size (input) > MAX_SOURCE_SIZE ||
      !dh_input_read (input, dh_input_get_size (input), &all, NULL) || all.len == 0)
    return g_strdup ("");
  return g_strndup ((const char *) all.data, all.len);
}

static gboolean
file_names_package (const char *folder, const char *name)
{
  /* In a project, outside comments; or in the list of all that a restore has brought in. */
  static const char pattern[] =
      "<!--.*?-->(*SKIP)(*FAIL)|Reference\\s[^<>]*Include\\s*=\\s*[\"'][^\"'<>]*\\bBenchmarkDotNet\\b"
      "|\"BenchmarkDotNet/[0-9]";
  g_autofree char *path = g_build_filename (folder, name, NULL);
  g_autofree char *text = read_text (path);

  return g_regex_match_simple (pattern, text, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_CASELESS, 0);
}

static gboolean
go_up (char **folder)
{
  g_autofree char *inner = *folder;

  *folder = g_path_get_dirname (inner);
  return !g_str_equal (*folder, inner);
}

static gboolean
references_package (const char *project_folder, const char *project_name)
{
  g_autofree char *folder = g_strdup (project_folder);

  if (file_names_package (folder, project_name) || file_names_package (folder, "obj/project.assets.json"))
    return TRUE;
  do
    if (file_names_package (folder, "Directory.Build.props") ||
        file_names_package (folder, "Directory.Build.targets"))
      return TRUE;
  while (go_up (&folder));
  return FALSE;
}

static int
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (*(char *const *) a, *(char *const *) b);
}

static GPtrArray *
list_folder (const char *folder)
{
  GPtrArray *names = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  for (const char *name; dir != NULL && (name = g_dir_read_name (dir)) != NULL;)
    g_ptr_array_add (names, g_strdup (name));
  g_ptr_array_sort (names, compare_names);
  return names;
}

/* Whether the folder has a project. out_project gets the first that has benchmarks, or NULL. */
static gboolean
find_project_among (const char *folder, GPtrArray *names, char **out_project)
{
  gboolean has_project = FALSE;

  for (guint i = 0; i < names->len && *out_project == NULL; i++)
    if (g_str_has_suffix (names->pdata[i], ".csproj"))
      {
        has_project = TRUE;
        if (references_package (folder, names->pdata[i]))
          *out_project = g_build_filename (folder, names->pdata[i], NULL);
      }
  return has_project;
}

char *
dh_benchmarks_find_project (const char *file)
{
  g_autofree char *folder = g_strdup (file);
  char *project = NULL;

  while (go_up (&folder))
    {
      g_autoptr (GPtrArray) names = list_folder (folder);

      if (find_project_among (folder, names, &project))
        break;
    }
  return project;
}

static gboolean
is_source_folder (const char *path, const char *name)
{
  return *name != '.' && !g_str_equal (name, "bin") && !g_str_equal (name, "obj") &&
         !g_str_equal (name, "node_modules") && g_file_test (path, G_FILE_TEST_IS_DIR) &&
         !g_file_test (path, G_FILE_TEST_IS_SYMLINK);
}

/* A file belongs to the nearest project above it. */
static gboolean
scan_folder (GArray *found, const char *folder, const char *project, const DhProgress *progress,
             GError **error)
{
  g_autoptr (GPtrArray) names = list_folder (folder);
  g_autofree char *own_project = NULL;

  if (!dh_progress_step (progress, "Looking for benchmarks", -1, error))
    return FALSE;
  if (find_project_among (folder, names, &own_project))
    project = own_project;

  for (guint i = 0; i < names->len; i++)
    {
      g_autofree char *path = g_build_filename (folder, names->pdata[i], NULL);
      g_autofree char *text = project != NULL && g_str_has_suffix (path, ".cs") ? read_text (path) : NULL;

      if (text != NULL)
        scan_text (found, text, path, project);
      if (is_source_folder (path, names->pdata[i]) && !scan_folder (found, path, project, progress, error))
        return FALSE;
    }
  return TRUE;
}

GArray *
dh_benchmarks_in_folder (const char *root, const DhProgress *progress, GError **error)
{
  g_autoptr (GArray) found = new_list ();
  g_autofree char *inside = g_build_filename (root, "any.cs", NULL);
  g_autofree char *project = dh_benchmarks_find_project (inside);

  return scan_folder (found, root, project, progress, error) ? g_steal_pointer (&found) : NULL;
}
