#include "diaghost/session/dh-manifest.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/dh-error.h"
#include "base/dh-quantity.h"
#include "protocol/dh-json.h"

#define MAX_MANIFEST_SIZE (16 << 20)

JsonObject *
dh_manifest_new (void)
{
  JsonObject *self = json_object_new ();
  g_autofree char *started_at = dh_format_moment (g_get_real_time ());

  json_object_set_int_member (self, DH_VERSION_MEMBER, DH_FORMAT_VERSION);
  json_object_set_string_member (self, "startedAt", started_at);
  return self;
}

JsonObject *
dh_manifest_read (const char *folder, GError **error)
{
  g_autofree char *path = g_build_filename (folder, DH_MANIFEST_NAME, NULL);
  g_autofree char *text = NULL;
  g_autoptr (JsonNode) root = NULL;
  JsonObject *self;
  GStatBuf status;
  gsize len;

  if (g_stat (folder, &status) != 0 || (g_access (path, R_OK) != 0 && errno == EACCES))
    {
      dh_fail_errno (error, "open %s", folder);
      return NULL;
    }
  if (g_stat (path, &status) == 0 && S_ISREG (status.st_mode) && status.st_size <= MAX_MANIFEST_SIZE)
    {
      if (!g_file_get_contents (path, &text, &len, error))
        return NULL;
      root = dh_json_parse (text, len, NULL);
    }
  self = root != NULL && JSON_NODE_HOLDS_OBJECT (root) ? json_node_get_object (root) : NULL;
  if (self == NULL || dh_manifest_get_number (self, DH_VERSION_MEMBER, 0) < 1)
    {
      dh_fail (error, DH_ERROR_NOT_A_SESSION,
               "%s is not a session folder: it has no " DH_MANIFEST_NAME " written by diaghost", folder);
      return NULL;
    }
  return json_object_ref (self);
}

gboolean
dh_manifest_write (JsonObject *self, const char *folder, GError **error)
{
  g_autofree char *path = g_build_filename (folder, DH_MANIFEST_NAME, NULL);
  g_autoptr (JsonNode) root = json_node_init_object (json_node_alloc (), self);
  g_autoptr (DhJson) json = dh_json_new ();
  g_autoptr (GBytes) text = NULL;

  dh_json_set_pretty (json);
  dh_json_node (json, NULL, root);
  text = dh_json_take (json);
  return g_file_set_contents_full (path, g_bytes_get_data (text, NULL), g_bytes_get_size (text),
                                   G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600,
                                   error);
}

const char *
dh_manifest_get_text (JsonObject *self, const char *member, const char *fallback)
{
  JsonNode *node = json_object_get_member (self, member);

  return node != NULL && json_node_get_value_type (node) == G_TYPE_STRING ? json_node_get_string (node)
                                                                          : fallback;
}

double
dh_manifest_get_number (JsonObject *self, const char *member, double fallback)
{
  JsonNode *node = json_object_get_member (self, member);
  GType type = node != NULL ? json_node_get_value_type (node) : G_TYPE_INVALID;

  return type == G_TYPE_INT64 || type == G_TYPE_DOUBLE ? json_node_get_double (node) : fallback;
}

gboolean
dh_manifest_says_recording (JsonObject *self)
{
  return g_str_equal (dh_manifest_get_text (self, "state", ""), "recording");
}

gboolean
dh_manifest_has_tags (JsonObject *self, const char *const *pairs)
{
  JsonNode *tags = json_object_get_member (self, "tags");

  for (; pairs != NULL && *pairs != NULL; pairs += 2)
    if (tags == NULL || !JSON_NODE_HOLDS_OBJECT (tags) ||
        g_strcmp0 (dh_manifest_get_text (json_node_get_object (tags), pairs[0], NULL), pairs[1]) != 0)
      return FALSE;
  return TRUE;
}

gint64
dh_manifest_get_start_us (JsonObject *self)
{
  return dh_parse_iso_time (dh_manifest_get_text (self, "startedAt", ""));
}
