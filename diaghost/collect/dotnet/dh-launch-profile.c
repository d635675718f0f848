#include "diaghost/collect/dotnet/dh-launch-profile.h"

#include <json-glib/json-glib.h>
#include <string.h>

#include "diaghost/import/dh-input.h"
#include "protocol/dh-json.h"

/* A string or a comment without its end takes the rest, so that nothing is scanned twice. */
#define JSON_STRING "(\"(?:\\\\.|[^\"\\\\]++)*+\"?)"
#define JSON_COMMENT "//[^\n]*|/\\*.*?(?:\\*/|\\z)"
#define JSON_TRAILING_COMMA ",(?=\\s*+[}\\]])"

#define MAX_SETTINGS_SIZE (1 << 20)
/* Variables that name each other could double it at each step. No program can be given a longer one. */
#define MAX_VALUE_SIZE (128 << 10)

#define BLANKS " \t\r\n"

typedef struct
{
  const char *project_folder;
  GStrv *envp;
} Expansion;

GStrv
dh_dotnet_split_arguments (const char *command_line)
{
  g_autoptr (GStrvBuilder) arguments = g_strv_builder_new ();
  const char *at = command_line;

  while (*(at += strspn (at, BLANKS)) != '\0')
    {
      g_autoptr (GString) word = g_string_new (NULL);
      gboolean quoted = FALSE;

      while (*at != '\0' && (quoted || strchr (BLANKS, *at) == NULL))
        {
          gsize n_backslashes = strspn (at, "\\");
          gboolean before_quote = at[n_backslashes] == '"';

          g_string_append_len (word, at, before_quote ? n_backslashes / 2 : MAX (n_backslashes, 1));
          at += before_quote ? n_backslashes + 1 : MAX (n_backslashes, 1);
          if (before_quote && n_backslashes % 2 == 1)
            g_string_append_c (word, '"');
          else if (before_quote && quoted && *at == '"')
            g_string_append_c (word, *at++);
          else if (before_quote)
            quoted = !quoted;
        }

      g_strv_builder_add (arguments, word->str);
    }

  return g_strv_builder_end (arguments);
}

static char *
keep_first_group (const char *pattern, const char *text)
{
  g_autoptr (GRegex) regex = g_regex_new (pattern, G_REGEX_DOTALL, 0, NULL);
  char *result = g_regex_replace (regex, text, -1, 0, "\\1", 0, NULL);

  return result != NULL ? result : g_strdup (text);
}

/* The file may have a byte order mark, comments and trailing commas. */
static JsonNode *
parse_settings (const char *path, GError **error)
{
  g_autofree char *text = NULL, *uncommented = NULL, *json = NULL;
  g_autoptr (GError) local_error = NULL;
  g_autoptr (JsonNode) root = NULL;
  g_autoptr (DhInput) input = dh_input_open (path, NULL, error);
  DhReader contents;

  if (input != NULL && dh_input_get_size (input) > MAX_SETTINGS_SIZE)
    {
      dh_fail (error, DH_ERROR_TOO_LARGE, "%s is larger than the limit of 1 MiB; remove what is not needed",
               path);
      return NULL;
    }
  if (input == NULL || !dh_input_read (input, dh_input_get_size (input), &contents, error))
    return NULL;

  text = g_utf8_make_valid (contents.len > 0 ? (const char *) contents.data : "", contents.len);
  uncommented = keep_first_group (JSON_STRING "|" JSON_COMMENT, text);
  json = keep_first_group (JSON_STRING "|" JSON_TRAILING_COMMA, uncommented);
  root = dh_json_parse (json, strlen (json), &local_error);
  if (root != NULL && JSON_NODE_HOLDS_OBJECT (root))
    return g_steal_pointer (&root);

  g_set_error (error, DH_ERROR, DH_ERROR_BAD_FILE, "%s is not a JSON object (%s); correct it", path,
               local_error != NULL ? local_error->message : "it holds something else");
  return NULL;
}

static char *
find_settings (const char *project_path)
{
  g_autofree char *folder = g_path_get_dirname (project_path);
  g_autofree char *stem = g_strndup (project_path, strrchr (project_path, '.') - project_path);
  g_autofree char *csharp = g_build_filename (folder, "Properties", "launchSettings.json", NULL);
  g_autofree char *basic = g_build_filename (folder, "My Project", "launchSettings.json", NULL);
  g_autofree char *beside = g_strconcat (stem, ".run.json", NULL);
  const char *candidates[] = { csharp, basic, beside };

  for (guint i = 0; i < G_N_ELEMENTS (candidates); i++)
    if (g_file_test (candidates[i], G_FILE_TEST_IS_REGULAR))
      return g_strdup (candidates[i]);

  return NULL;
}

static JsonObject *
get_object (JsonObject *object, const char *name)
{
  JsonNode *node = object != NULL ? json_object_get_member (object, name) : NULL;

  return node != NULL && JSON_NODE_HOLDS_OBJECT (node) ? json_node_get_object (node) : NULL;
}

static gboolean
is_string (JsonNode *node)
{
  return node != NULL && json_node_get_value_type (node) == G_TYPE_STRING;
}

static gboolean
expand_reference (const GMatchInfo *match, GString *result, gpointer user_data)
{
  const Expansion *expansion = user_data;
  g_autofree char *whole = g_match_info_fetch (match, 0);
  g_autofree char *variable = g_match_info_fetch (match, 1);
  const char *value = *whole == '%' ? g_environ_getenv (*expansion->envp, variable) : NULL;

  if (value != NULL && strlen (value) > MAX_VALUE_SIZE)
    value = NULL;
  if (*whole == '$')
    g_string_append_printf (result, "%s/", expansion->project_folder);
  else
    g_string_append (result, value != NULL ? value : whole);
  return result->len > MAX_VALUE_SIZE;
}

/* A member as text, with %VARIABLE% and $(ProjectDir) filled in. */
static char *
dup_text (JsonObject *object, const char *name, const Expansion *expansion)
{
  JsonNode *node = object != NULL ? json_object_get_member (object, name) : NULL;
  g_autoptr (GRegex) reference = g_regex_new ("%(\\w+)%|\\$\\(ProjectDir\\)", 0, 0, NULL);

  if (node == NULL || !JSON_NODE_HOLDS_VALUE (node))
    return NULL;
  if (!is_string (node))
    return json_to_string (node, FALSE);

  return g_regex_replace_eval (reference, json_node_get_string (node), -1, 0, 0, expand_reference,
                               (gpointer) expansion, NULL);
}

static gboolean
has_command (JsonObject *profile, const char *command)
{
  JsonNode *name = profile != NULL ? json_object_get_member (profile, "commandName") : NULL;

  return is_string (name) && g_ascii_strcasecmp (json_node_get_string (name), command) == 0;
}

static void
add_variables (JsonObject *profile, const char *name, const Expansion *expansion)
{
  JsonObject *variables = get_object (profile, "environmentVariables");
  g_autoptr (GList) names = variables != NULL ? json_object_get_members (variables) : NULL;
  g_autofree char *urls = dup_text (profile, "applicationUrl", expansion);
  GStrv *envp = expansion->envp;

  *envp = g_environ_setenv (*envp, "DOTNET_LAUNCH_PROFILE", name, TRUE);
  if (urls != NULL && *urls != '\0')
    *envp = g_environ_setenv (*envp, "ASPNETCORE_URLS", urls, TRUE);

  for (GList *link = names; link != NULL; link = link->next)
    {
      g_autofree char *value = dup_text (variables, link->data, expansion);

      if (value != NULL && strchr (link->data, '=') == NULL)
        *envp = g_environ_setenv (*envp, link->data, value, TRUE);
    }
}

static DhLaunchProfile *
read_profile (JsonObject *profile, const char *name, const Expansion *expansion)
{
  DhLaunchProfile *self = g_new0 (DhLaunchProfile, 1);
  g_autofree char *arguments = dup_text (profile, "commandLineArgs", expansion);
  g_autofree char *cwd = dup_text (profile, "workingDirectory", expansion);

  if (has_command (profile, "Executable"))
    self->executable = dup_text (profile, "executablePath", expansion);
  if (arguments != NULL)
    self->arguments = dh_dotnet_split_arguments (arguments);
  if (cwd != NULL)
    self->cwd = g_canonicalize_filename (g_strdelimit (cwd, "\\", '/'), expansion->project_folder);

  add_variables (profile, name, expansion);
  return self;
}

DhLaunchProfile *
dh_launch_profile_load (const char *project_path, const char *name, GStrv *envp, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (project_path);
  g_autofree char *path = find_settings (project_path);
  g_autoptr (JsonNode) root = path != NULL ? parse_settings (path, error) : NULL;
  JsonObject *profiles = root != NULL ? get_object (json_node_get_object (root), "profiles") : NULL;
  g_autoptr (GList) names = profiles != NULL ? json_object_get_members (profiles) : NULL;
  g_autoptr (GString) choices = g_string_new (NULL);
  Expansion expansion = { folder, envp };

  if (path != NULL && root == NULL)
    return NULL;

  for (GList *link = names; link != NULL; link = link->next)
    {
      JsonObject *profile = get_object (profiles, link->data);
      gboolean starts_project = has_command (profile, "Project");

      if (!starts_project && !has_command (profile, "Executable"))
        continue;
      if (name != NULL ? g_ascii_strcasecmp (name, link->data) == 0 : starts_project)
        return read_profile (profile, link->data, &expansion);
      g_string_append_printf (choices, "%s\"%s\"", choices->len > 0 ? ", " : "choose one of ",
                              (char *) link->data);
    }

  if (name == NULL)
    return g_new0 (DhLaunchProfile, 1);

  g_set_error (error, DH_ERROR, DH_ERROR_NOT_FOUND, "%s has no launch profile \"%s\" that can run; %s",
               project_path, name,
               choices->len > 0 ? choices->str : "add it to Properties/launchSettings.json");
  return NULL;
}

void
dh_launch_profile_free (DhLaunchProfile *self)
{
  g_free (self->executable);
  g_strfreev (self->arguments);
  g_free (self->cwd);
  g_free (self);
}
