/* What recording can do on this machine, found by trying it, and how to get more. */
#pragma once

#include <glib.h>

typedef struct
{
  const char *id;
  const char *title;
  gboolean works;
  char *detail; /* what it gives, or else the cause and the remedy */
} DhCheck;

/* An array of DhCheck. The first says whether native programs can be sampled at all. With a pid, the checks
 * are about attaching to that process. */
GArray *dh_doctor_examine (int pid);
