/* Prints the lines of each address on stdin, innermost first. It is built against another libdwarf. */
#include <stdio.h>

#include "symbols/dh-image.h"

int
main (int argc, char **argv)
{
  g_autoptr (DhImageSet) images = dh_image_set_new ();
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (DhSourcePlace));
  DhImage *image = dh_image_set_open (images, argv[1], NULL);
  char text[32];

  while (image != NULL && fgets (text, sizeof text, stdin) != NULL)
    {
      g_array_set_size (places, 0);
      dh_image_lookup (image, g_ascii_strtoull (text, NULL, 16), places);
      for (guint i = 0; i < places->len; i++)
        printf ("%u ", g_array_index (places, DhSourcePlace, i).line);
      printf ("\n");
    }
  return image == NULL;
}
