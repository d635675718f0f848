/* Stacks as views show them: inlined calls spelled out, hidden frames gone, and under "just my code" the
 * user's functions alone. */
#pragma once

#include "diaghost/model/dh-profile.h"

/* One byte a function: whether it is the user's. It lives as long as the profile. */
const guint8 *dh_user_functions (DhProfile *profile);

/* One byte a function: whether "just my code" shows it. That is the user's, and the types and marks among
 * them. */
const guint8 *dh_shown_functions (DhProfile *profile);

/* Replaces the DhPlace items of `places` by the stack's, the innermost first. There may be none. */
void dh_stack_expand (DhProfile *profile, guint32 stack, gboolean just_my_code, GArray *places);

/* For each stack, where its event happened, as an index into the profile's places: the innermost place in the
 * user's code, else the innermost with a line, else the innermost. */
const guint32 *dh_stack_sites (DhProfile *profile);
