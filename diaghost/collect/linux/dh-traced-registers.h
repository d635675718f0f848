/* The registers of a thread that ptrace has stopped: all that the ptrace sampler knows about processors. */
#pragma once

#include "symbols/dh-cpu.h"

typedef struct
{
  DhRegisters registers;
  gint64 syscall; /* the system call that it is returning from, or -1 */
  gint64 result;
  guint64 arguments[3];
} DhTracedRegisters;

gboolean dh_traced_registers_are_supported (void);
gboolean dh_traced_registers_read (int tid, DhTracedRegisters *out);
void dh_traced_registers_set_result (int tid, gint64 result);
void dh_traced_registers_set_arguments (int tid, const guint64 *arguments);
