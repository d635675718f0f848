/* Writes a session from text, so that a test can spell out its samples: write-session FOLDER [WORKSPACE] <
 * SAMPLES
 *
 * A line is METRIC MILLISECONDS TID WEIGHT LABEL FRAME..., the root first. A LABEL is KEY=VALUE or -, and a
 * FRAME is its inlined calls joined by +, the outermost first, each as MODULE:FUNCTION:FILE:LINE. */
#include <stdio.h>
#include <stdlib.h>

#include "diaghost/session/dh-session-writer.h"

/* Numbers the frames by how they are spelled. */
static DhTextPool spellings;

static guint32
read_frame (DhBuilder *builder, const char *text)
{
  g_auto (GStrv) calls = g_strsplit (text, "+", -1);
  guint n_calls = g_strv_length (calls);
  g_autofree DhPlace *places = g_new (DhPlace, n_calls);
  gboolean is_new;
  guint32 frame = dh_builder_frame (builder, 0, 0, dh_text_pool_intern (&spellings, text), &is_new);

  for (guint i = 0; is_new && i < n_calls; i++)
    {
      g_auto (GStrv) parts = g_strsplit (calls[i], ":", 4);
      DhFunctionInfo info = { parts[1], dh_builder_module (builder, parts[0], NULL),
                              dh_builder_file (builder, parts[2]) };

      places[n_calls - 1 - i] =
          (DhPlace){ dh_builder_function (builder, &info), info.file, strtoul (parts[3], NULL, 10) };
    }
  if (is_new)
    dh_builder_name_frame (builder, frame, places, n_calls, DH_NAMING_PLAIN);
  return frame;
}

static void
read_sample (DhBuilder *builder, char *line)
{
  g_auto (GStrv) words = g_strsplit (g_strchomp (line), " ", -1);
  g_auto (GStrv) label = g_strsplit (words[4], "=", 2);
  DhSample sample = { .time_ns = strtoll (words[1], NULL, 10) * 1000000,
                      .thread = dh_builder_thread (builder, 1, strtoul (words[2], NULL, 10)),
                      .labels = label[1] != NULL ? dh_builder_labels (builder, 0, label[0], label[1]) : 0,
                      .weight = g_ascii_strtod (words[3], NULL) };

  for (gsize i = 5; words[i] != NULL; i++)
    sample.stack = dh_builder_stack (builder, sample.stack, read_frame (builder, words[i]));
  dh_builder_add_sample (builder,
                         g_str_has_prefix (words[0], "live")
                             ? dh_builder_live_metric (builder, words[0], "bytes")
                             : dh_builder_metric (builder, words[0], "nanoseconds"),
                         &sample);
  dh_builder_count_samples (builder, 1);
}

int
main (int argc, char **argv)
{
  g_autoptr (JsonObject) manifest = dh_manifest_new ();
  g_autoptr (DhSourceMap) sources = dh_source_map_new (argc > 2 ? argv[2] : NULL, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (DhSessionWriter) writer = dh_session_writer_create (argv[1], manifest, sources, &error);
  g_autofree char *line = NULL;
  size_t capacity = 0;

  g_assert_no_error (error);
  dh_text_pool_init (&spellings);
  /* Several commits, as in a recording. */
  for (guint n = 1; getline (&line, &capacity, stdin) > 0; n++)
    {
      read_sample (dh_session_writer_get_builder (writer), line);
      g_assert_true (n % 100 != 0 || dh_session_writer_commit (writer, NULL));
    }
  dh_text_pool_clear (&spellings);
  return !dh_session_writer_finish (writer, NULL);
}
