#include "diaghost/model/dh-overview.h"

#include <string.h>

static int
compare_keys (gconstpointer a, gconstpointer b, gpointer unused)
{
  return strcmp (a, b);
}

static int
compare_diagnostics (gconstpointer a, gconstpointer b, gpointer unused)
{
  const DhDiagnostic *left = a, *right = b;
  int order = strcmp (left->code, right->code);

  return order != 0 ? order : strcmp (left->subject, right->subject);
}

static void
diagnostic_free (gpointer data)
{
  DhDiagnostic *self = data;

  g_free (self->code);
  g_free (self->subject);
  g_free (self->text);
  g_free (self);
}

DhOverview *
dh_overview_new (void)
{
  DhOverview *self = g_new0 (DhOverview, 1);

  self->format = g_strdup ("diaghost");
  self->default_metric = g_strdup ("");
  self->info = g_tree_new_full (compare_keys, NULL, g_free, g_free);
  self->diagnostics = g_tree_new_full (compare_diagnostics, NULL, diagnostic_free, NULL);
  return self;
}

void
dh_overview_free (DhOverview *self)
{
  g_free (self->format);
  g_free (self->default_metric);
  g_tree_unref (self->info);
  g_tree_unref (self->diagnostics);
  g_free (self);
}

void
dh_overview_set_info (DhOverview *self, const char *key, const char *value)
{
  if (value != NULL)
    g_tree_replace (self->info, g_utf8_make_valid (key, -1), g_utf8_make_valid (value, -1));
}

void
dh_overview_diagnose (DhOverview *self, const char *code, const char *subject, const char *text,
                      guint64 count)
{
  g_autofree char *clean_subject = g_utf8_make_valid (subject != NULL ? subject : "", -1);
  g_autofree char *clean_code = g_utf8_make_valid (code, -1);
  DhDiagnostic key = { .code = clean_code, .subject = clean_subject };
  DhDiagnostic *diagnostic = g_tree_lookup (self->diagnostics, &key);

  if (text == NULL)
    {
      g_tree_remove (self->diagnostics, &key);
      return;
    }
  if (diagnostic == NULL)
    {
      diagnostic = g_new0 (DhDiagnostic, 1);
      diagnostic->code = g_steal_pointer (&clean_code);
      diagnostic->subject = g_steal_pointer (&clean_subject);
      g_tree_insert (self->diagnostics, diagnostic, diagnostic);
    }
  if (g_strcmp0 (diagnostic->text, text) != 0)
    {
      g_free (diagnostic->text);
      diagnostic->text = g_utf8_make_valid (text, -1);
    }
  diagnostic->count += count;
}

char *
dh_diagnostic_dup_message (const DhDiagnostic *self)
{
  return self->count > 0 ? g_strdup_printf ("%" G_GUINT64_FORMAT " %s", self->count, self->text)
                         : g_strdup (self->text);
}

GVariant *
dh_overview_to_variant (const DhOverview *self)
{
  GVariantBuilder info = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a{ss}"));
  GVariantBuilder diagnostics = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a(ssst)"));

  for (GTreeNode *node = g_tree_node_first (self->info); node != NULL; node = g_tree_node_next (node))
    g_variant_builder_add (&info, "{ss}", g_tree_node_key (node), g_tree_node_value (node));
  for (GTreeNode *node = g_tree_node_first (self->diagnostics); node != NULL; node = g_tree_node_next (node))
    {
      const DhDiagnostic *item = g_tree_node_key (node);

      g_variant_builder_add (&diagnostics, "(ssst)", item->code, item->subject, item->text, item->count);
    }
  return g_variant_new (DH_OVERVIEW_TYPE, self->format, self->default_metric, self->duration_ns,
                        self->sample_count, self->event_count, &info, &diagnostics);
}

DhOverview *
dh_overview_new_for_variant (GVariant *variant)
{
  DhOverview *self = dh_overview_new ();
  g_autoptr (GVariantIter) info = NULL;
  g_autoptr (GVariantIter) diagnostics = NULL;
  const char *key, *subject, *text;
  guint64 count;

  g_free (self->format);
  g_free (self->default_metric);
  g_variant_get (variant, DH_OVERVIEW_TYPE, &self->format, &self->default_metric, &self->duration_ns,
                 &self->sample_count, &self->event_count, &info, &diagnostics);
  self->duration_ns = CLAMP (self->duration_ns, 0, G_MAXINT64 / 2 + 1);
  while (g_variant_iter_next (info, "{&s&s}", &key, &text))
    dh_overview_set_info (self, key, text);
  while (g_variant_iter_next (diagnostics, "(&s&s&st)", &key, &subject, &text, &count))
    dh_overview_diagnose (self, key, subject, text, count);
  return self;
}
