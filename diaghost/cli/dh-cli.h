/* What every command shares. A command calls the protocol's own methods, and prints their results. */
#pragma once

#include <stdio.h>

#include "diaghost/server/dh-host.h"

enum
{
  DH_EXIT_DONE = 0,
  DH_EXIT_THRESHOLD = 1,
  DH_EXIT_ERROR = 2,
};

/* A command is one file that defines a DhCommand, and one row in dh-commands.c. */
typedef struct
{
  const char *name;
  const char *arguments;              /* such as "PATH" */
  const char *summary;                /* NULL hides it from the help */
  int (*run) (int argc, char **argv); /* argv[0] is the command's name */
} DhCommand;

/* Parses `entries` (may be NULL) and --help, and leaves the other arguments in argv, without a leading "--".
 * Prints the error if it fails. With `stop_at_argument`, options end at the first argument, as for a
 * program's command line. */
gboolean dh_cli_parse (const DhCommand *command, const GOptionEntry *entries, gboolean stop_at_argument,
                       int *argc, char ***argv);

/* Prints "diaghost: <message>" on stderr, and returns DH_EXIT_ERROR. */
int dh_cli_fail (const GError *error);
int dh_cli_fail_usage (const DhCommand *command, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* A trusted host whose workspace is the current folder. It is shut down when freed. */
DhHost *dh_cli_host_new (void);

/* Runs a method while the main context runs, with progress on a terminal; Ctrl+C cancels it.
 * Consumes floating `params` (may be NULL), as g_variant_new_parsed () or a GVariantDict make them. */
GBytes *dh_cli_call_text (DhHost *host, const char *method, GVariant *params, GError **error);

/* The same, parsed. A null result is an empty object. */
JsonObject *dh_cli_call (DhHost *host, const char *method, GVariant *params, GError **error);

/* Runs a method and prints its result, for --json. Returns the exit status. */
int dh_cli_print_call (DhHost *host, const char *method, GVariant *params);

/* Opens a path as the user typed it, and returns the Summary. */
JsonObject *dh_cli_open (DhHost *host, const char *path, GError **error);

gboolean dh_cli_has_table (JsonObject *summary, const char *name);

/* Prints a Summary's figures and diagnostics. */
void dh_cli_print_summary (FILE *stream, JsonObject *summary);

/* Prints the result of `table/rows`. */
void dh_cli_print_table (JsonObject *result, const char *root);

/* A path under `root` is shown from there. */
const char *dh_cli_shorten_path (const char *path, const char *root);

/* Prints a result's `notes` on stderr, if it has any. */
void dh_cli_print_notes (JsonObject *result);

/* Says so if a list is empty, or was cut short. */
void dh_cli_print_rest (gint64 n_shown, gint64 count);
