#include "symbols/dotnet/dh-prologue.h"

#include "base/dh-reader.h"

#define WORD 8
#define MAX_STUB_SIZE 16
#define REX_B 0x41
#define PUSH 0x50
#define POP 0x58
#define PUSH_RBP 0x55
#define RET 0xC3

#define SUB_RSP_8 "\x48\x83\xEC"
#define SUB_RSP_32 "\x48\x81\xEC"
#define JMP_AT_RIP "\xFF\x25"
#define VZEROUPPER "\xC5\xF8\x77"

/* An on-stack replacement begins by copying the frame pointer of the body that it replaces. */
#define MOV_RAX_AT_RBP "\x48\x8B\x45"
#define PUSH_AT_RBP "\xFF\x75"

static gboolean
accept_bytes (DhReader *code, const char *bytes)
{
  gsize length = strlen (bytes);

  return dh_reader_left (code) >= length && memcmp (code->data + code->pos, bytes, length) == 0 &&
         dh_reader_take (code, length) != NULL;
}

/* A push or a pop of any register. */
static gboolean
accept_register_op (DhReader *code, guint8 op)
{
  DhReader rest = *code;
  guint8 byte = dh_reader_u8 (&rest);

  if (byte == REX_B)
    byte = dh_reader_u8 (&rest);
  if ((byte & ~7) != op)
    return FALSE;

  *code = rest;
  return TRUE;
}

/* Runs through the instructions that make room on the stack, and tells whether that reached @offset. */
static gboolean
measure (DhReader *code, guint32 offset, guint *depth)
{
  while (code->pos < offset)
    if (accept_register_op (code, PUSH))
      *depth += WORD;
    else if (accept_bytes (code, SUB_RSP_8))
      *depth += dh_reader_u8 (code);
    else if (accept_bytes (code, SUB_RSP_32))
      *depth += dh_reader_u32 (code);
    else if (!accept_bytes (code, VZEROUPPER))
      return FALSE;

  return TRUE;
}

gboolean
dh_prologue_is_stub (const guint8 *next)
{
  return memmem (next, MAX_STUB_SIZE, JMP_AT_RIP, strlen (JMP_AT_RIP)) != NULL;
}

guint
dh_prologue_get_frame_size (const guint8 *start)
{
  DhReader code = dh_reader_new (start, DH_PROLOGUE_SIZE);
  guint size = 0;

  measure (&code, G_MAXUINT32, &size);
  return size;
}

gboolean
dh_prologue_find_return (const guint8 *start, guint32 offset, const guint8 *next, guint *out_depth)
{
  DhReader code = dh_reader_new (start, DH_PROLOGUE_SIZE);
  DhReader epilogue = dh_reader_new (next, next != NULL ? DH_PROLOGUE_SIZE : 0);
  guint n_pops = 0;

  *out_depth = 0;
  if (accept_bytes (&code, MOV_RAX_AT_RBP) || accept_bytes (&code, PUSH_AT_RBP))
    return FALSE;
  if (next != NULL && *next == RET)
    return TRUE;

  /* The instruction after those that make room sets the frame pointer, if there is one. */
  if (!measure (&code, offset, out_depth) && *start == PUSH_RBP)
    return FALSE;

  while (accept_register_op (&epilogue, POP))
    n_pops++;
  if (n_pops > 0)
    *out_depth = n_pops * WORD;

  /* A method that makes a call has aligned the stack, so one that seems not to is of a kind that we do not
   * know. */
  return next != NULL || *out_depth > 0;
}
