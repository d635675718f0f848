/* All that the unwinder knows about particular processors. Registers have their DWARF numbers. */
#pragma once

#include <glib.h>

#define DH_MAX_REGISTERS 32
#define DH_CODE_WINDOW 16

typedef struct
{
  guint64 pc;
  guint64 values[DH_MAX_REGISTERS];
  guint32 known; /* a bit for each of the values that is set */
} DhRegisters;

typedef struct _DhCpu
{
  const char *const *names;    /* as uname prints them */
  const struct _DhCpu *narrow; /* that of its 32-bit programs, or NULL */
  guint16 elf_machine;
  guint8 word_size;
  guint8 sp, fp;
  guint8 base;                /* a callee-saved register by which some functions find their frame */
  guint8 return_column;       /* of the return address, in unwind tables */
  gboolean has_link_register; /* a call leaves its return address in that register, not on the stack */
  guint64 code_mask;          /* clears the signature bits of a return address */
  guint64 perf_mask;          /* the sample_regs_user to ask perf events for */
  const gint8 *perf_to_dwarf; /* by perf's register number: -1 if unused, DH_MAX_REGISTERS for the pc */
  guint n_perf_registers;

  /* What can be told from machine code, of which there are DH_CODE_WINDOW bytes. Each may be NULL. */
  guint64 (*find_plt_slot) (const guint8 *code, guint64 address);   /* the GOT slot jumped through, or 0 */
  gboolean (*is_frameless) (const guint8 *code, guint *out_offset); /* see DhUnwindInput */

  /* How many bytes a PLT entry has pushed by `offset` in it. Not every linker writes tables for them. */
  guint (*find_plt_depth) (const guint8 *entry, guint offset);

  /* Here the window ends at `address`. The target is 0 if the call is indirect. */
  gboolean (*follows_call) (const guint8 *code, guint64 address, guint64 *out_target);
} DhCpu;

/* These return NULL for a processor whose stacks cannot be unwound. */
const DhCpu *dh_cpu_get_host (void);
const DhCpu *dh_cpu_for_name (const char *name);
const DhCpu *dh_cpu_for_elf_machine (guint machine);

/* Reads the registers of a perf sample: one little-endian word at `values` for each bit of `mask`. */
void dh_registers_init_from_perf (DhRegisters *self, const DhCpu *cpu, guint64 mask, const void *values);

/* Starts from the few that every sampler has. dh_registers_set () adds more, such as cpu->fp. */
void dh_registers_init (DhRegisters *self, const DhCpu *cpu, guint64 pc, guint64 sp);

static inline void
dh_registers_set (DhRegisters *self, guint number, guint64 value)
{
  self->values[number] = value;
  self->known |= 1u << number;
}
