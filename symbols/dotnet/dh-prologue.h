/* Where the return address is in .NET code that keeps no frame pointer, told from its x86-64 prologue.
 *
 * The compiler leaves the frame pointer out of small methods, even of some that make calls, and following it
 * would then skip their callers. */
#pragma once

#include <glib.h>

#define DH_PROLOGUE_SIZE 32

/* @start is the beginning of a method that is at @offset. @next is the code there if it was interrupted, and
 * NULL if it is making a call. Each has DH_PROLOGUE_SIZE bytes. FALSE if the frame pointer is to be followed;
 * else the return address lies @out_depth bytes above the stack pointer. */
gboolean dh_prologue_find_return (const guint8 *start, guint32 offset, const guint8 *next, guint *out_depth);

/* How far the whole prologue moves the stack pointer. */
guint dh_prologue_get_frame_size (const guint8 *start);

/* Whether @next, which belongs to no method, is about to jump on, as the runtime's call stubs do without
 * touching the stack. */
gboolean dh_prologue_is_stub (const guint8 *next);
