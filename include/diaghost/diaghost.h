/* Lets a program mark spans and counters in its recording, and pause and resume it. For C99 and C++.
 *
 *   diaghost_span span = diaghost_span_begin ("load level");
 *   diaghost_counter ("entities", n_entities);
 *   diaghost_span_end (span);
 *
 * There is nothing to link. Unless diaghost launched the program, a call costs a load and a branch. Define
 * DIAGHOST_DISABLE to compile the calls away, as happens on systems where nothing can be recorded.
 * Any thread may call these; a signal handler may once the same source file has made a call outside one.
 *
 * SPDX-License-Identifier: MIT */
#ifndef DIAGHOST_H
#define DIAGHOST_H

#include <stdint.h>
#include <string.h>

/* 0 stands for no span, which is what a program gets while nothing records. */
typedef uint64_t diaghost_span;

/* The agent's one entry point takes these. They never change their meaning. */
enum
{
  DIAGHOST_MARK_PROBE,
  DIAGHOST_MARK_BEGIN,
  DIAGHOST_MARK_END,
  DIAGHOST_MARK_ADOPT,
  DIAGHOST_MARK_COUNTER,
  DIAGHOST_MARK_PAUSE
};

#if defined(__linux__) && defined(__GNUC__) && !defined(DIAGHOST_DISABLE)

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define DIAGHOST_INLINE static inline __attribute__ ((always_inline, no_instrument_function, unused))

typedef uint64_t (*diaghost_entry_) (int kind, const char *name, uint64_t number);

/* Weak, so that a program links without libdl. It finds dlopen (), which a static link would warn of. */
static void *diaghost_dlsym_ (void *, const char *) __attribute__ ((weakref ("dlsym")));

static diaghost_entry_ diaghost_agent_;
static int diaghost_is_absent_;

__attribute__ ((noinline, cold, no_instrument_function, unused)) static int
diaghost_load_agent_ (void)
{
  int saved_errno = errno;
  const char *path = getauxval (AT_SECURE) ? NULL : getenv ("DIAGHOST_AGENT_LIBRARY");
  void *symbol = path && diaghost_dlsym_ ? diaghost_dlsym_ (NULL, "dlopen") : NULL;
  void *(*open_library) (const char *, int), *library;
  diaghost_entry_ agent;

  memcpy (&open_library, &symbol, sizeof open_library);
  library = open_library ? open_library (path, RTLD_NOW) : NULL;
  symbol = library ? diaghost_dlsym_ (library, "diaghost_agent_mark") : NULL;
  memcpy (&agent, &symbol, sizeof agent);
  __atomic_store_n (&diaghost_agent_, agent, __ATOMIC_RELEASE);
  __atomic_store_n (&diaghost_is_absent_, !agent, __ATOMIC_RELAXED);
  errno = saved_errno;
  return agent != NULL;
}

DIAGHOST_INLINE int
diaghost_has_agent_ (void)
{
  if (__builtin_expect (__atomic_load_n (&diaghost_is_absent_, __ATOMIC_RELAXED), 1))
    return 0;
  return __atomic_load_n (&diaghost_agent_, __ATOMIC_ACQUIRE) || diaghost_load_agent_ ();
}

#define DIAGHOST_MARK_(kind, name, number)                                                                   \
  (diaghost_has_agent_ () ? __atomic_load_n (&diaghost_agent_, __ATOMIC_RELAXED) (kind, name, number)        \
                          : diaghost_ignore_ (name, number))

#else

#define DIAGHOST_INLINE static inline
#define DIAGHOST_MARK_(kind, name, number) diaghost_ignore_ (name, number)

#endif

DIAGHOST_INLINE uint64_t
diaghost_ignore_ (const char *name, uint64_t number)
{
  (void) name, (void) number;
  return 0;
}

/* Whether marks go anywhere, so that a program can skip the work of making a name. */
DIAGHOST_INLINE int
diaghost_is_recording (void)
{
  return DIAGHOST_MARK_ (DIAGHOST_MARK_PROBE, NULL, 0) != 0;
}

/* Begins a span inside the one that this thread is working for, and works for the new one. The name is
 * copied. It gives a diaghost_span, and is a macro so that the span's stack ends at the caller's line. */
#define diaghost_span_begin(name) DIAGHOST_MARK_ (DIAGHOST_MARK_BEGIN, name, 0)

/* Any thread may end a span. A thread that was working for it goes back to its parent. */
DIAGHOST_INLINE void
diaghost_span_end (diaghost_span span)
{
  DIAGHOST_MARK_ (DIAGHOST_MARK_END, NULL, span);
}

/* From now on this thread works for a span that another has begun, or with 0 for none. */
DIAGHOST_INLINE void
diaghost_span_adopt (diaghost_span span)
{
  DIAGHOST_MARK_ (DIAGHOST_MARK_ADOPT, NULL, span);
}

/* Sets the value of a gauge. */
DIAGHOST_INLINE void
diaghost_counter (const char *name, double value)
{
  uint64_t bits;

  memcpy (&bits, &value, sizeof bits);
  DIAGHOST_MARK_ (DIAGHOST_MARK_COUNTER, name, bits);
}

/* These act on the whole recording, have taken effect when they return, and do not nest. */

DIAGHOST_INLINE void
diaghost_pause (void)
{
  DIAGHOST_MARK_ (DIAGHOST_MARK_PAUSE, NULL, 1);
}

DIAGHOST_INLINE void
diaghost_resume (void)
{
  DIAGHOST_MARK_ (DIAGHOST_MARK_PAUSE, NULL, 0);
}

#endif
