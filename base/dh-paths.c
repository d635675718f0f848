#include "base/dh-paths.h"

#include <stdlib.h>
#include <string.h>

char *
dh_real_path (const char *path)
{
  char *real = g_path_is_absolute (path) ? realpath (path, NULL) : NULL;

  return real != NULL ? real : g_strdup (path);
}

const char *
dh_path_below (const char *path, const char *folder)
{
  gsize len = strlen (folder);

  while (len > 0 && folder[len - 1] == '/')
    len--;
  return strncmp (path, folder, len) == 0 && path[len] == '/' ? path + len + 1 : NULL;
}
