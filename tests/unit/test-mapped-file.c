#include <glib/gstdio.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dh-mapped-file.h"

#define SIZE (1 << 20)

typedef struct
{
  char *path;
  int fd;
  GBytes *bytes;
  const volatile char *data;
} Fixture;

static void
set_up (Fixture *self, gconstpointer unused)
{
  g_autofree char *letters = g_strnfill (SIZE, 'a');

  self->fd = g_file_open_tmp (NULL, &self->path, NULL);
  g_assert_cmpint (write (self->fd, letters, SIZE), ==, SIZE);
  self->bytes = dh_map_regular_file (self->path, NULL);
  self->data = g_bytes_get_data (self->bytes, NULL);
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  g_bytes_unref (self->bytes);
  close (self->fd);
  g_unlink (self->path);
  g_free (self->path);
}

static gboolean
has_changed (Fixture *self)
{
  return dh_mapped_file_has_changed ((const char *) self->data + SIZE - 1);
}

static void
test_cut (Fixture *self, gconstpointer unused)
{
  g_assert_cmpint (self->data[SIZE - 1], ==, 'a');
  g_assert_false (has_changed (self));
  g_assert_no_errno (ftruncate (self->fd, 10));
  g_assert_true (has_changed (self));
  for (gsize at = SIZE - 1; at > 10; at /= 2)
    g_assert_cmpint (self->data[at], ==, 0);
  g_assert_cmpstr ((const char *) self->data, ==, "aaaaaaaaaa");
}

static void
test_grown (Fixture *self, gconstpointer unused)
{
  g_assert_cmpint (write (self->fd, "more", 4), ==, 4);
  g_assert_cmpuint (strlen ((const char *) self->data), ==, SIZE);
  g_assert_true (has_changed (self));
}

static void
test_renamed_over (Fixture *self, gconstpointer unused)
{
  g_assert_true (g_file_set_contents (self->path, "new", -1, NULL));
  g_assert_cmpint (self->data[SIZE - 1], ==, 'a');
  g_assert_false (has_changed (self));
}

static void
test_other_faults_still_end_the_process (Fixture *self, gconstpointer unused)
{
  if (g_test_subprocess ())
    {
      const volatile char *plain = mmap (NULL, 2 * SIZE, PROT_READ, MAP_PRIVATE, self->fd, 0);

      g_unlink (self->path);
      _exit (plain[2 * SIZE - 1]);
    }
  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_failed ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/mapped-file/cut", Fixture, NULL, set_up, test_cut, tear_down);
  g_test_add ("/mapped-file/grown", Fixture, NULL, set_up, test_grown, tear_down);
  g_test_add ("/mapped-file/renamed-over", Fixture, NULL, set_up, test_renamed_over, tear_down);
  g_test_add ("/mapped-file/other-faults", Fixture, NULL, set_up, test_other_faults_still_end_the_process,
              tear_down);
  return g_test_run ();
}
