#include "diaghost/import/dh-native-frames.h"

#include "diaghost/import/dh-frame-namer.h"
#include "symbols/dh-jit-map.h"

#define CACHE_BITS 15
#define RECENT_BITS 6
#define RECENT_DEPTH 256
#define RECENT_KEY_FRAMES 4
#define HASH_FACTOR G_GUINT64_CONSTANT (0x9e3779b97f4a7c15)
#define NAMING_WAIT_US 5000

typedef struct
{
  DhImage *image;
  guint64 offset;
  guint32 frame;
} CacheEntry;

typedef struct
{
  guint64 address; /* 0 unless it is in an ELF file, since generated code changes without a new mapping */
  guint32 frame, stack;
} RecentNode;

/* A stack that was built lately, from its root. Its last node is scratch, for all that lie deeper. */
typedef struct
{
  guint64 version; /* of its address space */
  guint32 root;
  guint depth;
  RecentNode nodes[RECENT_DEPTH];
} RecentStack;

/* An address that is in no file and that no resolver claimed. */
typedef struct
{
  guint32 frame;
  guint64 address;
} Stray;

struct _DhNativeFrames
{
  DhBuilder *builder;
  DhImageSet *images;
  DhFrameNamer *namer;
  gboolean is_live;
  DhJitResolver jit;
  char *perf_map_folder;
  GHashTable *spaces; /* by pid */
  GHashTable *strays; /* pid to a GArray of Stray */
  GPtrArray *perf_maps;
  GArray *addresses;
  CacheEntry cache[1 << CACHE_BITS];
  RecentStack recent[1 << RECENT_BITS];
};

DhNativeFrames *
dh_native_frames_new (DhBuilder *builder, gboolean live)
{
  DhNativeFrames *self = g_new0 (DhNativeFrames, 1);

  self->builder = builder;
  self->is_live = live;
  self->images = dh_image_set_new ();
  dh_image_set_set_live (self->images, live);

  /* While recording, the cores are the program's. Two still keep one large file from delaying the rest. */
  self->namer = dh_frame_namer_new (builder, live ? 2 : g_get_num_processors ());
  self->spaces = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) dh_address_space_free);
  self->strays = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);
  self->perf_maps = g_ptr_array_new_with_free_func (g_free);
  self->addresses = g_array_new (FALSE, FALSE, sizeof (guint64));
  return self;
}

void
dh_native_frames_free (DhNativeFrames *self)
{
  dh_frame_namer_free (self->namer);
  g_hash_table_unref (self->spaces);
  g_hash_table_unref (self->strays);
  dh_image_set_free (self->images);
  g_ptr_array_unref (self->perf_maps);
  g_array_unref (self->addresses);
  g_free (self->perf_map_folder);
  g_free (self);
}

DhAddressSpace *
dh_native_frames_get_space (DhNativeFrames *self, guint32 pid)
{
  DhAddressSpace *space = g_hash_table_lookup (self->spaces, GUINT_TO_POINTER (pid));

  if (space == NULL)
    g_hash_table_insert (self->spaces, GUINT_TO_POINTER (pid), space = dh_address_space_new (self->images));
  return space;
}

void
dh_native_frames_fork (DhNativeFrames *self, guint32 parent_pid, guint32 child_pid)
{
  if (parent_pid != child_pid)
    g_hash_table_insert (self->spaces, GUINT_TO_POINTER (child_pid),
                         dh_address_space_fork (dh_native_frames_get_space (self, parent_pid)));
}

void
dh_native_frames_exit (DhNativeFrames *self, guint32 pid)
{
  g_hash_table_remove (self->spaces, GUINT_TO_POINTER (pid));
}

void
dh_native_frames_set_jit (DhNativeFrames *self, const DhJitResolver *resolver)
{
  self->jit = resolver != NULL ? *resolver : (DhJitResolver){ 0 };
}

gboolean
dh_native_frames_is_frameless (DhNativeFrames *self, guint32 pid, guint64 address, gint64 time_ns,
                               guint *out_offset)
{
  return self->jit.is_frameless != NULL &&
         self->jit.is_frameless (self->jit.user_data, pid, address, time_ns, FALSE, out_offset);
}

void
dh_native_frames_set_perf_map_folder (DhNativeFrames *self, const char *folder)
{
  g_free (self->perf_map_folder);
  self->perf_map_folder = g_strdup (folder);
}

/* Frames */

static guint32
stray_frame (DhNativeFrames *self, guint32 pid, guint64 address, gboolean is_mapped)
{
  guint32 module = is_mapped ? dh_builder_module (self->builder, DH_GENERATED_MODULE, NULL) : 0;
  GArray *strays = g_hash_table_lookup (self->strays, GUINT_TO_POINTER (pid));
  gboolean is_new;
  guint32 frame;

  /* Bodies are numbered by process, apart from the few that stand for source lines. */
  frame = dh_builder_frame (self->builder, module, (pid & G_MAXINT32 >> 1) + 1, address, &is_new);
  if (!is_new)
    return frame;

  if (strays == NULL)
    g_hash_table_insert (self->strays, GUINT_TO_POINTER (pid),
                         strays = g_array_new (FALSE, FALSE, sizeof (Stray)));
  g_array_append_vals (strays, &(Stray){ frame, address }, 1);
  dh_name_frame_with_places (self->builder, frame, module, DH_CODE_NATIVE, &(DhSourcePlace){ 0 }, 1);
  return frame;
}

static inline guint32
frame_in_space (DhNativeFrames *self, DhAddressSpace *space, guint32 pid, gint64 time_ns, guint64 address,
                gboolean *out_is_elf)
{
  const DhMapping *mapping = dh_address_space_find (space, address, time_ns);
  DhImage *image = mapping != NULL ? mapping->image : NULL;
  guint64 offset = image != NULL ? address - mapping->start + mapping->offset : 0;
  guint64 hash = (offset + GPOINTER_TO_SIZE (image)) * HASH_FACTOR;
  CacheEntry *cached = &self->cache[hash >> (64 - CACHE_BITS)];
  guint32 frame;

  *out_is_elf = TRUE;
  if (image != NULL && cached->image == image && cached->offset == offset)
    return cached->frame;
  if (image != NULL && dh_image_is_elf_at (image, offset))
    {
      *cached = (CacheEntry){ image, offset, dh_frame_namer_frame (self->namer, image, offset) };
      return cached->frame;
    }

  *out_is_elf = FALSE;
  if (self->jit.frame != NULL &&
      (frame = self->jit.frame (self->jit.user_data, pid, address, time_ns, mapping)) != 0)
    return frame;
  if (image != NULL)
    return dh_frame_namer_frame (self->namer, image, offset);
  return stray_frame (self, pid, address, mapping != NULL);
}

guint32
dh_native_frames_frame (DhNativeFrames *self, guint32 pid, gint64 time_ns, guint64 address)
{
  gboolean is_elf;

  return frame_in_space (self, dh_native_frames_get_space (self, pid), pid, time_ns, address, &is_elf);
}

/* Stacks */

static guint32
start_cut_stack (DhNativeFrames *self, DhUnwindEnd end)
{
  if (end == DH_UNWIND_OUT_OF_STACK)
    dh_builder_count_loss (self->builder, "cutStacks", 1,
                           "stacks were deeper than what was recorded of them, and hang under " DH_CUT_STACK
                           ".");
  else
    dh_builder_count_loss (self->builder, "brokenStacks", 1,
                           "stacks led into code with neither unwind tables nor frame pointers, and hang "
                           "under " DH_CUT_STACK ".");
  return dh_builder_stack (self->builder, 0,
                           dh_builder_marker_frame (self->builder, DH_CUT_STACK, DH_CODE_MARKER));
}

/* A thread's stack mostly starts as its last one did, which saves looking those nodes up. Threads are told
 * apart well enough by their first few frames. */
static RecentStack *
find_recent (DhNativeFrames *self, const guint64 *addresses, guint n_addresses, guint32 root)
{
  RecentStack *recent;
  guint64 hash = 0;

  for (guint i = 1; i <= MIN (n_addresses, RECENT_KEY_FRAMES); i++)
    hash = (hash + addresses[n_addresses - i]) * HASH_FACTOR;

  recent = &self->recent[hash >> (64 - RECENT_BITS)];
  if (recent->root != root)
    recent->depth = 0;
  recent->root = root;
  return recent;
}

guint32
dh_native_frames_stack (DhNativeFrames *self, guint32 pid, gint64 time_ns, const guint64 *addresses,
                        guint n_addresses, DhUnwindEnd end)
{
  DhAddressSpace *space = dh_native_frames_get_space (self, pid);
  guint32 stack = end == DH_UNWIND_COMPLETE ? 0 : start_cut_stack (self, end);
  RecentStack *recent = find_recent (self, addresses, n_addresses, stack);
  guint64 version = dh_address_space_get_version (space, time_ns);

  if (version == 0 || version != recent->version)
    recent->depth = 0;
  recent->version = version;
  for (guint depth = 0; depth < n_addresses; depth++)
    {
      guint64 address = addresses[n_addresses - 1 - depth];
      RecentNode *node = &recent->nodes[MIN (depth, RECENT_DEPTH - 1)];
      gboolean is_elf;
      guint32 frame;

      if (depth < recent->depth && node->address == address && address != 0)
        {
          stack = node->stack;
          continue;
        }

      frame = frame_in_space (self, space, pid, time_ns, address, &is_elf);
      if (depth < recent->depth && node->frame == frame)
        stack = node->stack;
      else
        {
          stack = dh_builder_stack (self->builder, stack, frame);
          recent->depth = MIN (depth + 1, RECENT_DEPTH - 1);
        }
      *node = (RecentNode){ is_elf ? address : 0, frame, stack };
    }
  return stack;
}

/* The unwinder has one user_data, for the caller's `read` and for the resolver. */
typedef struct
{
  const DhUnwindInput *input;
  const DhJitResolver *jit;
  guint32 pid;
} Helpers;

static gboolean
read_for_caller (gpointer user_data, guint64 address, void *buffer, gsize size)
{
  const DhUnwindInput *input = ((Helpers *) user_data)->input;

  return input->read (input->user_data, address, buffer, size);
}

static gboolean
ask_resolver (gpointer user_data, guint64 address, gint64 time_ns, gboolean is_interrupted, guint *out_offset)
{
  Helpers *helpers = user_data;

  return helpers->jit->is_frameless (helpers->jit->user_data, helpers->pid, address, time_ns, is_interrupted,
                                     out_offset);
}

DhUnwindEnd
dh_native_frames_walk (DhNativeFrames *self, guint32 pid, const DhUnwindInput *input,
                       const DhRegisters *registers, GArray *addresses, gsize *out_stack_used)
{
  Helpers helpers = { input, &self->jit, pid };
  DhUnwindInput whole = *input;

  whole.space = dh_native_frames_get_space (self, pid);
  whole.read = input->read != NULL ? read_for_caller : NULL;
  whole.is_frameless = self->jit.is_frameless != NULL ? ask_resolver : NULL;
  whole.user_data = &helpers;
  return dh_unwind (&whole, registers, addresses, out_stack_used);
}

guint32
dh_native_frames_unwind (DhNativeFrames *self, guint32 pid, const DhUnwindInput *input,
                         const DhRegisters *registers, DhUnwindEnd *out_end, gsize *out_stack_used)
{
  DhUnwindEnd end = dh_native_frames_walk (self, pid, input, registers, self->addresses, out_stack_used);

  if (out_end != NULL)
    *out_end = end;
  return dh_native_frames_stack (self, pid, input->time_ns, (const guint64 *) self->addresses->data,
                                 self->addresses->len, end);
}

/* Names */

void
dh_native_frames_name (DhNativeFrames *self)
{
  dh_frame_namer_flush (self->namer, self->is_live ? NAMING_WAIT_US : 0);
}

static DhJitMap *
open_perf_map (DhNativeFrames *self, guint32 pid)
{
  const char *folders[] = { self->perf_map_folder, "/tmp" };
  DhJitMap *map = NULL;

  for (guint i = 0; map == NULL && i < G_N_ELEMENTS (folders); i++)
    if (folders[i] != NULL)
      {
        char *path = g_strdup_printf ("%s/perf-%u.map", folders[i], pid);

        g_ptr_array_add (self->perf_maps, path);
        map = dh_jit_map_open (path);
      }
  return map;
}

static void
name_strays (gpointer pid, gpointer value, gpointer user_data)
{
  DhNativeFrames *self = user_data;
  g_autoptr (DhJitMap) map = open_perf_map (self, GPOINTER_TO_UINT (pid));
  GArray *strays = value;
  guint n_unknown = 0;

  for (guint i = 0; i < strays->len; i++)
    {
      const Stray *stray = &g_array_index (strays, Stray, i);
      const DhJitCode *code = map != NULL ? dh_jit_map_find (map, stray->address, G_MAXINT64) : NULL;

      if (code != NULL)
        dh_name_generated_frame (self->builder, stray->frame, dh_jit_code_get_place (code, stray->address));
      n_unknown += code == NULL;
    }

  dh_builder_count_loss (self->builder, "unknownAddresses", n_unknown,
                         "addresses are in no file, so they have no names; if a JIT compiler made that code, "
                         "have it write a perf map.");
}

void
dh_native_frames_finish (DhNativeFrames *self)
{
  dh_frame_namer_flush (self->namer, -1);
  g_hash_table_foreach (self->strays, name_strays, self);
  g_hash_table_remove_all (self->strays);
}

void
dh_native_frames_list_files (DhNativeFrames *self, GPtrArray *paths)
{
  dh_frame_namer_list_files (self->namer, paths);
  for (guint i = 0; i < self->perf_maps->len; i++)
    g_ptr_array_add (paths, g_strdup (g_ptr_array_index (self->perf_maps, i)));
}
