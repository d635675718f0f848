/* Names some of the kernel's frames with the input as the list of symbols that perf saved. Seed it with lines
 * such as "ffffffff81000000 T _text". */
#include <glib/gstdio.h>

#include "diaghost/import/perf/dh-perf-kernel.h"

#define TEXT_START G_GUINT64_CONSTANT (0xffffffff81000000)
#define MODULE_START G_GUINT64_CONSTANT (0xffffffffc0000000)

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static gpointer
make_list_path (gpointer unused)
{
  g_autofree char *home = g_dir_make_tmp ("fuzz-kallsyms-XXXXXX", NULL);
  g_autofree char *folder = g_build_filename (home, ".debug/.build-id/ab/cd", NULL);

  g_setenv ("HOME", home, TRUE);
  g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
  return g_build_filename (folder, "kallsyms", NULL);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  static GOnce once = G_ONCE_INIT;
  const char *path = g_once (&once, make_list_path, NULL);
  g_autoptr (GPtrArray) dependencies = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  DhPerfKernel *kernel = dh_perf_kernel_new (builder);

  g_assert_true (g_file_set_contents_full (path, (const char *) data, (gssize) size, G_FILE_SET_CONTENTS_NONE,
                                           0600, NULL));
  dh_perf_kernel_map (kernel, TEXT_START, 1 << 24, TEXT_START, DH_PERF_KERNEL_PATH "_text");
  dh_perf_kernel_map (kernel, MODULE_START, 1 << 16, 0, "module.ko");
  for (guint64 offset = 1; offset < 1 << 24; offset *= 8)
    {
      dh_perf_kernel_frame (kernel, TEXT_START + offset);
      dh_perf_kernel_frame (kernel, MODULE_START + offset);
    }
  dh_perf_kernel_finish (kernel, "abcd", FALSE, dependencies);
  g_assert_cmpstr (dependencies->pdata[0], ==, path);
  dh_perf_kernel_free (kernel);
  return 0;
}
