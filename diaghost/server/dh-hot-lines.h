/* One source file's weights, placed in its text as it is now. */
#pragma once

#include "diaghost/query/dh-tally.h"
#include "diaghost/server/dh-view.h"

typedef struct
{
  guint32 file;      /* 0 if the profile does not have it */
  char *text;        /* NULL if it cannot be read */
  GArray *line_map;  /* NULL if the lines stand as recorded */
  gboolean is_stale; /* it has changed, and without the recorded text no line can be placed */
} DhSourceFile;

void dh_source_file_init (DhSourceFile *self, DhHost *host, const DhView *view, const char *path);
void dh_source_file_clear (DhSourceFile *self);

/* Where a recorded line is now; 0 if it was changed. */
guint32 dh_source_file_place (const DhSourceFile *self, guint32 line);

typedef struct
{
  guint32 line;
  guint32 function; /* only in the list of functions */
  double self, total;
} DhHotLine;

/* The lines with any weight, in their order. */
GArray *dh_hot_lines (const DhSourceFile *source, const DhWeights *weights);

/* The file's functions that have any weight, each at its first line. */
GArray *dh_hot_functions (const DhSourceFile *source, const DhWeights *weights);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhSourceFile, dh_source_file_clear)
