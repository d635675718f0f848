#include <glib.h>
#include <locale.h>

#include "base/dh-memory.h"
#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-commands.h"

int
main (int argc, char **argv)
{
  int status;

  /* Text is UTF-8 and numbers have a point, whatever the user's locale. */
  setlocale (LC_CTYPE, "C.UTF-8");
  dh_memory_set_up ();
  status = dh_commands_run (argc, argv);
  if (fflush (stdout) != 0 || ferror (stdout))
    {
      perror ("diaghost: Cannot write the output");
      return DH_EXIT_ERROR;
    }
  return status;
}
