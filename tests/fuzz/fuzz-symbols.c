/* Looks places up in a file of symbols: seed it with small ELF, PE and PDB files. */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "diaghost/server/dh-host.h"

int LLVMFuzzerTestOneInput (const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  static const char *const places[][2] = {
    { "address", "0x1010" }, { "address", "0x1150" }, { "token", "0x06000001" }, { "token", "0x06000004" }
  };
  g_autoptr (DhHost) host = dh_host_new ();
  int fd = memfd_create ("symbols", 0);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);

  g_assert_cmpint (write (fd, data, size), ==, size);
  for (gsize i = 0; i < G_N_ELEMENTS (places); i++)
    {
      GVariant *params = g_variant_new_parsed ("{'path': <%s>, %s: <%s>, 'ilOffset': <3>}", path,
                                               places[i][0], places[i][1]);
      GBytes *result = dh_host_invoke (host, "symbols/lookup", params, NULL, NULL);

      g_clear_pointer (&result, g_bytes_unref);
    }
  close (fd);
  return 0;
}
