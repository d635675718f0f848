/* The child process in which the runtime's data access library reads a dump: see dh-dump-layout.h. */

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diaghost/cli/dh-cli.h"
#include "diaghost/heap/dump/dh-dump.h"

/* Far more than a sound dump needs. */
#define CPU_SECONDS 20
#define BYTES_PER_CPU_SECOND (20 << 20)
#define MEMORY_BYTES ((rlim_t) 2 << 30)

static void
limit (int resource, rlim_t value)
{
  setrlimit (resource, &(struct rlimit){ value, value });
}

static void
limit_damage (const char *path)
{
  struct stat file = { 0 };

  stat (path, &file);
  limit (RLIMIT_CORE, 0);
  limit (RLIMIT_CPU, CPU_SECONDS + file.st_size / BYTES_PER_CPU_SECOND);
#ifndef __SANITIZE_ADDRESS__
  limit (RLIMIT_DATA, MEMORY_BYTES + file.st_size);
#endif
}

static int
run (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) layout = NULL;

  if (argc != 2)
    return DH_EXIT_ERROR;
  limit_damage (argv[1]);
  layout = dh_dump_layout_read (argv[1], &error);
  if (layout != NULL)
    fwrite (g_variant_get_data (layout), 1, g_variant_get_size (layout), stdout);
  else
    fputs (error->message, stdout);

  /* The library cannot be unloaded, and its exit handlers would read a dump that is closed. */
  if (fflush (stdout) != 0 || ferror (stdout))
    _exit (DH_EXIT_ERROR);
  _exit (layout != NULL
             ? DH_EXIT_DONE
             : DH_DUMP_READER_FIRST_ERROR + (error->domain == DH_ERROR ? error->code : DH_ERROR_FAILED));
}

const DhCommand dh_command_dump_reader = { DH_DUMP_READER_COMMAND, "DUMP", NULL, run };
