/* The registers of a thread that ptrace has stopped: all that the ptrace sampler knows about processors. */
#pragma once

#include "symbols/dh-cpu.h"

#include <sys/user.h>

/* The kernel's own result for "restart this call, unless a signal handler runs". */
#define DH_RESTART_RESULT (-514)

#define DH_N_CALL_ARGUMENTS 4

typedef struct
{
  DhRegisters registers;
  gint64 syscall; /* the system call that it is returning from, or -1 */
  gint64 result;
  guint64 arguments[DH_N_CALL_ARGUMENTS];
#ifdef __x86_64__
  struct user_regs_struct all;
#endif
} DhTracedRegisters;

gboolean dh_traced_registers_are_supported (void);
gboolean dh_traced_registers_read (int tid, DhTracedRegisters *out);

/* Gives the thread the registers as they were read, but with the result as it is now. */
void dh_traced_registers_write (int tid, const DhTracedRegisters *self);

/* Sets a thread that is returning from a call to make another, with the number and arguments as they are now.
 */
void dh_traced_registers_call_again (int tid, const DhTracedRegisters *self);
