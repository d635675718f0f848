/* The DWARF expressions of unwind tables, as PLTs, signal frames and realigned stacks use them. */
#pragma once

#include "symbols/dh-cpu.h"
#include "symbols/dh-frame-rules.h"

typedef struct
{
  const DhCpu *cpu;
  const DhRegisters *registers;
  gboolean (*read_word) (gpointer user_data, guint64 address, guint64 *out_word);
  gpointer user_data;
} DhExpressionContext;

/* `cfa` starts on the stack, unless it is NULL. */
gboolean dh_dwarf_evaluate (const DhRule *rule, const DhExpressionContext *context, const guint64 *cfa,
                            guint64 *out_value);
