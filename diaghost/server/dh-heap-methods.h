/* The handlers of dh_methods_heap that have files of their own. */
#pragma once

#include "diaghost/server/dh-heap-view.h"

/* dh-heap-trees.c */
gboolean dh_heap_method_paths_to_roots (DhCall *call, GError **error);
gboolean dh_heap_method_dominators (DhCall *call, GError **error);
gboolean dh_heap_method_treemap (DhCall *call, GError **error);

/* dh-heap-objects.c */
gboolean dh_heap_method_instances (DhCall *call, GError **error);
gboolean dh_heap_method_object (DhCall *call, GError **error);
gboolean dh_heap_method_references (DhCall *call, GError **error);
