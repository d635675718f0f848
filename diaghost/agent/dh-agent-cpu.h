/* All that the agent knows about x86-64. */
#pragma once

#include "diaghost/agent/dh-agent-region.h"

#include <errno.h>
#include <linux/futex.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <time.h>

/* Leaves errno alone, is no cancellation point, and passes through no one's hooks. Gives -errno. */
static inline long
dh_system_call (long number, long a, long b, long c, long d, long e, long f)
{
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  long result;

  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return result;
}

#define DH_SYSCALL(name, ...) DH_SYSCALL_PADDED (SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define DH_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                                     \
  dh_system_call (number, (long) (a), (long) (b), (long) (c), (long) (d), (long) (e), (long) (f))

static inline void
dh_futex_wait (uint32_t *word, uint32_t expected, long timeout_ms)
{
  struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000 };

  DH_SYSCALL (futex, word, FUTEX_WAIT, expected, &timeout);
}

static inline void
dh_futex_bump (uint32_t *word)
{
  DH_ADD (*word, 1);
  DH_SYSCALL (futex, word, FUTEX_WAKE, INT32_MAX);
}

static inline uint64_t
dh_agent_now_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (uint64_t) now.tv_sec * 1000000000 + (uint64_t) now.tv_nsec;
}

static inline uint64_t
dh_read_ticks (bool uses_cycle_counter)
{
  return __builtin_expect (uses_cycle_counter, 1) ? __builtin_ia32_rdtsc () : dh_agent_now_ns ();
}

static inline void
dh_prefetch_for_writing (const void *address)
{
  __asm__("prefetchw (%0)" : : "r"(address));
}

/* The registers of a function's caller as they will be after it returns, from the function's own
 * __builtin_frame_address (0). So no frame of the agent is ever part of a stack. */
static inline DhAgentRegisters
dh_registers_of_caller (const void *frame)
{
  const uint64_t *words = frame;

  return (DhAgentRegisters){ .pc = words[1], .sp = (uint64_t) (words + 2), .fp = words[0] };
}

/* The stack pointer that a longjmp restores. glibc stores it rotated and mixed with a per-process secret. */
static inline uint64_t
dh_jump_target_sp (const struct __jmp_buf_tag *target)
{
  uint64_t stored = (uint64_t) target->__jmpbuf[6], secret;

  __asm__("mov %%fs:0x30, %0" : "=r"(secret));
  return (stored >> 17 | stored << 47) ^ secret;
}

/* For a function that JIT code can reach without saving registers. It must call nothing. */
#define DH_KEEPS_REGISTERS __attribute__ ((no_caller_saved_registers, target ("general-regs-only")))

/* Defines the hook `name`, which JIT code calls with its arguments or results still in their registers. In a
 * pause it tries `shortcut (function, caller's sp)`, which keeps those, with the two registers given. Failing
 * that, it saves them and calls `target` in the same way. */
/* clang-format off */
#define DH_DEFINE_JIT_HOOK(name, shortcut, target, function_register, sp_register, integers, vectors)        \
  __attribute__ ((visibility ("hidden"))) void name (void);                                                  \
  __asm__(".pushsection .text\n.p2align 4\n.type " #name ", @function\n" #name ":\n.cfi_startproc\n"         \
          "cmpb $0, dh_agent_calls_were_paused(%rip)\nje 1f\n"                                               \
          ".irp r, rax, rdi, rsi\npush %\\r\n.cfi_adjust_cfa_offset 8\n.endr\n"                              \
          "mov %" #function_register ", %rdi\nmov %" #sp_register ", %rsi\ncall " #shortcut "\n"             \
          "test %al, %al\n.irp r, rsi, rdi, rax\npop %\\r\n.cfi_adjust_cfa_offset -8\n.endr\n"               \
          "jz 1f\nret\n1:\n"                                                                                 \
          "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"                                       \
          "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"                                                     \
          "sub $208, %rsp\nand $-16, %rsp\n"                                                                 \
          ".set .Lat, 128\n.irp r, " integers "\nmov %\\r, .Lat(%rsp)\n.set .Lat, .Lat + 8\n.endr\n"         \
          ".irp n, " vectors "\nmovaps %xmm\\n, 16 * \\n(%rsp)\n.endr\n"                                     \
          "mov %" #function_register ", %rdi\nmov %" #sp_register ", %rsi\ncall " #target "\n"               \
          ".irp n, " vectors "\nmovaps 16 * \\n(%rsp), %xmm\\n\n.endr\n"                                     \
          ".set .Lat, 128\n.irp r, " integers "\nmov .Lat(%rsp), %\\r\n.set .Lat, .Lat + 8\n.endr\n"         \
          "leave\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc\n"                                                 \
          ".size " #name ", . - " #name "\n.popsection")

#define DH_DEFINE_JIT_ENTER_HOOK(name, shortcut, target)                                                     \
  DH_DEFINE_JIT_HOOK (name, shortcut, target, r14, r15, "rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11",          \
                      "0, 1, 2, 3, 4, 5, 6, 7")
#define DH_DEFINE_JIT_LEAVE_HOOK(name, shortcut, target)                                                     \
  DH_DEFINE_JIT_HOOK (name, shortcut, target, rdi, rsi, "rax, rdx", "0, 1")
/* clang-format on */
