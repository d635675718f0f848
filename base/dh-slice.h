/* Readers for formats that are reached by offset rather than read in order. */
#pragma once

#include "base/dh-reader.h"

static inline DhReader
dh_reader_for_bytes (GBytes *bytes)
{
  return dh_reader_new (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
}

/* A reader of n_bytes at an offset from the start of `self`, which does not move. It has failed if they are
 * not all there. */
static inline DhReader
dh_reader_slice (const DhReader *self, guint64 offset, guint64 n_bytes)
{
  DhReader copy = *self;

  dh_reader_seek (&copy, offset);
  return dh_reader_sub (&copy, n_bytes);
}
