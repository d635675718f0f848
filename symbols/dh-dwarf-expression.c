#include "symbols/dh-dwarf-expression.h"

#include "symbols/dh-libdwarf.h"

#define STACK_SIZE 16

typedef struct
{
  DhReader code;
  guint64 stack[STACK_SIZE];
  guint depth;
} Machine;

static void
push (Machine *self, guint64 value)
{
  if (self->depth == STACK_SIZE)
    dh_reader_fail (&self->code);
  else
    self->stack[self->depth++] = value;
}

static guint64
pop (Machine *self)
{
  if (self->depth > 0)
    return self->stack[--self->depth];
  dh_reader_fail (&self->code);
  return 0;
}

/* clang-format off */
static gboolean
read_constant (DhReader *code, guint operation, guint64 *value)
{
  switch (operation)
    {
    case DW_OP_lit0 ... DW_OP_lit31: *value = operation - DW_OP_lit0; return TRUE;
    case DW_OP_const1u: *value = dh_reader_u8 (code); return TRUE;
    case DW_OP_const1s: *value = (gint64) (dh_reader_u8 (code) ^ 0x80) - 0x80; return TRUE;
    case DW_OP_const2u: *value = dh_reader_u16 (code); return TRUE;
    case DW_OP_const2s: *value = (gint16) dh_reader_u16 (code); return TRUE;
    case DW_OP_const4u: *value = dh_reader_u32 (code); return TRUE;
    case DW_OP_const4s: *value = (gint32) dh_reader_u32 (code); return TRUE;
    case DW_OP_const8u:
    case DW_OP_const8s: *value = dh_reader_u64 (code); return TRUE;
    case DW_OP_constu: *value = dh_reader_varint (code); return TRUE;
    case DW_OP_consts: *value = dh_reader_sleb128 (code); return TRUE;
    default: return FALSE;
    }
}

static void
run_binary (Machine *self, guint operation)
{
  guint64 right = pop (self), left = pop (self);

  switch (operation)
    {
    case DW_OP_plus: push (self, left + right); break;
    case DW_OP_minus: push (self, left - right); break;
    case DW_OP_mul: push (self, left * right); break;
    case DW_OP_and: push (self, left & right); break;
    case DW_OP_or: push (self, left | right); break;
    case DW_OP_shl: push (self, left << (right & 63)); break;
    case DW_OP_shr: push (self, left >> (right & 63)); break;
    case DW_OP_ge: push (self, (gint64) left >= (gint64) right); break;
    case DW_OP_lt: push (self, (gint64) left < (gint64) right); break;
    default: dh_reader_fail (&self->code);
    }
}
/* clang-format on */

static void
push_register (Machine *self, const DhExpressionContext *context, guint number)
{
  guint64 offset = dh_reader_sleb128 (&self->code);

  if (number == context->cpu->return_column && !context->cpu->has_link_register)
    push (self, context->registers->pc + offset);
  else if ((context->registers->known >> number & 1) != 0)
    push (self, context->registers->values[number] + offset);
  else
    dh_reader_fail (&self->code);
}

gboolean
dh_dwarf_evaluate (const DhRule *rule, const DhExpressionContext *context, const guint64 *cfa,
                   guint64 *out_value)
{
  Machine machine = { .code = dh_reader_new (rule->expression, rule->expression_size) };

  if (cfa != NULL)
    push (&machine, *cfa);

  while (dh_reader_left (&machine.code) > 0)
    {
      guint operation = dh_reader_u8 (&machine.code);
      guint64 value;

      if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
        push_register (&machine, context, operation - DW_OP_breg0);
      else if (operation == DW_OP_plus_uconst)
        push (&machine, pop (&machine) + dh_reader_varint (&machine.code));
      else if (operation == DW_OP_drop)
        pop (&machine);
      else if (operation == DW_OP_deref ? context->read_word (context->user_data, pop (&machine), &value)
                                        : read_constant (&machine.code, operation, &value))
        push (&machine, value);
      else
        run_binary (&machine, operation); /* which fails for any other */
    }

  *out_value = pop (&machine);
  return !machine.code.failed;
}
