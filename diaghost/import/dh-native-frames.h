/* From addresses in processes to the builder's frames and stacks: the part that recording, the agent and
 * perf.data share.
 *
 * A frame is an offset in a module, so each is named once however many processes run it. Naming happens on
 * other threads, and never holds up the caller. Everything here is called from the builder's thread. Times
 * are those given to the address spaces. */
#pragma once

#include "diaghost/model/dh-builder.h"
#include "symbols/dh-unwind.h"

typedef struct _DhNativeFrames DhNativeFrames;

/* `live` says that the processes are running on this machine now. */
DhNativeFrames *dh_native_frames_new (DhBuilder *builder, gboolean live);
void dh_native_frames_free (DhNativeFrames *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhNativeFrames, dh_native_frames_free)

/* Processes */

/* Made on first use. Tell it of mappings and of exec. It lasts until the process exits or is forked anew. */
DhAddressSpace *dh_native_frames_get_space (DhNativeFrames *self, guint32 pid);
void dh_native_frames_fork (DhNativeFrames *self, guint32 parent_pid, guint32 child_pid);
void dh_native_frames_exit (DhNativeFrames *self, guint32 pid);

/* Generated code */

/* What knows the code outside ELF files. `mapping` may be NULL, anonymous, or of a file such as a .dll. */
typedef struct
{
  /* The frame of `address`, which is inside an instruction, or 0 to leave it alone. What is left is looked
   * up in /tmp/perf-PID.map at the end. */
  guint32 (*frame) (gpointer user_data, guint32 pid, guint64 address, gint64 time_ns,
                    const DhMapping *mapping);

  /* Optional; see DhUnwindInput. */
  gboolean (*is_frameless) (gpointer user_data, guint32 pid, guint64 address, gint64 time_ns,
                            gboolean is_interrupted, guint *out_offset);

  gpointer user_data;
} DhJitResolver;

/* The resolver is copied; NULL removes it. */
void dh_native_frames_set_jit (DhNativeFrames *self, const DhJitResolver *resolver);

/* Asks the resolver about a frame that has made a call. FALSE if there is no resolver. */
gboolean dh_native_frames_is_frameless (DhNativeFrames *self, guint32 pid, guint64 address, gint64 time_ns,
                                        guint *out_offset);

/* One more folder in which to look for perf-PID.map, before /tmp. */
void dh_native_frames_set_perf_map_folder (DhNativeFrames *self, const char *folder);

/* Stacks. One that is cut hangs under DH_CUT_STACK and is counted. */

/* dh_unwind () in that process, with the JIT resolver's help: `input`'s space and is_frameless are ignored.
 */
DhUnwindEnd dh_native_frames_walk (DhNativeFrames *self, guint32 pid, const DhUnwindInput *input,
                                   const DhRegisters *registers, GArray *addresses, gsize *out_stack_used);

/* The stack of `addresses`, the leaf first, each inside its instruction as dh_unwind () gives them: take one
 * off return addresses. */
guint32 dh_native_frames_stack (DhNativeFrames *self, guint32 pid, gint64 time_ns, const guint64 *addresses,
                                guint n_addresses, DhUnwindEnd end);

/* Both in one. The last two arguments may be NULL. */
guint32 dh_native_frames_unwind (DhNativeFrames *self, guint32 pid, const DhUnwindInput *input,
                                 const DhRegisters *registers, DhUnwindEnd *out_end, gsize *out_stack_used);

guint32 dh_native_frames_frame (DhNativeFrames *self, guint32 pid, gint64 time_ns, guint64 address);

/* Names */

/* Starts naming the new frames, and gives the builder the names that are ready within a few milliseconds.
 * Call it before each commit. */
void dh_native_frames_name (DhNativeFrames *self);

/* Waits for every name. Call it before the last commit. */
void dh_native_frames_finish (DhNativeFrames *self);

/* Adds the paths, allocated, of the files that the names came from or might have. */
void dh_native_frames_list_files (DhNativeFrames *self, GPtrArray *paths);
