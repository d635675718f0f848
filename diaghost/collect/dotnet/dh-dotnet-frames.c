#include "diaghost/collect/dotnet/dh-dotnet-frames.h"

#include <fcntl.h>
#include <unistd.h>

#include "diaghost/collect/linux/dh-dotnet-process.h"
#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/import/dh-native-frames.h"
#include "symbols/dotnet/dh-prologue.h"

/* How long code that is gone is kept for its last samples and events, and how often it is looked for. */
#define KEEP_CODE_NS (10000 * DH_MS)

/* How to step out of the code at one address. */
typedef struct
{
  DhManagedCode code;
  gboolean is_frameless;
  guint depth, frame_size;
} Step;

typedef struct
{
  gboolean is_dotnet;
  DhAddressSpace *listed; /* what /proc showed, apart from the sampler's timeline */
  gint64 listed_ns;
  int code_fd; /* or -1 */
  gboolean has_ended;
} Process;

struct _DhDotnetFrames
{
  DhRecording *recording;
  DhCodeMap *code_map;
  DhImageSet *listed_images;
  GHashTable *processes;           /* pid -> Process */
  GHashTable *prologues;           /* frame of a body's start -> its first bytes */
  GHashTable *steps[2];            /* by whether it was interrupted: frame -> Step */
  const DhManagedMethod *replaced; /* of the frame just unwound, if that was an on-stack replacement */
  gint64 forgot_ns;
};

static void
close_code (Process *process)
{
  if (process->code_fd >= 0)
    close (process->code_fd);
  process->code_fd = -1;
}

static void
process_free (gpointer data)
{
  Process *process = data;

  close_code (process);
  dh_address_space_free (process->listed);
  g_free (process);
}

static Process *
get_process (DhDotnetFrames *self, guint32 pid)
{
  Process *process = g_hash_table_lookup (self->processes, GUINT_TO_POINTER (pid));

  if (process == NULL)
    {
      process = g_new0 (Process, 1);
      process->is_dotnet = dh_dotnet_process_detect (pid);
      process->code_fd = -1;
      process->listed = dh_address_space_new (self->listed_images);
      g_hash_table_insert (self->processes, GUINT_TO_POINTER (pid), process);
    }

  return process;
}

void
dh_dotnet_frames_add_process (DhDotnetFrames *self, int pid)
{
  Process *process = get_process (self, pid);

  close_code (process);
  process->is_dotnet = TRUE;
  process->code_fd = dh_dotnet_process_open_code (pid);
  process->has_ended = FALSE;
}

/* A process is forgotten in the round after the one that finds it ended. */
static gboolean
forget_if_ended (gpointer pid, gpointer value, gpointer code_map)
{
  Process *process = value;
  gboolean had_ended = process->has_ended;

  process->has_ended = !dh_proc_is_running (GPOINTER_TO_INT (pid));
  if (had_ended && process->has_ended)
    dh_code_map_forget_process (code_map, GPOINTER_TO_UINT (pid));
  return had_ended && process->has_ended;
}

void
dh_dotnet_frames_forget_old_code (DhDotnetFrames *self, gint64 settled_ns)
{
  gboolean has_freed;

  if (settled_ns - self->forgot_ns < KEEP_CODE_NS)
    return;

  has_freed = dh_code_map_forget_before (self->code_map, self->forgot_ns);
  has_freed |= g_hash_table_foreach_remove (self->processes, forget_if_ended, self->code_map) > 0;
  self->forgot_ns = settled_ns;
  if (has_freed)
    {
      g_hash_table_remove_all (self->prologues);
      g_hash_table_remove_all (self->steps[0]);
      g_hash_table_remove_all (self->steps[1]);
      self->replaced = NULL;
    }
}

static char *
dup_root (gpointer data, guint32 pid)
{
  return g_strdup_printf ("/proc/%u/root", pid);
}

static const DhMapping *
find_sampled_mapping (DhDotnetFrames *self, guint32 pid, guint64 address, gint64 time_ns)
{
  return dh_address_space_find (dh_native_frames_get_space (dh_recording_get_frames (self->recording), pid),
                                address, time_ns);
}

static const char *
find_file (gpointer data, guint32 pid, guint64 address, gint64 time_ns, guint64 *out_offset)
{
  DhDotnetFrames *self = data;
  const DhMapping *mapping = find_sampled_mapping (self, pid, address, time_ns);
  Process *process = get_process (self, pid);

  /* An event's stack may come before the sampler has told of the mapping, or there may be no sampler. */
  if (mapping == NULL)
    mapping = dh_address_space_find (process->listed, address, 0);
  if (mapping == NULL && process->listed_ns <= time_ns)
    {
      g_autofree char *maps = dh_proc_read (pid, "maps");

      process->listed_ns = dh_recording_get_elapsed_ns (self->recording);
      dh_address_space_map_listing (process->listed, 0, maps != NULL ? maps : "", NULL);
      mapping = dh_address_space_find (process->listed, address, 0);
    }

  if (mapping == NULL || mapping->image == NULL)
    return mapping == NULL ? "" : NULL;

  *out_offset = address - mapping->start + mapping->offset;
  return dh_image_get_path (mapping->image);
}

static guint32
find_frame (gpointer data, guint32 pid, guint64 address, gint64 time_ns, const DhMapping *mapping)
{
  DhDotnetFrames *self = data;

  return get_process (self, pid)->is_dotnet ? dh_code_map_frame (self->code_map, pid, address, time_ns, FALSE)
                                            : 0;
}

/* Samples are unwound a moment late. If the process is gone, its code is read where it came from. */
static gboolean
read_code (DhDotnetFrames *self, guint32 pid, guint64 address, gint64 time_ns, guint8 *code)
{
  const DhMapping *mapping;
  gboolean found;
  int fd;

  if (dh_dotnet_process_read (pid, address, code, DH_PROLOGUE_SIZE))
    return TRUE;

  mapping = find_sampled_mapping (self, pid, address, time_ns);
  if (mapping == NULL)
    return FALSE;

  fd = mapping->image != NULL ? open (dh_image_get_path (mapping->image), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                              : get_process (self, pid)->code_fd;
  found = pread (fd, code, DH_PROLOGUE_SIZE, address - mapping->start + mapping->offset) > 0;
  if (mapping->image != NULL && fd >= 0)
    close (fd);
  return found;
}

static const guint8 *
get_prologue (DhDotnetFrames *self, guint32 pid, guint64 start, gint64 time_ns)
{
  gpointer key = GUINT_TO_POINTER (dh_code_map_frame (self->code_map, pid, start, time_ns, FALSE));
  guint8 code[DH_PROLOGUE_SIZE] = { 0 };

  if (!g_hash_table_contains (self->prologues, key) && read_code (self, pid, start, time_ns, code))
    g_hash_table_insert (self->prologues, key, g_memdup2 (code, sizeof code));
  return g_hash_table_lookup (self->prologues, key);
}

static const Step *
get_step (DhDotnetFrames *self, guint32 pid, guint64 address, gint64 time_ns, gboolean is_interrupted)
{
  GHashTable *steps = self->steps[is_interrupted != FALSE];
  gpointer frame = GUINT_TO_POINTER (find_frame (self, pid, address, time_ns, NULL));
  Step *known = g_hash_table_lookup (steps, frame), step = { 0 };
  guint8 next[DH_PROLOGUE_SIZE] = { 0 };
  const guint8 *prologue;

  if (known != NULL || frame == NULL ||
      !dh_code_map_find_code (self->code_map, pid, address, time_ns, &step.code))
    return known;

  if (is_interrupted)
    read_code (self, pid, address, time_ns, next);
  prologue = get_prologue (self, pid, step.code.start, time_ns);
  if (prologue != NULL)
    {
      step.frame_size = dh_prologue_get_frame_size (prologue);
      step.is_frameless = dh_prologue_find_return (prologue, address - step.code.start,
                                                   is_interrupted ? next : NULL, &step.depth);
    }

  known = g_memdup2 (&step, sizeof step);
  g_hash_table_insert (steps, frame, known);
  return known;
}

static gboolean
is_in_stub (DhDotnetFrames *self, guint32 pid, guint64 address, gint64 time_ns)
{
  guint8 next[DH_PROLOGUE_SIZE] = { 0 };

  return get_process (self, pid)->is_dotnet && read_code (self, pid, address, time_ns, next) &&
         dh_prologue_is_stub (next);
}

static gboolean
is_frameless (gpointer data, guint32 pid, guint64 address, gint64 time_ns, gboolean is_interrupted,
              guint *out_offset)
{
  DhDotnetFrames *self = data;
  const Step *step = get_step (self, pid, address, time_ns, is_interrupted);
  gboolean was_replaced = step != NULL && !is_interrupted && step->code.method == self->replaced;

  self->replaced = step != NULL && step->code.is_osr ? step->code.method : NULL;
  *out_offset = 0;
  if (step == NULL)
    return is_interrupted && is_in_stub (self, pid, address, time_ns);

  /* A replacement returns into the body that it took over from, but saves the frame pointer of that body's
   * caller. Following it would skip the caller. */
  *out_offset = was_replaced ? step->frame_size : step->depth;
  return was_replaced ? step->frame_size > 0 : step->is_frameless;
}

DhDotnetFrames *
dh_dotnet_frames_new (DhRecording *recording, DhCodeMap *code_map)
{
  DhDotnetFrames *self = g_new0 (DhDotnetFrames, 1);
  gboolean reads_prologues = dh_cpu_get_host () == dh_cpu_for_name ("x86_64");

  self->recording = recording;
  self->code_map = code_map;
  self->listed_images = dh_image_set_new ();
  self->processes = g_hash_table_new_full (NULL, NULL, NULL, process_free);
  self->prologues = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->steps[0] = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->steps[1] = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  dh_code_map_set_live_processes (code_map, &(DhLiveProcesses){ find_file, dup_root, self });
  dh_native_frames_set_jit (dh_recording_get_frames (recording),
                            &(DhJitResolver){ find_frame, reads_prologues ? is_frameless : NULL, self });
  return self;
}

void
dh_dotnet_frames_free (DhDotnetFrames *self)
{
  g_hash_table_unref (self->processes);
  dh_image_set_free (self->listed_images);
  g_hash_table_unref (self->prologues);
  g_hash_table_unref (self->steps[0]);
  g_hash_table_unref (self->steps[1]);
  g_free (self);
}
