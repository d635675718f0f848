#include "diaghost/cli/dh-commands.h"

#include "diaghost/cli/dh-cli.h"
#include "diaghost/cli/dh-terminal.h"

extern const DhCommand dh_command_record;
extern const DhCommand dh_command_report;
extern const DhCommand dh_command_compare;
extern const DhCommand dh_command_export;
extern const DhCommand dh_command_list;
extern const DhCommand dh_command_ps;
extern const DhCommand dh_command_counters;
extern const DhCommand dh_command_heap;
extern const DhCommand dh_command_bench;
extern const DhCommand dh_command_ui;
extern const DhCommand dh_command_watch;
extern const DhCommand dh_command_fleet;
extern const DhCommand dh_command_start;
extern const DhCommand dh_command_stop;
extern const DhCommand dh_command_snapshot;
extern const DhCommand dh_command_control;
extern const DhCommand dh_command_symbols;
extern const DhCommand dh_command_doctor;
extern const DhCommand dh_command_serve;
extern const DhCommand dh_command_recorder;
extern const DhCommand dh_command_dump_reader;
extern const DhCommand dh_command_port_keeper;

static const DhCommand *const commands[] = {
  &dh_command_record,      &dh_command_report,      &dh_command_compare,  &dh_command_export,
  &dh_command_list,        &dh_command_ps,          &dh_command_counters, &dh_command_heap,
  &dh_command_bench,       &dh_command_ui,          &dh_command_watch,    &dh_command_fleet,
  &dh_command_start,       &dh_command_stop,        &dh_command_snapshot, &dh_command_control,
  &dh_command_symbols,     &dh_command_doctor,      &dh_command_serve,    &dh_command_recorder,
  &dh_command_dump_reader, &dh_command_port_keeper,
};

static void
print_help (FILE *stream)
{
  g_autoptr (DhGrid) grid = dh_grid_new ("ll");

  fputs ("Usage: diaghost COMMAND [OPTION…]\n\nThe language server for profiling.\n\nCommands:\n", stream);
  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    if (commands[i]->summary != NULL)
      {
        dh_grid_add (grid, DH_STYLE_BOLD, "  %s", commands[i]->name);
        dh_grid_add (grid, DH_STYLE_PLAIN, "%s", commands[i]->summary);
      }
  dh_grid_print (grid, stream);
  fputs (
      "\n'diaghost COMMAND --help' lists a command's options, and 'diaghost --version' prints the version.\n",
      stream);
}

int
dh_commands_run (int argc, char **argv)
{
  if (argc < 2)
    {
      print_help (stderr);
      return DH_EXIT_ERROR;
    }
  if (g_str_equal (argv[1], "help") && argc > 2)
    return dh_commands_run (3, (char *[]){ argv[0], argv[2], "--help", NULL });
  if (g_strv_contains ((const char *[]){ "--help", "-h", "help", NULL }, argv[1]))
    {
      print_help (stdout);
      return DH_EXIT_DONE;
    }
  if (g_str_equal (argv[1], "--version"))
    {
      puts ("diaghost " DH_VERSION);
      return DH_EXIT_DONE;
    }
  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_str_equal (commands[i]->name, argv[1]))
      return commands[i]->run (argc - 1, argv + 1);
  dh_print (stderr, DH_STYLE_PLAIN, "diaghost: There is no command '%s': 'diaghost --help' lists them\n",
            argv[1]);
  return DH_EXIT_ERROR;
}
