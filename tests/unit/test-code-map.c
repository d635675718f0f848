#include "diaghost/import/dotnet/dh-code-private.h"

#define PID 7
#define LOAD 143
#define UNLOAD 144
#define LISTED 144
#define JITTED 0x8
#define OSR (JITTED | 5 << 7)

typedef struct
{
  DhBuilder *builder;
  DhCodeMap *map;
} Fixture;

static void
put (GByteArray *payload, guint64 value, guint size)
{
  for (guint i = 0; i < size; i++)
    g_byte_array_append (payload, &(guint8){ i < 8 ? value >> 8 * i : 0 }, 1);
}

static void
put_text (GByteArray *payload, const char *text)
{
  for (gsize i = 0; i <= strlen (text); i++)
    put (payload, text[i], 2);
}

static void
put_names (GByteArray *payload, const char *name)
{
  g_auto (GStrv) parts = g_strsplit (name, "::", 2);

  put_text (payload, parts[0]);
  put_text (payload, parts[1]);
  put_text (payload, "void ()");
}

static GByteArray *
method_payload (const char *name, guint64 start, guint32 flags)
{
  GByteArray *payload = g_byte_array_new ();

  put (payload, 0x50, 8); /* every method has the same id, as dynamic ones may */
  put (payload, 0x60, 8);
  put (payload, start, 8);
  put (payload, 0x100, 4);
  put (payload, 0x06000001, 4);
  put (payload, flags, 4);
  put_names (payload, name);
  put (payload, 0, 10);
  return payload;
}

static void
add_method (Fixture *f, gboolean rundown, guint event, gint64 time_ns, const char *name, guint64 start,
            guint32 flags)
{
  g_autoptr (GByteArray) payload = method_payload (name, start, flags);

  dh_code_map_add_event (f->map, PID, rundown, event, 2, time_ns, payload->data, payload->len);
}

static char *
describe (Fixture *f, guint32 frame)
{
  g_autoptr (DhProfile) profile = NULL;
  guint n_places;
  guint32 function;

  dh_code_map_flush (f->map);
  profile = dh_builder_snapshot (f->builder);
  function = dh_profile_places (profile, frame, &n_places)->function;
  return g_strconcat (
      dh_profile_function_name (profile, function),
      dh_profile_naming (profile, frame)->kind == DH_NAMING_REPLACES_CALLER ? " replaces" : "", NULL);
}

static void
check_frame (Fixture *f, guint32 frame, const char *expected)
{
  g_autofree char *name = describe (f, frame);

  g_assert_cmpstr (name, ==, expected);
}

static void
check (Fixture *f, guint64 address, gint64 time_ns, const char *expected)
{
  check_frame (f, dh_code_map_frame (f->map, PID, address, time_ns, FALSE), expected);
}

static void
test_late_names (Fixture *f, gconstpointer data)
{
  guint32 frame = dh_code_map_frame (f->map, PID, 0x1100, 5, TRUE);

  check_frame (f, frame, "[unknown]");
  add_method (f, TRUE, LISTED, 90, "A::Late", 0x1000, JITTED);
  check_frame (f, frame, "A.Late");
  check (f, 0x1100, 5, "[unknown]");
  check_frame (f, dh_code_map_frame (f->map, PID + 1, 0x1010, 5, FALSE), "[unknown]");
}

static void
test_reuse (Fixture *f, gconstpointer data)
{
  add_method (f, FALSE, UNLOAD, 10, "A::Before", 0x1000, JITTED);
  check (f, 0x1090, 5, "A.Before");
  add_method (f, FALSE, LOAD, 20, "A::Second", 0x1080, JITTED);
  add_method (f, FALSE, UNLOAD, 30, "A::Second", 0x1080, JITTED);
  add_method (f, FALSE, LOAD, 40, "A::Third", 0x1000, JITTED);
  add_method (f, TRUE, LISTED, 90, "A::Third", 0x1000, JITTED);

  check (f, 0x1090, 45, "A.Third");
  check (f, 0x1090, 25, "A.Second");
  check (f, 0x1090, 5, "A.Before");
  g_assert_cmpuint (dh_code_map_get_epoch (f->map, 5), !=, dh_code_map_get_epoch (f->map, 25));
  g_assert_cmpuint (dh_code_map_get_epoch (f->map, 25), !=, dh_code_map_get_epoch (f->map, 45));
  g_assert_cmpuint (dh_code_map_get_epoch (f->map, 45), ==, dh_code_map_get_epoch (f->map, 95));
}

static void
test_osr (Fixture *f, gconstpointer data)
{
  add_method (f, FALSE, LOAD, 1, "A::Loop", 0x1000, JITTED);
  add_method (f, FALSE, LOAD, 2, "A::Loop", 0x2000, OSR);
  check (f, 0x1010, 5, "A.Loop");
  check (f, 0x2010, 5, "A.Loop replaces");
}

static void
test_entry_points (Fixture *f, gconstpointer data)
{
  g_autoptr (GByteArray) payload = g_byte_array_new ();

  put (payload, 0x70, 8);
  put_names (payload, "A::Precompiled");
  put (payload, 0x100000, 8);
  dh_code_map_add_event (f->map, PID, FALSE, 159, 0, 1, payload->data, payload->len);
  check (f, 0x100040, 5, "A.Precompiled");
  check (f, 0x0FFFFF, 5, "[unknown]");
  check (f, 0x900000, 5, "[unknown]");
}

static guint32
make_stack (Fixture *f, const guint64 *addresses, guint n_addresses, gint64 time_ns, gboolean is_sample)
{
  return dh_code_map_stack (f->map,
                            &(DhWalkedStack){ PID, 1, time_ns, 0, addresses, n_addresses, is_sample });
}

static void
test_helpers_leave_stacks (Fixture *f, gconstpointer data)
{
  static const guint64 thrown[] = { 0x1010, 0x3010 }, polled[] = { 0x2010, 0x3010 };
  guint32 caller;

  add_method (f, FALSE, LOAD, 1, "System.Runtime.EH::DispatchEx", 0x1000, JITTED);
  add_method (f, FALSE, LOAD, 1, "System.Threading.Thread::PollGC", 0x2000, JITTED);
  add_method (f, FALSE, LOAD, 1, "A::Caller", 0x3000, JITTED);
  caller = make_stack (f, thrown + 1, 1, 5, FALSE);
  g_assert_cmpuint (make_stack (f, thrown, 2, 5, FALSE), ==, caller);
  g_assert_cmpuint (make_stack (f, polled, 2, 5, TRUE), ==, caller);
  g_assert_cmpuint (make_stack (f, thrown, 2, 5, TRUE), !=, caller);
}

static void
test_stacks_follow_reuse (Fixture *f, gconstpointer data)
{
  static const guint64 addresses[] = { 0x1010, 0x3010 };

  add_method (f, FALSE, LOAD, 1, "A::First", 0x3000, JITTED);
  add_method (f, FALSE, LOAD, 1, "A::Leaf", 0x1000, JITTED);
  add_method (f, FALSE, LOAD, 20, "A::Second", 0x3000, JITTED);
  g_assert_cmpuint (make_stack (f, addresses, 2, 5, TRUE), ==, make_stack (f, addresses, 2, 6, TRUE));
  g_assert_cmpuint (make_stack (f, addresses, 2, 6, TRUE), !=, make_stack (f, addresses, 2, 25, TRUE));
}

/* A program that keeps compiling and dropping methods, half of them without a word of the unloading. */
static void
test_forgetting (Fixture *f, gconstpointer data)
{
  guint32 first_frame = 0;

  add_method (f, FALSE, LOAD, 1, "A::Stays", 0x1000, JITTED);
  for (gint64 time_ns = 10; time_ns < 100000; time_ns += 10)
    {
      g_autofree char *name = g_strdup_printf ("A::Brief%d", (int) time_ns);
      guint64 start = time_ns % 20 == 0 ? 0x2000 : 0x10000 + 0x100 * time_ns;

      add_method (f, FALSE, LOAD, time_ns, name, start, JITTED);
      dh_code_map_frame (f->map, PID, start + 1, time_ns + 1, FALSE);
      first_frame = first_frame ?: dh_code_map_frame (f->map, PID, start, time_ns + 1, FALSE);
      if (start != 0x2000)
        add_method (f, FALSE, UNLOAD, time_ns + 5, name, start, JITTED);
      dh_code_map_forget_before (f->map, time_ns - 100);
      g_assert_cmpuint (dh_code_process_get (f->map, PID)->all_methods->len, <, 300);
      g_assert_cmpuint (dh_code_process_get (f->map, PID)->all_bodies->len, <, 300);
    }
  check (f, 0x1010, 99990, "A.Stays");
  check (f, 0x2010, 99945, "A.Brief99940");

  dh_code_map_forget_process (f->map, PID);
  check_frame (f, first_frame, "A.Brief10");
  check (f, 0x1010, 200000, "[unknown]");
}

/* Any payload, cut or damaged and taken for any event, leaves other code as it was. */
static void
test_damage (Fixture *f, gconstpointer data)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  add_method (f, FALSE, LOAD, 1, "A::Sound", 0x7654321012345600, JITTED);
  for (guint i = 0; i < 20000; i++)
    {
      g_autoptr (GByteArray) payload = method_payload ("A::Damaged", 0x1000, JITTED);
      gsize length =
          g_rand_boolean (random) ? payload->len : (gsize) g_rand_int_range (random, 0, payload->len);
      g_autofree guint8 *cut = NULL;

      payload->data[g_rand_int_range (random, 0, payload->len)] ^= 1 << g_rand_int_range (random, 0, 8);
      cut = g_memdup2 (payload->data, length);
      dh_code_map_add_event (f->map, PID, i % 2, g_rand_int_range (random, 140, 192), 2, i, cut, length);
      dh_code_map_frame (f->map, PID, 0x1000 + i % 512, i, FALSE);
    }

  dh_code_map_finish (f->map);
  check (f, 0x7654321012345610, 5, "A.Sound");
}

static void
set_up (Fixture *f, gconstpointer data)
{
  f->builder = dh_builder_new ();
  f->map = dh_code_map_new (f->builder);
}

static void
tear_down (Fixture *f, gconstpointer data)
{
  dh_code_map_free (f->map);
  dh_builder_free (f->builder);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/code-map/late-names", Fixture, NULL, set_up, test_late_names, tear_down);
  g_test_add ("/code-map/reuse", Fixture, NULL, set_up, test_reuse, tear_down);
  g_test_add ("/code-map/osr", Fixture, NULL, set_up, test_osr, tear_down);
  g_test_add ("/code-map/entry-points", Fixture, NULL, set_up, test_entry_points, tear_down);
  g_test_add ("/code-map/helpers", Fixture, NULL, set_up, test_helpers_leave_stacks, tear_down);
  g_test_add ("/code-map/stacks-follow-reuse", Fixture, NULL, set_up, test_stacks_follow_reuse, tear_down);
  g_test_add ("/code-map/forgetting", Fixture, NULL, set_up, test_forgetting, tear_down);
  g_test_add ("/code-map/damage", Fixture, NULL, set_up, test_damage, tear_down);
  return g_test_run ();
}
