#include "diaghost/collect/linux/agent/dh-agent-stacks.h"

#include "diaghost/collect/linux/dh-proc.h"
#include "diaghost/import/dh-native-frames.h"

#include <string.h>

/* Above every real pid. */
#define FIRST_SPACE_ID (1u << 29)

#define GUESS_LIFE_NS G_GINT64_CONSTANT (3000000000)

/* Generated code is taken to have a frame pointer, until its runtime has said where the method begins. */
typedef struct
{
  DhAgentRule *rule;
  guint64 address;
  gint64 time_ns;
} Guess;

struct _DhAgentStacks
{
  DhRecording *recording;
  DhBuilder *builder;
  DhNativeFrames *frames;
  DhAgentLink *link;
  DhAgentRegion *region;

  /* The samplers hear of forks and execs in their own time, so a link has an address space of its own, in
   * which it is always time 0. */
  guint32 space_id;
  char *maps;
  gint64 maps_read_ns;

  GHashTable *by_key;
  guint64 last_key;
  guint32 last_stack;
  GArray *addresses, *unwound;
  GArray *guesses;
};

DhAgentStacks *
dh_agent_stacks_new (DhRecording *recording, DhAgentLink *link, guint serial)
{
  DhAgentStacks *self = g_new0 (DhAgentStacks, 1);

  self->recording = recording;
  self->builder = dh_recording_get_builder (recording);
  self->frames = dh_recording_get_frames (recording);
  self->link = link;
  self->region = dh_agent_link_get_region (link);
  self->space_id = FIRST_SPACE_ID + serial;
  self->maps = g_strdup ("");
  self->maps_read_ns = -1;
  self->by_key = g_hash_table_new (NULL, NULL);
  self->addresses = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->unwound = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->guesses = g_array_new (FALSE, FALSE, sizeof (Guess));
  return self;
}

void
dh_agent_stacks_free (DhAgentStacks *self)
{
  dh_native_frames_exit (self->frames, self->space_id);
  g_hash_table_unref (self->by_key);
  g_array_unref (self->addresses);
  g_array_unref (self->unwound);
  g_array_unref (self->guesses);
  g_free (self->maps);
  g_free (self);
}

/* Mappings */

static void
map_listing (DhAgentStacks *self, DhAddressSpace *space, gint64 time_ns)
{
  g_autofree char *proc_dir =
      g_strdup_printf ("/proc/%d", dh_proc_find_living_thread (dh_agent_link_get_pid (self->link)));

  dh_address_space_map_listing (space, time_ns, self->maps, proc_dir);
}

static DhAddressSpace *
get_space (DhAgentStacks *self)
{
  return dh_native_frames_get_space (self->frames, self->space_id);
}

static gboolean
apply_maps (DhAgentStacks *self, char *maps)
{
  if (maps == NULL)
    return FALSE;

  g_free (self->maps);
  self->maps = maps;
  map_listing (self, get_space (self), 0);
  return TRUE;
}

void
dh_agent_stacks_read_maps (DhAgentStacks *self)
{
  self->maps_read_ns = dh_recording_get_elapsed_ns (self->recording);
  apply_maps (self, dh_agent_link_take_maps (self->link));

  /* If the process has just gone, it has left its last maps behind. */
  if (!apply_maps (self, dh_agent_link_read_maps (self->link)))
    apply_maps (self, dh_agent_link_take_maps (self->link));
}

static gboolean
read_maps_if_older (DhAgentStacks *self, gint64 time_ns)
{
  gboolean is_older = self->maps_read_ns < time_ns;

  if (is_older)
    dh_agent_stacks_read_maps (self);
  return is_older;
}

const DhMapping *
dh_agent_stacks_find_mapping (DhAgentStacks *self, guint64 address, gint64 time_ns)
{
  const DhMapping *mapping = dh_address_space_find (get_space (self), address, 0);

  if (mapping == NULL && read_maps_if_older (self, time_ns))
    mapping = dh_address_space_find (get_space (self), address, 0);
  return mapping;
}

static gboolean
has_lost_code (const char *before, const char *after)
{
  g_auto (GStrv) lines = g_strsplit (before, "\n", -1);

  for (guint i = 0; lines[i] != NULL; i++)
    if (strstr (lines[i], " r-xp ") != NULL && strchr (lines[i], '/') != NULL &&
        strstr (after, lines[i]) == NULL)
      return TRUE;
  return FALSE;
}

gboolean
dh_agent_stacks_drop_unloaded (DhAgentStacks *self)
{
  g_autofree char *maps = dh_agent_link_read_maps (self->link);

  if (maps == NULL || !has_lost_code (self->maps, maps))
    return FALSE;

  for (guint i = 0; i < G_N_ELEMENTS (self->region->rules); i++)
    if (self->region->rules[i].pc != 0)
      DH_STORE (self->region->rules[i].pc, 0);
  DH_ADD (self->region->code_epoch, G_GUINT64_CONSTANT (0x9e3779b97f4a7c15));

  dh_native_frames_exit (self->frames, self->space_id);
  g_free (dh_agent_link_take_maps (self->link));
  return apply_maps (self, g_steal_pointer (&maps));
}

/* Rules */

/* The agent follows only the plainest rules. Frames with others, such as a signal's, are always copied. */
static gboolean
simplify_rules (const DhFrameRules *rules, DhAgentRule *out)
{
  const DhCpu *cpu = dh_cpu_get_host ();
  gboolean saves_fp;

  if (rules == NULL || rules->is_guess)
    {
      *out = (DhAgentRule){ .kind = DH_AGENT_RULE_FROM_FP, .cfa_offset = 16, .fp_offset = -16 };
      return TRUE;
    }
  if (rules->return_address.kind == DH_RULE_UNDEFINED)
    {
      *out = (DhAgentRule){ .kind = DH_AGENT_RULE_ROOT };
      return TRUE;
    }

  saves_fp = rules->fp.kind == DH_RULE_SAVED && rules->fp.offset < 0 && rules->fp.offset >= G_MININT16;
  *out = (DhAgentRule){ .kind = rules->cfa.reg == cpu->fp ? DH_AGENT_RULE_FROM_FP : DH_AGENT_RULE_FROM_SP,
                        .cfa_offset = rules->cfa.offset,
                        .fp_offset = saves_fp ? rules->fp.offset : 0 };
  return !rules->is_signal_frame && rules->cfa.kind == DH_RULE_REGISTER &&
         (rules->cfa.reg == cpu->fp || rules->cfa.reg == cpu->sp) &&
         rules->return_address.kind == DH_RULE_SAVED && rules->return_address.offset == -8 &&
         (saves_fp || rules->fp.kind == DH_RULE_SAME);
}

static gboolean
is_elf (const DhMapping *mapping)
{
  return mapping != NULL && mapping->image != NULL && dh_image_is_elf (mapping->image);
}

/* `address` is inside the call, one before the return address by which the agent looks. */
static void
publish_rule (DhAgentStacks *self, guint64 address, gint64 time_ns)
{
  guint32 first = dh_agent_hash (address + 1, DH_AGENT_RULE_BITS), probe = 0;
  const DhFrameRules *rules = NULL;
  const DhMapping *mapping;
  DhAgentRule *slot, rule;

  for (; (slot = &self->region->rules[first ^ probe])->pc != 0; probe++)
    if (slot->pc == address + 1 || probe + 1 == DH_AGENT_RULE_PROBES)
      return;

  mapping = dh_address_space_find (get_space (self), address, 0);
  if (is_elf (mapping))
    rules = dh_image_get_frame_rules (mapping->image, address - mapping->start + mapping->offset);
  if (mapping == NULL || !simplify_rules (rules, &rule))
    return;

  *slot = rule;
  DH_STORE (slot->pc, address + 1);
  if (!is_elf (mapping))
    g_array_append_vals (self->guesses, &(Guess){ slot, address, time_ns }, 1);
}

void
dh_agent_stacks_check_guesses (DhAgentStacks *self)
{
  gint64 now_ns = dh_recording_get_elapsed_ns (self->recording);

  for (guint i = self->guesses->len; i > 0; i--)
    {
      const Guess *guess = &g_array_index (self->guesses, Guess, i - 1);
      guint offset;
      gboolean is_frameless = dh_native_frames_is_frameless (self->frames, dh_agent_link_get_pid (self->link),
                                                             guess->address, guess->time_ns, &offset);

      if (is_frameless && guess->rule->pc == guess->address + 1)
        *guess->rule = (DhAgentRule){ guess->address + 1, (gint32) offset + 8, 0, DH_AGENT_RULE_FROM_SP };
      if (is_frameless || now_ns - guess->time_ns > GUESS_LIFE_NS)
        g_array_remove_index_fast (self->guesses, i - 1);
    }
}

/* Stacks */

/* In a library that we have not heard of, the unwinder can only have guessed. */
static gboolean
is_doubtful (DhAgentStacks *self, DhUnwindEnd end)
{
  for (guint i = 0; i < self->unwound->len; i++)
    if (dh_address_space_find (get_space (self), g_array_index (self->unwound, guint64, i), 0) == NULL)
      return TRUE;
  return end != DH_UNWIND_COMPLETE;
}

static DhUnwindEnd
walk_copy (DhAgentStacks *self, const DhAgentStackEvent *event)
{
  DhUnwindInput input = { .cpu = dh_cpu_get_host (),
                          .stack = (const guint8 *) (event->addresses + event->n_addresses),
                          .stack_size = event->copy_size,
                          .stack_address = event->rest.sp };
  DhRegisters registers;

  dh_registers_init (&registers, input.cpu, event->rest.pc - 1, event->rest.sp);
  dh_registers_set (&registers, input.cpu->fp, event->rest.fp);
  g_array_set_size (self->unwound, 0);
  return dh_native_frames_walk (self->frames, self->space_id, &input, &registers, self->unwound, NULL);
}

static DhUnwindEnd
unwind_copy (DhAgentStacks *self, const DhAgentStackEvent *event, gint64 time_ns)
{
  DhUnwindEnd end = walk_copy (self, event);

  if (is_doubtful (self, end) && read_maps_if_older (self, time_ns))
    end = walk_copy (self, event);
  for (guint i = 0; i < self->unwound->len; i++)
    publish_rule (self, g_array_index (self->unwound, guint64, i), time_ns);
  g_array_append_vals (self->addresses, self->unwound->data, self->unwound->len);
  return end;
}

/* Generated code is known by the real pid. */
static guint32
find_frame (DhAgentStacks *self, guint64 address, gint64 time_ns)
{
  const DhMapping *mapping = dh_address_space_find (get_space (self), address, 0);
  guint32 pid = dh_agent_link_get_pid (self->link);
  DhAddressSpace *real_space;

  if (is_elf (mapping))
    return dh_native_frames_frame (self->frames, self->space_id, 0, address);

  real_space = dh_native_frames_get_space (self->frames, pid);
  if (mapping != NULL && dh_address_space_find (real_space, address, time_ns) == NULL)
    map_listing (self, real_space, time_ns);
  return dh_native_frames_frame (self->frames, pid, time_ns, address);
}

static guint32
get_root (DhAgentStacks *self, DhUnwindEnd end)
{
  return dh_native_frames_stack (self->frames, self->space_id, 0, NULL, 0, end);
}

void
dh_agent_stacks_define (DhAgentStacks *self, const DhAgentStackEvent *event, gint64 time_ns)
{
  guint32 stack;

  if (sizeof *event + (guint64) event->n_addresses * 8 + event->copy_size > event->header.size)
    return;

  g_array_set_size (self->addresses, event->n_addresses);
  for (guint i = 0; i < event->n_addresses; i++)
    g_array_index (self->addresses, guint64, i) = event->addresses[i] - 1;
  stack = get_root (self, event->rest.pc != 0 ? unwind_copy (self, event, time_ns) : DH_UNWIND_COMPLETE);

  for (guint i = self->addresses->len; i > 0; i--)
    stack = dh_builder_stack (self->builder, stack,
                              find_frame (self, g_array_index (self->addresses, guint64, i - 1), time_ns));
  g_hash_table_insert (self->by_key, GSIZE_TO_POINTER (event->key), GUINT_TO_POINTER (stack));
}

guint32
dh_agent_stacks_take (DhAgentStacks *self, guint64 key)
{
  if (key == self->last_key)
    return self->last_stack;

  self->last_key = key;
  self->last_stack = GPOINTER_TO_UINT (g_hash_table_lookup (self->by_key, GSIZE_TO_POINTER (key)));
  if (key & DH_AGENT_STACK_ONCE)
    g_hash_table_remove (self->by_key, GSIZE_TO_POINTER (key));
  if (self->last_stack == 0)
    self->last_stack = get_root (self, DH_UNWIND_OUT_OF_STACK);
  return self->last_stack;
}
