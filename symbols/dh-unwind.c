#include "symbols/dh-unwind.h"

#include <string.h>

#include "symbols/dh-dwarf-expression.h"

#define MAX_ODD_STEPS 64
#define MAX_FRAME_SIZE (64 << 20) /* a frame pointer further up than this is some other number */
#define MAX_SEARCHED_BYTES 32768
#define TRIAL_FRAMES 32
#define BATCH_SIZE 64
#define RED_ZONE_SIZE 128

typedef struct
{
  const DhUnwindInput *input;
  const DhCpu *cpu;
  DhRegisters registers;
  guint64 address;  /* inside the current instruction */
  guint64 *visited; /* gets each frame's address, at its number modulo BATCH_SIZE */
  guint n_visited;
  const DhMapping *mapping;
  gboolean is_interrupted;
  gboolean is_sp_exact;
  gboolean came_by_frame_pointer;
  gboolean is_trial;
  guint n_odd_steps;
  guint64 highest_read;
  DhUnwindEnd end; /* why the last step failed */
} Walk;

static gboolean
stop (Walk *walk, DhUnwindEnd end)
{
  walk->end = end;
  return FALSE;
}

static inline gboolean
is_known (const Walk *walk, guint number)
{
  return (walk->registers.known >> number & 1) != 0;
}

static inline guint64
get_sp (const Walk *walk)
{
  return walk->registers.values[walk->cpu->sp];
}

static inline gboolean
read_word (gpointer user_data, guint64 address, guint64 *out_word)
{
  Walk *walk = user_data;
  const DhUnwindInput *input = walk->input;
  guint64 offset = address - input->stack_address, word = 0;
  guint size = walk->cpu->word_size;

  if (G_LIKELY (offset < input->stack_size && input->stack_size - offset >= sizeof word))
    {
      memcpy (&word, input->stack + offset, sizeof word);
      if (size == 4)
        word = GUINT64_TO_LE ((guint32) GUINT64_FROM_LE (word));
    }
  else if (offset < input->stack_size && input->stack_size - offset >= size)
    memcpy (&word, input->stack + offset, sizeof (guint32));
  else if (input->read == NULL)
    return stop (walk, offset < input->stack_size + MAX_FRAME_SIZE ? DH_UNWIND_OUT_OF_STACK : DH_UNWIND_LOST);
  else if (!input->read (input->user_data, address, &word, size))
    return stop (walk, DH_UNWIND_LOST);

  if (offset < MAX_FRAME_SIZE)
    walk->highest_read = MAX (walk->highest_read, offset + size);
  *out_word = GUINT64_FROM_LE (word);
  return TRUE;
}

static inline guint64
file_offset (const DhMapping *mapping, guint64 address)
{
  return address - mapping->start + mapping->offset;
}

static gboolean
is_elf (const DhMapping *mapping, guint64 address)
{
  return mapping != NULL && mapping->image != NULL &&
         dh_image_is_elf_at (mapping->image, file_offset (mapping, address));
}

/* Searching for a frame, when the frame pointer's value is not known */

static gboolean
find_function_start (const DhMapping *mapping, guint64 address, guint64 *out_start)
{
  guint64 own_address, own_start;

  if (!is_elf (mapping, address) ||
      !dh_image_offset_to_address (mapping->image, file_offset (mapping, address), &own_address) ||
      !dh_image_find_function_start (mapping->image, own_address, &own_start))
    return FALSE;
  *out_start = address - (own_address - own_start);
  return TRUE;
}

static gboolean
read_code_before (Walk *walk, const DhMapping *mapping, guint64 address, guint8 *code)
{
  const DhUnwindInput *input = walk->input;

  if (is_elf (mapping, address - 1))
    return dh_image_read (mapping->image, file_offset (mapping, address) - DH_CODE_WINDOW, code,
                          DH_CODE_WINDOW);

  for (guint at = 0; at < DH_CODE_WINDOW; at += walk->cpu->word_size)
    if (input->read == NULL ||
        !input->read (input->user_data, address - DH_CODE_WINDOW + at, code + at, walk->cpu->word_size))
      return FALSE;
  return TRUE;
}

static gboolean visit_frame (Walk *walk);

static gboolean
is_plt_stub (Walk *walk, const DhMapping *mapping, guint64 address)
{
  guint8 code[DH_CODE_WINDOW];

  return walk->cpu->find_plt_slot != NULL && read_code_before (walk, mapping, address + sizeof code, code) &&
         walk->cpu->find_plt_slot (code, address) != 0;
}

/* Tries the frame out. That of a call which is over leads nowhere, or back to the function that made it. */
static gboolean
leads_on (const Walk *walk, guint64 fp, guint64 function_start)
{
  Walk trial = *walk;
  guint64 visited[BATCH_SIZE], start;

  trial.is_trial = TRUE;
  trial.visited = visited;
  trial.n_visited = 0;
  dh_registers_set (&trial.registers, walk->cpu->fp, fp);
  while (visit_frame (&trial))
    {
      if (trial.n_visited > 1 && find_function_start (trial.mapping, trial.address, &start) &&
          start == function_start)
        return FALSE;
      if (trial.n_visited == TRIAL_FRAMES)
        return TRUE;
    }
  return trial.end == DH_UNWIND_COMPLETE || trial.end == DH_UNWIND_OUT_OF_STACK;
}

/* Uninitialised locals hold the return addresses of calls that are over. A direct call gives those away. */
static gboolean
may_be_frame (Walk *walk, guint64 fp, guint64 return_address)
{
  const DhMapping *caller =
      dh_address_space_find (walk->input->space, return_address - 1, walk->input->time_ns);
  guint64 target = 0, start = 0;
  guint8 code[DH_CODE_WINDOW];

  if (caller == NULL)
    return FALSE;
  if (walk->cpu->follows_call != NULL && read_code_before (walk, caller, return_address, code) &&
      !walk->cpu->follows_call (code, return_address, &target))
    return FALSE;
  if (find_function_start (walk->mapping, walk->address, &start) && target == start)
    return TRUE;
  if (target != 0 && is_elf (caller, return_address - 1) && !is_plt_stub (walk, caller, target) &&
      (start != 0 || caller->image != walk->mapping->image))
    return FALSE;
  return leads_on (walk, fp, start);
}

static gboolean
require_frame_pointer (Walk *walk)
{
  guint size = walk->cpu->word_size;
  guint64 word;

  if (is_known (walk, walk->cpu->fp))
    return TRUE;

  for (guint64 offset = 0; offset < MAX_SEARCHED_BYTES && walk->mapping != NULL && !walk->is_trial;
       offset += 2 * size)
    {
      if (!read_word (walk, get_sp (walk) + offset + size, &word))
        return FALSE;
      if (may_be_frame (walk, get_sp (walk) + offset, word))
        {
          dh_registers_set (&walk->registers, walk->cpu->fp, get_sp (walk) + offset);
          return TRUE;
        }
    }
  return stop (walk, DH_UNWIND_LOST);
}

/* Steps */

static gboolean
evaluate (Walk *walk, const DhRule *rule, const guint64 *cfa, guint64 *out_value)
{
  DhExpressionContext context = { walk->cpu, &walk->registers, read_word, walk };

  walk->end = DH_UNWIND_LOST;
  return dh_dwarf_evaluate (rule, &context, cfa, out_value);
}

/* The caller's value of register `number`. */
static inline gboolean
restore (Walk *walk, const DhRule *rule, guint number, guint64 cfa, guint64 *out_value)
{
  if (rule->kind == DH_RULE_SAVED && get_sp (walk) - (cfa + rule->offset) - 1 >= RED_ZONE_SIZE)
    return read_word (walk, cfa + rule->offset, out_value);
  if (rule->kind == DH_RULE_EXPRESSION || rule->kind == DH_RULE_SAVED_EXPRESSION)
    return evaluate (walk, rule, &cfa, out_value) &&
           (rule->kind == DH_RULE_EXPRESSION || read_word (walk, *out_value, out_value));

  /* A slot below the stack pointer has just been popped, which epilogues' tables do not say. */
  if (rule->kind == DH_RULE_REGISTER)
    number = rule->reg;
  if (rule->kind == DH_RULE_UNDEFINED || !is_known (walk, number))
    return stop (walk, DH_UNWIND_LOST);
  *out_value = walk->registers.values[number];
  return TRUE;
}

static inline gboolean
find_cfa (Walk *walk, const DhFrameRules *rules, guint64 *out_cfa)
{
  const DhRule *rule = &rules->cfa;

  if (rule->kind == DH_RULE_EXPRESSION)
    return evaluate (walk, rule, NULL, out_cfa) ||
           (!is_known (walk, walk->cpu->fp) && require_frame_pointer (walk) &&
            evaluate (walk, rule, NULL, out_cfa));
  if (rule->kind != DH_RULE_REGISTER)
    return stop (walk, DH_UNWIND_LOST);

  if (!walk->is_sp_exact && rules->fp.kind == DH_RULE_SAVED)
    {
      *out_cfa = walk->registers.values[walk->cpu->fp] - rules->fp.offset;
      return TRUE;
    }

  if (rule->reg == walk->cpu->fp && !require_frame_pointer (walk))
    return FALSE;
  if (!is_known (walk, rule->reg))
    return stop (walk, DH_UNWIND_LOST);
  *out_cfa = walk->registers.values[rule->reg] + rule->offset;
  return TRUE;
}

/* In the epilogue of a function that realigns its stack, GCC's tables still say that the frame pointer is
 * saved where it points. By then it is the caller's, and points above the frame. */
static inline gboolean
is_fp_back (const Walk *walk, const DhFrameRules *rules, guint64 cfa)
{
  return rules->fp.kind == DH_RULE_SAVED_EXPRESSION && !rules->is_signal_frame &&
         is_known (walk, walk->cpu->fp) &&
         walk->registers.values[walk->cpu->fp] - get_sp (walk) >= cfa - get_sp (walk);
}

static inline gboolean
step_by_rules (Walk *walk, const DhFrameRules *rules)
{
  const DhCpu *cpu = walk->cpu;
  guint64 cfa, pc, fp = 0, base = 0;
  gboolean has_fp, has_base;

  if (rules->return_address.kind == DH_RULE_UNDEFINED)
    return stop (walk, DH_UNWIND_COMPLETE);
  if (!find_cfa (walk, rules, &cfa))
    return FALSE;
  if (!rules->is_signal_frame && (cfa < get_sp (walk) || (cfa == get_sp (walk) && !walk->is_interrupted)))
    return stop (walk, DH_UNWIND_LOST);
  /* Any other step reads further up the stack, so only these could go on for ever. */
  if ((rules->is_signal_frame || rules->return_address.kind != DH_RULE_SAVED) &&
      ++walk->n_odd_steps > MAX_ODD_STEPS)
    return stop (walk, DH_UNWIND_LOST);
  if (!restore (walk, &rules->return_address, cpu->return_column, cfa, &pc))
    return FALSE;

  has_fp = restore (walk, is_fp_back (walk, rules, cfa) ? &(DhRule){ DH_RULE_SAME } : &rules->fp, cpu->fp,
                    cfa, &fp);
  has_base = restore (walk, &rules->base, cpu->base, cfa, &base);
  walk->registers.pc = pc;
  walk->registers.values[cpu->sp] = cfa;
  walk->registers.values[cpu->fp] = fp;
  walk->registers.values[cpu->base] = base;
  /* Assembly, such as OpenSSL's, keeps its frame in any register that its own helpers leave alone. */
  walk->registers.known &=
      rules->is_signal_frame ? 0 : ~(1u << cpu->fp | 1u << cpu->base | 1u << cpu->return_column);
  walk->registers.known |= 1u << cpu->sp | (guint32) has_fp << cpu->fp | (guint32) has_base << cpu->base;
  walk->is_interrupted = rules->is_signal_frame;
  walk->is_sp_exact = TRUE;
  walk->came_by_frame_pointer = FALSE;
  return TRUE;
}

static gboolean
step_by_frame_pointer (Walk *walk)
{
  const DhCpu *cpu = walk->cpu;
  guint64 fp, caller_fp, pc;

  if (!require_frame_pointer (walk))
    return FALSE;

  /* Only a chain of frame pointers ends in zero: other code may keep any number in that register. */
  fp = walk->registers.values[cpu->fp];
  if (fp == 0 && walk->came_by_frame_pointer)
    return stop (walk, DH_UNWIND_COMPLETE);
  if (fp - get_sp (walk) > MAX_FRAME_SIZE || fp % cpu->word_size != 0 || fp > G_MAXUINT64 - MAX_FRAME_SIZE)
    return stop (walk, DH_UNWIND_LOST);
  if (!read_word (walk, fp, &caller_fp) || !read_word (walk, fp + cpu->word_size, &pc))
    return FALSE;

  dh_registers_init (&walk->registers, cpu, pc, fp + 2 * cpu->word_size);
  dh_registers_set (&walk->registers, cpu->fp, caller_fp);
  walk->is_interrupted = FALSE;
  walk->is_sp_exact = !cpu->has_link_register; /* there, a frame's record may be anywhere in it */
  walk->came_by_frame_pointer = TRUE;
  return TRUE;
}

static gboolean
step_without_rules (Walk *walk)
{
  const DhUnwindInput *input = walk->input;
  guint size = walk->cpu->word_size, offset;

  if (input->is_frameless != NULL && !is_elf (walk->mapping, walk->address) &&
      input->is_frameless (input->user_data, walk->address, input->time_ns, walk->is_interrupted, &offset))
    return step_by_rules (
        walk, &(DhFrameRules){
                  .cfa = { .kind = DH_RULE_REGISTER, .reg = walk->cpu->sp, .offset = offset + size },
                  .return_address = { .kind = DH_RULE_SAVED, .offset = -(gint32) size },
              });
  return step_by_frame_pointer (walk);
}

static gboolean
visit_frame (Walk *walk)
{
  const DhFrameRules *rules = NULL;

  walk->registers.pc &= walk->cpu->code_mask;
  /* Zeros lie all over a stack, so one proves nothing about a frame that is being tried out. */
  if (walk->registers.pc == 0 && walk->n_visited > 0)
    return stop (walk,
                 (walk->came_by_frame_pointer ? walk->registers.values[walk->cpu->fp] != 0 : walk->is_trial)
                     ? DH_UNWIND_LOST
                     : DH_UNWIND_COMPLETE);

  walk->address = walk->registers.pc - !walk->is_interrupted;
  walk->mapping = dh_address_space_find (walk->input->space, walk->address, walk->input->time_ns);
  if (walk->mapping == NULL && walk->n_visited > 0)
    return stop (walk, DH_UNWIND_UNMAPPED);
  if (walk->mapping != NULL && walk->mapping->image != NULL)
    rules = dh_image_get_frame_rules (walk->mapping->image, file_offset (walk->mapping, walk->address));

  /* No call was made from a signal's trampoline: the handler returns to its first byte. */
  walk->visited[walk->n_visited++ % BATCH_SIZE] =
      rules != NULL && rules->is_signal_frame ? walk->registers.pc : walk->address;
  if (rules != NULL && (!rules->is_guess || walk->is_interrupted))
    return step_by_rules (walk, rules);
  if (step_without_rules (walk))
    return TRUE;
  return stop (walk, walk->mapping == NULL ? DH_UNWIND_UNMAPPED : walk->end);
}

DhUnwindEnd
dh_unwind (const DhUnwindInput *input, const DhRegisters *registers, GArray *addresses, gsize *out_stack_used)
{
  guint64 visited[BATCH_SIZE];
  Walk walk = {
    input, input->cpu, *registers, .visited = visited, .is_interrupted = TRUE, .is_sp_exact = TRUE
  };

  g_array_set_size (addresses, 0);
  while (visit_frame (&walk))
    if (walk.n_visited % BATCH_SIZE == 0)
      g_array_append_vals (addresses, visited, BATCH_SIZE);
  g_array_append_vals (addresses, visited, walk.n_visited - addresses->len);

  if (out_stack_used != NULL)
    *out_stack_used = walk.highest_read;
  return walk.end;
}
