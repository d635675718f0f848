#include "diaghost/cli/dh-record-options.h"

#include "base/dh-quantity.h"
#include "diaghost/cli/dh-terminal.h"

#include <string.h>

void
dh_record_options_clear (DhRecordOptions *self)
{
  g_free (self->name);
  g_strfreev (self->tools);
  g_strfreev (self->tags);
  g_strfreev (self->options);
}

void
dh_print_json_object (FILE *stream, JsonObject *object)
{
  g_autoptr (JsonNode) node = json_node_init_object (json_node_alloc (), object);
  g_autofree char *text = json_to_string (node, FALSE);

  fprintf (stream, "%s\n", text);
}

void
dh_print_saved_summary (FILE *stream, JsonObject *summary, gboolean as_json)
{
  g_autofree char *command = dh_format_command_line (
      (const char *[]){ "diaghost", "report", json_object_get_string_member (summary, "path"), NULL });

  if (as_json)
    {
      dh_print_json_object (stream, summary);
      return;
    }
  dh_cli_print_summary (stream, summary);
  dh_print (stream, DH_STYLE_DIM, "See it with: %s\n", command);
}

static GVariant *
parse_value (const char *text)
{
  g_autofree char *printed = g_strdup_printf ("%" G_GINT64_FORMAT, g_ascii_strtoll (text, NULL, 10));

  if (g_str_equal (text, "true") || g_str_equal (text, "false"))
    return g_variant_new_boolean (*text == 't');
  if (g_str_equal (text, printed))
    return g_variant_new_int64 (g_ascii_strtoll (text, NULL, 10));
  return g_variant_new_string (text);
}

GVariant *
dh_parse_assignments (char *const *words)
{
  GVariantDict dict;

  g_variant_dict_init (&dict, NULL);
  for (; words != NULL && *words != NULL; words++)
    {
      g_autofree char *word = g_utf8_make_valid (*words, -1);
      char *value = strchr (word, '=');

      if (value != NULL)
        *value++ = '\0';
      g_variant_dict_insert_value (&dict, word, parse_value (value != NULL ? value : "true"));
    }
  return g_variant_dict_end (&dict);
}

gboolean
dh_parse_recording_length (const char *option, const char *text, int least_ms, gint64 *out_ms, GError **error)
{
  return dh_parse_duration (text, out_ms, error) &&
         ((*out_ms >= least_ms && *out_ms <= DH_MAX_DURATION_MS) ||
          dh_fail (error, DH_ERROR_INVALID_PARAMS, "Cannot record for %s: give a %s from %dms to 40d", text,
                   option, least_ms));
}

static gboolean
apply_tools (char **lists, DhRecordRequest *request, GError **error)
{
  g_autofree char *joined = g_strjoinv (",", lists);
  g_auto (GStrv) names = g_strsplit (joined, ",", -1);

  for (guint i = 0; names[i] != NULL; i++)
    g_strstrip (names[i]);
  return dh_tools_parse ((const char *const *) names, &request->tools, error);
}

static gboolean
apply_tags (char **tags, DhRecordRequest *request, GError **error)
{
  for (; *tags != NULL; tags++)
    {
      g_auto (GStrv) pair = g_strsplit (*tags, "=", 2);

      if (g_strv_length (pair) != 2 || *pair[0] == '\0')
        return dh_fail (error, DH_ERROR_INVALID_PARAMS, "'%s' is not a tag: write KEY=VALUE", *tags);
      dh_record_request_add_tag (request, pair[0], pair[1]);
    }
  return TRUE;
}

gboolean
dh_record_options_apply (const DhRecordOptions *self, DhHost *host, DhRecordRequest *request, GError **error)
{
  if (self->frequency_hz < 1 || self->frequency_hz > DH_MAX_FREQUENCY_HZ)
    return dh_fail (error, DH_ERROR_INVALID_PARAMS, "Cannot sample at %d Hz: give --frequency from 1 to %d",
                    self->frequency_hz, DH_MAX_FREQUENCY_HZ);

  request->frequency_hz = self->frequency_hz;
  request->name = g_strdup (self->name);
  request->options = g_variant_ref_sink (dh_parse_assignments (self->options));
  dh_record_request_set_workspace (request, dh_host_get_sources (host), dh_host_get_sessions_dir (host));
  return (self->tools == NULL || apply_tools (self->tools, request, error)) &&
         (self->tags == NULL || apply_tags (self->tags, request, error));
}
