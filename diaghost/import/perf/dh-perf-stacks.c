#include "diaghost/import/perf/dh-perf-stacks.h"

#define FIRST_MARKER ((guint64) -4095)
#define MARKER_USER ((guint64) -512)
#define MARKER_GUEST_USER ((guint64) -2560)

#define MODE_MASK 7
#define MODE_USER 2
#define MODE_GUEST_USER 5

gboolean
dh_perf_record_is_from_kernel (const DhPerfRecord *record)
{
  guint mode = record->misc & MODE_MASK;

  return mode != 0 && mode != MODE_USER && mode != MODE_GUEST_USER;
}

/* Each part starts with an interrupted instruction; the rest are return addresses. */
static void
split_call_chain (DhPerfStacks *self, DhReader chain, gboolean is_kernel)
{
  while (dh_reader_left (&chain) > 0)
    {
      guint64 address = dh_reader_u64 (&chain);

      if (address >= FIRST_MARKER)
        is_kernel = address != MARKER_USER && address != MARKER_GUEST_USER;
      else if (is_kernel)
        {
          self->in_kernel[self->n_in_kernel] = address - (self->n_in_kernel > 0);
          self->n_in_kernel++;
        }
      else
        {
          self->user[self->n_user] = address - (self->n_user > 0);
          self->n_user++;
        }
    }
}

static void
add_processor_calls (DhPerfStacks *self, DhReader calls)
{
  self->n_user = MIN (self->n_user, 1);
  while (dh_reader_left (&calls) > 0)
    {
      self->user[self->n_user++] = dh_reader_u64 (&calls);
      dh_reader_skip (&calls, 16);
    }
}

/* A walk by frame pointers ends with whatever numbers it met after the last one. */
static void
drop_unmapped_callers (DhPerfStacks *self, guint32 pid, gint64 time_ns)
{
  DhAddressSpace *space = dh_native_frames_get_space (self->frames, pid);
  guint n = self->n_user;

  while (n > 0 && dh_address_space_find (space, self->user[n - 1], time_ns) == NULL)
    n--;
  if (n > 0)
    self->n_user = n;
}

static const DhCpu *
find_cpu (DhPerfStacks *self, const DhPerfSample *sample)
{
  const char *name = self->header->architecture;
  const DhCpu *cpu = name != NULL ? dh_cpu_for_name (name) : dh_cpu_get_host ();

  if (cpu != NULL && sample->is_32_bit)
    cpu = cpu->narrow;
  if (cpu == NULL)
    dh_builder_count_loss (self->builder, "unknownProcessor", 1,
                           "stack copies are of a processor that cannot be unwound here; record with "
                           "`--call-graph fp`, or open the output of `perf script`.");
  return cpu;
}

static guint32
unwind_copy (DhPerfStacks *self, const DhPerfRecord *record, const DhPerfSample *sample, const DhCpu *cpu)
{
  DhUnwindInput input = {
    .cpu = cpu, .time_ns = record->time_ns, .stack = sample->stack.data, .stack_size = sample->stack.len
  };
  DhRegisters registers = { 0 };

  dh_registers_init_from_perf (&registers, cpu, sample->event->user_registers, sample->registers.data);
  input.stack_address = registers.values[cpu->sp];
  return dh_native_frames_unwind (self->frames, sample->pid, &input, &registers, NULL, NULL);
}

guint32
dh_perf_stacks_get (DhPerfStacks *self, const DhPerfRecord *record, DhPerfSample *sample)
{
  gboolean is_kernel = dh_perf_record_is_from_kernel (record);
  const DhCpu *cpu;
  guint32 stack;

  self->n_user = self->n_in_kernel = 0;
  split_call_chain (self, sample->call_chain, is_kernel);
  if (is_kernel && self->n_in_kernel == 0)
    self->in_kernel[self->n_in_kernel++] = sample->ip;
  if (!is_kernel && self->n_user == 0)
    self->user[self->n_user++] = sample->ip;
  if (sample->calls.len > 0)
    add_processor_calls (self, sample->calls);

  if (sample->registers.len > 0 && sample->stack.len > 0 && (cpu = find_cpu (self, sample)) != NULL)
    stack = unwind_copy (self, record, sample, cpu);
  else
    {
      drop_unmapped_callers (self, sample->pid, record->time_ns);
      stack = dh_native_frames_stack (self->frames, sample->pid, record->time_ns, self->user, self->n_user,
                                      self->n_user + self->n_in_kernel >= MAX (sample->event->max_stack, 2)
                                          ? DH_UNWIND_OUT_OF_STACK
                                          : DH_UNWIND_COMPLETE);
    }

  for (guint i = self->n_in_kernel; i > 0; i--)
    stack =
        dh_builder_stack (self->builder, stack, dh_perf_kernel_frame (self->kernel, self->in_kernel[i - 1]));
  return stack;
}
