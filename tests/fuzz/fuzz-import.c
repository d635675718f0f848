/* libFuzzer's entry for every importer: the input is opened as a file and, if it opens, frozen.
 * Seed it with what the writers in tests/support/profiles.py make, and with a short JFR recording. */

#include <sys/mman.h>
#include <unistd.h>

#include "diaghost/import/dh-format.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  int fd = memfd_create ("input", MFD_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  if (write (fd, data, size) == (ssize_t) size && dh_import_file (path, builder, NULL, NULL, NULL))
    dh_profile_unref (dh_builder_snapshot (builder));
  close (fd);
  return 0;
}
