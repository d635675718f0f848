/* How to find a function's caller from one of its instructions, in the terms of DWARF's call frame
 * information. The CFA is the caller's stack pointer. Only the registers that lead to frames are followed. */
#pragma once

#include <glib.h>

typedef enum
{
  DH_RULE_SAME,             /* the function leaves it alone */
  DH_RULE_UNDEFINED,        /* for the return address: this is the thread's first function */
  DH_RULE_REGISTER,         /* the register plus the offset */
  DH_RULE_SAVED,            /* in memory, at the CFA plus the offset */
  DH_RULE_EXPRESSION,       /* the expression's value */
  DH_RULE_SAVED_EXPRESSION, /* in memory, at the expression's value */
} DhRuleKind;

typedef struct
{
  guint8 kind; /* DhRuleKind */
  guint8 reg;
  guint16 expression_size;
  gint32 offset;
  const guint8 *expression;
} DhRule;

typedef struct
{
  DhRule cfa, return_address, fp, base;
  gboolean is_signal_frame; /* its caller was interrupted and made no call */
  gboolean is_guess;        /* read off the instruction, so it holds only where that one was interrupted */
} DhFrameRules;
