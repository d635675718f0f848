/* The command-line options that say what to record, shared by record, start and watch. */
#pragma once

#include "diaghost/cli/dh-cli.h"
#include "diaghost/collect/dh-record-request.h"

typedef struct
{
  char *name;
  GStrv tools, tags, options;
  int frequency_hz;
} DhRecordOptions;

void dh_record_options_clear (DhRecordOptions *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhRecordOptions, dh_record_options_clear)

/* Rows for a table of GOptionEntry. */
#define DH_RECORD_OPTION_ENTRIES(self, frequency_help)                                                       \
  { "tools",                                                                                                 \
    't',                                                                                                     \
    0,                                                                                                       \
    G_OPTION_ARG_FILENAME_ARRAY,                                                                             \
    &(self)->tools,                                                                                          \
    "What to record: cpu, wall, counters, allocations, memory, async, contention, exceptions, fileIo, "      \
    "activities, gc, calls",                                                                                 \
    "A,B" },                                                                                                 \
      { "frequency", 'F', 0, G_OPTION_ARG_INT, &(self)->frequency_hz, frequency_help, "HZ" },                \
      { "name", 0, 0, G_OPTION_ARG_FILENAME, &(self)->name, "Call the session NAME", "NAME" },               \
      { "tag", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(self)->tags, "Tag the session", "KEY=VALUE" },           \
  {                                                                                                          \
    "option", 'O', 0, G_OPTION_ARG_FILENAME_ARRAY, &(self)->options, "Set an option of a tool", "NAME=VALUE" \
  }

/* Also gives the request the host's workspace and folder of sessions. */
gboolean dh_record_options_apply (const DhRecordOptions *self, DhHost *host, DhRecordRequest *request,
                                  GError **error);

/* The value of an option such as --duration. */
gboolean dh_parse_recording_length (const char *option, const char *text, int least_ms, gint64 *out_ms,
                                    GError **error);

void dh_print_json_object (FILE *stream, JsonObject *object);

/* The Summary of a session that was just made, and how to look at it. */
void dh_print_saved_summary (FILE *stream, JsonObject *summary, gboolean as_json);

/* NAME=VALUE words as a floating a{sv}. A bare NAME is true, and numbers, true and false get their types. */
GVariant *dh_parse_assignments (char *const *words);
