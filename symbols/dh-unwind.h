/* From registers and stack memory to a list of code addresses.
 *
 * Each step uses the image's unwind tables, whose rules are cached by address, and follows the frame
 * pointer where there are none. So a stack passes from a library through JIT code and back. */
#pragma once

#include "symbols/dh-address-space.h"
#include "symbols/dh-cpu.h"

typedef enum
{
  DH_UNWIND_COMPLETE,     /* the last address is in the thread's first function */
  DH_UNWIND_OUT_OF_STACK, /* the stack goes on past the memory given: a larger copy would help */
  DH_UNWIND_LOST,         /* neither tables nor a frame pointer lead on */
  DH_UNWIND_UNMAPPED,     /* the same, at an address in no known mapping: one may be missing */
} DhUnwindEnd;

typedef struct
{
  const DhCpu *cpu;
  DhAddressSpace *space;
  gint64 time_ns;

  /* A copy of the memory at `stack_address`, which is usually the stack pointer. It may be empty. */
  const guint8 *stack;
  gsize stack_size;
  guint64 stack_address;

  /* Optional: reads what lies outside the copy, a word at a time. */
  gboolean (*read) (gpointer user_data, guint64 address, void *buffer, gsize size);

  /* Optional, for code outside ELF files: TRUE if the function has no frame pointer of its own at
   * `address`. Its return address is then `*out_offset` bytes above the stack pointer. */
  gboolean (*is_frameless) (gpointer user_data, guint64 address, gint64 time_ns, gboolean is_interrupted,
                            guint *out_offset);

  gpointer user_data;
} DhUnwindInput;

/* If the frame pointer is needed but not among the registers, the stack is searched for the frame.
 *
 * Fills `addresses` (guint64), the leaf first. Each lies inside the instruction that was executing: a
 * return address has had one taken off, but not the sampled pc or one that a signal interrupted.
 * `out_stack_used`, which may be NULL, gets how far above `stack_address` the walk went. */
DhUnwindEnd dh_unwind (const DhUnwindInput *input, const DhRegisters *registers, GArray *addresses,
                       gsize *out_stack_used);
