/* Text that the user looks for, whatever its case. */
#pragma once

#include <glib.h>

typedef struct
{
  char *folded;
  gboolean is_ascii;
} DhSearch;

DhSearch dh_search_new (const char *text);
void dh_search_clear (DhSearch *self);

gboolean dh_search_is_in (const DhSearch *self, const char *text);

/* Whether `text` has its letters in order, as "hot_sixty" has "hsix". Spaces in the search are ignored. */
gboolean dh_search_is_scattered_in (const DhSearch *self, const char *text);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhSearch, dh_search_clear)
