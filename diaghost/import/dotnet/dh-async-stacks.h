/* Puts the work of a task under the stack that started the task, in place of the frames that dispatched it:
 *
 *   started by  Main;Order              ran as  Worker;Dispatch;Box.MoveNext;Pay;Hash
 *   shown as    Main;Order;[async];Box.MoveNext;Pay;Hash
 *
 * Only the runtime's events make such a link. Threads, stacks and times are the builder's. */
#pragma once

#include "diaghost/model/dh-builder.h"

typedef struct _DhAsyncStacks DhAsyncStacks;

/* Where a task was started. All zeros if that is not known. */
typedef struct
{
  guint32 stack;
  guint n_links; /* in that stack */
} DhAsyncOrigin;

/* With `has_late_stacks`, what each thread did is kept until it is forgotten. */
DhAsyncStacks *dh_async_stacks_new (DhBuilder *builder, gboolean has_late_stacks);
void dh_async_stacks_free (DhAsyncStacks *self);

/* For a task that the thread starts now, at a stack of its own. */
DhAsyncOrigin dh_async_stacks_make_origin (DhAsyncStacks *self, guint32 thread, guint32 stack);

/* A thread runs a task, or the next part of an async method. */
typedef struct
{
  guint32 task;
  DhAsyncOrigin origin;
  guint32 dispatcher; /* the stack whose last frame runs it */
  guint depth;        /* of that stack, or 0 if it is cut */
} DhAsyncRun;

/* Runs nest, and each thread's are told in order. A task completes before its last run is left. */
void dh_async_stacks_enter (DhAsyncStacks *self, guint32 thread, gint64 time_ns, const DhAsyncRun *entered);
void dh_async_stacks_complete (DhAsyncStacks *self, guint32 thread, guint32 task);
void dh_async_stacks_leave (DhAsyncStacks *self, guint32 thread, gint64 time_ns);

/* What to show for a stack that the thread had then, whether the runtime or an unwinder walked it. */
guint32 dh_async_stacks_stitch (DhAsyncStacks *self, guint32 thread, gint64 time_ns, guint32 stack);

void dh_async_stacks_forget_before (DhAsyncStacks *self, gint64 time_ns);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhAsyncStacks, dh_async_stacks_free)
