#include "diaghost/cli/dh-selection.h"

#include <math.h>

gboolean
dh_selection_parse (DhSelection *self, const DhCommand *command, const GOptionEntry *entries, int *argc,
                    char ***argv)
{
  const GOptionEntry own[] = {
    { "metric", 'm', 0, G_OPTION_ARG_STRING, &self->metric, "The metric, such as cpu, wall or allocatedBytes",
      "ID" },
    { "start", 0, 0, G_OPTION_ARG_DOUBLE, &self->start_ms, "Only from this time on, in milliseconds", "MS" },
    { "end", 0, 0, G_OPTION_ARG_DOUBLE, &self->end_ms, "Only before this time", "MS" },
    { "thread", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->threads,
      "Only this thread, by id or name; repeatable", "THREAD" },
    { "focus", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->focus, "Only stacks with this function; repeatable",
      "NAME" },
    { "label", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->labels, "Only samples with this label; repeatable",
      "KEY=VALUE" },
    { "where", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->where,
      "Only a table's rows with this value; repeatable", "COLUMN=VALUE" },
    { "span", 0, 0, G_OPTION_ARG_STRING, &self->span, "Only the work done for this span", "ID" },
    { "just-my-code", 0, 0, G_OPTION_ARG_NONE, &self->just_my_code,
      "Fold code from outside the workspace into its callers" },
    { "since", 0, 0, G_OPTION_ARG_STRING, &self->since,
      "In a folder of slices: from this time, or this long ago", "TIME" },
    { "until", 0, 0, G_OPTION_ARG_STRING, &self->until, "In a folder of slices: up to this time", "TIME" },
    { "tag", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->tags, "In a folder of slices: only those with this tag",
      "KEY=VALUE" },
    { "workspace", 0, 0, G_OPTION_ARG_FILENAME, &self->workspace,
      "Where the sources are (default: the current folder)", "DIR" },
    { "map", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->prefix_maps,
      "Sources built under FROM are under TO; repeatable", "FROM=TO" },
  };
  g_autoptr (GArray) all = g_array_new (TRUE, FALSE, sizeof (GOptionEntry));

  *self = (DhSelection){ .start_ms = NAN, .end_ms = NAN };
  for (; entries->long_name != NULL; entries++)
    g_array_append_vals (all, entries, 1);
  g_array_append_vals (all, own, G_N_ELEMENTS (own));
  if (!dh_cli_parse (command, (GOptionEntry *) all->data, FALSE, argc, argv))
    return FALSE;
  if (self->end_ms < self->start_ms)
    return !dh_cli_fail_usage (command, "--end must not lie before --start");
  for (gsize i = 0; self->prefix_maps != NULL && self->prefix_maps[i] != NULL; i++)
    if (strchr (self->prefix_maps[i], '=') == NULL)
      return !dh_cli_fail_usage (command, "--map takes FROM=TO, not '%s'", self->prefix_maps[i]);
  return TRUE;
}

void
dh_selection_clear (DhSelection *self)
{
  char *texts[] = { self->workspace, self->since, self->until, self->metric, self->span };
  GStrv lists[] = { self->prefix_maps, self->tags, self->threads, self->focus, self->labels, self->where };

  for (gsize i = 0; i < G_N_ELEMENTS (texts); i++)
    g_free (texts[i]);
  for (gsize i = 0; i < G_N_ELEMENTS (lists); i++)
    g_strfreev (lists[i]);
}

DhHost *
dh_selection_new_host (const DhSelection *self)
{
  DhHost *host = dh_host_new ();

  dh_host_set_workspace (host, &(DhWorkspace){ .root = self->workspace != NULL ? self->workspace : ".",
                                               .prefix_maps = (const char *const *) self->prefix_maps,
                                               .trusted = TRUE });
  return host;
}

GVariant *
dh_parse_pairs (GStrv pairs, const char *option, GError **error)
{
  g_auto (GVariantDict) object = G_VARIANT_DICT_INIT (NULL);

  for (gsize i = 0; pairs != NULL && pairs[i] != NULL; i++)
    {
      g_autofree char *prefix = g_strndup (pairs[i], strcspn (pairs[i], "=") + 1);
      GVariantBuilder values = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("av"));

      if (!g_str_has_suffix (prefix, "="))
        {
          dh_fail (error, DH_ERROR_INVALID_PARAMS, "%s takes KEY=VALUE, not '%s'", option, pairs[i]);
          return NULL;
        }
      for (gsize j = 0; pairs[j] != NULL; j++)
        if (g_str_has_prefix (pairs[j], prefix))
          g_variant_builder_add (&values, "v", g_variant_new_string (pairs[j] + strlen (prefix)));
      prefix[strlen (prefix) - 1] = '\0';
      g_variant_dict_insert_value (&object, prefix, g_variant_builder_end (&values));
    }
  return g_variant_dict_end (&object);
}

static gboolean
insert_pairs (GVariantDict *object, const char *key, GStrv pairs, const char *option, GError **error)
{
  GVariant *value = dh_parse_pairs (pairs, option, error);

  if (value != NULL)
    g_variant_dict_insert_value (object, key, value);
  return value != NULL;
}

static void
insert_text (GVariantDict *object, const char *key, const char *text)
{
  if (text != NULL)
    g_variant_dict_insert (object, key, "s", text);
}

JsonObject *
dh_selection_open (const DhSelection *self, DhHost *host, const char *path, GError **error)
{
  g_auto (GVariantDict) params = G_VARIANT_DICT_INIT (NULL);
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);

  if (self->since == NULL && self->until == NULL && self->tags == NULL)
    return dh_cli_open (host, path, error);
  g_variant_dict_insert (&params, "path", "^ay", absolute);
  insert_text (&params, "since", self->since);
  insert_text (&params, "until", self->until);
  return insert_pairs (&params, "tags", self->tags, "--tag", error)
             ? dh_cli_call (host, "session/openRange", g_variant_dict_end (&params), error)
             : NULL;
}

/* Adds the `id_member` of each item that has `wanted` as that id or as its name. */
static gboolean
add_ids (GStrvBuilder *ids, JsonArray *items, const char *id_member, const char *wanted)
{
  gboolean found = FALSE;

  for (guint i = 0; i < json_array_get_length (items); i++)
    {
      JsonObject *item = json_array_get_object_element (items, i);
      const char *id = json_object_get_string_member (item, id_member);

      if (!g_str_equal (id, wanted) && !g_str_equal (json_object_get_string_member (item, "name"), wanted))
        continue;
      g_strv_builder_add (ids, id);
      found = TRUE;
    }
  return found;
}

static GVariant *
fail_unknown (const char *what, const char *name, const char *remedy, GError **error)
{
  dh_fail (error, DH_ERROR_UNKNOWN_ID, "The session has no %s '%s': %s", what, name, remedy);
  return NULL;
}

static void
insert_ids (GVariantDict *filter, const char *key, GStrvBuilder *builder)
{
  g_auto (GStrv) ids = g_strv_builder_end (builder);

  g_variant_dict_insert (filter, key, "^as", ids);
}

GVariant *
dh_selection_make_filter (const DhSelection *self, DhHost *host, JsonObject *summary, GError **error)
{
  g_auto (GVariantDict) filter = G_VARIANT_DICT_INIT (NULL);
  g_autoptr (GStrvBuilder) threads = g_strv_builder_new ();
  g_autoptr (GStrvBuilder) focus = g_strv_builder_new ();

  for (gsize i = 0; self->threads != NULL && self->threads[i] != NULL; i++)
    if (!add_ids (threads, json_object_get_array_member (summary, "threads"), "id", self->threads[i]))
      return fail_unknown ("thread", self->threads[i], "`report --view summary` lists them", error);
  for (gsize i = 0; self->labels != NULL && self->labels[i] != NULL; i++)
    {
      g_autofree char *key = g_strndup (self->labels[i], strcspn (self->labels[i], "="));

      if (!json_object_has_member (json_object_get_object_member (summary, "labels"), key))
        return fail_unknown ("label", key, "`report --view summary` lists them", error);
    }
  for (gsize i = 0; self->focus != NULL && self->focus[i] != NULL; i++)
    {
      GVariant *params = g_variant_new_parsed (
          "{'session': <%s>, 'search': <%s>, 'limit': <100000>, 'filter': <{'metric': <%ms>}>}",
          json_object_get_string_member (summary, "session"), self->focus[i], self->metric);
      g_autoptr (JsonObject) found = dh_cli_call (host, "profile/functions", params, error);

      if (found == NULL)
        return NULL;
      if (!add_ids (focus, json_object_get_array_member (found, "rows"), "function", self->focus[i]))
        return fail_unknown ("function", self->focus[i], "give its whole name", error);
    }
  insert_ids (&filter, "threads", threads);
  insert_ids (&filter, "focus", focus);
  insert_text (&filter, "metric", self->metric);
  insert_text (&filter, "span", self->span);
  g_variant_dict_insert (&filter, "justMyCode", "b", self->just_my_code);
  if (!isnan (self->start_ms))
    g_variant_dict_insert (&filter, "startMs", "d", self->start_ms);
  if (!isnan (self->end_ms))
    g_variant_dict_insert (&filter, "endMs", "d", self->end_ms);
  return insert_pairs (&filter, "labels", self->labels, "--label", error) &&
                 insert_pairs (&filter, "where", self->where, "--where", error)
             ? g_variant_dict_end (&filter)
             : NULL;
}
