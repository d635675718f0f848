/* Compilers move async methods, iterators, lambdas and local functions into types and methods of their own,
 * and leave the source method's name inside the made-up ones. This takes it out again:
 *
 *   Shop.Cart+<Pay>d__3   MoveNext          Shop.Cart.Pay
 *   Shop.Cart+<>c         <Pay>b__3_0       Shop.Cart.Pay (lambda)
 *   Shop.Cart             <Pay>g__Add|3_1   Shop.Cart.Pay.Add
 */
#pragma once

#include <glib.h>

/* @type_name has its namespace, and '+' before each nested type. */
char *dh_managed_name_for_method (const char *type_name, const char *method_name);

/* @type is a nested type's own name. */
gboolean dh_managed_name_is_state_machine (const char *type);
