#include "diaghost/import/dotnet/dh-async-stacks.h"

#define LINK_FRAME "[async]"

/* A task that starts its own successor would make a stack without end, so a longer chain starts anew. */
#define MAX_LINKS 64

#define CACHE_BITS 12

/* While a task runs, the frame that called its dispatcher stays as it is, and so tells where to cut a stack.
 * Depths would not do: an unwinder also finds native frames, and a deep stack may have lost its root. */
typedef struct
{
  DhAsyncOrigin origin; /* without a stack, there is no link */
  guint32 outer_frame;
} Link;

typedef struct
{
  Link link;
  guint32 task;
  guint depth; /* of its dispatcher, or 0 if that is not known */
  gboolean has_completed;
} Run;

typedef struct
{
  gint64 since_ns;
  Link link;
} Change;

typedef struct
{
  GArray *runs;    /* that have not been left, the outermost first */
  GArray *changes; /* never empty */
} Thread;

typedef struct
{
  Link link;
  guint32 stack, stitched;
} Stitched;

struct _DhAsyncStacks
{
  DhBuilder *builder;
  gboolean has_late_stacks;
  GHashTable *threads;
  GArray *frames; /* of the stack in hand, the innermost first */
  Stitched cache[1 << CACHE_BITS];
};

static const Link no_link;

static void
thread_free (gpointer data)
{
  Thread *thread = data;

  g_array_unref (thread->runs);
  g_array_unref (thread->changes);
  g_free (thread);
}

DhAsyncStacks *
dh_async_stacks_new (DhBuilder *builder, gboolean has_late_stacks)
{
  DhAsyncStacks *self = g_new0 (DhAsyncStacks, 1);

  self->builder = builder;
  self->has_late_stacks = has_late_stacks;
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, thread_free);
  self->frames = g_array_new (FALSE, FALSE, sizeof (guint32));
  return self;
}

void
dh_async_stacks_free (DhAsyncStacks *self)
{
  g_hash_table_unref (self->threads);
  g_array_unref (self->frames);
  g_free (self);
}

static Thread *
find_thread (DhAsyncStacks *self, guint32 id)
{
  return g_hash_table_lookup (self->threads, GUINT_TO_POINTER (id));
}

static Thread *
ensure_thread (DhAsyncStacks *self, guint32 id)
{
  Thread *thread = find_thread (self, id);

  if (thread == NULL)
    {
      thread = g_new (Thread, 1);
      thread->runs = g_array_new (FALSE, FALSE, sizeof (Run));
      thread->changes = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (Change)), 1);
      g_hash_table_insert (self->threads, GUINT_TO_POINTER (id), thread);
    }
  return thread;
}

/* The change that held at that time, or the first. */
static guint
find_change (const Thread *thread, gint64 time_ns)
{
  guint low = 0, high = thread->changes->len;

  while (high - low > 1)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (thread->changes, Change, middle).since_ns <= time_ns)
        low = middle;
      else
        high = middle;
    }
  return low;
}

static Link
find_link (DhAsyncStacks *self, guint32 id, gint64 time_ns)
{
  const Thread *thread = find_thread (self, id);
  const Change *change =
      thread != NULL ? &g_array_index (thread->changes, Change, find_change (thread, time_ns)) : NULL;

  return change != NULL && change->since_ns <= time_ns ? change->link : no_link;
}

static guint32
follow_link (DhAsyncStacks *self, const Link *link, guint32 stack)
{
  GArray *frames = g_array_set_size (self->frames, 0);
  DhNode node = { .parent = stack };

  while (node.parent != 0 &&
         (node = dh_builder_get_stack (self->builder, node.parent)).key != link->outer_frame)
    g_array_append_val (frames, node.key);
  if (node.key != link->outer_frame || frames->len == 0)
    return stack;

  stack = dh_builder_stack (self->builder, link->origin.stack,
                            dh_builder_marker_frame (self->builder, LINK_FRAME, DH_CODE_MARKER));
  for (guint i = frames->len; i-- > 0;)
    stack = dh_builder_stack (self->builder, stack, g_array_index (frames, guint32, i));
  return stack;
}

static guint32
stitch (DhAsyncStacks *self, Link link, guint32 stack)
{
  guint64 hash = ((guint64) link.origin.stack << 32 | stack) * G_GUINT64_CONSTANT (0x9E3779B97F4A7C15);
  Stitched *known = &self->cache[hash >> (64 - CACHE_BITS)];

  if (link.origin.stack == 0)
    return stack;
  if (known->stack != stack || memcmp (&known->link, &link, sizeof link) != 0)
    *known = (Stitched){ link, stack, follow_link (self, &link, stack) };
  return known->stitched;
}

guint32
dh_async_stacks_stitch (DhAsyncStacks *self, guint32 thread, gint64 time_ns, guint32 stack)
{
  return stitch (self, find_link (self, thread, time_ns), stack);
}

static Run *
get_innermost_run (const Thread *thread)
{
  return thread != NULL && thread->runs->len > 0 ? &g_array_index (thread->runs, Run, thread->runs->len - 1)
                                                 : NULL;
}

/* What a completed task goes on to run is whoever awaited it. If that one has no events of its own, its next
 * task must not count as started by the last: a loop would look like a recursion. */
DhAsyncOrigin
dh_async_stacks_make_origin (DhAsyncStacks *self, guint32 thread, guint32 stack)
{
  const Run *run = get_innermost_run (find_thread (self, thread));
  Link link = run != NULL && !run->has_completed ? run->link : no_link;
  guint32 stitched = stitch (self, link, stack);
  guint n_links = stitched != stack ? link.origin.n_links + 1 : 0;

  return n_links < MAX_LINKS ? (DhAsyncOrigin){ stitched, n_links } : (DhAsyncOrigin){ 0 };
}

static void
note_change (DhAsyncStacks *self, Thread *thread, gint64 time_ns)
{
  const Run *run = get_innermost_run (thread);
  Change change = { time_ns, run != NULL ? run->link : no_link };

  if (!self->has_late_stacks)
    g_array_set_size (thread->changes, 0);
  g_array_append_val (thread->changes, change);
}

void
dh_async_stacks_enter (DhAsyncStacks *self, guint32 thread, gint64 time_ns, const DhAsyncRun *entered)
{
  Thread *state = ensure_thread (self, thread);
  guint32 outer_stack = dh_builder_get_stack (self->builder, entered->dispatcher).parent;
  Run run = { .task = entered->task, .depth = entered->depth };
  const Run *outer;

  /* A run that is no further out has ended, and the event that said so was lost. */
  while ((outer = get_innermost_run (state)) != NULL && outer->depth >= run.depth && run.depth > 0)
    g_array_set_size (state->runs, state->runs->len - 1);

  if (outer_stack != 0)
    run.link = (Link){ entered->origin, dh_builder_get_stack (self->builder, outer_stack).key };
  g_array_append_val (state->runs, run);
  note_change (self, state, time_ns);
}

void
dh_async_stacks_complete (DhAsyncStacks *self, guint32 thread, guint32 task)
{
  Run *run = get_innermost_run (find_thread (self, thread));

  if (run != NULL && run->task == task)
    run->has_completed = TRUE;
}

void
dh_async_stacks_leave (DhAsyncStacks *self, guint32 thread, gint64 time_ns)
{
  Thread *state = find_thread (self, thread);

  if (get_innermost_run (state) == NULL)
    return;
  g_array_set_size (state->runs, state->runs->len - 1);
  note_change (self, state, time_ns);
}

static gboolean
forget_changes (gpointer id, gpointer value, gpointer data)
{
  Thread *thread = value;
  gint64 time_ns = *(const gint64 *) data;

  g_array_remove_range (thread->changes, 0, find_change (thread, time_ns));
  return thread->runs->len == 0 && thread->changes->len == 1;
}

void
dh_async_stacks_forget_before (DhAsyncStacks *self, gint64 time_ns)
{
  g_hash_table_foreach_remove (self->threads, forget_changes, &time_ns);
}
