#include "diaghost/import/dotnet/dh-async-stacks.h"

#define LINK_FRAME "[async]"

/* A task that starts its own successor would make a stack without end, so a longer chain starts anew. */
#define MAX_LINKS 64

#define CACHE_BITS 12

/* While a task runs, the frames that called its dispatcher stay as they are. An unwinder finds native frames
 * among them, so they are not counted: they end at the nth occurrence of the last. */
typedef struct
{
  DhAsyncOrigin origin; /* without a stack, there is no link */
  guint32 last_frame, nth;
} Link;

typedef struct
{
  Link link;
  guint depth; /* of its dispatcher */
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

static const guint32 *
list_frames (DhAsyncStacks *self, guint32 stack, guint *out_count)
{
  g_array_set_size (self->frames, 0);
  for (DhNode node; stack != 0; stack = node.parent)
    {
      node = dh_builder_get_stack (self->builder, stack);
      g_array_append_val (self->frames, node.key);
    }
  *out_count = self->frames->len;
  return (const guint32 *) self->frames->data;
}

static guint32
follow_link (DhAsyncStacks *self, const Link *link, guint32 stack)
{
  guint n_left, n_seen = 0;
  const guint32 *frames = list_frames (self, stack, &n_left);

  while (n_left > 0 && n_seen < link->nth)
    n_seen += frames[--n_left] == link->last_frame;
  if (n_left == 0)
    return stack;

  stack = dh_builder_stack (self->builder, link->origin.stack,
                            dh_builder_marker_frame (self->builder, LINK_FRAME, DH_CODE_MARKER));
  while (n_left > 0)
    stack = dh_builder_stack (self->builder, stack, frames[--n_left]);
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

DhAsyncOrigin
dh_async_stacks_make_origin (DhAsyncStacks *self, guint32 thread, gint64 time_ns, guint32 stack)
{
  Link link = find_link (self, thread, time_ns);
  guint32 stitched = stitch (self, link, stack);
  guint n_links = stitched != stack ? link.origin.n_links + 1 : 0;

  return n_links < MAX_LINKS ? (DhAsyncOrigin){ stitched, n_links } : (DhAsyncOrigin){ 0 };
}

static const Run *
get_innermost_run (const Thread *thread)
{
  return thread->runs->len > 0 ? &g_array_index (thread->runs, Run, thread->runs->len - 1) : NULL;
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
dh_async_stacks_enter (DhAsyncStacks *self, guint32 thread, gint64 time_ns, guint32 dispatcher,
                       DhAsyncOrigin origin)
{
  Thread *state = ensure_thread (self, thread);
  Run run = { 0 };
  const guint32 *frames = list_frames (self, dispatcher, &run.depth);
  const Run *outer;

  /* A run that is no further out has ended, and the event that said so was lost. */
  while ((outer = get_innermost_run (state)) != NULL && outer->depth >= run.depth && run.depth > 0)
    g_array_set_size (state->runs, state->runs->len - 1);

  if (origin.stack != 0 && run.depth > 1)
    {
      run.link = (Link){ origin, frames[1] };
      for (guint i = 1; i < run.depth; i++)
        run.link.nth += frames[i] == frames[1];
    }
  else if (outer != NULL)
    run.link = outer->link;
  g_array_append_val (state->runs, run);
  note_change (self, state, time_ns);
}

void
dh_async_stacks_leave (DhAsyncStacks *self, guint32 thread, gint64 time_ns)
{
  Thread *state = find_thread (self, thread);

  if (state == NULL || state->runs->len == 0)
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
