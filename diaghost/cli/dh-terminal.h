/* Aligned text for people. Colour appears only on a terminal, and text from a trace cannot control one. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "base/dh-units.h"

typedef enum
{
  DH_STYLE_PLAIN,
  DH_STYLE_BOLD,
  DH_STYLE_DIM,
  DH_STYLE_HOT,
  DH_STYLE_WARM,
  DH_STYLE_GOOD,
} DhStyle;

/* Prints text with its control characters made visible, but for a newline at its very end. */
void dh_print (FILE *stream, DhStyle style, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* Rows of cells, printed in columns as wide as their widest cell. On a terminal, a grid with figures has its
 * long texts cut so that each row fits. */
typedef struct _DhGrid DhGrid;

/* `alignments` has an 'l' or an 'r' for each column. */
DhGrid *dh_grid_new (const char *alignments);
void dh_grid_free (DhGrid *self);

/* Adds the next cell; a row ends when it is full. */
void dh_grid_add (DhGrid *self, DhStyle style, const char *format, ...) G_GNUC_PRINTF (3, 4);
void dh_grid_add_quantity (DhGrid *self, DhStyle style, double value, const char *unit);

/* Adds a row of headings, one for each column. */
void dh_grid_add_headings (DhGrid *self, ...);
void dh_grid_print (DhGrid *self, FILE *stream);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhGrid, dh_grid_free)
