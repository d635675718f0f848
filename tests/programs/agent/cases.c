/* What programs do that an agent could get wrong: `cases NAME [ARGUMENTS]`. Whatever is not fixed by this
 * source is printed as JSON. Built with -finstrument-functions. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__ ((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define CHECK(condition)                                                                                     \
  ((condition) ? (void) 0 : (fprintf (stderr, "line %d: %s\n", __LINE__, #condition), exit (1)))

static char **arguments;

FRAME void
leaf (void)
{
  KEEP (0);
}

FRAME void
call_leaf (int times)
{
  while (times-- > 0)
    leaf ();
}

FRAME void *
allocate (size_t size)
{
  void *block = malloc (size);

  KEEP (block);
  return block;
}

FRAME void
in_thread (void *(*body) (void *), void *data)
{
  pthread_t thread;

  CHECK (pthread_create (&thread, NULL, body, data) == 0 && pthread_join (thread, NULL) == 0);
}

/* Memory */

FRAME void *
free_block (void *block)
{
  free (block);
  return NULL;
}

FRAME void
freed_elsewhere (void)
{
  in_thread (free_block, allocate (7000));
}

FRAME void
every_allocator (void)
{
  void *aligned = NULL;

  KEEP (calloc (10, 100));
  KEEP (aligned_alloc (64, 128));
  KEEP (strdup (arguments[1]));
  CHECK (posix_memalign (&aligned, 256, 300) == 0 && (uintptr_t) aligned % 256 == 0);
}

FRAME void
regrown (void)
{
  volatile size_t too_much = PTRDIFF_MAX;
  void *block = realloc (allocate (100), 500000);

  CHECK (realloc (block, too_much) == NULL && errno == ENOMEM);
}

FRAME void
small_site (void)
{
  free (allocate (24));
}

FRAME void
large_site (void)
{
  free (allocate (1000));
}

FRAME void
run_memory (void)
{
  freed_elsewhere ();
  every_allocator ();
  regrown ();
}

/* The sizes add up to a divisor of the sampling interval, so fixed points would always miss one site. */
FRAME void
run_pattern (void)
{
  for (int i = 0; i < 1000000; i++)
    {
      small_site ();
      large_site ();
    }
}

/* Locks */

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

FRAME void *
time_out (void *unused)
{
  struct timespec until;

  clock_gettime (CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec += 50000000) / 1000000000;
  until.tv_nsec %= 1000000000;
  CHECK (pthread_mutex_trylock (&mutex) == EBUSY && pthread_mutex_timedlock (&mutex, &until) == ETIMEDOUT);
  return unused;
}

FRAME void
hold_mutex (void)
{
  CHECK (pthread_mutex_lock (&mutex) == 0);
  in_thread (time_out, NULL);
  CHECK (pthread_mutex_unlock (&mutex) == 0);
  CHECK (pthread_mutex_unlock (&mutex) == EPERM);
}

FRAME void
wait_for_condition (void)
{
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  struct timespec until;

  clock_gettime (CLOCK_MONOTONIC, &until);
  until.tv_sec++;
  pthread_mutex_lock (&mutex);
  CHECK (pthread_cond_clockwait (&never, &mutex, CLOCK_MONOTONIC, &until) == ETIMEDOUT);
  pthread_mutex_unlock (&mutex);
}

FRAME void
other_locks (void)
{
  pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
  pthread_spinlock_t spin;

  pthread_spin_init (&spin, 0);
  CHECK (!pthread_spin_lock (&spin) && !pthread_spin_unlock (&spin));
  CHECK (!pthread_rwlock_rdlock (&shared) && !pthread_rwlock_tryrdlock (&shared));
  CHECK (!pthread_rwlock_unlock (&shared) && !pthread_rwlock_unlock (&shared));
  CHECK (!pthread_rwlock_wrlock (&shared) && !pthread_rwlock_unlock (&shared));
}

FRAME void
run_locks (void)
{
  hold_mutex ();
  wait_for_condition ();
  other_locks ();
}

/* Files */

static char buffer[4096];

FRAME void
use_streams (void)
{
  FILE *stream = fopen ("stream.txt", "w+");

  for (int i = 0; i < 1000; i++)
    fprintf (stream, "line %04d\n", i);
  rewind (stream);
  while (fgets (buffer, sizeof buffer, stream) != NULL)
    continue;
  fclose (stream);
}

FRAME void
use_descriptors (void)
{
  int first = open ("first", O_RDWR | O_CREAT, 0600), second = open ("second", O_RDWR | O_CREAT, 0600);
  struct iovec parts[] = { { buffer, 10 }, { buffer, 20 } };
  off_t start = 0;

  CHECK (writev (first, parts, 2) == 30 && pread (first, buffer, 99, 5) == 25 && fsync (first) == 0);
  CHECK (sendfile (second, first, &start, 30) == 30);
  CHECK (dup2 (second, first) == first && write (first, buffer, 7) == 7);
  errno = E2BIG;
  CHECK (write (first, buffer, 0) == 0 && errno == E2BIG);
  CHECK (read (-1, buffer, 1) == -1 && errno == EBADF);
}

FRAME void
use_sockets (void)
{
  struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl (INADDR_LOOPBACK) };
  socklen_t size = sizeof address;
  int listener = socket (AF_INET, SOCK_STREAM, 0), client = socket (AF_INET, SOCK_STREAM, 0), server;

  CHECK (!bind (listener, (void *) &address, size) && !listen (listener, 1));
  CHECK (!getsockname (listener, (void *) &address, &size) && !connect (client, (void *) &address, size));
  server = accept (listener, NULL, NULL);
  CHECK (send (client, buffer, 100, 0) == 100 && recv (server, buffer, 1, MSG_PEEK) == 1);
  CHECK (recv (server, buffer, 100, MSG_WAITALL) == 100);
  printf ("{\"port\": %d}\n", ntohs (address.sin_port));
}

FRAME void
run_files (void)
{
  use_streams ();
  use_descriptors ();
  use_sockets ();
}

/* Processes */

FRAME void
work (int amount)
{
  call_leaf (amount);
  allocate (10000 * (size_t) amount);
}

FRAME void
wait_for (pid_t child)
{
  int status;

  CHECK (waitpid (child, &status, 0) == child && status == 0);
}

FRAME void
run_after_exec (void)
{
  work (100);
}

FRAME void
run_family (void)
{
  pid_t child;

  work (1);
  if ((child = fork ()) == 0)
    {
      work (10);
      execl (arguments[0], arguments[0], "after_exec", NULL);
    }
  wait_for (child);

  /* No fork handler runs for this one, and no exit handler. */
  if ((child = (pid_t) syscall (SYS_fork)) == 0)
    {
      work (1000);
      _exit (0);
    }
  wait_for (child);
  CHECK (system ("exit 0") == 0);
  printf ("{\"free_descriptor\": %d}\n", dup (0));
}

FRAME void
run_killed (void)
{
  work (77);
  raise (SIGKILL);
}

/* Signals */

static volatile long n_signals;
static int sink;

FRAME void
on_signal (int number)
{
  CHECK (write (sink, &number, 1) == 1);
  n_signals++;
}

FRAME void
run_signals (void)
{
  stack_t small = { .ss_sp = malloc (16384), .ss_size = 16384 };
  struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
  long n_rounds = 0;

  sink = open ("/dev/null", O_WRONLY);
  sigaltstack (&small, NULL);
  sigaction (SIGALRM, &action, NULL);
  setitimer (ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
  for (; n_signals < 500; n_rounds++)
    {
      call_leaf (10);
      small_site ();
    }
  signal (SIGALRM, SIG_IGN);
  printf ("{\"signals\": %ld, \"rounds\": %ld}\n", n_signals, n_rounds);
}

/* Leaving frames without returning */

static jmp_buf escape;
static ucontext_t main_context, side_context;

FRAME void
descend (int depth, void (*bottom) (void))
{
  if (depth > 1)
    descend (depth - 1, bottom);
  else
    bottom ();
  KEEP (0);
}

FRAME void
jump (void)
{
  longjmp (escape, 1);
}

FRAME void
run_jumps (void)
{
  for (volatile int i = 0; i < 50; i++)
    if (setjmp (escape) == 0)
      descend (3, jump);
    else
      leaf ();
}

FRAME void
coroutine (void)
{
  for (;;)
    {
      large_site ();
      swapcontext (&side_context, &main_context);
    }
}

/* What lies above the stack cannot be read. */
FRAME void
run_coroutines (void)
{
  char *stack = mmap (NULL, 69632, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  mprotect (stack + 65536, 4096, PROT_NONE);
  getcontext (&side_context);
  side_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 65536 };
  makecontext (&side_context, coroutine, 0);
  for (int i = 0; i < 100; i++)
    swapcontext (&main_context, &side_context);
}

FRAME void
run_deep (void)
{
  descend (3000, large_site);
}

/* Each library is unloaded before the next, which then gets the same addresses. */
FRAME void
run_plugins (void)
{
  for (char **path = arguments + 2; *path != NULL; path++)
    {
      void *library = dlopen (*path, RTLD_NOW | RTLD_LOCAL);

      CHECK (library != NULL);
      for (int i = 0; i < 500; i++)
        ((void (*) (void)) dlsym (library, "plugin_main")) ();
      CHECK (dlclose (library) == 0 && dlerror () == NULL);
    }
}

/* Bounds */

FRAME void *
short_thread (void *unused)
{
  call_leaf (3);
  pthread_exit (unused);
}

FRAME void
run_threads (void)
{
  for (int i = 0; i < 9000; i++)
    in_thread (short_thread, NULL);
}

FRAME void right (int depth);

FRAME void
left (int depth)
{
  if (depth > 0)
    left (depth - 1), right (depth - 1);
}

FRAME void
right (int depth)
{
  if (depth > 0)
    left (depth - 1), right (depth - 1);
}

FRAME void
run_paths (void)
{
  left (19);
}

/* A step at a time: for each number read, that many calls and allocations, and a line in answer. */

FRAME int
await_step (int *out_runs_child)
{
  static FILE *steps;
  int amount = 0;

  if (steps == NULL)
    steps = fopen (arguments[2], "r+");
  CHECK (fscanf (steps, "%d %d", &amount, out_runs_child) == 2);
  return amount;
}

FRAME void
run_steps (void)
{
  for (int step = 1, amount, runs_child; (amount = await_step (&runs_child)) > 0; step++)
    {
      call_leaf (amount);
      for (int i = 0; i < amount; i++)
        small_site ();
      CHECK (!runs_child || system ("exit 0") == 0);
      snprintf (buffer, sizeof buffer, "%s.%d", arguments[2], step);
      close (creat (buffer, 0600));
    }
}

int
main (int argc, char **argv)
{
  void (*run) (void);

  arguments = argv;
  snprintf (buffer, sizeof buffer, "run_%s", argc > 1 ? argv[1] : "");
  CHECK ((run = (void (*) (void)) dlsym (RTLD_DEFAULT, buffer)) != NULL);
  run ();
  return 0;
}
