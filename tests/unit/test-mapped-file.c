/* Files that are written to while they are open. */
#include <glib/gstdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dh-mapped-file.h"
#include "diaghost/import/dh-format.h"
#include "symbols/dh-image.h"

#define SIZE (1 << 20)

typedef struct
{
  char *path;
  int fd;
  GBytes *bytes;
  const volatile guint8 *data;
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

typedef struct
{
  const char *name;
  const char *text; /* written at the offset, once the trace is being read */
  gsize offset, new_size;
  gboolean opens;
  int fd;
} Change;

static const Change changes[] = {
  { "/trace/cut", "", 0, SIZE / 2 },
  { "/trace/edited", "c", SIZE / 2, SIZE },
  { "/trace/replaced", "c", SIZE - 9, 2 * SIZE },
  { "/trace/added-to", "c 1", SIZE, SIZE, .opens = TRUE },
};

static void
change_file (gpointer data, const char *message, double fraction)
{
  Change *change = data;

  if (fraction <= 0 || change->fd < 0)
    return;
  g_assert_no_errno (ftruncate (change->fd, change->new_size));
  g_assert_no_errno (pwrite (change->fd, change->text, strlen (change->text), change->offset));
  /* The file system's clock may not have ticked. */
  g_assert_no_errno (futimens (g_steal_fd (&change->fd), (struct timespec[]){ { 1 }, { 1 } }));
}

static void
test_trace (Fixture *self, gconstpointer data)
{
  g_autoptr (DhBuilder) builder = dh_builder_new ();
  g_autoptr (GError) error = NULL;
  Change change = *(const Change *) data;

  for (gsize at = 0; at < SIZE; at += 1024)
    g_assert_no_errno (pwrite (self->fd, ";b 1\n", 5, at + 1019));
  change.fd = self->fd;
  dh_import_file (self->path, builder, NULL, &(DhProgress){ NULL, change_file, &change }, &error);
  if (change.opens)
    g_assert_no_error (error);
  else
    g_assert_nonnull (strstr (error->message, "written over"));
}

static void
test_program (Fixture *self, gconstpointer unused)
{
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (DhSourcePlace));
  g_autoptr (GBytes) program = dh_map_regular_file ("/proc/self/exe", NULL);
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  guint64 address;
  DhImage *image;

  g_assert_no_errno (pwrite (self->fd, g_bytes_get_data (program, NULL), g_bytes_get_size (program), 0));
  image = dh_image_set_open (images, self->path, NULL);
  g_assert_true (dh_image_offset_to_address (image, 0x1000, &address));
  g_assert_no_errno (ftruncate (self->fd, 100));
  dh_image_get_frame_rules (image, 0x1000);
  g_assert_cmpuint (dh_image_lookup (image, address, places), ==, 0);
  g_assert_cmpint (dh_image_get_state (image), ==, DH_IMAGE_OTHER_BUILD);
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
  for (const Change *change = changes; change < changes + G_N_ELEMENTS (changes); change++)
    g_test_add (change->name, Fixture, change, set_up, test_trace, tear_down);
  g_test_add ("/program/cut", Fixture, NULL, set_up, test_program, tear_down);
  return g_test_run ();
}
