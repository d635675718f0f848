#include "diaghost/cli/dh-cli.h"
#include "diaghost/collect/linux/dh-port-keeper.h"

extern const DhCommand dh_command_port_keeper;

static int
run (int argc, char **argv)
{
  if (argc != 2 || !dh_port_keeper_run (argv[1]))
    return dh_cli_fail_usage (&dh_command_port_keeper, "Only diaghost itself runs this command");
  return DH_EXIT_DONE;
}

const DhCommand dh_command_port_keeper = { DH_PORT_KEEPER_COMMAND, "SOCKET", NULL, run };
