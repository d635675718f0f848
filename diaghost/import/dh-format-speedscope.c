/* speedscope's own format: profiles, sampled or evented, over one list of frames. */

#include <math.h>

#include "diaghost/import/dh-importing.h"
#include "diaghost/import/dh-json-walk.h"

#define NO_FRAME G_MAXUINT32

typedef struct
{
  guint32 name, file;
  double line, column;
} Frame;

typedef struct
{
  guint32 name, unit, type;
  double start, end;
  DhArray paths;   /* guint32 in `tree`, one for each sample or event */
  DhArray weights; /* double: of a sample; for an event, its time */
} Profile;

typedef struct
{
  DhJsonWalk walk;
  DhBuilder *builder;
  const DhHandover *handover;
  DhTrie tree; /* of frame numbers, since the frames may come last */
  DhArray frames, profiles;
  guint32 exporter, metric, metric_unit;
  guint64 n_bad;

  /* What is being read. */
  Frame frame;
  Profile profile;
  DhArray sample;
  guint32 event_type, open_path;
  double event_frame, event_at;
} Speedscope;

static const char *
text (const Speedscope *self, guint32 id)
{
  return dh_json_walk_text (&self->walk, id);
}

static void
add_path (Speedscope *self, guint32 path)
{
  self->profile.paths.item_size = sizeof (guint32);
  DH_PUSH (self->profile.paths, guint32) = path;
}

static void
end_sample (gpointer data)
{
  Speedscope *self = data;
  guint32 path = 0;

  for (gsize i = 0; i < self->sample.len; i++)
    path = dh_trie_child (&self->tree, path, dh_to_u32 (DH_ITEM (self->sample, double, i) + 1));
  add_path (self, path);
  self->sample.len = 0;
}

static void
end_event (gpointer data)
{
  Speedscope *self = data;
  guint32 key = dh_to_u32 (self->event_frame + 1);
  const DhNode *open = &DH_ITEM (self->tree.nodes.items, DhNode, self->open_path);

  if (text (self, self->event_type)[0] == 'O')
    self->open_path = dh_trie_child (&self->tree, self->open_path, key);
  else
    {
      self->n_bad += open->key != key;
      self->open_path = open->parent;
    }
  add_path (self, self->open_path);
  self->profile.weights.item_size = sizeof (double);
  DH_PUSH (self->profile.weights, double) = self->event_at;
}

static void
end_profile (gpointer data)
{
  Speedscope *self = data;

  DH_PUSH (self->profiles, Profile) = self->profile;
  self->profile = (Profile){ 0 };
  self->open_path = 0;
}

static void
end_frame (gpointer data)
{
  Speedscope *self = data;

  DH_PUSH (self->frames, Frame) = self->frame;
  self->frame = (Frame){ .column = NAN };
}

static const DhJsonRule frame_rules[] = {
  DH_JSON_FIELD ("name", TEXT, Speedscope, frame.name),
  DH_JSON_FIELD ("file", TEXT, Speedscope, frame.file),
  DH_JSON_FIELD ("line", NUMBER, Speedscope, frame.line),
  DH_JSON_FIELD ("col", NUMBER, Speedscope, frame.column),
  { 0 },
};

static const DhJsonRule event_rules[] = {
  DH_JSON_FIELD ("type", TEXT, Speedscope, event_type),
  DH_JSON_FIELD ("frame", NUMBER, Speedscope, event_frame),
  DH_JSON_FIELD ("at", NUMBER, Speedscope, event_at),
  { 0 },
};

static const DhJsonRule profile_rules[] = {
  DH_JSON_FIELD ("type", TEXT, Speedscope, profile.type),
  DH_JSON_FIELD ("name", TEXT, Speedscope, profile.name),
  DH_JSON_FIELD ("unit", TEXT, Speedscope, profile.unit),
  DH_JSON_FIELD ("startValue", NUMBER, Speedscope, profile.start),
  DH_JSON_FIELD ("endValue", NUMBER, Speedscope, profile.end),
  DH_JSON_FIELD ("weights", NUMBERS, Speedscope, profile.weights),
  DH_JSON_ITEMS ("samples", DH_JSON_NUMBERS, G_STRUCT_OFFSET (Speedscope, sample), NULL, end_sample),
  DH_JSON_EACH ("events", event_rules, end_event),
  { 0 },
};

static const DhJsonRule shared_rules[] = { DH_JSON_EACH ("frames", frame_rules, end_frame), { 0 } };

static const DhJsonRule file_rules[] = {
  DH_JSON_MEMBERS ("shared", shared_rules),
  DH_JSON_EACH ("profiles", profile_rules, end_profile),
  DH_JSON_FIELD ("exporter", TEXT, Speedscope, exporter),
  DH_JSON_FIELD ("diaghostMetric", TEXT, Speedscope, metric),
  DH_JSON_FIELD ("diaghostUnit", TEXT, Speedscope, metric_unit),
  { 0 },
};

static const DhJsonRule root_rules[] = { DH_JSON_MEMBERS ("", file_rules), { 0 } };

static gboolean
is_from_py_spy (const Speedscope *self)
{
  return g_str_has_prefix (text (self, self->exporter), "py-spy");
}

/* With a column, the place is where the function is declared. Without one it is the line being run. */
static guint32
add_frame (Speedscope *self, const Frame *frame)
{
  DhFunctionInfo info = { .name = text (self, frame->name) };

  /* py-spy puts the command line above every stack of a process. */
  if (frame->file == 0 && is_from_py_spy (self) && g_str_has_prefix (info.name, "process "))
    return NO_FRAME;
  if (frame->file == 0)
    return dh_frame_for_label (self->builder, info.name);
  info.file = dh_file_for_url (self->builder, text (self, frame->file));
  info.kind = DH_CODE_SCRIPT;
  info.line = isnan (frame->column) ? 0 : dh_to_u32 (frame->line);
  info.column = dh_to_u32 (frame->column);
  return dh_builder_source_frame (self->builder, dh_builder_function (self->builder, &info), info.file,
                                  dh_to_u32 (frame->line));
}

/* The builder's stack for each path. */
static guint32 *
add_stacks (Speedscope *self)
{
  const DhArray *nodes = &self->tree.nodes.items;
  g_autofree guint32 *frames = g_new0 (guint32, self->frames.len + 1);
  guint32 *stacks = g_new0 (guint32, nodes->len);

  for (gsize i = 0; i < self->frames.len; i++)
    frames[i + 1] = add_frame (self, &DH_ITEM (self->frames, Frame, i));
  for (gsize i = 1; i < nodes->len; i++)
    {
      DhNode node = DH_ITEM (*nodes, DhNode, i);
      guint32 frame = node.key <= self->frames.len ? frames[node.key] : 0;

      self->n_bad += frame == 0;
      stacks[i] = frame == NO_FRAME ? stacks[node.parent]
                                    : dh_builder_stack (self->builder, stacks[node.parent], frame);
    }
  return stacks;
}

/* py-spy names a profile 'Process 7 Thread 8 "main"', or 'Thread 8 "main"'. */
static guint32
add_thread (Speedscope *self, const Profile *profile, guint number)
{
  const char *name = text (self, profile->name);
  const char *tid = strstr (name, "Thread "), *quote = strchr (name, '"');
  gboolean has_ids = is_from_py_spy (self) && tid != NULL && quote != NULL;
  g_autofree char *own_name = has_ids ? g_strndup (quote + 1, strcspn (quote + 1, "\"")) : g_strdup (name);
  guint32 pid = self->handover != NULL ? self->handover->pid : 0;
  guint32 thread;

  if (has_ids && g_str_has_prefix (name, "Process "))
    pid = g_ascii_strtoull (name + strlen ("Process "), NULL, 10);
  thread = dh_builder_thread (self->builder, pid,
                              has_ids ? g_ascii_strtoull (tid + strlen ("Thread "), NULL, 0) : number);
  dh_builder_name_thread (self->builder, thread, own_name[0] != '\0' ? own_name : NULL, NULL);
  return thread;
}

static DhMetricSink
choose_metric (Speedscope *self, const char *unit)
{
  if (self->metric != 0 && self->metric_unit != 0)
    return (DhMetricSink){ self->builder, text (self, self->metric), text (self, self->metric_unit),
                           self->handover };
  return (DhMetricSink){ self->builder, dh_name_bare_metric (unit), unit, self->handover };
}

/* The format has no other units. */
static const char *
get_unit (const Speedscope *self, const Profile *profile, double *out_factor)
{
  const char *unit = dh_convert_unit (text (self, profile->unit), out_factor);

  return g_str_equal (unit, "nanoseconds") || g_str_equal (unit, "bytes") ? unit : "count";
}

/* Some writers leave endValue out, or give the number of samples there. */
static double
find_end (const Profile *profile, gboolean is_evented)
{
  double at = profile->start, end = profile->end;

  for (gsize i = 0; i < profile->weights.len; i++)
    {
      double value = DH_ITEM (profile->weights, double, i);

      at = is_evented ? value : at + (isnan (value) ? 0 : value);
      end = fmax (at, end);
    }
  return end;
}

static void
add_profile (Speedscope *self, const Profile *profile, guint32 thread, const guint32 *stacks,
             double origin_ns)
{
  double factor;
  const char *unit = get_unit (self, profile, &factor);
  DhMetricSink sink = choose_metric (self, unit);
  gboolean is_evented = g_str_equal (text (self, profile->type), "evented");
  gboolean is_timed = g_str_equal (unit, "nanoseconds");
  gsize n = MIN (profile->paths.len, profile->weights.len);
  const double *values = profile->weights.data;
  gint64 whole_ns = MAX (dh_to_ns (find_end (profile, is_evented) * factor - origin_ns), 0);
  double at = profile->start;

  for (gsize i = 0; i < n; i++)
    {
      DhSample sample = { .thread = thread, .stack = stacks[DH_ITEM (profile->paths, guint32, i)] };
      double length = !is_evented ? values[i] : (i + 1 < n ? values[i + 1] : profile->end) - values[i];

      at = is_evented ? values[i] : at;
      sample.time_ns = is_timed ? dh_to_ns (at * factor - origin_ns) : 0;
      sample.weight = length * factor;
      at += isnan (length) ? 0 : length;
      if (sample.stack == 0 || (is_evented && !(length > 0)))
        continue;
      if (is_timed && self->handover == NULL)
        dh_metric_sink_spread (&sink, &sample, dh_to_ns (at * factor - origin_ns), whole_ns);
      else
        dh_metric_sink_add (&sink, &sample);
    }
  self->n_bad += MAX (profile->paths.len, profile->weights.len) - n;
  (is_evented ? dh_builder_count_events : dh_builder_count_samples) (self->builder, n);
  if (is_timed && self->handover == NULL)
    dh_builder_extend_duration (self->builder, whole_ns);
}

static void
add_profiles (Speedscope *self)
{
  g_autofree guint32 *stacks = add_stacks (self);
  double origin_ns = INFINITY, factor;

  for (gsize i = 0; i < self->profiles.len; i++)
    {
      const Profile *profile = &DH_ITEM (self->profiles, Profile, i);

      if (g_str_equal (get_unit (self, profile, &factor), "nanoseconds"))
        origin_ns = fmin (origin_ns, profile->start * factor);
    }
  for (gsize i = 0; i < self->profiles.len; i++)
    {
      const Profile *profile = &DH_ITEM (self->profiles, Profile, i);

      add_profile (self, profile, add_thread (self, profile, i + 1), stacks, origin_ns);
    }
  dh_builder_count_loss (self->builder, "badRecords", self->n_bad,
                         "records name no frame, lack a weight or close a frame that is not open");
}

gboolean
dh_speedscope_load (DhImport *import, const DhHandover *handover, GError **error)
{
  Speedscope self = { .builder = import->builder,
                      .handover = handover,
                      .frames = DH_ARRAY_OF (Frame),
                      .profiles = DH_ARRAY_OF (Profile),
                      .frame.column = NAN };
  GError *cause = NULL;
  gboolean ok;

  dh_json_walk_init (&self.walk);
  dh_trie_init (&self.tree);
  dh_json_walk_run (&self.walk, import->input, root_rules, &self, &cause);
  if (self.profile.paths.len > 0 || self.profile.weights.len > 0)
    end_profile (&self);
  ok = dh_forgive_cut (self.builder, self.frames.len > 0 && self.profiles.len > 0, cause, error);
  if (ok)
    add_profiles (&self);

  for (gsize i = 0; i < self.profiles.len; i++)
    {
      dh_array_clear (&DH_ITEM (self.profiles, Profile, i).paths);
      dh_array_clear (&DH_ITEM (self.profiles, Profile, i).weights);
    }
  dh_array_clear (&self.profiles);
  dh_array_clear (&self.frames);
  dh_array_clear (&self.sample);
  dh_trie_clear (&self.tree);
  dh_json_walk_clear (&self.walk);
  return ok;
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  static const char *const paths[] = { "/shared/frames",      "/activeProfileIndex", "/profiles/[]/samples",
                                       "/profiles/[]/events", "/profiles/[]/unit",   NULL };

  return dh_json_head_has (head, len, paths);
}

static gboolean
load (DhImport *import, GError **error)
{
  return dh_speedscope_load (import, NULL, error);
}

const DhFormat dh_format_speedscope = {
  .name = "speedscope", .title = "speedscope", .sniff = sniff, .load = load
};
