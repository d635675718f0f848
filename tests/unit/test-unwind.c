/* Unwinds this very process. The processor's trap flag gives a sample at every instruction, so prologues,
 * epilogues, PLTs and the vdso are all met, which a timer would leave to chance. */
#include <glib.h>

#if defined(__x86_64__) && defined(__linux__)

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include "symbols/dh-unwind.h"

#define KEEP __attribute__ ((noinline, used))
#define UNCHECKED __attribute__ ((no_sanitize ("address", "undefined")))
#define MAX_SAMPLES 6000
#define ARENA_SIZE (256 << 20)

extern void *__libc_stack_end;

typedef struct
{
  DhRegisters registers;
  const guint8 *stack;
  gsize stack_size;
} Sample;

static Sample samples[MAX_SAMPLES];
static volatile guint n_samples;
static guint8 *arena;
static gsize arena_used;
static volatile int sink;

static UNCHECKED void
take_sample (const ucontext_t *context)
{
  static const int by_dwarf_number[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15 };
  const volatile guint8 *stack = (const guint8 *) context->uc_mcontext.gregs[REG_RSP];
  gsize size = (const guint8 *) __libc_stack_end - stack;
  Sample *sample = &samples[n_samples];

  if (n_samples == MAX_SAMPLES || size > ARENA_SIZE - arena_used)
    return;

  sample->registers.pc = context->uc_mcontext.gregs[REG_RIP];
  sample->registers.known = 0xffff;
  for (guint i = 0; i < G_N_ELEMENTS (by_dwarf_number); i++)
    sample->registers.values[i] = context->uc_mcontext.gregs[by_dwarf_number[i]];
  sample->stack = arena + arena_used;
  sample->stack_size = size;
  for (gsize i = 0; i < size; i++)
    arena[arena_used++] = stack[i];
  n_samples++;
}

static UNCHECKED void
on_trap (int number, siginfo_t *info, void *context)
{
  take_sample (context);
}

/* A function of its own, with unwind rules for the flags that it pushes. */
void toggle_stepping (void);
__asm__(".text\n.type toggle_stepping, @function\ntoggle_stepping:\n.cfi_startproc\n"
        "pushfq\n.cfi_adjust_cfa_offset 8\nxorq $0x100, (%rsp)\npopfq\n.cfi_adjust_cfa_offset -8\nret\n"
        ".cfi_endproc\n.size toggle_stepping, . - toggle_stepping");

/* It finds its frame by %rax, also while it calls a helper. */
void framed_by_rax (void);
__asm__(".text\nhelper:\n.cfi_startproc\nret\n.cfi_endproc\n"
        ".type framed_by_rax, @function\nframed_by_rax:\n.cfi_startproc\nmov %rsp, %rax\n"
        ".cfi_def_cfa_register %rax\nand $-64, %rsp\ncall helper\nmov %rax, %rsp\nret\n"
        ".cfi_endproc\n.size framed_by_rax, . - framed_by_rax");

static KEEP void
sample_here (void)
{
  ucontext_t context;

  getcontext (&context);
  take_sample (&context);
}

typedef struct
{
  DhImageSet *images;
  DhAddressSpace *space;
  DhUnwindEnd end;
  gsize used;
} Fixture;

static void
set_up (Fixture *self, gconstpointer unused)
{
  n_samples = arena_used = 0;
  self->images = dh_image_set_new ();
  dh_image_set_set_live (self->images, TRUE);
  self->space = dh_address_space_new (self->images);
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  dh_address_space_free (self->space);
  dh_image_set_free (self->images);
}

static void
read_maps (Fixture *self)
{
  g_autofree char *maps = NULL;

  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL));
  dh_address_space_map_listing (self->space, 0, maps, "/proc/self");
}

/* The stack as "<leaf<caller<...<", by the outermost function of each address. */
static char *
unwind (Fixture *self, const Sample *sample)
{
  const DhCpu *cpu = dh_cpu_get_host ();
  DhUnwindInput input = { cpu,           self->space,        0,
                          sample->stack, sample->stack_size, sample->registers.values[cpu->sp] };
  g_autoptr (GArray) addresses = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (DhSourcePlace));
  GString *text = g_string_new ("<");

  self->end = dh_unwind (&input, &sample->registers, addresses, &self->used);
  for (guint i = 0; i < addresses->len; i++)
    {
      guint64 address = g_array_index (addresses, guint64, i);
      const DhMapping *mapping = dh_address_space_find (self->space, address, 0);
      const char *name = mapping->image != NULL ? dh_image_get_path (mapping->image) : "[jit]";

      if (name[0] != '[' &&
          dh_image_offset_to_address (mapping->image, address - mapping->start + mapping->offset, &address) &&
          dh_image_lookup (mapping->image, address, places) > 0)
        name = g_array_index (places, DhSourcePlace, places->len - 1).name;
      g_string_append_printf (text, "%s<", name);
    }
  return g_string_free (text, FALSE);
}

static void
assert_stack_has (Fixture *self, const Sample *sample, const char *part)
{
  g_autofree char *stack = unwind (self, sample);

  if (strstr (stack, part) == NULL || self->end != DH_UNWIND_COMPLETE ||
      !g_str_has_suffix (stack, "<_start<"))
    g_error ("%s ended with %d, or lacks %s", stack, self->end, part);
}

static KEEP int
compare (const void *a, const void *b)
{
  return *(const int *) a - *(const int *) b;
}

/* An aligned and a variable array together make GCC describe the frame with expressions. */
static KEEP void
realigned (int size)
{
  volatile char fixed[64] __attribute__ ((aligned (64)));
  volatile char *variable = alloca (size);

  fixed[0] = variable[0] = 1;
  sink += fixed[0] + a64l ("a"); /* its first call, so the loader resolves it */
}

static KEEP void
stepped (void)
{
  int numbers[] = { 3, 1, 2 };
  struct timespec now;

  toggle_stepping ();
  realigned (sink + 40);
  framed_by_rax ();
  clock_gettime (CLOCK_MONOTONIC, &now);
  qsort (numbers, G_N_ELEMENTS (numbers), sizeof *numbers, compare);
  toggle_stepping ();
  sink = 0;
}

static void
test_every_instruction (Fixture *self, gconstpointer unused)
{
  g_autoptr (GString) all = g_string_new (NULL);

  sigaction (SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO }, NULL);
  stepped ();
  signal (SIGTRAP, SIG_DFL);
  read_maps (self);
  for (guint i = 0; i < n_samples; i++)
    {
      g_autofree char *stack = unwind (self, &samples[i]);

      assert_stack_has (self, &samples[i], "<stepped<test_every_instruction<");
      g_string_append (all, stack);
    }

  g_assert_nonnull (strstr (all->str, "<<a64l@plt<realigned<stepped<"));
  g_assert_nonnull (strstr (all->str, "<<compare<"));
}

static KEEP void
on_signal (int number)
{
  sample_here ();
  sink = 0;
}

static void
test_signal_frame (Fixture *self, gconstpointer unused)
{
  sigaction (SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
  raise (SIGUSR1);
  read_maps (self);
  assert_stack_has (self, &samples[0], "<sample_here<on_signal<");
  assert_stack_has (self, &samples[0], "<test_signal_frame<");
}

static void
test_generated_code (Fixture *self, gconstpointer unused)
{
  /* push %rbp; mov %rsp, %rbp; sub $64, %rsp; call *%rdi; leave; ret */
  static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x40\xff\xd7\xc9\xc3";
  guint8 *page = mmap (NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  g_autofree char *stack = NULL;

  memcpy (page + 64, code, sizeof code);
  ((void (*) (void (*) (void))) (page + 64)) (sample_here);
  read_maps (self);
  assert_stack_has (self, &samples[0], "<sample_here<[jit]<test_generated_code<");

  dh_address_space_exec (self->space, -1);
  munmap (page, 4096);
  read_maps (self);
  stack = unwind (self, &samples[0]);
  g_assert_cmpint (self->end, ==, DH_UNWIND_UNMAPPED);
}

static KEEP void
descend (int depth)
{
  if (depth > 0)
    descend (depth - 1);
  else
    sample_here ();
  sink = 0;
}

static void
test_deep_and_cut (Fixture *self, gconstpointer unused)
{
  g_autofree char *whole = NULL, *cut = NULL;
  g_auto (GStrv) between = NULL;

  descend (2000);
  read_maps (self);
  assert_stack_has (self, &samples[0], "<descend<test_deep_and_cut<");
  whole = unwind (self, &samples[0]);
  between = g_strsplit (whole, "descend", -1);
  g_assert_cmpuint (g_strv_length (between), ==, 2002);

  samples[0].stack_size = self->used;
  assert_stack_has (self, &samples[0], "<main<");
  samples[0].stack_size = 8192;
  cut = unwind (self, &samples[0]);
  g_assert_cmpint (self->end, ==, DH_UNWIND_OUT_OF_STACK);
  g_assert_true (g_str_has_prefix (whole, cut));
}

/* The calls made first leave their return addresses in what becomes the array. */
static KEEP UNCHECKED void
with_frame_pointer (int size)
{
  volatile char *array;

  descend (8);
  array = alloca (size);
  array[0] = 1;
  __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1"
                   : "=r"(samples[1].registers.pc), "=r"(samples[1].registers.values[7])
                   :
                   : "memory");
  samples[1].registers.known = 1 << 7;
  samples[1].stack = (const guint8 *) samples[1].registers.values[7];
  samples[1].stack_size = (const guint8 *) __libc_stack_end - samples[1].stack;
  for (gsize i = 0; i < samples[1].stack_size; i++)
    arena[arena_used + i] = ((const volatile guint8 *) samples[1].stack)[i];
  samples[1].stack = arena + arena_used;
}

static void
test_unknown_frame_pointer (Fixture *self, gconstpointer unused)
{
  with_frame_pointer (sink + 400);
  read_maps (self);
  assert_stack_has (self, &samples[1], "<with_frame_pointer<test_unknown_frame_pointer<");
}

/* Whatever the stack holds, the walk ends. */
static void
test_damaged_stacks (Fixture *self, gconstpointer unused)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  guint64 *words;

  sigaction (SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
  raise (SIGUSR1);
  read_maps (self);
  words = (guint64 *) samples[0].stack;
  for (guint i = 0; i < 5000; i++)
    {
      gint32 n = samples[0].stack_size / 8, at = g_rand_int_range (random, 0, n);
      guint64 saved = words[at];
      g_autofree char *stack = NULL;

      words[at] = words[g_rand_int_range (random, 0, n)];
      stack = unwind (self, &samples[0]);
      g_assert_nonnull (strstr (stack, "<sample_here<"));
      words[at] = saved;
    }
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  arena = mmap (NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  g_test_add ("/unwind/every-instruction", Fixture, NULL, set_up, test_every_instruction, tear_down);
  g_test_add ("/unwind/signal-frame", Fixture, NULL, set_up, test_signal_frame, tear_down);
  g_test_add ("/unwind/generated-code", Fixture, NULL, set_up, test_generated_code, tear_down);
  g_test_add ("/unwind/deep-and-cut", Fixture, NULL, set_up, test_deep_and_cut, tear_down);
  g_test_add ("/unwind/unknown-frame-pointer", Fixture, NULL, set_up, test_unknown_frame_pointer, tear_down);
  g_test_add ("/unwind/damaged-stacks", Fixture, NULL, set_up, test_damaged_stacks, tear_down);
  status = g_test_run ();
  sink = 0; /* so that main is still on the stack meanwhile */
  return status;
}

#else

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  return g_test_run ();
}

#endif
