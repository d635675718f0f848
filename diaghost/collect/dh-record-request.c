#include "diaghost/collect/dh-record-request.h"

#include <string.h>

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

gboolean
dh_record_request_launch (DhRecordRequest *self, const DhLaunchRequest *wanted, GCancellable *cancellable,
                          GError **error)
{
  self->launch = dh_launch_new (wanted, self->workspace, &self->project, cancellable, error);
  return self->launch != NULL;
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
