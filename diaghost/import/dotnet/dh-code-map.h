/* Which .NET method stood at an address, in which process, at what time.
 *
 * The map is fed the runtime's method, IL map and module events, and gives builder frames. A frame may be
 * asked for before the event that names it has come: it is named by a later dh_code_map_flush (). All the
 * bodies of a method share one function, and async, iterator and lambda bodies are named after their source
 * method. Times only need to be on one clock. Like the builder, a map is for one thread at a time. */
#pragma once

#include "diaghost/model/dh-builder.h"

typedef struct _DhCodeMap DhCodeMap;

typedef struct
{
  const char *type_name;   /* as the runtime has it: "Shop.Cart+<Pay>d__3" */
  const char *method_name; /* "MoveNext" */
  const char *name;        /* as shown: "Shop.Cart.Pay"; a GRefString */
} DhManagedMethod;

DhCodeMap *dh_code_map_new (DhBuilder *builder);
void dh_code_map_free (DhCodeMap *self);

/* What only a recorder knows of the running processes. With it, precompiled methods get exact bounds. */
typedef struct
{
  /* The file mapped at @address, as the process names it, and the offset in it; NULL for other memory,
   * and "" if that is not known. */
  const char *(*find_file) (gpointer user_data, guint32 pid, guint64 address, gint64 time_ns,
                            guint64 *out_offset);

  /* A path that leads from here to the process's root folder, or NULL. */
  char *(*dup_root) (gpointer user_data, guint32 pid);

  gpointer user_data;
} DhLiveProcesses;

void dh_code_map_set_live_processes (DhCodeMap *self, const DhLiveProcesses *processes);

/* For events of Microsoft-Windows-DotNETRuntime, or with @rundown of Microsoft-Windows-DotNETRuntimeRundown.
 * Hearing of the same code twice is harmless. */
gboolean dh_code_map_wants_event (gboolean rundown, guint event_id);
void dh_code_map_add_event (DhCodeMap *self, guint32 pid, gboolean rundown, guint event_id, guint version,
                            gint64 time_ns, const guint8 *payload, gsize length);

/* Says that all the code of @pid up to @time_ns has been announced, as a whole rundown does by itself. */
void dh_code_map_set_complete (DhCodeMap *self, guint32 pid, gint64 time_ns);

/* For an address from a native unwinder. A return address stands for the call before it. */
guint32 dh_code_map_frame (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns, gboolean is_return);

/* A stack as the runtime walked it, for an EventPipe event. */
typedef struct
{
  guint32 pid;
  guint32 thread; /* any number that is the same for the stacks of one thread */
  gint64 time_ns;
  guint32 root;             /* the stack to build on: none, or the mark of a cut stack */
  const guint64 *addresses; /* the innermost first */
  guint n_addresses;
  gboolean is_sample; /* the first address is an instruction that was running */
} DhWalkedStack;

/* It leaves out the frames on top that only raised the event or polled for a collection. */
guint32 dh_code_map_stack (DhCodeMap *self, const DhWalkedStack *walked);

/* These give NULL when nothing is known yet. A result lives until its code is forgotten. */
const DhManagedMethod *dh_code_map_lookup (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns);
const DhManagedMethod *dh_code_map_lookup_method (DhCodeMap *self, guint32 pid, guint64 method_id);

/* One compilation of a method. */
typedef struct
{
  guint64 start;
  const DhManagedMethod *method;
  gboolean is_osr; /* it takes over a running call of the method, by on-stack replacement */
} DhManagedCode;

gboolean dh_code_map_find_code (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns,
                                DhManagedCode *out_code);

/* Two times with the same epoch give the same frames for all addresses, so stacks can be cached by it. It
 * only moves when an address is reused. */
guint dh_code_map_get_epoch (DhCodeMap *self, gint64 time_ns);

/* Names the frames that can be named by now; call it before each commit. Finishing also counts the rest. */
void dh_code_map_flush (DhCodeMap *self);
void dh_code_map_finish (DhCodeMap *self);

/* These keep a long recording bounded. Frames keep their names, but nothing more may be asked about code that
 * was gone by @time_ns, or about the process. The first waits until there is much to free, and says whether
 * it did. */
gboolean dh_code_map_forget_before (DhCodeMap *self, gint64 time_ns);
void dh_code_map_forget_process (DhCodeMap *self, guint32 pid);

/* Adds the paths, allocated, of the files that the lines came from or might have. */
void dh_code_map_list_files (DhCodeMap *self, GPtrArray *paths);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhCodeMap, dh_code_map_free)
