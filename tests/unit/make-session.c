/* Writes a large session for the benchmarks: make-session FOLDER N_SAMPLES */
#include <stdlib.h>

#include "diaghost/session/dh-session-writer.h"

enum
{
  N_FUNCTIONS = 5000,
  N_STACKS = 200000,
  N_THREADS = 16,
  SAMPLES_PER_COMMIT = 250 * N_THREADS, /* as a recorder at 1 kHz commits */
};

/* Low numbers are far more likely, as a few functions and stacks are in real programs. */
static guint32
pick_skewed (GRand *random, guint32 count)
{
  double uniform = g_rand_double (random);

  return (guint32) (count * uniform * uniform * uniform);
}

static guint32
make_frame (DhBuilder *builder, guint32 index, guint32 line)
{
  g_autofree char *name = g_strdup_printf ("function_%u", index);
  g_autofree char *path = g_strdup_printf ("/src/file_%u.c", index / 20);
  g_autofree char *module = g_strdup_printf ("/lib/module_%u.so", index / 500);
  DhFunctionInfo info = { name, dh_builder_module (builder, module, NULL), dh_builder_file (builder, path),
                          1 + index % 20 * 50 };

  return dh_builder_source_frame (builder, dh_builder_function (builder, &info), info.file, info.line + line);
}

static void
fill (DhSessionWriter *writer, guint64 n_samples)
{
  DhBuilder *builder = dh_session_writer_get_builder (writer);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autofree guint32 *stacks = g_new0 (guint32, N_STACKS);
  DhTable *cpu = dh_builder_metric (builder, "cpu", "nanoseconds");
  guint32 threads[N_THREADS];

  for (guint i = 0; i < N_THREADS; i++)
    threads[i] = dh_builder_thread (builder, 100, 100 + i);
  /* A new stack continues one of the later ones, which makes them some 30 frames deep. */
  for (guint32 i = 0; i < N_STACKS; i++)
    stacks[i] = dh_builder_stack (
        builder, i > 0 ? stacks[g_rand_int_range (random, i / 2, i)] : 0,
        make_frame (builder, pick_skewed (random, N_FUNCTIONS), g_rand_int_range (random, 1, 9)));
  for (guint64 i = 0; i < n_samples; i++)
    {
      dh_builder_add_sample (
          builder, cpu,
          &(DhSample){ .time_ns = i * (1000000 / N_THREADS) + g_rand_int_range (random, 0, 50000),
                       .thread = threads[g_rand_int_range (random, 0, N_THREADS)],
                       .stack = stacks[N_STACKS - 1 - pick_skewed (random, N_STACKS)],
                       .weight = 1e6 });
      if (i % SAMPLES_PER_COMMIT == 0)
        dh_session_writer_commit (writer, NULL);
    }
  dh_builder_count_samples (builder, n_samples);
}

int
main (int argc, char **argv)
{
  g_autoptr (JsonObject) manifest = dh_manifest_new ();
  g_autoptr (GError) error = NULL;
  g_autoptr (DhSessionWriter) writer =
      argc == 3 ? dh_session_writer_create (argv[1], manifest, NULL, &error) : NULL;

  if (writer != NULL)
    fill (writer, strtoull (argv[2], NULL, 10));
  if (writer != NULL && dh_session_writer_finish (writer, &error))
    return 0;
  g_printerr ("%s\n", error != NULL ? error->message : "Usage: make-session FOLDER N_SAMPLES");
  return 2;
}
