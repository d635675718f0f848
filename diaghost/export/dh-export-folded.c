#include "diaghost/export/dh-export.h"

static char *
dup_label (const DhProfile *profile, guint32 function)
{
  GString *label = g_string_new (NULL);

  dh_append_printable (label, dh_profile_function_name (profile, function));
  return g_strdelimit (g_string_free (label, FALSE), ";", ':');
}

/* An empty first frame keeps a name such as "#private" from reading as a comment, and a file without calls
 * from reading as prose. */
static gboolean
needs_empty_root (const char *root, gboolean is_flat)
{
  return root[0] == '#' || root[0] == '/' || (is_flat && strpbrk (root, " :") != NULL);
}

static gboolean
has_calls (const DhTrie *tree)
{
  for (gsize i = 1; i < tree->nodes.items.len; i++)
    if (((const DhNode *) tree->nodes.items.data)[i].parent != 0)
      return TRUE;
  return FALSE;
}

gboolean
dh_export_folded (const DhExport *job, DhOutput *output, GError **error)
{
  g_auto (DhExportStacks) stacks = { 0 };
  g_auto (DhExportPath) path = { 0 };
  g_autoptr (GPtrArray) labels = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GString) line = g_string_new (NULL);
  gboolean is_flat;

  if (!dh_export_stacks_init (&stacks, job, 0, error))
    return FALSE;
  is_flat = !has_calls (&stacks.tree);
  for (guint32 place = 0; place < stacks.places.items.len; place++)
    g_ptr_array_add (labels, dup_label (job->profile, dh_export_stacks_get_place (&stacks, place)->function));

  for (gsize i = 0; i < stacks.samples.len && dh_output_is_ok (output); i++)
    {
      const DhSample *sample = (DhSample *) stacks.samples.data + i;
      const char *root;

      dh_export_path_move (&path, &stacks, sample->stack);
      root = labels->pdata[path.steps[0].place];
      g_string_assign (line, needs_empty_root (root, is_flat) ? ";" : "");
      for (guint p = 0; p < path.len; p++)
        {
          g_string_append (line, labels->pdata[path.steps[p].place]);
          g_string_append_c (line, p + 1 < path.len ? ';' : ' ');
        }
      dh_append_number (line, sample->weight);
      dh_output_puts (output, g_string_append_c (line, '\n')->str);
    }
  return TRUE;
}
