#include "diaghost/collect/linux/dh-traced-registers.h"

#include <string.h>
#include <sys/ptrace.h>

#ifdef __x86_64__

#define CODE_SEGMENT_64 0x33
#define SYSCALL_INSTRUCTION_BYTES 2

gboolean
dh_traced_registers_are_supported (void)
{
  return TRUE;
}

gboolean
dh_traced_registers_read (int tid, DhTracedRegisters *out)
{
  struct user_regs_struct r;

  if (ptrace (PTRACE_GETREGS, tid, NULL, &r) != 0)
    return FALSE;

  const guint64 in_dwarf_order[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
                                     r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };

  dh_registers_init (&out->registers, dh_cpu_get_host (), r.rip, r.rsp);
  for (guint i = 0; i < G_N_ELEMENTS (in_dwarf_order); i++)
    dh_registers_set (&out->registers, i, in_dwarf_order[i]);

  /* A 32-bit program numbers its calls differently, so they are left alone. */
  out->syscall = r.cs == CODE_SEGMENT_64 ? MAX ((gint64) r.orig_rax, -1) : -1;
  out->result = r.rax;
  memcpy (out->arguments, (guint64[]){ r.rdi, r.rsi, r.rdx, r.r10 }, sizeof out->arguments);
  out->all = r;
  return TRUE;
}

void
dh_traced_registers_write (int tid, const DhTracedRegisters *self)
{
  struct user_regs_struct r = self->all;

  r.rax = self->result;
  ptrace (PTRACE_SETREGS, tid, NULL, &r);
}

void
dh_traced_registers_call_again (int tid, const DhTracedRegisters *self)
{
  struct user_regs_struct r = self->all;

  r.rip -= SYSCALL_INSTRUCTION_BYTES;
  r.orig_rax = -1; /* or the kernel might restart it too */
  r.rax = self->syscall;
  r.rdi = self->arguments[0];
  r.rsi = self->arguments[1];
  r.rdx = self->arguments[2];
  ptrace (PTRACE_SETREGS, tid, NULL, &r);
}

#else

gboolean
dh_traced_registers_are_supported (void)
{
  return FALSE;
}

gboolean
dh_traced_registers_read (int tid, DhTracedRegisters *out)
{
  return FALSE;
}

void
dh_traced_registers_write (int tid, const DhTracedRegisters *self)
{
}

void
dh_traced_registers_call_again (int tid, const DhTracedRegisters *self)
{
}

#endif
