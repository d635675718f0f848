#include <glib/gstdio.h>

#include "symbols/dh-address-space.h"
#include "symbols/dh-demangle.h"

static void
map (DhAddressSpace *space, gint64 time_ns, guint64 start, guint64 end, const char *path)
{
  dh_address_space_map (space, time_ns, start, end - start, 0, &(DhImageSource){ .path = path });
}

static void
assert_at (DhAddressSpace *space, guint64 address, gint64 time_ns, const char *expected)
{
  const DhMapping *found = dh_address_space_find (space, address, time_ns);
  g_autofree char *text = found == NULL ? g_strdup ("nothing")
                          : found->image == NULL
                              ? g_strdup ("anonymous")
                              : g_strdup_printf ("%s+%d", dh_image_get_path (found->image),
                                                 (int) (address - found->start + found->offset));

  g_assert_cmpstr (text, ==, expected);
}

static void
test_replacing (void)
{
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  g_autoptr (DhAddressSpace) space = dh_address_space_new (images);

  map (space, 10, 100, 400, "/a");
  map (space, 20, 200, 300, "/b (deleted)");
  map (space, 30, 250, 350, "/memfd:doublemapper (deleted)");

  assert_at (space, 260, 5, "/a+160"); /* a sample may come just before its mapping */
  assert_at (space, 260, 19, "/a+160");
  assert_at (space, 260, 20, "/b+60");
  assert_at (space, 260, 30, "anonymous");
  assert_at (space, 210, 99, "/b+10");
  assert_at (space, 350, 99, "/a+250");
  assert_at (space, 400, 99, "nothing");
}

static void
test_fork_and_exec (void)
{
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  g_autoptr (DhAddressSpace) parent = dh_address_space_new (images), child = NULL;

  dh_address_space_map_listing (parent, 0,
                                "00000064-000000c8 r-xp 00000010 08:01 7    /my app\n"
                                "000000c8-0000012c rw-p 00000000 08:01 7    /my app\n",
                                NULL);
  child = dh_address_space_fork (parent);
  dh_address_space_exec (child, 10);
  map (child, 11, 150, 160, "/other");

  assert_at (parent, 155, 20, "/my app+71");
  assert_at (parent, 250, 20, "nothing");
  assert_at (child, 155, 9, "/my app+71");
  assert_at (child, 155, 20, "/other+5");
  assert_at (child, 100, 20, "nothing");
}

/* A container's file is opened through its root, and stays readable once that is gone. */
static void
test_another_root (void)
{
  g_autofree char *root = g_dir_make_tmp (NULL, NULL), *copy = g_build_filename (root, "app", NULL),
                  *program = NULL;
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  DhImage *image;
  gsize size;

  g_assert_true (g_file_get_contents ("/proc/self/exe", &program, &size, NULL));
  g_assert_true (g_file_set_contents_full (copy, program, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
  dh_image_set_set_live (images, TRUE);
  image = dh_image_set_get (images, &(DhImageSource){ .path = "/app", .root = root });
  g_assert_cmpint (
      dh_image_get_state (dh_image_set_get (images, &(DhImageSource){ "/app", "0123", .root = root })), ==,
      DH_IMAGE_OTHER_BUILD);

  g_unlink (copy);
  g_rmdir (root);
  g_assert_cmpint (dh_image_get_state (image), <=, DH_IMAGE_NO_LINES);
}

static void
test_demangling (void)
{
  static const char *const cases[][2] = {
    { "_ZN4shop4Cart3addEi", "shop::Cart::add(int)" },
    { "_ZN4shop4Cart3addEi.isra.0.cold", "shop::Cart::add(int)" },
    { "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
    { "_RNvCs1234_4shop8checkout.llvm.123", "shop::checkout" },
    { "parse.constprop.0", "parse" },
    { "main.main.func1", "main.main.func1" },
    { "main.part", "main.part" },
    { "main.init.0", "main.init.0" },
    { "runtime.memmove.abi0", "runtime.memmove" },
    { "_Znot mangled\xff", "_Znot mangled\xef\xbf\xbd" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *name = dh_demangle (cases[i][0]);

      g_assert_cmpstr (name, ==, cases[i][1]);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/address-space/replacing", test_replacing);
  g_test_add_func ("/address-space/fork-and-exec", test_fork_and_exec);
  g_test_add_func ("/address-space/another-root", test_another_root);
  g_test_add_func ("/names/demangling", test_demangling);
  return g_test_run ();
}
