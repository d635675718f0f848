#include "diaghost/collect/dh-record-request.h"

#include "base/dh-error.h"
#include "diaghost/collect/dotnet/dh-project.h"

#include <string.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

DhRecordRequest *
dh_record_request_new (void)
{
  DhRecordRequest *self = g_new0 (DhRecordRequest, 1);

  self->tools = DH_TOOL_CPU;
  self->frequency_hz = DH_DEFAULT_FREQUENCY_HZ;
  return self;
}

void
dh_record_request_free (DhRecordRequest *self)
{
  g_clear_pointer (&self->launch, dh_launch_free);
  g_free (self->project);
  g_free (self->folder);
  g_free (self->sessions_dir);
  g_free (self->workspace);
  g_strfreev (self->prefix_maps);
  g_free (self->name);
  g_strfreev (self->tags);
  g_clear_pointer (&self->options, g_variant_unref);
  g_clear_pointer (&self->manifest, g_variant_unref);
  g_free (self);
}

void
dh_record_request_set_workspace (DhRecordRequest *self, DhSourceMap *sources, const char *sessions_dir)
{
  self->sessions_dir = g_strdup (sessions_dir);
  self->workspace = g_strdup (dh_source_map_get_root (sources));
  self->prefix_maps = g_strdupv ((GStrv) dh_source_map_get_prefix_maps (sources));
}

void
dh_record_request_add_tag (DhRecordRequest *self, const char *key, const char *value)
{
  guint length = self->tags != NULL ? g_strv_length (self->tags) : 0;

  self->tags = g_renew (char *, self->tags, length + 3);
  self->tags[length] = g_strdup (key);
  self->tags[length + 1] = g_strdup (value);
  self->tags[length + 2] = NULL;
}

/* Launches */

static gboolean
is_runnable (const char *path)
{
  return g_file_test (path, G_FILE_TEST_IS_REGULAR) && access (path, X_OK) == 0;
}

/* Not made canonical: ".." after a link means what the kernel says it means. */
static char *
make_absolute (const char *path, const char *base)
{
  return g_path_is_absolute (path) ? g_strdup (path) : g_build_filename (base, path, NULL);
}

/* As a shell would, but with the program's own PATH and folder. */
static char *
find_program (const char *name, const DhLaunch *launch)
{
  const char *search_path = g_environ_getenv (launch->envp, "PATH");
  g_auto (GStrv) folders = g_strsplit (search_path != NULL ? search_path : DEFAULT_PATH, ":", -1);

  if (strchr (name, '/') != NULL)
    return make_absolute (name, launch->cwd);

  for (guint i = 0; folders[i] != NULL; i++)
    {
      g_autofree char *folder = make_absolute (folders[i], launch->cwd);
      g_autofree char *path = g_build_filename (folder, name, NULL);

      if (is_runnable (path))
        return g_steal_pointer (&path);
    }
  return NULL;
}

static gboolean
complete_launch (DhLaunch *launch, GError **error)
{
  const char *name = launch->argv[0];

  if (!g_file_test (launch->cwd, G_FILE_TEST_IS_DIR))
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "Cannot start %s in %s, which is not a folder: correct cwd", name, launch->cwd);
  if (launch->program == NULL && (launch->program = find_program (name, launch)) == NULL)
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "Cannot find the program '%s' on PATH: give its path, as ./%s", name, name);
  if (!g_file_test (launch->program, G_FILE_TEST_EXISTS))
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "Cannot find the program %s: build it, or correct the path", name);
  if (!is_runnable (launch->program))
    return dh_fail (error, DH_ERROR_LAUNCH_FAILED,
                    "%s is not an executable file: make it one with chmod +x, or name its interpreter first",
                    name);
  return TRUE;
}

static void
apply_environment (DhLaunch *launch, const char *const *pairs)
{
  for (; pairs != NULL && pairs[0] != NULL; pairs += 2)
    launch->envp = g_environ_setenv (launch->envp, pairs[0], pairs[1], TRUE);
}

static gboolean
check_environment (const char *const *pairs, GError **error)
{
  for (; pairs != NULL && pairs[0] != NULL; pairs += 2)
    if (pairs[0][0] == '\0' || strchr (pairs[0], '=') != NULL)
      return dh_fail (error, DH_ERROR_INVALID_PARAMS,
                      "'%s' cannot name an environment variable: use a name without '='", pairs[0]);
  return TRUE;
}

/* A folder called like a program on PATH does not hide that program. */
static gboolean
is_project (const DhLaunchRequest *wanted, const char *path, const DhLaunch *launch)
{
  g_autofree char *on_path =
      strchr (wanted->program, '/') == NULL ? find_program (wanted->program, launch) : NULL;

  return wanted->is_project || (on_path == NULL && wanted->program[0] != '\0' && dh_project_recognize (path));
}

gboolean
dh_record_request_launch (DhRecordRequest *self, const DhLaunchRequest *wanted, GCancellable *cancellable,
                          GError **error)
{
  g_autofree char *base = self->workspace != NULL ? g_strdup (self->workspace) : g_get_current_dir ();
  g_autofree char *cwd = wanted->cwd != NULL ? make_absolute (wanted->cwd, base) : g_strdup (base);
  g_autofree char *path = g_canonicalize_filename (wanted->program, cwd);
  g_autoptr (GStrvBuilder) argv = g_strv_builder_new ();
  DhLaunch *launch = self->launch = g_new0 (DhLaunch, 1);

  if (!check_environment (wanted->env, error))
    return FALSE;
  launch->envp = g_get_environ ();
  launch->cwd = g_strdup (cwd);
  apply_environment (launch, wanted->env);

  if (!is_project (wanted, path, launch))
    {
      g_strv_builder_add (argv, wanted->program);
      if (wanted->args != NULL)
        g_strv_builder_addv (argv, (const char **) wanted->args);
      launch->argv = g_strv_builder_end (argv);
      return complete_launch (launch, error);
    }

  g_clear_pointer (&launch->cwd, g_free);
  launch->argv = wanted->args != NULL && wanted->args[0] != NULL ? g_strdupv ((GStrv) wanted->args) : NULL;
  if (!dh_project_resolve (path, wanted->launch_profile, launch, cancellable, error))
    return FALSE;

  /* What the user says outright wins over the launch profile. */
  self->project = g_steal_pointer (&path);
  apply_environment (launch, wanted->env);
  if (wanted->cwd != NULL || launch->cwd == NULL)
    {
      g_free (launch->cwd);
      launch->cwd = g_steal_pointer (&cwd);
    }
  return complete_launch (launch, error);
}

/* On the channel */

typedef enum
{
  FIELD_BYTES,
  FIELD_LIST,
  FIELD_VARIANT,
} FieldKind;

typedef struct
{
  const char *key; /* NULL ends a list */
  FieldKind kind;
  glong offset;
} Field;

static const Field request_fields[] = {
  { "project", FIELD_BYTES, G_STRUCT_OFFSET (DhRecordRequest, project) },
  { "folder", FIELD_BYTES, G_STRUCT_OFFSET (DhRecordRequest, folder) },
  { "sessionsDir", FIELD_BYTES, G_STRUCT_OFFSET (DhRecordRequest, sessions_dir) },
  { "workspace", FIELD_BYTES, G_STRUCT_OFFSET (DhRecordRequest, workspace) },
  { "name", FIELD_BYTES, G_STRUCT_OFFSET (DhRecordRequest, name) },
  { "prefixMaps", FIELD_LIST, G_STRUCT_OFFSET (DhRecordRequest, prefix_maps) },
  { "tags", FIELD_LIST, G_STRUCT_OFFSET (DhRecordRequest, tags) },
  { "options", FIELD_VARIANT, G_STRUCT_OFFSET (DhRecordRequest, options) },
  { "manifest", FIELD_VARIANT, G_STRUCT_OFFSET (DhRecordRequest, manifest) },
  { NULL },
};

static const Field launch_fields[] = {
  { "argv", FIELD_LIST, G_STRUCT_OFFSET (DhLaunch, argv) },
  { "program", FIELD_BYTES, G_STRUCT_OFFSET (DhLaunch, program) },
  { "envp", FIELD_LIST, G_STRUCT_OFFSET (DhLaunch, envp) },
  { "cwd", FIELD_BYTES, G_STRUCT_OFFSET (DhLaunch, cwd) },
  { NULL },
};

static void
put_fields (GVariantDict *dict, gconstpointer object, const Field *field)
{
  for (; field->key != NULL; field++)
    {
      gpointer value = G_STRUCT_MEMBER (gpointer, object, field->offset);

      if (value != NULL)
        g_variant_dict_insert_value (dict, field->key,
                                     field->kind == FIELD_BYTES  ? g_variant_new_bytestring (value)
                                     : field->kind == FIELD_LIST ? g_variant_new_bytestring_array (value, -1)
                                                                 : value);
    }
}

static void
get_fields (GVariant *dict, gpointer object, const Field *field)
{
  static const char *const formats[] = {
    [FIELD_BYTES] = "^ay", [FIELD_LIST] = "^aay", [FIELD_VARIANT] = "@a{sv}"
  };

  for (; field->key != NULL; field++)
    g_variant_lookup (dict, field->key, formats[field->kind], G_STRUCT_MEMBER_P (object, field->offset));
}

GVariant *
dh_record_request_to_variant (const DhRecordRequest *self)
{
  GVariantDict dict;

  g_variant_dict_init (&dict, NULL);
  put_fields (&dict, self, request_fields);
  if (self->launch != NULL)
    put_fields (&dict, self->launch, launch_fields);
  g_variant_dict_insert (&dict, "numbers", "(iuuuxbb)", self->pid, self->tools, self->optional_tools,
                         self->frequency_hz, self->duration_ms, self->detached, self->inherits_streams);
  return g_variant_dict_end (&dict);
}

DhRecordRequest *
dh_record_request_new_for_variant (GVariant *variant)
{
  DhRecordRequest *self = dh_record_request_new ();

  get_fields (variant, self, request_fields);
  g_variant_lookup (variant, "numbers", "(iuuuxbb)", &self->pid, &self->tools, &self->optional_tools,
                    &self->frequency_hz, &self->duration_ms, &self->detached, &self->inherits_streams);
  if (g_variant_lookup (variant, "argv", "^aay", NULL))
    get_fields (variant, self->launch = g_new0 (DhLaunch, 1), launch_fields);
  return self;
}

/* In the manifest */

static void
set_text (JsonObject *object, const char *member, const char *text)
{
  g_autofree char *valid_member = g_utf8_make_valid (member, -1);
  g_autofree char *valid_text = g_utf8_make_valid (text, -1);

  json_object_set_string_member (object, valid_member, valid_text);
}

static void
set_texts (JsonObject *object, const char *member, char *const *texts)
{
  JsonArray *array = json_array_new ();

  for (; *texts != NULL; texts++)
    {
      g_autofree char *valid = g_utf8_make_valid (*texts, -1);

      json_array_add_string_element (array, valid);
    }
  json_object_set_array_member (object, member, array);
}

static JsonObject *
add_object (JsonObject *parent, const char *member)
{
  JsonObject *object = json_object_new ();

  json_object_set_object_member (parent, member, object);
  return object;
}

JsonObject *
dh_record_request_to_manifest (const DhRecordRequest *self, const char *name, int pid)
{
  JsonObject *manifest = dh_manifest_new ();
  JsonObject *target = add_object (manifest, "target"), *tags = add_object (manifest, "tags");
  g_auto (GStrv) tools = dh_tools_to_names (self->tools);

  set_text (manifest, "name", name);
  set_texts (manifest, "tools", tools);
  for (char **tag = self->tags; tag != NULL && *tag != NULL; tag += 2)
    set_text (tags, tag[0], tag[1]);

  if (self->project != NULL)
    set_text (add_object (target, "project"), "path", self->project);
  else if (self->launch != NULL)
    {
      JsonObject *launch = add_object (target, "launch");

      set_text (launch, "program", self->launch->program);
      set_texts (launch, "args", self->launch->argv + 1);
      set_text (launch, "cwd", self->launch->cwd);
    }
  else
    json_object_set_int_member (add_object (target, "attach"), "pid", pid);

  for (gsize i = 0; self->manifest != NULL && i < g_variant_n_children (self->manifest); i++)
    {
      g_autoptr (GVariant) value = NULL;
      const char *member;

      g_variant_get_child (self->manifest, i, "{&sv}", &member, &value);
      json_object_set_member (manifest, member, json_gvariant_serialize (value));
    }
  return manifest;
}

char *
dh_format_command_line (const char *const *argv)
{
  g_autoptr (GString) line = g_string_new (NULL);

  for (; *argv != NULL; argv++)
    {
      gboolean is_plain = **argv != '\0' && strpbrk (*argv, " \t\n\"'\\$`&|;<>()*?[]{}#~!") == NULL;
      g_autofree char *word = is_plain ? g_strdup (*argv) : g_shell_quote (*argv);

      g_string_append_printf (line, "%s%s", line->len > 0 ? " " : "", word);
    }
  return g_utf8_make_valid (line->str, -1);
}
