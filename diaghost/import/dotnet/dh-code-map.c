#include "diaghost/import/dotnet/dh-code-private.h"

#define CACHE_BITS 15
#define N_LAST_STACKS 256
#define MAX_REMEMBERED_DEPTH 100
#define MIN_FORGOTTEN_BODIES 256

/* Marks the offset of a frame from the runtime's own stack walk, where that makes a difference. */
#define WALKED_BY_RUNTIME (G_GUINT64_CONSTANT (1) << 63)

/* Spares the search for an address that only ever held one body. */
struct _DhCachedFrame
{
  guint64 address;
  guint32 pid, frame;
  const DhCodeBody *body;
};

/* A thread's next stack mostly begins as its last one did. Both arrays start at the root. */
struct _DhLastStack
{
  guint32 pid, epoch, root, depth;
  guint64 addresses[MAX_REMEMBERED_DEPTH];
  guint32 stacks[MAX_REMEMBERED_DEPTH];
};

DhCodeMap *
dh_code_map_new (DhBuilder *builder)
{
  DhCodeMap *self = g_new0 (DhCodeMap, 1);

  self->builder = builder;
  self->processes = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) dh_code_process_free);
  self->assemblies =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) dh_code_assembly_free);
  self->texts[0] = g_string_new (NULL);
  self->texts[1] = g_string_new (NULL);
  self->reuse_times = g_array_new (FALSE, FALSE, sizeof (gint64));
  self->unsettled = g_array_new (FALSE, FALSE, sizeof (DhCodeSite));
  self->cache = g_new0 (DhCachedFrame, 1 << CACHE_BITS);
  self->last_stacks = g_new0 (DhLastStack, N_LAST_STACKS);
  return self;
}

void
dh_code_map_free (DhCodeMap *self)
{
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->assemblies);
  g_string_free (self->texts[0], TRUE);
  g_string_free (self->texts[1], TRUE);
  g_array_unref (self->reuse_times);
  g_array_unref (self->unsettled);
  g_free (self->cache);
  g_free (self->last_stacks);
  g_free (self);
}

void
dh_code_map_set_live_processes (DhCodeMap *self, const DhLiveProcesses *processes)
{
  self->live = *processes;
}

static guint
count_reuses_by (DhCodeMap *self, gint64 time_ns)
{
  guint low = 0, high = self->reuse_times->len;

  while (low < high)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (self->reuse_times, gint64, middle) <= time_ns)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

guint
dh_code_map_get_epoch (DhCodeMap *self, gint64 time_ns)
{
  return self->n_forgotten_reuses + count_reuses_by (self, time_ns);
}

void
dh_code_map_note_reuse (DhCodeMap *self, gint64 time_ns)
{
  g_array_insert_val (self->reuse_times, count_reuses_by (self, time_ns), time_ns);
}

static void
look_up_frame (DhCodeMap *self, DhCodeSite site, DhCachedFrame *cached)
{
  guint64 mark = site.from_runtime ? WALKED_BY_RUNTIME : 0;
  DhCodeBody *body = dh_code_process_find_body (self, site.process, site.address, site.time_ns);

  site.body = body;
  *cached = (DhCachedFrame){ site.address ^ mark, site.process->pid, 0, body };
  cached->frame = body != NULL
                      ? dh_code_map_get_frame (self, body->number,
                                               (site.address - body->start) | (body->is_osr ? mark : 0), site)
                      : dh_code_map_get_frame (self, site.process->number, site.address ^ mark, site);
}

/* The result holds until the next call. */
static inline const DhCachedFrame *
find_frame (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns, gboolean from_runtime)
{
  guint64 key = address ^ (from_runtime ? WALKED_BY_RUNTIME : 0);
  DhCachedFrame *cached = &self->cache[key * G_GUINT64_CONSTANT (0x9E3779B97F4A7C15) >> (64 - CACHE_BITS)];

  if (G_UNLIKELY (cached->address != key || cached->pid != pid || cached->body == NULL ||
                  cached->body->is_contested))
    look_up_frame (self,
                   (DhCodeSite){ .process = dh_code_process_get (self, pid),
                                 .address = address,
                                 .time_ns = time_ns,
                                 .from_runtime = from_runtime },
                   cached);
  return cached;
}

guint32
dh_code_map_frame (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns, gboolean is_return)
{
  return find_frame (self, pid, address - (is_return ? 1 : 0), time_ns, FALSE)->frame;
}

/* A return address stands for the call before it. */
static inline guint64
get_address (const DhWalkedStack *walked, guint nth)
{
  return walked->addresses[nth] - (nth > 0 || !walked->is_sample);
}

static guint
count_helpers_on_top (DhCodeMap *self, const DhWalkedStack *walked)
{
  guint n_helpers = 0;

  for (; n_helpers + 1 < walked->n_addresses; n_helpers++)
    {
      const DhCodeBody *body =
          find_frame (self, walked->pid, get_address (walked, n_helpers), walked->time_ns, TRUE)->body;

      if (body == NULL || !(walked->is_sample ? body->method->polls : body->method->raises_events))
        break;
    }
  return n_helpers;
}

guint32
dh_code_map_stack (DhCodeMap *self, const DhWalkedStack *walked)
{
  DhLastStack *last = &self->last_stacks[walked->thread % N_LAST_STACKS];
  guint epoch = dh_code_map_get_epoch (self, walked->time_ns);
  gboolean is_alike = last->pid == walked->pid && last->epoch == epoch && last->root == walked->root;
  guint depth = walked->n_addresses - count_helpers_on_top (self, walked);
  guint n_comparable = is_alike ? MIN (depth, last->depth) : 0;
  guint outermost = walked->n_addresses - 1, level = 0;
  guint32 stack;

  while (level < n_comparable && last->addresses[level] == get_address (walked, outermost - level))
    level++;

  for (stack = level > 0 ? last->stacks[level - 1] : walked->root; level < depth; level++)
    {
      guint64 address = get_address (walked, outermost - level);

      stack = dh_builder_stack (self->builder, stack,
                                find_frame (self, walked->pid, address, walked->time_ns, TRUE)->frame);
      if (level < MAX_REMEMBERED_DEPTH)
        {
          last->addresses[level] = address;
          last->stacks[level] = stack;
        }
    }

  last->pid = walked->pid;
  last->epoch = epoch;
  last->root = walked->root;
  last->depth = MIN (depth, MAX_REMEMBERED_DEPTH);
  return stack;
}

const DhManagedMethod *
dh_code_map_lookup (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns)
{
  DhCodeBody *body = dh_code_process_find_body (self, dh_code_process_get (self, pid), address, time_ns);

  return body != NULL ? dh_code_method_get_names (body->method) : NULL;
}

const DhManagedMethod *
dh_code_map_lookup_method (DhCodeMap *self, guint32 pid, guint64 method_id)
{
  return dh_code_method_get_names (
      g_hash_table_lookup (dh_code_process_get (self, pid)->methods, &method_id));
}

gboolean
dh_code_map_find_code (DhCodeMap *self, guint32 pid, guint64 address, gint64 time_ns, DhManagedCode *out_code)
{
  DhCodeBody *body = dh_code_process_find_body (self, dh_code_process_get (self, pid), address, time_ns);

  if (body == NULL || body->size == 1)
    return FALSE;

  *out_code = (DhManagedCode){ body->start, &body->method->names, body->is_osr };

  return TRUE;
}

static void
release_sites (DhCodeMap *self, const DhCodeProcess *process, gint64 time_ns)
{
  dh_code_map_release_sites (self, process, time_ns);
  memset (self->cache, 0, sizeof *self->cache << CACHE_BITS);
}

gboolean
dh_code_map_forget_before (DhCodeMap *self, gint64 time_ns)
{
  guint n_reuses = count_reuses_by (self, time_ns);
  gboolean has_freed = FALSE;
  DhCodeProcess *process;
  GHashTableIter iter;

  g_array_remove_range (self->reuse_times, 0, n_reuses);
  self->n_forgotten_reuses += n_reuses;

  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &process))
    if (process->n_gone >= MAX (MIN_FORGOTTEN_BODIES, process->all_bodies->len / 8))
      {
        release_sites (self, process, time_ns);
        dh_code_process_forget_before (process, time_ns);
        has_freed = TRUE;
      }
  return has_freed;
}

void
dh_code_map_forget_process (DhCodeMap *self, guint32 pid)
{
  DhCodeProcess *process = g_hash_table_lookup (self->processes, GUINT_TO_POINTER (pid));

  if (process == NULL)
    return;
  release_sites (self, process, DH_NEVER);
  g_hash_table_remove (self->processes, GUINT_TO_POINTER (pid));
  self->n_forgotten_reuses++; /* its addresses mean something else in the next process with its id */
}
