/* The Trace Event Format of Chromium and many tracers. Events come in any order and the earliest is the
 * origin, so they are kept in a compact form until the file ends. */

#include <math.h>

#include "diaghost/import/dh-chromium-events.h"
#include "diaghost/import/dh-v8-profile.h"

typedef struct
{
  DhV8Profile profile;
  guint32 thread;
} ThreadProfile;

/* The format's own kind of sample, and the frames that it names. */
typedef struct
{
  double ts, weight;
  guint32 tid, frame;
} Sample;

typedef struct
{
  guint32 key, name, parent; /* texts of the walk */
  guint32 stack;
  gboolean is_visited;
} Frame;

typedef struct
{
  DhJsonWalk walk;
  DhBuilder *builder;
  DhArray events;       /* DhChromiumEvent */
  DhRecords thread_ids; /* the texts of pid and tid */
  DhArray threads;      /* guint32, by thread_ids */
  GHashTable *process_names;
  DhRecords profile_ids; /* the texts of pid and id */
  DhArray profiles;      /* ThreadProfile, by profile_ids */
  DhArray samples, frames;
  guint32 metric, unit;
  double origin_us;
  guint64 n_events;

  /* What is being read. */
  struct
  {
    double ts, dur, tdur;
    guint32 name, category, phase, pid, tid, id, local_id, args_name;
  } event;
  gsize args_start;
  DhV8Profile chunk;
  Sample sample;
  Frame frame;
} Trace;

static const char *
text (const Trace *self, guint32 id)
{
  return dh_json_walk_text (&self->walk, id);
}

/* Some tracers use words as ids. Those get a number of their own, and serve as the name. */
static gboolean
parse_id (const Trace *self, guint32 id, guint64 *out_number)
{
  char *end;

  *out_number = g_ascii_strtoll (text (self, id), &end, 10);
  if (*end != '\0')
    *out_number = (guint64) G_MAXINT32 + id;
  return *end == '\0';
}

static guint32
find_thread (Trace *self, guint32 pid_text, guint32 tid_text)
{
  guint32 index = dh_records_intern (&self->thread_ids, (guint32[]){ pid_text, tid_text });
  guint64 pid, tid;

  if (index == self->threads.len)
    {
      gboolean has_pid = parse_id (self, pid_text, &pid), has_tid = parse_id (self, tid_text, &tid);
      guint32 thread = dh_builder_thread (self->builder, pid, tid);

      dh_builder_name_thread (self->builder, thread, has_tid ? NULL : text (self, tid_text),
                              has_pid ? NULL : text (self, pid_text));
      DH_PUSH (self->threads, guint32) = thread;
    }
  return DH_ITEM (self->threads, guint32, index);
}

static void
read_metadata (Trace *self, const char *name)
{
  if (g_str_equal (name, "thread_name"))
    dh_builder_name_thread (self->builder, find_thread (self, self->event.pid, self->event.tid),
                            text (self, self->event.args_name), NULL);
  else if (g_str_equal (name, "process_name"))
    g_hash_table_insert (self->process_names, GUINT_TO_POINTER (self->event.pid),
                         GUINT_TO_POINTER (self->event.args_name));
}

/* Chunks are written by the sampler's thread; "Profile" is written by the thread that is sampled. */
static void
read_profile_part (Trace *self, guint32 thread, gboolean is_chunk)
{
  guint32 id = self->event.id ?: self->event.local_id ?: (guint32) (G_MAXUINT32 - self->n_events);
  guint32 index = dh_records_intern (&self->profile_ids, (guint32[]){ self->event.pid, id });
  ThreadProfile *profile;

  dh_array_fill_to (&self->profiles, index + 1);
  profile = &DH_ITEM (self->profiles, ThreadProfile, index);
  if (profile->profile.start_us == 0)
    profile->profile.start_us = self->event.ts;
  if (!is_chunk || profile->thread == 0)
    profile->thread = thread;
  dh_v8_profile_absorb (&profile->profile, &self->chunk);
}

static void
keep_event (Trace *self, char phase, const char *name)
{
  guint32 thread = find_thread (self, self->event.pid, self->event.tid);

  if (G_UNLIKELY ((phase == 'P' && g_str_has_prefix (name, "Profile")) || g_str_equal (name, "CpuProfile")))
    {
      read_profile_part (self, thread, g_str_equal (name, "ProfileChunk"));
      self->walk.kept.len = self->args_start;
    }
  if (self->walk.kept.len - self->args_start <= strlen ("{}"))
    self->walk.kept.len = self->args_start;
  else
    DH_PUSH (self->walk.kept, char) = '\0';
  DH_PUSH (self->events, DhChromiumEvent) = (DhChromiumEvent){
    .time_us = self->event.ts,
    .duration_us = isnan (self->event.dur) ? self->event.tdur : self->event.dur,
    .args = self->walk.kept.len > self->args_start ? self->args_start : 0,
    .name = self->event.name,
    .category = self->event.category,
    .id = self->event.id ?: self->event.local_id,
    .pid = self->event.pid,
    .is_id_local = self->event.local_id != 0,
    .thread = thread,
    .phase = phase,
  };
  /* Stray events at time 0 must not stretch a trace that uses the machine's clock. */
  if (self->event.ts != 0 || strchr ("BXb", phase) != NULL || self->metric != 0)
    self->origin_us = fmin (self->origin_us, self->event.ts);
}

static void
begin_event (Trace *self)
{
  memset (&self->event, 0, sizeof self->event);
  self->event.dur = self->event.tdur = NAN;
  self->args_start = self->walk.kept.len;
}

static void
end_event (gpointer data)
{
  Trace *self = data;
  char phase = text (self, self->event.phase)[0];
  const char *name = text (self, self->event.name);
  gboolean has_args = self->walk.kept.len > self->args_start;

  self->n_events += phase != '\0';
  if (phase == 'M')
    read_metadata (self, name);
  if (phase != 'M' && phase != '\0')
    keep_event (self, phase, name);
  else
    self->walk.kept.len = self->args_start;
  /* Other events may have data with the same members as a chunk. */
  if (has_args)
    dh_v8_profile_clear (&self->chunk);
  begin_event (self);
}

static void
end_sample (gpointer data)
{
  Trace *self = data;

  DH_PUSH (self->samples, Sample) = self->sample;
  self->origin_us = fmin (self->origin_us, self->sample.ts);
  self->sample = (Sample){ .weight = 1 };
}

static void
end_frame (gpointer data)
{
  Trace *self = data;

  self->frame.key = self->walk.map_key;
  DH_PUSH (self->frames, Frame) = self->frame;
  self->frame = (Frame){ 0 };
}

static const DhJsonRule args_rules[] = {
  DH_JSON_FIELD ("name", TEXT, Trace, event.args_name),
  { "data", DH_JSON_OBJECT, G_STRUCT_OFFSET (Trace, chunk), dh_v8_profile_rules },
  { 0 },
};

static const DhJsonRule id_rules[] = {
  DH_JSON_FIELD ("local", TEXT, Trace, event.local_id),
  DH_JSON_FIELD ("global", TEXT, Trace, event.id),
  { 0 },
};

static const DhJsonRule event_rules[] = {
  DH_JSON_FIELD ("ph", TEXT, Trace, event.phase),
  DH_JSON_FIELD ("ts", NUMBER, Trace, event.ts),
  DH_JSON_FIELD ("pid", TEXT, Trace, event.pid),
  DH_JSON_FIELD ("tid", TEXT, Trace, event.tid),
  DH_JSON_FIELD ("name", TEXT, Trace, event.name),
  DH_JSON_FIELD ("cat", TEXT, Trace, event.category),
  DH_JSON_FIELD ("dur", NUMBER, Trace, event.dur),
  { "args", DH_JSON_KEPT_OBJECT, 0, args_rules },
  DH_JSON_FIELD ("tdur", NUMBER, Trace, event.tdur),
  DH_JSON_FIELD ("id", TEXT, Trace, event.id),
  DH_JSON_MEMBERS ("id2", id_rules),
  { 0 },
};

static const DhJsonRule sample_rules[] = {
  DH_JSON_FIELD ("ts", NUMBER, Trace, sample.ts),
  DH_JSON_FIELD ("tid", TEXT, Trace, sample.tid),
  DH_JSON_FIELD ("sf", TEXT, Trace, sample.frame),
  DH_JSON_FIELD ("weight", NUMBER, Trace, sample.weight),
  { 0 },
};

static const DhJsonRule frame_rules[] = {
  DH_JSON_FIELD ("name", TEXT, Trace, frame.name),
  DH_JSON_FIELD ("parent", TEXT, Trace, frame.parent),
  { 0 },
};

static const DhJsonRule other_rules[] = {
  DH_JSON_FIELD ("diaghostMetric", TEXT, Trace, metric),
  DH_JSON_FIELD ("diaghostUnit", TEXT, Trace, unit),
  { 0 },
};

static const DhJsonRule file_rules[] = {
  DH_JSON_EACH ("traceEvents", event_rules, end_event),
  DH_JSON_EACH ("samples", sample_rules, end_sample),
  { "stackFrames", DH_JSON_MAP, 0, &(const DhJsonRule){ "", DH_JSON_OBJECT, 0, frame_rules, end_frame } },
  DH_JSON_MEMBERS ("otherData", other_rules),
  { 0 },
};

static const DhJsonRule root_rules[] = {
  DH_JSON_MEMBERS ("", file_rules),
  DH_JSON_EACH ("", event_rules, end_event),
  { 0 },
};

/* `frames` are by their keys. */
static guint32
find_stack (Trace *self, GHashTable *frames, guint32 key)
{
  g_auto (DhArray) chain = DH_ARRAY_OF (Frame *);
  Frame *frame = g_hash_table_lookup (frames, GUINT_TO_POINTER (key));
  guint32 stack;

  /* In a damaged file parents may form a loop, which then ends as if at a root. */
  for (; frame != NULL && !frame->is_visited;
       frame = g_hash_table_lookup (frames, GUINT_TO_POINTER (frame->parent)))
    {
      frame->is_visited = TRUE;
      DH_PUSH (chain, Frame *) = frame;
    }
  for (stack = frame != NULL ? frame->stack : 0; chain.len > 0; stack = frame->stack)
    {
      frame = DH_ITEM (chain, Frame *, --chain.len);
      frame->stack = dh_builder_stack (self->builder, stack,
                                       dh_frame_for_label (self->builder, text (self, frame->name)));
    }
  return stack;
}

static void
add_samples (Trace *self, gint64 origin_ns)
{
  g_autoptr (GHashTable) frames = g_hash_table_new (NULL, NULL);
  DhMetricSink sink = { self->builder, "samples", "count" };

  for (gsize i = 0; i < self->frames.len; i++)
    {
      Frame *frame = &DH_ITEM (self->frames, Frame, i);

      g_hash_table_insert (frames, GUINT_TO_POINTER (frame->key), frame);
    }
  for (gsize i = 0; i < self->samples.len; i++)
    {
      const Sample *source = &DH_ITEM (self->samples, Sample, i);
      DhSample sample = { dh_to_ns (source->ts * 1e3) - origin_ns, find_thread (self, 0, source->tid),
                          .weight = source->weight };

      sample.stack = find_stack (self, frames, source->frame);
      dh_metric_sink_add (&sink, &sample);
    }
  dh_builder_count_samples (self->builder, self->samples.len);
}

static void
name_processes (Trace *self)
{
  for (gsize i = 1; i < self->threads.len; i++)
    {
      guint32 pid = DH_ITEM (self->thread_ids.items, guint32, 2 * i);
      guint32 name = GPOINTER_TO_UINT (g_hash_table_lookup (self->process_names, GUINT_TO_POINTER (pid)));

      if (name != 0)
        dh_builder_name_thread (self->builder, DH_ITEM (self->threads, guint32, i), NULL, text (self, name));
    }
}

static void
add_trace (Trace *self)
{
  DhChromiumEvents events = { self->builder, &self->walk, self->events.data, self->events.len };
  DhMetricSink slices = { self->builder, "time", "nanoseconds" };

  for (gsize i = 0; i < self->profiles.len; i++)
    if (DH_ITEM (self->profiles, ThreadProfile, i).profile.samples.len > 0)
      self->origin_us = fmin (self->origin_us, DH_ITEM (self->profiles, ThreadProfile, i).profile.start_us);
  /* One of our own exports counts from its session's start. */
  events.origin_us = isfinite (self->origin_us) && self->metric == 0 ? self->origin_us : 0;
  for (gsize i = 0; i < self->profiles.len; i++)
    {
      const ThreadProfile *profile = &DH_ITEM (self->profiles, ThreadProfile, i);

      dh_v8_profile_add (&profile->profile, &self->walk, self->builder, profile->thread,
                         dh_to_ns (events.origin_us * 1e3), NULL);
    }
  add_samples (self, dh_to_ns (events.origin_us * 1e3));
  if (self->metric != 0 && self->unit != 0)
    slices = (DhMetricSink){ self->builder, text (self, self->metric), text (self, self->unit) };
  dh_chromium_events_add (&events, &slices);
  name_processes (self);
  dh_builder_count_events (self->builder, self->n_events);
}

static void
trace_clear (Trace *self)
{
  for (gsize i = 0; i < self->profiles.len; i++)
    dh_v8_profile_clear (&DH_ITEM (self->profiles, ThreadProfile, i).profile);
  dh_v8_profile_clear (&self->chunk);
  dh_array_clear (&self->profiles);
  dh_array_clear (&self->events);
  dh_array_clear (&self->threads);
  dh_array_clear (&self->samples);
  dh_array_clear (&self->frames);
  dh_records_clear (&self->thread_ids);
  dh_records_clear (&self->profile_ids);
  g_hash_table_unref (self->process_names);
  dh_json_walk_clear (&self->walk);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Trace, trace_clear)

static gboolean
load (DhImport *import, GError **error)
{
  g_auto (Trace) self = {
    .builder = import->builder,
    .events = DH_ARRAY_OF (DhChromiumEvent),
    .threads = DH_ARRAY_OF (guint32),
    .process_names = g_hash_table_new (NULL, NULL),
    .profiles = DH_ARRAY_OF (ThreadProfile),
    .samples = DH_ARRAY_OF (Sample),
    .frames = DH_ARRAY_OF (Frame),
    .origin_us = INFINITY,
    .sample.weight = 1,
  };
  GError *cause = NULL;

  dh_json_walk_init (&self.walk);
  dh_records_init (&self.thread_ids, 2 * sizeof (guint32));
  dh_records_init (&self.profile_ids, 2 * sizeof (guint32));
  DH_PUSH (self.threads, guint32) = 0;
  DH_PUSH (self.walk.kept, char) = '\0';
  begin_event (&self);
  dh_json_walk_run (&self.walk, import->input, root_rules, &self, &cause);
  /* The format allows the array of events to stay open. */
  if (self.walk.open_depth == 1 && self.n_events > 0 && g_error_matches (cause, DH_ERROR, DH_ERROR_TRUNCATED))
    g_clear_error (&cause);
  if (!dh_forgive_cut (self.builder, self.n_events > 0, cause, error))
    return FALSE;
  add_trace (&self);
  return TRUE;
}

static gboolean
sniff (const guint8 *head, gsize len)
{
  static const char *const paths[] = { "/traceEvents",         "/[]/ph",
                                       "/displayTimeUnit",     "/stackFrames",
                                       "/metadata/dataOrigin", "/metadata/source",
                                       "/systemTraceEvents",   NULL };

  return dh_json_head_has (head, len, paths);
}

const DhFormat dh_format_chromium = {
  .name = "chromium", .title = "Chromium trace", .sniff = sniff, .load = load
};
