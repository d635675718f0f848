/* V8's .cpuprofile, as Node, Deno, Bun and Chromium's developer tools write it. Its older form, and a
 * .heapprofile, nest their nodes under "head"; those are turned into the list that the present form has. */

#include <math.h>

#include "diaghost/import/dh-v8-profile.h"

typedef struct
{
  double id, line, column, hit_count, self_size;
  guint32 name, url;
  gsize first_child; /* in `finished` */
} Nested;

typedef struct
{
  DhV8Profile profile; /* first, so that its own rules apply to this struct */
  Nested node;
  DhArray ancestors; /* Nested */
  DhArray finished;  /* double: the ids of the nodes whose parents are still being read */
  DhArray timestamps;
} File;

static void
begin_nested (gpointer data)
{
  File *self = data;

  DH_PUSH (self->ancestors, Nested) = self->node;
  self->node = (Nested){ .self_size = NAN, .column = NAN, .first_child = self->finished.len };
}

static void
end_nested (gpointer data)
{
  File *self = data;
  DhV8Profile *profile = &self->profile;
  const Nested *node = &self->node;
  double id = node->id > 0 ? node->id : (double) profile->nodes.len + 1;

  profile->is_heap |= !isnan (node->self_size);
  profile->nodes.item_size = sizeof (DhV8Node);
  profile->children.item_size = sizeof (double);
  DH_PUSH (profile->nodes, DhV8Node) = (DhV8Node){
    .id = dh_to_u32 (id + 1),
    .name = node->name,
    .url = node->url,
    /* Only in a heap profile do lines count from 0. */
    .line = dh_to_u32 (node->line + profile->is_heap),
    .column = dh_to_u32 (node->column + profile->is_heap),
    .own_weight = profile->is_heap ? node->self_size : node->hit_count,
    .n_children = self->finished.len - node->first_child,
  };
  while (self->finished.len > node->first_child)
    DH_PUSH (profile->children, double) = DH_ITEM (self->finished, double, --self->finished.len);
  DH_PUSH (self->finished, double) = id;
  self->node = DH_ITEM (self->ancestors, Nested, --self->ancestors.len);
}

static const DhJsonRule nested_rules[] = {
  DH_JSON_FIELD ("functionName", TEXT, File, node.name),
  DH_JSON_FIELD ("url", TEXT, File, node.url),
  DH_JSON_FIELD ("lineNumber", NUMBER, File, node.line),
  DH_JSON_FIELD ("columnNumber", NUMBER, File, node.column),
  DH_JSON_FIELD ("id", NUMBER, File, node.id),
  DH_JSON_FIELD ("hitCount", NUMBER, File, node.hit_count),
  DH_JSON_FIELD ("selfSize", NUMBER, File, node.self_size),
  DH_JSON_MEMBERS ("callFrame", nested_rules),
  DH_JSON_ITEMS ("children", DH_JSON_OBJECT, 0, nested_rules, end_nested, begin_nested),
  { 0 },
};

static const DhJsonRule tree_rules[] = {
  { "head", DH_JSON_OBJECT, 0, nested_rules, end_nested, begin_nested },
  DH_JSON_FIELD ("samples", NUMBERS, File, profile.samples),
  DH_JSON_FIELD ("timestamps", NUMBERS, File, timestamps),
  { 0 },
};

static const DhJsonRule list_root[] = { DH_JSON_MEMBERS ("", dh_v8_profile_rules), { 0 } };
static const DhJsonRule tree_root[] = { DH_JSON_MEMBERS ("", tree_rules), { 0 } };

static gboolean
is_tree (const guint8 *head, gsize len)
{
  return dh_json_head_has (
      head, len,
      (const char *const[]){ "/head/functionName", "/head/callFrame", "/head/children/[]/children", NULL });
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  return dh_json_head_has (head, len, (const char *const[]){ "/nodes/[]/callFrame", "/timeDeltas", NULL }) ||
         is_tree (head, len);
}

static void
convert_timestamps (File *self)
{
  DhV8Profile *profile = &self->profile;
  const double *times = self->timestamps.data;

  /* A heap profile's samples only repeat what its nodes say. */
  if (profile->is_heap)
    profile->samples.len = 0;
  if (self->timestamps.len == 0)
    return;
  profile->start_us = times[0];
  profile->deltas.item_size = sizeof (double);
  for (gsize i = 0; i < self->timestamps.len; i++)
    DH_PUSH (profile->deltas, double) = i > 0 ? times[i] - times[i - 1] : 0;
}

static void
read_file (DhV8Profile *out_profile, DhJsonWalk *walk, DhInput *input, GError **error)
{
  File self = { .ancestors = DH_ARRAY_OF (Nested), .finished = DH_ARRAY_OF (double) };
  DhReader head;

  if (!dh_input_read (input, MIN (dh_input_get_size (input), DH_SNIFF_SIZE), &head, error))
    return;
  dh_input_seek (input, 0);
  dh_json_walk_run (walk, input, is_tree (head.data, head.len) ? tree_root : list_root, &self, error);
  while (self.ancestors.len > 0) /* the file was cut */
    end_nested (&self);
  convert_timestamps (&self);
  *out_profile = self.profile;
  dh_array_clear (&self.ancestors);
  dh_array_clear (&self.finished);
  dh_array_clear (&self.timestamps);
}

static void
free_profile (gpointer profile)
{
  dh_v8_profile_clear (profile);
  g_free (profile);
}

gboolean
dh_cpuprofile_load (DhImport *import, const DhHandover *handover, GError **error)
{
  DhV8Profile profile = { 0 };
  DhJsonWalk walk;
  GError *cause = NULL;
  gboolean ok;

  dh_json_walk_init (&walk);
  read_file (&profile, &walk, import->input, &cause);
  ok = dh_forgive_cut (import->builder, profile.nodes.len > 0, cause, error);
  if (ok)
    {
      gint64 origin_ns = handover != NULL ? handover->origin_ns : dh_to_ns (profile.start_us * 1e3);
      guint32 thread =
          handover != NULL ? dh_builder_thread (import->builder, handover->pid, handover->tid) : 0;

      dh_v8_profile_add (&profile, &walk, import->builder, thread, origin_ns, handover);
      dh_builder_extend_duration (import->builder, dh_to_ns (profile.end_us * 1e3) - origin_ns);
    }
  dh_free_later (import, g_memdup2 (&profile, sizeof profile), free_profile);
  dh_json_walk_clear (&walk);
  return ok;
}

static gboolean
load (DhImport *import, GError **error)
{
  return dh_cpuprofile_load (import, NULL, error);
}

const DhFormat dh_format_cpuprofile = {
  .name = "cpuprofile", .title = "V8 .cpuprofile and .heapprofile", .sniff = sniff, .load = load
};
