/* What stopping a thread does to the system call that it is in, and how that is made good. A thread may enter
 * a call between our look and our interrupt, or be running within one. */
#pragma once

#include "diaghost/collect/linux/dh-traced-registers.h"

/* Whether it had gone to sleep in the call, and the stop woke it. */
gboolean dh_call_was_asleep (const DhTracedRegisters *traced);

/* Most calls restart by themselves, but epoll_wait, sigtimedwait and those on a socket with a timeout fail
 * with EINTR. This makes them restart like the others; if a real signal has a handler to run, the kernel
 * still gives them EINTR. */
void dh_call_undo_failure (int tid, const DhTracedRegisters *traced);

/* A large write to a pipe, or read from /dev/zero, returns a short count instead. If this was one, the thread
 * is set to make a call for the rest, or the next part of it, and this returns how many bytes that is for;
 * else 0. Its tracer must then see that through, and give it back its registers with the whole count. */
guint64 dh_call_begin_rest (int tid, const DhTracedRegisters *traced);
