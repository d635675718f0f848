#include "diaghost/watch/dh-follower.h"

#include "diaghost/collect/dh-control.h"
#include "diaghost/collect/dh-recorder-link.h"
#include "diaghost/heap/dh-heap-folder.h"
#include "diaghost/watch/dh-slices.h"

#include <glib/gstdio.h>
#include <stdatomic.h>

#define QUIET_COMMIT_MS 5000
#define ALERT_COMMIT_MS 1000
#define LATE_EVENTS_NS                                                                                       \
  G_GINT64_CONSTANT (2000000000) /* a runtime's events may come this long after their time */
#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS 60000

struct _DhFollower
{
  const DhWatchSetup *setup;
  DhProcessInfo *process;
  GCancellable *stop;
  GThread *thread;
  atomic_bool is_done;
  atomic_uint n_finished;
  atomic_bool is_native; /* its runtime's own profiler cannot attach, so it is recorded as native code */

  DhRecorderLink *slice, *next_slice;
  char *last_problem;

  DhSession *session; /* the slice, while there are triggers to check */
  gint64 checked_ns;
  gint64 *next_firing_us; /* by trigger */
  GThreadPool *actions;
};

typedef struct
{
  const DhTrigger *trigger;
  double value;
} Firing;

static void G_GNUC_PRINTF (2, 3) say (DhFollower *self, const char *format, ...)
{
  g_autofree char *text = NULL, *message = NULL;
  va_list args;

  va_start (args, format);
  text = g_strdup_vprintf (format, args);
  va_end (args);
  message = g_strdup_printf ("%s (%d): %s", self->process->name, self->process->pid, text);
  self->setup->say (message, self->setup->user_data);
}

static gboolean
should_go_on (DhFollower *self)
{
  g_autoptr (DhProcessInfo) now = dh_process_info_new (self->process->pid);

  return !g_cancellable_is_cancelled (self->stop) && now != NULL &&
         now->start_ticks == self->process->start_ticks;
}

/* Recorders */

static void
add_default_tag (DhRecordRequest *request, const char *key, const char *value)
{
  for (char **tag = request->tags; tag != NULL && *tag != NULL; tag += 2)
    if (g_str_equal (*tag, key))
      return;
  dh_record_request_add_tag (request, key, value);
}

static void
add_default_option (DhRecordRequest *request, const char *name, GVariant *value)
{
  g_autoptr (GVariant) old = request->options, owned = g_variant_ref_sink (value);
  GVariantDict options;

  g_variant_dict_init (&options, old);
  if (!g_variant_dict_contains (&options, name))
    g_variant_dict_insert_value (&options, name, owned);
  request->options = g_variant_ref_sink (g_variant_dict_end (&options));
}

static DhRecordRequest *
new_request (DhFollower *self, const char *kind)
{
  g_autoptr (GVariant) pattern = g_variant_ref_sink (dh_record_request_to_variant (self->setup->pattern));
  DhRecordRequest *request = dh_record_request_new_for_variant (pattern);

  request->pid = self->process->pid;
  if (request->name == NULL)
    request->name = dh_process_info_dup_title (self->process);
  add_default_tag (request, "service", request->name);
  add_default_tag (request, "host", g_get_host_name ());
  add_default_tag (request, "watch", kind);
  if (self->is_native)
    add_default_option (request, "runtime", g_variant_new_string ("native"));
  return request;
}

static DhRecorderLink *
spawn (DhRecordRequest *request, const char *kind, GError **error)
{
  DhRecorderLink *link;

  if ((request->folder = dh_session_folder_create (request->sessions_dir, request->name, error)) == NULL)
    return NULL;
  request->manifest = g_variant_ref_sink (dh_slices_new_mark (kind, request->folder));
  if ((link = dh_recorder_spawn (request, NULL, error)) == NULL)
    g_rmdir (request->folder);
  return link;
}

static void
on_stop (GCancellable *stop, gpointer link)
{
  dh_recorder_link_stop (link);
}

static DhEnding *
see_through (DhFollower *self, DhRecorderLink *link, DhMessageFunc func)
{
  gulong handler = g_cancellable_connect (self->stop, G_CALLBACK (on_stop), link, NULL);
  DhEnding *ending = dh_recorder_link_follow (link, func, self, NULL);

  g_cancellable_disconnect (self->stop, handler);
  g_subprocess_wait (link->process, NULL, NULL);
  if (self->setup->finished != NULL)
    self->setup->finished (link->folder, self->setup->user_data);
  self->n_finished++;
  return ending;
}

/* Triggers */

static DhRecordRequest *
new_trigger_request (DhFollower *self, const DhTrigger *trigger)
{
  DhRecordRequest *request = new_request (self, DH_WATCH_TRIGGER);

  dh_record_request_add_tag (request, "trigger", trigger->text);
  request->frequency_hz = DH_DEFAULT_FREQUENCY_HZ;
  request->tools =
      trigger->wants_heap ? DH_TOOL_MEMORY : self->setup->profile_tools | dh_trigger_get_tool (trigger);
  request->optional_tools = trigger->wants_heap ? 0 : request->tools & ~DH_TOOL_CPU;
  request->duration_ms = trigger->wants_heap ? 0 : self->setup->profile_ms;
  return request;
}

static void
act (gpointer data, gpointer user_data)
{
  g_autofree Firing *firing = data;
  DhFollower *self = user_data;
  g_autoptr (DhRecordRequest) request = new_trigger_request (self, firing->trigger);
  g_autoptr (DhRecorderLink) link = NULL;
  g_autoptr (DhEnding) ending = NULL;
  g_autoptr (GVariant) snapshot = NULL;
  g_autoptr (GError) error = NULL;

  if (!should_go_on (self))
    return;

  link = spawn (request, DH_WATCH_TRIGGER, &error);
  if (link != NULL && firing->trigger->wants_heap)
    {
      snapshot = dh_control_call (link->folder, DH_HEAP_COMMAND_SNAPSHOT, NULL, self->stop, &error);
      dh_recorder_link_stop (link);
    }
  if (link != NULL)
    ending = see_through (self, link, NULL);

  if (error != NULL || ending->message != NULL)
    say (self, "%s, at %.0f; nothing kept: %s", firing->trigger->text, firing->value,
         error != NULL ? error->message : ending->message);
  else
    say (self, "%s, at %.0f; kept %s", firing->trigger->text, firing->value, link->folder);
}

static void
check_triggers (DhFollower *self)
{
  g_autoptr (DhProfile) profile = self->session != NULL ? dh_session_ref_profile (self->session, NULL) : NULL;
  const DhWatchSetup *setup = self->setup;

  for (guint i = 0; profile != NULL && i < setup->triggers->len; i++)
    {
      Firing firing = { setup->triggers->pdata[i] };
      gint64 busy_ms = firing.trigger->wants_heap ? 0 : setup->profile_ms;

      if (g_get_monotonic_time () < self->next_firing_us[i] ||
          !dh_trigger_is_passed (firing.trigger, profile, MAX (self->checked_ns - LATE_EVENTS_NS, 0),
                                 &firing.value))
        continue;
      self->next_firing_us[i] = g_get_monotonic_time () + 1000 * MAX (setup->cool_down_ms, busy_ms);
      g_thread_pool_push (self->actions, g_memdup2 (&firing, sizeof firing), NULL);
    }
  if (profile != NULL)
    self->checked_ns = profile->overview->duration_ns;
}

static void
warn_of_blind_triggers (DhFollower *self)
{
  g_autoptr (JsonObject) manifest = dh_manifest_read (self->slice->folder, NULL);
  JsonArray *names = manifest != NULL ? json_object_get_array_member (manifest, "tools") : NULL;
  DhTools tools = 0;

  for (guint i = 0; names != NULL && i < json_array_get_length (names); i++)
    tools |= dh_tool_from_name (json_array_get_string_element (names, i));
  for (guint i = 0; i < self->setup->triggers->len; i++)
    if ((dh_trigger_get_tool (self->setup->triggers->pdata[i]) & tools) == 0)
      say (self, "%s cannot fire: this process's runtime does not report that when attached to",
           ((DhTrigger *) self->setup->triggers->pdata[i])->text);
}

/* Slices */

/* Says each problem once, however often it recurs. */
static void
complain (DhFollower *self, const char *problem)
{
  if (g_strcmp0 (problem, self->last_problem) != 0 && should_go_on (self))
    say (self, "%s", problem);
  g_free (self->last_problem);
  self->last_problem = g_strdup (problem);
}

static DhRecorderLink *
try_slice (DhFollower *self, GError **error)
{
  g_autoptr (DhRecordRequest) request = new_request (self, DH_WATCH_SLICE);
  GPtrArray *triggers = self->setup->triggers;

  request->duration_ms = self->setup->slice_ms;
  for (guint i = 0; i < triggers->len; i++)
    request->optional_tools |= dh_trigger_get_tool (triggers->pdata[i]) & ~self->setup->pattern->tools;
  request->tools |= request->optional_tools;
  add_default_option (request, "commitIntervalMs",
                      g_variant_new_int64 (triggers->len > 0 ? ALERT_COMMIT_MS : QUIET_COMMIT_MS));
  return spawn (request, DH_WATCH_SLICE, error);
}

static DhRecorderLink *
start_slice (DhFollower *self)
{
  const char *runtime = dh_process_info_find_runtime (self->process);
  g_autoptr (GError) error = NULL;
  DhRecorderLink *link;

  if (!should_go_on (self))
    return NULL;

  /* Each slice gives the runtime another chance: it may only have been starting up. */
  self->is_native = FALSE;
  if ((link = try_slice (self, &error)) != NULL)
    return link;

  self->is_native = !g_str_equal (runtime, "native");
  if (self->is_native && (link = try_slice (self, NULL)) != NULL)
    g_prefix_error (&error, "recording native code only: ");
  complain (self, error->message);
  return link;
}

static void
on_slice_message (const DhMessage *message, gpointer user_data)
{
  DhFollower *self = user_data;

  /* The next slice need not wait for this one to be finished off. */
  if (g_str_equal (message->kind, "stopping"))
    self->next_slice = start_slice (self);
  else if (g_str_equal (message->kind, "changed"))
    check_triggers (self);
}

/* Returns whether it ended well. */
static gboolean
record_slice (DhFollower *self)
{
  g_autoptr (DhSourceMap) no_sources = dh_source_map_new (NULL, NULL);
  g_autoptr (DhEnding) ending = NULL;

  self->checked_ns = 0;
  if (self->setup->triggers->len > 0)
    self->session = dh_session_open (self->slice->folder, no_sources, NULL, NULL);
  ending = see_through (self, self->slice, on_slice_message);
  check_triggers (self);
  g_clear_pointer (&self->session, dh_session_unref);
  g_clear_pointer (&self->slice, dh_recorder_link_free);

  if (ending->message != NULL)
    complain (self, ending->message);
  return ending->message == NULL;
}

static void
pause_for (DhFollower *self, gint64 timeout_ms)
{
  GPollFD stop;

  g_cancellable_make_pollfd (self->stop, &stop);
  for (gint64 waited_ms = 0; waited_ms < timeout_ms && should_go_on (self); waited_ms += FIRST_RETRY_MS)
    g_poll (&stop, 1, FIRST_RETRY_MS);
  g_cancellable_release_fd (self->stop);
}

static gpointer
run (gpointer user_data)
{
  DhFollower *self = user_data;
  gint64 retry_ms = FIRST_RETRY_MS;
  gboolean is_first = TRUE;

  while (self->next_slice != NULL || should_go_on (self))
    {
      self->slice = self->next_slice != NULL ? g_steal_pointer (&self->next_slice) : start_slice (self);
      if (self->slice != NULL && is_first)
        {
          say (self, "following");
          warn_of_blind_triggers (self);
          is_first = FALSE;
        }

      if (self->slice != NULL && record_slice (self))
        retry_ms = FIRST_RETRY_MS;
      else if (self->next_slice == NULL)
        {
          pause_for (self, retry_ms);
          retry_ms = MIN (2 * retry_ms, LAST_RETRY_MS);
        }
    }

  g_thread_pool_free (self->actions, FALSE, TRUE);
  if (!g_cancellable_is_cancelled (self->stop))
    say (self, "ended");
  self->is_done = TRUE;
  return NULL;
}

DhFollower *
dh_follower_new (const DhWatchSetup *setup, DhProcessInfo *process)
{
  DhFollower *self = g_new0 (DhFollower, 1);

  self->setup = setup;
  self->process = process;
  self->stop = g_cancellable_new ();
  self->next_firing_us = g_new0 (gint64, setup->triggers->len);
  self->actions = g_thread_pool_new (act, self, MAX (setup->triggers->len, 1), FALSE, NULL);
  self->thread = g_thread_new ("follower", run, self);
  return self;
}

gboolean
dh_follower_is_done (DhFollower *self)
{
  return self->is_done;
}

guint
dh_follower_take_finished (DhFollower *self)
{
  return atomic_exchange (&self->n_finished, 0);
}

void
dh_follower_stop (DhFollower *self)
{
  g_cancellable_cancel (self->stop);
}

void
dh_follower_free (DhFollower *self)
{
  dh_follower_stop (self);
  g_thread_join (self->thread);
  g_object_unref (self->stop);
  dh_process_info_free (self->process);
  g_free (self->next_firing_us);
  g_free (self->last_problem);
  g_free (self);
}
