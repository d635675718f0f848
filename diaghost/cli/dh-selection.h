/* The options by which commands choose what to look at: the workspace, the slices, and the filter. */
#pragma once

#include "diaghost/cli/dh-cli.h"

typedef struct
{
  char *workspace;
  GStrv prefix_maps;
  char *since, *until;
  GStrv tags;
  char *metric;
  double start_ms, end_ms;
  GStrv threads, focus, labels, where;
  char *span;
  gboolean just_my_code;
} DhSelection;

/* Like dh_cli_parse (), with the selection's options after the command's own. */
gboolean dh_selection_parse (DhSelection *self, const DhCommand *command, const GOptionEntry *entries,
                             int *argc, char ***argv);
void dh_selection_clear (DhSelection *self);

DhHost *dh_selection_new_host (const DhSelection *self);

/* Returns the Summary. */
JsonObject *dh_selection_open (const DhSelection *self, DhHost *host, const char *path, GError **error);

/* The `filter` of a request, floating. Threads and functions may be given by name. */
GVariant *dh_selection_make_filter (const DhSelection *self, DhHost *host, JsonObject *summary,
                                    GError **error);

/* KEY=VALUE arguments as an object of lists, floating. */
GVariant *dh_parse_pairs (GStrv pairs, const char *option, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhSelection, dh_selection_clear)
