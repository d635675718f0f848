#include "diaghost/import/dotnet/dh-live-objects.h"

#define YOUNG 0x10000
#define OLD 0x20000
#define LARGE 0x30000
#define MIDDLE 0x40000
#define REGION 0x10000

typedef struct
{
  DhBuilder *builder;
  DhLiveObjects *objects;
  gint64 now_ns;
} Fixture;

static void
set_up (Fixture *f, gconstpointer exact)
{
  f->builder = dh_builder_new ();
  f->objects = dh_live_objects_new (f->builder, exact != NULL);
}

static void
tear_down (Fixture *f, gconstpointer unused)
{
  dh_live_objects_free (f->objects);
  dh_builder_free (f->builder);
}

/* Each object weighs another power of two, so a total says which are alive. */
static void
allocate (Fixture *f, guint64 address, double bytes)
{
  dh_live_objects_add (f->objects, &(DhAllocation){ ++f->now_ns, 0, 0, "T", address, bytes, 1, 8 });
}

static void
add_generations (Fixture *f)
{
  dh_live_objects_add_generation (f->objects, 0, YOUNG, REGION);
  dh_live_objects_add_generation (f->objects, 2, OLD, REGION);
  dh_live_objects_add_generation (f->objects, 3, LARGE, REGION);
}

static void
begin (Fixture *f, guint32 number, guint generation, gboolean background)
{
  dh_live_objects_begin_gc (f->objects, ++f->now_ns, number, generation, background);
  add_generations (f);
}

static void
move (Fixture *f, guint64 from, guint64 to)
{
  dh_live_objects_add_survivors (f->objects, from, to, 8);
}

/* Returns the bytes alive after it. */
static double
end (Fixture *f, guint32 number)
{
  g_autoptr (DhProfile) profile = NULL;

  add_generations (f);
  dh_live_objects_end_gc (f->objects, ++f->now_ns, number);
  profile = dh_builder_snapshot (f->builder);
  return dh_metric_total (dh_profile_find_table (profile, DH_ROLE_METRIC, "liveBytes"));
}

static void
test_generations (Fixture *f, gconstpointer unused)
{
  allocate (f, YOUNG, 1);
  allocate (f, YOUNG + 8, 2);
  allocate (f, LARGE, 4);

  begin (f, 1, 0, FALSE);
  move (f, YOUNG + 8, OLD);
  g_assert_cmpfloat (end (f, 1), ==, 2 + 4);

  allocate (f, YOUNG + 8, 8);
  begin (f, 2, 0, FALSE);
  g_assert_cmpfloat (end (f, 2), ==, 2 + 4);

  begin (f, 3, 2, FALSE);
  move (f, OLD, OLD + 64);
  g_assert_cmpfloat (end (f, 3), ==, 2);
}

static void
test_background (Fixture *f, gconstpointer unused)
{
  allocate (f, YOUNG, 1);
  allocate (f, YOUNG + 8, 2);
  allocate (f, YOUNG + 16, 4);
  begin (f, 1, 0, FALSE);
  dh_live_objects_add_survivors (f->objects, YOUNG, OLD, 24);
  g_assert_cmpfloat (end (f, 1), ==, 1 + 2 + 4);

  /* While it runs, a young collection moves an object to where the second was swept away. */
  allocate (f, YOUNG, 8);
  begin (f, 2, 2, TRUE);
  allocate (f, YOUNG + 8, 16);
  begin (f, 3, 0, FALSE);
  move (f, YOUNG, OLD + 8);
  g_assert_cmpfloat (end (f, 3), ==, 1 + 2 + 4 + 8);

  allocate (f, YOUNG + 8, 64);
  dh_live_objects_add_survivors (f->objects, OLD, OLD, 16);
  allocate (f, YOUNG + 64, 32);
  g_assert_cmpfloat (end (f, 2), ==, 1 + 8 + 32);
}

static void
test_moved_after_background_list (Fixture *f, gconstpointer unused)
{
  allocate (f, YOUNG, 1);
  allocate (f, LARGE, 2);
  begin (f, 1, 2, TRUE);
  allocate (f, LARGE, 4);
  move (f, YOUNG, YOUNG);
  move (f, LARGE, LARGE);

  begin (f, 2, 0, FALSE);
  move (f, YOUNG, OLD);
  g_assert_cmpfloat (end (f, 2), ==, 1 + 4);
  g_assert_cmpfloat (end (f, 1), ==, 1 + 4);
}

static void
test_places_reused_in_the_background (Fixture *f, gconstpointer unused)
{
  allocate (f, YOUNG, 1);
  allocate (f, YOUNG + 8, 2);
  allocate (f, YOUNG + 16, 4);
  begin (f, 1, 0, FALSE);
  dh_live_objects_add_survivors (f->objects, YOUNG, MIDDLE, 16);
  move (f, YOUNG + 16, OLD);
  g_assert_cmpfloat (end (f, 1), ==, 1 + 2 + 4);

  /* Objects that were not sampled take the place of the second, and the region of the third. */
  begin (f, 2, 2, TRUE);
  dh_live_objects_add_generation (f->objects, 1, MIDDLE, REGION);
  begin (f, 3, 0, FALSE);
  move (f, YOUNG, MIDDLE + 8);
  g_assert_cmpfloat (end (f, 3), ==, 1 + 4);

  dh_live_objects_add_survivors (f->objects, MIDDLE, MIDDLE, 16);
  move (f, OLD, OLD);
  dh_live_objects_add_generation (f->objects, 0, OLD, REGION);
  g_assert_cmpfloat (end (f, 2), ==, 1);
}

static void
test_unlisted_survivors (Fixture *f, gconstpointer unused)
{
  allocate (f, YOUNG, 1);
  dh_live_objects_flush (f->objects);
  begin (f, 1, 2, TRUE);
  g_assert_cmpfloat (end (f, 1), ==, 1);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/live-objects/generations", Fixture, NULL, set_up, test_generations, tear_down);
  g_test_add ("/live-objects/generations-exact", Fixture, "exact", set_up, test_generations, tear_down);
  g_test_add ("/live-objects/background", Fixture, NULL, set_up, test_background, tear_down);
  g_test_add ("/live-objects/moved-after-list", Fixture, NULL, set_up, test_moved_after_background_list,
              tear_down);
  g_test_add ("/live-objects/reused-places", Fixture, NULL, set_up, test_places_reused_in_the_background,
              tear_down);
  g_test_add ("/live-objects/unlisted-survivors", Fixture, NULL, set_up, test_unlisted_survivors, tear_down);
  return g_test_run ();
}
