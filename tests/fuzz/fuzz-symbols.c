/* Names and unwinds addresses with the input as an ELF file, a Windows PDB, a perf map or a jitdump.
 * `seed-formats.py symbols FOLDER` writes its seeds, all of which have their code at CODE_START. */
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/dh-jit-map.h"
#include "symbols/dh-lookup.h"
#include "symbols/dh-unwind.h"
#include "symbols/windows/dh-msf.h"
#include "symbols/windows/dh-windows-pdb.h"

#define CODE_START 0x1000
#define CODE_END 0x1200
#define CODE_STEP 13
#define STACK_START 0x70000
#define STACK_WORDS 64
#define MIN_LAID_OUT_SIZE 1024
#define WINDOW_SIZE 48

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);
size_t LLVMFuzzerMutate (guint8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator (guint8 *data, size_t size, size_t max_size, unsigned seed);
const char *__asan_default_options (void);

/* Debian's libdwarf leaks a little when it gives up on a unit. */
const char *
__asan_default_options (void)
{
  return "detect_leaks=0:allocator_may_return_null=1";
}

/* An insertion would move every section, and most of a small binary is padding. So a few bytes are changed in
 * place, around one that is in use. */
size_t
LLVMFuzzerCustomMutator (guint8 *data, size_t size, size_t max_size, unsigned seed)
{
  gsize at = 0;

  if (size < MIN_LAID_OUT_SIZE)
    return LLVMFuzzerMutate (data, size, MIN (max_size, MIN_LAID_OUT_SIZE - 1));
  for (guint n_tries = 0; n_tries == 0 || (n_tries < 200 && (data[at] == 0 || data[at] == 0xcc)); n_tries++)
    at = (seed = seed * 1664525 + 1013904223) / 256 % size;
  at = MIN (at - MIN (at, WINDOW_SIZE / 2), size - WINDOW_SIZE);
  LLVMFuzzerMutate (data + at, WINDOW_SIZE, WINDOW_SIZE);
  return size;
}

static void
check_text (const char *text)
{
  g_assert_true (text == NULL || g_utf8_validate (text, -1, NULL));
}

static void
check_places (GArray *places)
{
  for (guint i = 0; i < places->len; i++)
    {
      check_text (g_array_index (places, DhSourcePlace, i).name);
      check_text (g_array_index (places, DhSourcePlace, i).file);
    }
}

/* The stack is frame pointers and return addresses in turn. */
static void
unwind_from (DhAddressSpace *space, const DhCpu *cpu, guint64 address)
{
  g_autoptr (GArray) addresses = g_array_new (FALSE, FALSE, sizeof (guint64));
  guint64 stack[STACK_WORDS];
  DhUnwindInput input = { cpu, space, 1, (guint8 *) stack, sizeof stack, STACK_START };
  DhRegisters registers;

  for (guint i = 0; i < STACK_WORDS; i++)
    stack[i] = (i + address) % 2 == 0 ? STACK_START + 8 * (i + 2) : CODE_START + i * address % 0x100;
  dh_registers_init (&registers, cpu, address, STACK_START);
  if (address % 3 != 0)
    dh_registers_set (&registers, cpu->fp, STACK_START + 16);
  dh_unwind (&input, &registers, addresses, NULL);
}

static void
try_elf (const char *path, guint machine, GArray *places)
{
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  g_autoptr (DhAddressSpace) space = dh_address_space_new (images);
  const DhCpu *cpu = dh_cpu_for_elf_machine (machine) ?: dh_cpu_get_host ();
  DhImage *image;

  dh_address_space_map (space, 0, 0, CODE_END, 0, &(DhImageSource){ .path = path });
  image = dh_address_space_find (space, 0, 1)->image;
  for (guint64 address = CODE_START; address < CODE_END; address += CODE_STEP)
    {
      dh_image_lookup (image, address, places);
      unwind_from (space, cpu, address);
    }
  check_places (places);
  g_free (dh_image_explain (image));
}

static void
try_windows_pdb (GBytes *bytes, GArray *places)
{
  g_autoptr (DhWindowsPdb) pdb = dh_windows_pdb_new (bytes, NULL);
  DhSourcePlace place;

  for (guint32 rva = CODE_START; pdb != NULL && rva < CODE_END; rva += CODE_STEP)
    {
      dh_windows_pdb_lookup (pdb, rva, places);
      if (dh_windows_pdb_lookup_method (pdb, rva % 2 == 0 ? 0x06000001 : 0x1001, rva % 8, &place))
        g_array_append_val (places, place);
    }
  check_places (places);
}

static void
try_jit_map (const char *path, GArray *places)
{
  g_autoptr (DhJitMap) map = dh_jit_map_open (path);

  for (guint64 address = CODE_START; map != NULL && address < CODE_END; address += CODE_STEP)
    {
      const DhJitCode *code = dh_jit_map_find (map, address, address % 32);

      if (code != NULL)
        g_array_append_vals (places, (DhSourcePlace[]){ dh_jit_code_get_place (code, address) }, 1);
    }
  check_places (places);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (DhSourcePlace));
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  int fd = memfd_create ("symbols", MFD_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);
  g_autoptr (DhLookup) lookup = NULL;

  g_assert_cmpint (write (fd, data, size), ==, size);
  if (size > 20 && memcmp (data, "\177ELF", 4) == 0)
    try_elf (path, data[18], places);
  else if (dh_msf_sniff (bytes))
    try_windows_pdb (bytes, places);
  else if (size > 0 && data[0] == 'M')
    lookup = dh_lookup_address (path, CODE_START, NULL);
  else
    try_jit_map (path, places);
  close (fd);
  return 0;
}
