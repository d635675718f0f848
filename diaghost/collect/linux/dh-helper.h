/* A program that the recorder runs for a while, such as jcmd or py-spy. It ends with the recorder, and is not
 * reached by the terminal's Ctrl+C. */
#pragma once

#include "diaghost/collect/dh-recording.h"

typedef struct
{
  GSubprocess *process; /* NULL unless it was started and not finished */
  char *output_path;
} DhHelper;

gboolean dh_helper_start (DhHelper *self, DhRecording *recording, const char *const *argv, GError **error);
gboolean dh_helper_has_ended (gpointer data);

/* What it has printed so far. */
char *dh_helper_dup_output (const DhHelper *self);

/* Waits for it to end, kills it if it does not, and returns what it printed. */
char *dh_helper_finish (DhHelper *self, guint seconds);
