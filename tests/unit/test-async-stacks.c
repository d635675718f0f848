/* Stacks are written from the root, a letter for each frame, "+" for a link and "?" for a lost root. */
#include "diaghost/import/dotnet/dh-async-stacks.h"

#define THREAD 1

typedef struct
{
  DhBuilder *builder;
  DhAsyncStacks *stacks;
} Fixture;

static void
set_up (Fixture *f, gconstpointer unused)
{
  f->builder = dh_builder_new ();
  f->stacks = dh_async_stacks_new (f->builder, TRUE);
}

static void
tear_down (Fixture *f, gconstpointer unused)
{
  dh_async_stacks_free (f->stacks);
  dh_builder_free (f->builder);
}

static guint32
make_stack (Fixture *f, const char *letters)
{
  guint32 stack = 0;

  for (; *letters != '\0'; letters++)
    stack = dh_builder_stack (f->builder, stack,
                              dh_builder_marker_frame (f->builder,
                                                       *letters == '+' ? "[async]" : (char[]){ *letters, 0 },
                                                       DH_CODE_MARKER));
  return stack;
}

/* The task was started on another thread, or with "" nobody knows where. Its id is the time. */
static void
enter (Fixture *f, gint64 time_ns, const char *dispatcher, const char *origin)
{
  dh_async_stacks_enter (
      f->stacks, THREAD, time_ns,
      &(DhAsyncRun){ time_ns, dh_async_stacks_make_origin (f->stacks, THREAD + 1, make_stack (f, origin)),
                     make_stack (f, dispatcher), *dispatcher == '?' ? 0 : strlen (dispatcher) });
}

#define assert_shown(f, time_ns, stack, expected)                                                            \
  g_assert_cmpuint (dh_async_stacks_stitch ((f)->stacks, THREAD, time_ns, make_stack (f, stack)), ==,        \
                    make_stack (f, expected))

/* The small letters are native frames, which only an unwinder sees. */
static void
test_nested_runs (Fixture *f, gconstpointer unused)
{
  enter (f, 10, "PCD", "M");
  enter (f, 20, "PCDACD", "N");
  dh_async_stacks_leave (f->stacks, THREAD, 30);
  dh_async_stacks_leave (f->stacks, THREAD, 40);

  assert_shown (f, 9, "PCDA", "PCDA");
  assert_shown (f, 10, "PCDA", "M+DA");
  assert_shown (f, 15, "xPyCDAz", "M+DAz");
  assert_shown (f, 25, "xPCDAyCDB", "N+DB");
  assert_shown (f, 35, "PCDAE", "M+DAE");
  assert_shown (f, 40, "PCDA", "PCDA");
  g_assert_cmpuint (dh_async_stacks_stitch (f->stacks, THREAD + 1, 15, make_stack (f, "PCDA")), ==,
                    make_stack (f, "PCDA"));
}

static void
test_stacks_outside_the_run (Fixture *f, gconstpointer unused)
{
  enter (f, 10, "PCD", "M");
  assert_shown (f, 11, "PC", "PC");
  assert_shown (f, 11, "QDA", "QDA");
  assert_shown (f, 11, "", "");
}

static void
test_an_unknown_task_has_no_link (Fixture *f, gconstpointer unused)
{
  dh_async_stacks_leave (f->stacks, THREAD, 5);
  enter (f, 10, "PCD", "M");
  enter (f, 20, "PCDACD", "");
  assert_shown (f, 25, "PCDACDB", "PCDACDB");
}

static void
test_a_deep_run (Fixture *f, gconstpointer unused)
{
  enter (f, 10, "PCD", "M");
  enter (f, 20, "?ACD", "N");
  dh_async_stacks_leave (f->stacks, THREAD, 30);
  assert_shown (f, 25, "PCDACDB", "N+DB");
  assert_shown (f, 25, "?CDB", "N+DB");
  assert_shown (f, 35, "PCDA", "M+DA");
}

static void
test_a_completed_task_starts_no_other (Fixture *f, gconstpointer unused)
{
  guint32 stack = make_stack (f, "PCDA");

  enter (f, 10, "PCD", "M");
  dh_async_stacks_complete (f->stacks, THREAD, 11);
  g_assert_cmpuint (dh_async_stacks_make_origin (f->stacks, THREAD, stack).stack, ==, make_stack (f, "M+DA"));
  dh_async_stacks_complete (f->stacks, THREAD, 10);
  g_assert_cmpuint (dh_async_stacks_make_origin (f->stacks, THREAD, stack).stack, ==, stack);
  assert_shown (f, 15, "PCDA", "M+DA");
}

static void
test_a_lost_end (Fixture *f, gconstpointer unused)
{
  enter (f, 10, "PCD", "M");
  enter (f, 20, "PCD", "");
  assert_shown (f, 25, "PCDB", "PCDB");
  dh_async_stacks_leave (f->stacks, THREAD, 30);
  assert_shown (f, 35, "PCDB", "PCDB");
}

static void
test_forgetting_keeps_the_run_of_that_time (Fixture *f, gconstpointer unused)
{
  enter (f, 10, "PCD", "M");
  dh_async_stacks_leave (f->stacks, THREAD, 20);
  enter (f, 30, "PCD", "N");
  dh_async_stacks_leave (f->stacks, THREAD, 50);
  dh_async_stacks_forget_before (f->stacks, 40);
  assert_shown (f, 15, "PCDA", "PCDA");
  assert_shown (f, 40, "PCDA", "N+DA");
  assert_shown (f, 50, "PCDA", "PCDA");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/async-stacks/nested", Fixture, NULL, set_up, test_nested_runs, tear_down);
  g_test_add ("/async-stacks/outside", Fixture, NULL, set_up, test_stacks_outside_the_run, tear_down);
  g_test_add ("/async-stacks/unknown-task", Fixture, NULL, set_up, test_an_unknown_task_has_no_link,
              tear_down);
  g_test_add ("/async-stacks/deep", Fixture, NULL, set_up, test_a_deep_run, tear_down);
  g_test_add ("/async-stacks/completed", Fixture, NULL, set_up, test_a_completed_task_starts_no_other,
              tear_down);
  g_test_add ("/async-stacks/lost-end", Fixture, NULL, set_up, test_a_lost_end, tear_down);
  g_test_add ("/async-stacks/forgetting", Fixture, NULL, set_up, test_forgetting_keeps_the_run_of_that_time,
              tear_down);
  return g_test_run ();
}
