/* Mutexes, read-write locks and spin locks. Each lock is tried first, so only a real wait counts as one.
 * Stacks are taken outside the critical section, which the agent should not make longer. */
#include "diaghost/agent/dh-agent.h"

/* Of a robust mutex whose owner died, the caller is the new owner. */
static inline bool
is_acquired (int result)
{
  return result == 0 || result == EOWNERDEAD;
}

/* wait_start is 0 if the lock was free. Even a failure is sent, as the stack's key is waiting to be used. */
static int
send_attempt (DhAgentRegion *region, const volatile void *lock, uint64_t stack, uint64_t wait_start,
              int result)
{
  uint64_t now = dh_agent_ticks (region);
  uint64_t waited = wait_start == 0 ? 0 : now > wait_start ? now - wait_start : 1;

  dh_agent_send (
      region, is_acquired (result) ? DH_EVENT_ACQUIRE : DH_EVENT_WAIT_FAILED,
      &(DhAgentEvent){ .ticks = now, .stack = stack, .subject = (uint64_t) lock, .amount = waited });
  return result;
}

static void
send_release (DhAgentRegion *region, const volatile void *lock, uint64_t ticks, DhAgentRegisters caller)
{
  dh_agent_send (region, DH_EVENT_RELEASE,
                 &(DhAgentEvent){ .ticks = ticks,
                                  .stack = dh_agent_capture_stack (region, caller),
                                  .subject = (uint64_t) lock });
}

/* `can_try` is false where trying first would hide an error in the other arguments. */
#define DEFINE_LOCK_HOOK(name, try_name, can_try, parameters, ...)                                           \
  DH_DECLARE_NEXT (name);                                                                                    \
  DH_EXPORT int name parameters                                                                              \
  {                                                                                                          \
    DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_LOCKS);                                     \
    uint64_t stack, wait_start;                                                                              \
    int result;                                                                                              \
                                                                                                             \
    if (region == NULL || !(can_try))                                                                        \
      return DH_NEXT (name) (__VA_ARGS__);                                                                   \
                                                                                                             \
    stack = dh_agent_capture_stack (region, DH_CALLER);                                                      \
    result = DH_NEXT (try_name) (lock);                                                                      \
    if (is_acquired (result))                                                                                \
      return send_attempt (region, lock, stack, 0, result);                                                  \
                                                                                                             \
    wait_start = dh_agent_ticks (region);                                                                    \
    return send_attempt (region, lock, stack, wait_start, DH_NEXT (name) (__VA_ARGS__));                     \
  }

#define DEFINE_TRY_HOOK(name, type)                                                                          \
  DH_DECLARE_NEXT (name);                                                                                    \
  DH_EXPORT int name (type *lock)                                                                            \
  {                                                                                                          \
    DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_LOCKS);                                     \
    int result = DH_NEXT (name) (lock);                                                                      \
                                                                                                             \
    if (region != NULL && is_acquired (result))                                                              \
      send_attempt (region, lock, dh_agent_capture_stack (region, DH_CALLER), 0, result);                    \
    return result;                                                                                           \
  }

#define DEFINE_UNLOCK_HOOK(name, type)                                                                       \
  DH_DECLARE_NEXT (name);                                                                                    \
  DH_EXPORT int name (type *lock)                                                                            \
  {                                                                                                          \
    DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_LOCKS);                                     \
    uint64_t ticks = region != NULL ? dh_agent_ticks (region) : 0;                                           \
    int result = DH_NEXT (name) (lock);                                                                      \
                                                                                                             \
    if (region != NULL && result == 0)                                                                       \
      send_release (region, lock, ticks, DH_CALLER);                                                         \
    return result;                                                                                           \
  }

/* Waiting for a condition is not waiting for a lock, but the mutex is not held meanwhile. */
#define DEFINE_CONDITION_HOOK(name, version, parameters, ...)                                                \
  DH_DECLARE_NEXT_VERSION (name, version);                                                                   \
  DH_EXPORT int name parameters                                                                              \
  {                                                                                                          \
    DhAgentRegion *region = dh_agent_active_region_for (DH_AGENT_LOCKS);                                     \
    uint64_t stack;                                                                                          \
    int result;                                                                                              \
                                                                                                             \
    if (region == NULL)                                                                                      \
      return DH_NEXT (name) (__VA_ARGS__);                                                                   \
                                                                                                             \
    send_release (region, lock, 0, DH_CALLER);                                                               \
    stack = dh_agent_capture_stack (region, DH_CALLER);                                                      \
    result = DH_NEXT (name) (__VA_ARGS__);                                                                   \
    send_attempt (region, lock, stack, 0, result == ETIMEDOUT || result == EINVAL ? 0 : result);             \
    return result;                                                                                           \
  }

static inline bool
is_valid_deadline (clockid_t clock, const struct timespec *until)
{
  __asm__("" : "+r"(until)); /* glibc accepts the NULL that its header forbids */
  return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
         (until == NULL || (until->tv_nsec >= 0 && until->tv_nsec < 1000000000));
}

#define DEFINE_LOCK_HOOKS(type, try_name, name, timed_name, clock_name)                                      \
  DEFINE_TRY_HOOK (try_name, type)                                                                           \
  DEFINE_LOCK_HOOK (name, try_name, true, (type * lock), lock)                                               \
  DEFINE_LOCK_HOOK (timed_name, try_name, is_valid_deadline (CLOCK_REALTIME, until),                         \
                    (type * lock, const struct timespec *until), lock, until)                                \
  DEFINE_LOCK_HOOK (clock_name, try_name, is_valid_deadline (clock, until),                                  \
                    (type * lock, clockid_t clock, const struct timespec *until), lock, clock, until)

DEFINE_LOCK_HOOKS (pthread_mutex_t, pthread_mutex_trylock, pthread_mutex_lock, pthread_mutex_timedlock,
                   pthread_mutex_clocklock)
DEFINE_UNLOCK_HOOK (pthread_mutex_unlock, pthread_mutex_t)

DEFINE_LOCK_HOOKS (pthread_rwlock_t, pthread_rwlock_tryrdlock, pthread_rwlock_rdlock,
                   pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock)
DEFINE_LOCK_HOOKS (pthread_rwlock_t, pthread_rwlock_trywrlock, pthread_rwlock_wrlock,
                   pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock)
DEFINE_UNLOCK_HOOK (pthread_rwlock_unlock, pthread_rwlock_t)

DEFINE_TRY_HOOK (pthread_spin_trylock, pthread_spinlock_t)
DEFINE_LOCK_HOOK (pthread_spin_lock, pthread_spin_trylock, true, (pthread_spinlock_t * lock), lock)
DEFINE_UNLOCK_HOOK (pthread_spin_unlock, pthread_spinlock_t)

DEFINE_CONDITION_HOOK (pthread_cond_wait, "GLIBC_2.3.2", (pthread_cond_t * condition, pthread_mutex_t *lock),
                       condition, lock)
DEFINE_CONDITION_HOOK (pthread_cond_timedwait, "GLIBC_2.3.2",
                       (pthread_cond_t * condition, pthread_mutex_t *lock, const struct timespec *until),
                       condition, lock, until)
DEFINE_CONDITION_HOOK (pthread_cond_clockwait, NULL,
                       (pthread_cond_t * condition, pthread_mutex_t *lock, clockid_t clock,
                        const struct timespec *until),
                       condition, lock, clock, until)
