#include "diaghost/collect/linux/dh-traced-registers.h"

#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#ifdef __x86_64__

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
  out->syscall = MAX ((gint64) r.orig_rax, -1);
  out->result = r.rax;
  memcpy (out->arguments, (guint64[]){ r.rdi, r.rsi, r.rdx }, sizeof out->arguments);
  return TRUE;
}

void
dh_traced_registers_set_result (int tid, gint64 result)
{
  ptrace (PTRACE_POKEUSER, tid, offsetof (struct user, regs.rax), result);
}

void
dh_traced_registers_set_arguments (int tid, const guint64 *arguments)
{
  ptrace (PTRACE_POKEUSER, tid, offsetof (struct user, regs.rdi), arguments[0]);
  ptrace (PTRACE_POKEUSER, tid, offsetof (struct user, regs.rsi), arguments[1]);
  ptrace (PTRACE_POKEUSER, tid, offsetof (struct user, regs.rdx), arguments[2]);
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
dh_traced_registers_set_result (int tid, gint64 result)
{
}

void
dh_traced_registers_set_arguments (int tid, const guint64 *arguments)
{
}

#endif
