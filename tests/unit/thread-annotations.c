/* Tells ThreadSanitizer how GLib orders threads. GLib locks with futexes and counts references in code that
 * is not instrumented, so without these every hand-over would read as a race. The linker's --wrap puts them
 * in between. */
#include <gio/gio.h>
#include <sanitizer/tsan_interface.h>

#define WRAP(type, name, parameters)                                                                         \
  type __real_##name parameters;                                                                             \
  type __wrap_##name parameters;                                                                             \
  type __wrap_##name parameters

#define WRAP_LOCK(lock, unlock, Type)                                                                        \
  WRAP (void, lock, (Type * self))                                                                           \
  {                                                                                                          \
    __real_##lock (self);                                                                                    \
    __tsan_acquire (self);                                                                                   \
  }                                                                                                          \
  WRAP (void, unlock, (Type * self))                                                                         \
  {                                                                                                          \
    __tsan_release (self);                                                                                   \
    __real_##unlock (self);                                                                                  \
  }

WRAP_LOCK (g_mutex_lock, g_mutex_unlock, GMutex)
WRAP_LOCK (g_rw_lock_reader_lock, g_rw_lock_reader_unlock, GRWLock)
WRAP_LOCK (g_rw_lock_writer_lock, g_rw_lock_writer_unlock, GRWLock)

WRAP (void, g_cond_wait, (GCond * condition, GMutex *mutex))
{
  __tsan_release (mutex);
  __real_g_cond_wait (condition, mutex);
  __tsan_acquire (mutex);
}

WRAP (gboolean, g_cond_wait_until, (GCond * condition, GMutex *mutex, gint64 end_time))
{
  gboolean signalled;

  __tsan_release (mutex);
  signalled = __real_g_cond_wait_until (condition, mutex, end_time);
  __tsan_acquire (mutex);
  return signalled;
}

WRAP (gboolean, g_atomic_ref_count_dec, (gatomicrefcount * count))
{
  gboolean is_last;

  __tsan_release (count);
  is_last = __real_g_atomic_ref_count_dec (count);
  if (is_last)
    __tsan_acquire (count);
  return is_last;
}

WRAP (gboolean, g_atomic_ref_count_compare, (gatomicrefcount * count, gint value))
{
  gboolean equal = __real_g_atomic_ref_count_compare (count, value);

  __tsan_acquire (count);
  return equal;
}

static _Thread_local GDestroyNotify clear_box;

static void
acquire_and_clear (gpointer box)
{
  __tsan_acquire (box);
  clear_box (box);
}

WRAP (void, g_atomic_rc_box_release_full, (gpointer box, GDestroyNotify clear))
{
  __tsan_release (box);
  clear_box = clear;
  __real_g_atomic_rc_box_release_full (box, acquire_and_clear);
}

typedef struct
{
  GFunc work;
  gpointer data;
} Pool;

static void
acquire_and_work (gpointer task, gpointer pool)
{
  __tsan_acquire (task);
  ((Pool *) pool)->work (task, ((Pool *) pool)->data);
  __tsan_release (pool);
}

WRAP (GThreadPool *, g_thread_pool_new,
      (GFunc work, gpointer data, gint n_threads, gboolean exclusive, GError **error))
{
  return __real_g_thread_pool_new (acquire_and_work, g_memdup2 (&(Pool){ work, data }, sizeof (Pool)),
                                   n_threads, exclusive, error);
}

WRAP (GThreadPool *, g_thread_pool_new_full,
      (GFunc work, gpointer data, GDestroyNotify free_task, gint n_threads, gboolean exclusive,
       GError **error))
{
  return __real_g_thread_pool_new_full (acquire_and_work, g_memdup2 (&(Pool){ work, data }, sizeof (Pool)),
                                        free_task, n_threads, exclusive, error);
}

WRAP (void, g_thread_pool_free, (GThreadPool * self, gboolean immediate, gboolean wait))
{
  gpointer pool = self->user_data;

  __real_g_thread_pool_free (self, immediate, wait);
  __tsan_acquire (pool);
}

WRAP (gboolean, g_thread_pool_push, (GThreadPool * pool, gpointer task, GError **error))
{
  __tsan_release (task);
  return __real_g_thread_pool_push (pool, task, error);
}

WRAP (void, g_async_queue_push, (GAsyncQueue * queue, gpointer item))
{
  __tsan_release (item);
  __real_g_async_queue_push (queue, item);
}

static gpointer
acquire (gpointer item)
{
  if (item != NULL)
    __tsan_acquire (item);
  return item;
}

WRAP (gpointer, g_async_queue_pop, (GAsyncQueue * queue))
{
  return acquire (__real_g_async_queue_pop (queue));
}

WRAP (gpointer, g_async_queue_try_pop, (GAsyncQueue * queue))
{
  return acquire (__real_g_async_queue_try_pop (queue));
}

WRAP (gpointer, g_async_queue_timeout_pop, (GAsyncQueue * queue, guint64 timeout_us))
{
  return acquire (__real_g_async_queue_timeout_pop (queue, timeout_us));
}

/* What GLib allocates, copies and frees by itself is ordered by locks that cannot be seen from here. */
const char *__tsan_default_suppressions (void);
const char *
__tsan_default_suppressions (void)
{
  return "called_from_lib:libglib-2.0.so\ncalled_from_lib:libgio-2.0.so\ncalled_from_lib:libgobject-2.0.so\n";
}
