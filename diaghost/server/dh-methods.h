/* Every method of the protocol. A group of methods is one file that defines a table, and one row in
 * dh-methods.c. */
#pragma once

#include "protocol/dh-call.h"

const DhMethod *dh_methods_find (const char *name);

/* Their names, in the order of the tables. */
GPtrArray *dh_methods_list (void);
