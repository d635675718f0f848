/* Arrays with an element for each node or edge. Memory that is touched for the first time costs more than
 * most passes over a graph, so they are few and narrow. Free them with g_free (); none is ever NULL. */
#pragma once

#include <glib.h>

gpointer dh_heap_array_resize (gpointer array, gsize n_elements, gsize element_size);
gpointer dh_heap_array_new0 (gsize n_elements, gsize element_size);

/* Room that costs nothing until it is used. */
#define DH_HEAP_ARRAY(type, n) ((type *) dh_heap_array_resize (NULL, (n), sizeof (type)))
#define DH_HEAP_RESIZE(array, n) ((array) = dh_heap_array_resize ((array), (n), sizeof *(array)))

/* For an array that will be used all over: every core helps to map it. */
#define DH_HEAP_ZEROS(type, n) ((type *) dh_heap_array_new0 ((n), sizeof (type)))
