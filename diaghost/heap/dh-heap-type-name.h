/* Type names as programmers write them.
 *
 *   System.Collections.Generic.List`1[[Shop.Order, shop]]     System.Collections.Generic.List<Shop.Order>
 *   System.Collections.Generic.List`1[Shop.Order][]           System.Collections.Generic.List<Shop.Order>[]
 */
#pragma once

#include <glib.h>

char *dh_heap_type_name_tidy (const char *reflection_name);

/* The file name at the end of a path from any system. */
const char *dh_heap_module_name (const char *path);
