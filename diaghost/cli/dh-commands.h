#pragma once

/* Runs the command that argv[1] names, and returns the exit status. */
int dh_commands_run (int argc, char **argv);
