#include "symbols/dh-cpu.h"

#include <elf.h>
#include <string.h>

#define PC DH_MAX_REGISTERS

static guint32
read_u32 (const guint8 *code)
{
  guint32 value;

  memcpy (&value, code, sizeof value);
  return GUINT32_FROM_LE (value);
}

/* x86 */

static const guint8 endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

static guint64
x86_64_find_plt_slot (const guint8 *code, guint64 address)
{
  /* Linkers put endbr64, a bnd prefix or a load of r11d before `jmp *slot(%rip)`. */
  guint at = memcmp (code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;

  if (code[at] == 0x41 && code[at + 1] == 0xbb)
    at += 6;
  else if (code[at] == 0xf2)
    at++;
  if (code[at] != 0xff || code[at + 1] != 0x25)
    return 0;
  return address + at + 6 + (gint32) read_u32 (code + at + 2);
}

static guint
x86_64_find_plt_depth (const guint8 *entry, guint offset)
{
  static const struct
  {
    const char *start;
    guint length, pushed;
  } instructions[] = {
    { "\xf3\x0f\x1e\xfa", 4, 0 }, { "\x41\xbb", 6, 0 }, { "\xff\x25", 6, 0 },
    { "\x41\x53", 2, 8 },         { "\xff\x35", 6, 8 }, { "\x68", 5, 8 },
  };

  /* A first entry that starts with a push is reached from another, which has pushed its own number. */
  guint depth = memcmp (entry, "\xff\x35", 2) == 0 ? 8 : 0, at = 0, i = 0;

  while (i < G_N_ELEMENTS (instructions))
    if (at + instructions[i].length <= offset &&
        memcmp (entry + at, instructions[i].start, strlen (instructions[i].start)) == 0)
      {
        depth += instructions[i].pushed;
        at += instructions[i].length;
        i = 0;
      }
    else
      i++;
  return depth;
}

/* glibc ends the tables of clone () before its system call, since the child returns from that too. What
 * follows is `test %rax,%rax; jl error; jz child; ret`. */
static gboolean
x86_64_is_in_clone (const guint8 *code)
{
  const guint8 *test = memcmp (code, "\x0f\x05", 2) == 0 ? code + 2 : code;

  return memcmp (test, "\x48\x85\xc0\x7c", 4) == 0 && memcmp (test + 5, "\x74\x01\xc3", 3) == 0;
}

static gboolean
x86_64_is_frameless (const guint8 *code, guint *out_offset)
{
  gboolean is_push_rbp = code[0] == 0x55;
  gboolean is_ret = code[0] == 0xc3;
  gboolean is_mov_rsp_rbp = memcmp (code, "\x48\x89\xe5", 3) == 0;

  *out_offset = is_mov_rsp_rbp ? 8 : 0;
  return is_push_rbp || is_ret || is_mov_rsp_rbp || memcmp (code, endbr64, sizeof endbr64) == 0 ||
         x86_64_is_in_clone (code);
}

/* The length of `call *operand`, from the bytes after its opcode. */
static guint
x86_indirect_call_length (guint8 modrm, guint8 sib)
{
  guint mode = modrm >> 6, rm = modrm & 7;
  gboolean has_sib = mode != 3 && rm == 4;
  gboolean is_absolute = mode == 0 && (has_sib ? (sib & 7) == 5 : rm == 5);

  return 2 + has_sib + (mode == 1 ? 1 : 0) + (mode == 2 || is_absolute ? 4 : 0);
}

static gboolean
x86_follows_call (const guint8 *code, guint64 address, guint64 *out_target)
{
  const guint8 *end = code + DH_CODE_WINDOW;

  *out_target = 0;
  if (end[-5] == 0xe8)
    {
      *out_target = address + (gint32) read_u32 (end - 4);
      return TRUE;
    }

  for (guint length = 2; length <= 7; length++)
    {
      const guint8 *start = end - length;

      if (start[0] == 0xff && ((start[1] >> 3) & 7) == 2 &&
          x86_indirect_call_length (start[1], length > 2 ? start[2] : 0) == length)
        return TRUE;
    }
  return FALSE;
}

/* ax, bx, cx, dx, si, di, bp, sp, ip, flags, six segments, r8 to r15 */
static const gint8 x86_64_registers[] = { 0,  3,  2,  1,  4, 5, 6,  7,  PC, -1, -1, -1,
                                          -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };
static const gint8 i386_registers[] = { 0, 3, 1, 2, 6, 7, 5, 4, PC };

/* 64-bit Arm */

static guint64
aarch64_find_plt_slot (const guint8 *code, guint64 address)
{
  guint at = read_u32 (code) == 0xd503245f ? 4 : 0; /* bti c */
  guint32 adrp = read_u32 (code + at), ldr = read_u32 (code + at + 4);
  gint64 pages = (((adrp >> 5) & 0x7ffff) << 2) | ((adrp >> 29) & 3);

  if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
    return 0;
  if (pages >= 1 << 20)
    pages -= 1 << 21;
  return ((address + at) & ~(guint64) 0xfff) + pages * 4096 + ((ldr >> 10) & 0xfff) * 8;
}

static const gint8 aarch64_registers[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                           17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC };

static const DhCpu cpus[] = {
  {
      .names = (const char *const[]){ "x86_64", "amd64", NULL },
      .narrow = &cpus[1],
      .elf_machine = EM_X86_64,
      .word_size = 8,
      .sp = 7,
      .fp = 6,
      .base = 3,
      .return_column = 16,
      .code_mask = G_MAXUINT64,
      .perf_mask = 0xff01ff,
      .perf_to_dwarf = x86_64_registers,
      .n_perf_registers = G_N_ELEMENTS (x86_64_registers),
      .find_plt_slot = x86_64_find_plt_slot,
      .is_frameless = x86_64_is_frameless,
      .find_plt_depth = x86_64_find_plt_depth,
      .follows_call = x86_follows_call,
  },
  {
      .names = (const char *const[]){ "i386", "i486", "i586", "i686", NULL },
      .narrow = &cpus[1],
      .elf_machine = EM_386,
      .word_size = 4,
      .sp = 4,
      .fp = 5,
      .base = 3,
      .return_column = 8,
      .code_mask = G_MAXUINT32,
      .perf_mask = 0x1ff,
      .perf_to_dwarf = i386_registers,
      .n_perf_registers = G_N_ELEMENTS (i386_registers),
      .follows_call = x86_follows_call,
  },
  {
      .names = (const char *const[]){ "aarch64", "arm64", NULL },
      .elf_machine = EM_AARCH64,
      .word_size = 8,
      .sp = 31,
      .fp = 29,
      .base = 19,
      .return_column = 30,
      .has_link_register = TRUE,
      .code_mask = 0xffffffffffff,
      .perf_mask = 0x1ffffffff,
      .perf_to_dwarf = aarch64_registers,
      .n_perf_registers = G_N_ELEMENTS (aarch64_registers),
      .find_plt_slot = aarch64_find_plt_slot,
  },
};

const DhCpu *
dh_cpu_get_host (void)
{
#if defined(__x86_64__)
  return dh_cpu_for_elf_machine (EM_X86_64);
#elif defined(__aarch64__)
  return dh_cpu_for_elf_machine (EM_AARCH64);
#elif defined(__i386__)
  return dh_cpu_for_elf_machine (EM_386);
#else
  return NULL;
#endif
}

const DhCpu *
dh_cpu_for_name (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (cpus); i++)
    if (g_strv_contains (cpus[i].names, name))
      return &cpus[i];
  return NULL;
}

const DhCpu *
dh_cpu_for_elf_machine (guint machine)
{
  for (guint i = 0; i < G_N_ELEMENTS (cpus); i++)
    if (cpus[i].elf_machine == machine)
      return &cpus[i];
  return NULL;
}

void
dh_registers_init_from_perf (DhRegisters *self, const DhCpu *cpu, guint64 mask, const void *values)
{
  const guint8 *next = values;

  self->pc = 0;
  self->known = 0;
  for (guint i = 0; i < cpu->n_perf_registers; i++)
    {
      guint64 value;

      if ((mask >> i & 1) == 0)
        continue;
      memcpy (&value, next, sizeof value);
      next += sizeof value;
      if (cpu->perf_to_dwarf[i] == PC)
        self->pc = GUINT64_FROM_LE (value);
      else if (cpu->perf_to_dwarf[i] >= 0)
        dh_registers_set (self, cpu->perf_to_dwarf[i], GUINT64_FROM_LE (value));
    }
}

void
dh_registers_init (DhRegisters *self, const DhCpu *cpu, guint64 pc, guint64 sp)
{
  self->pc = pc;
  self->known = 0;
  dh_registers_set (self, cpu->sp, sp);
}
