/* Programs that are awkward to record: ./recorded MODE [NUMBER]. Each prints what it did as one JSON line. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__ ((noinline, noclone))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static double number = 1;

static double
read_clock (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static inline __attribute__ ((always_inline)) void
spin (uint64_t rounds)
{
  for (uint64_t x = 1; rounds > 0; rounds--)
    {
      x = x * x + rounds;
      __asm__ volatile("" : "+r"(x));
    }
}

FRAME static void
burn (double seconds)
{
  for (double until = read_clock (CLOCK_THREAD_CPUTIME_ID) + seconds;
       read_clock (CLOCK_THREAD_CPUTIME_ID) < until;)
    spin (100000);
}

static void
print_cpu (void)
{
  struct rusage children;

  getrusage (RUSAGE_CHILDREN, &children);
  timeradd (&children.ru_utime, &children.ru_stime, &children.ru_utime);
  printf ("{\"cpu_s\": %f}\n",
          read_clock (CLOCK_PROCESS_CPUTIME_ID) + children.ru_utime.tv_sec + children.ru_utime.tv_usec / 1e6);
}

static void
announce_ready (void)
{
  puts ("ready");
  fflush (stdout);
}

/* Uses NUMBER seconds of CPU. */
static void
run_burn (void)
{
  announce_ready ();
  burn (number);
  print_cpu ();
}

/* A fixed amount of work, for timing. */
static void
run_work (void)
{
  spin ((uint64_t) (number * 5e8));
  print_cpu ();
}

FRAME static void *
doze (void *unused)
{
  sleep (3600);
  KEEP_FRAME ();
  return NULL;
}

/* One thread sleeps all the time; the other works a tenth of it. */
static void
run_service (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, doze, NULL);
  pthread_setname_np (thread, "dozer");
  announce_ready ();
  for (double until = read_clock (CLOCK_MONOTONIC) + number; read_clock (CLOCK_MONOTONIC) < until;)
    {
      burn (0.002);
      usleep (18000);
    }
}

static void
run_stubborn (void)
{
  signal (SIGTERM, SIG_IGN);
  announce_ready ();
  doze (NULL);
}

/* Takes NUMBER megabytes and keeps them. */
static void
run_hoard (void)
{
  size_t size = (size_t) number << 20;

  memset (mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
  announce_ready ();
  doze (NULL);
}

/* Large enough for the agent to take every one. */
FRAME static void *
take_block (void)
{
  void *volatile block = malloc (5000);

  return block;
}

FRAME static void *
thread_work (void *barrier)
{
  pthread_barrier_wait (barrier);
  burn (0.002);
  take_block ();
  pthread_barrier_wait (barrier);
  return NULL;
}

/* NUMBER threads, all alive at once. */
static void
run_threads (void)
{
  pthread_t *threads = calloc ((size_t) number, sizeof *threads);
  pthread_barrier_t barrier;

  pthread_barrier_init (&barrier, NULL, (unsigned) number);
  for (int i = 0; i < number; i++)
    pthread_create (&threads[i], NULL, thread_work, &barrier);
  for (int i = 0; i < number; i++)
    pthread_join (threads[i], NULL);
  print_cpu ();
}

/* NUMBER children, one after another, each far shorter than a sampling period. */
static void
run_children (void)
{
  for (int i = 0; i < number; i++)
    {
      if (fork () == 0)
        _exit (take_block () == NULL);
      wait (NULL);
    }
  print_cpu ();
}

#define N_CLONES 4

static int
sleep_in_child (void *unused)
{
  return usleep ((useconds_t) (number * 1e6 / N_CLONES));
}

/* Waits for NUMBER seconds inside clone (), where no stop reaches it. Much memory makes the call so slow to
 * begin that a sampler mostly asks for a stop just before. */
static void
run_clone (void)
{
  static _Alignas(16) char stack[65536];
  void *memory = mmap (NULL, 128 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  madvise (memory, 128 << 20, MADV_NOHUGEPAGE);
  memset (memory, 1, 128 << 20);
  for (int i = 0; i < N_CLONES; i++)
    waitpid (clone (sleep_in_child, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL), NULL, 0);
  print_cpu ();
}

static void *
become_burner (void *unused)
{
  burn (0.1);
  execl ("/proc/self/exe", "recorded", "burn", "0.3", (char *) NULL);
  return NULL;
}

/* Calls exec from a second thread, which thereby takes the first one's id. */
static void
run_exec (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, become_burner, NULL);
  pthread_join (thread, NULL);
}

static void *
burn_for_ever (void *unused)
{
  burn (3600);
  return NULL;
}

/* Goes on without its first thread. */
static void
run_headless (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, burn_for_ever, NULL);
  announce_ready ();
  pthread_exit (NULL);
}

static void *
start_again (void *unused)
{
  char left[32];

  snprintf (left, sizeof left, "%.0f", number - 1);
  burn (0.0005);
  execl ("/proc/self/exe", "recorded", "restarts", left, (char *) NULL);
  return NULL;
}

/* Calls exec NUMBER times, from one thread among several that are busy. */
static void
run_restarts (void)
{
  pthread_t thread;

  for (int i = 0; i < 4 && number > 0; i++)
    pthread_create (&thread, NULL, i == 2 ? start_again : burn_for_ever, NULL);
  if (number > 0)
    burn_for_ever (NULL);
  print_cpu ();
}

/* Frames so large that 2,000 of them are several times what perf events can copy. */
FRAME static void
descend_wide (int depth)
{
  volatile char padding[120];

  padding[0] = 0;
  if (depth > 1)
    descend_wide (depth - 1);
  else
    burn (number);
  padding[1] = padding[0];
}

static void
run_wide (void)
{
  descend_wide (2000);
  print_cpu ();
}

/* Spends its time in the kernel. */
FRAME static void
run_kernel (void)
{
  while (read_clock (CLOCK_PROCESS_CPUTIME_ID) < number)
    munmap (mmap (NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), 1 << 20);
  print_cpu ();
}

/* Goes in and out of the calls that a stop would make fail. */
static void
run_calls (void)
{
  int poller = epoll_create1 (0);
  long n_calls = 0, n_interrupted = 0;
  struct epoll_event event;
  sigset_t none;

  sigemptyset (&none);
  for (; read_clock (CLOCK_PROCESS_CPUTIME_ID) < number; n_calls++)
    {
      if (n_calls % 64 == 0)
        n_interrupted += epoll_wait (poller, &event, 1, 1) < 0 && errno == EINTR;
      n_interrupted += sigtimedwait (&none, NULL, &(struct timespec){ 0, 1000 }) < 0 && errno == EINTR;
      spin (10000);
    }
  printf ("{\"calls\": %ld, \"interrupted\": %ld}\n", n_calls, n_interrupted);
}

static unsigned char block[1 << 20];

static int
check_blocks (int fd, int is_socket)
{
  long n_seen = 0, n_wrong = 0;

  for (ssize_t n;
       (n = is_socket ? recv (fd, block, sizeof block, MSG_WAITALL) : read (fd, block, sizeof block)) > 0;)
    {
      n_wrong += is_socket && n != sizeof block;
      for (ssize_t i = 0; i < n; i++)
        n_wrong += block[i] != n_seen++ % sizeof block % 251;
    }
  return n_wrong > 0 || n_seen != number * sizeof block;
}

/* Writes NUMBER megabytes, each in one call of write or writev; a child checks every byte. */
static void
transfer (int is_socket)
{
  struct iovec parts[] = {
    { block, 300000 }, { block, 0 }, { block + 300000, 7 }, { block + 300007, sizeof block - 300007 }
  };
  int ends[2], n_short = 0, status;

  if ((is_socket ? socketpair (AF_UNIX, SOCK_STREAM, 0, ends) : pipe (ends)) != 0)
    return;
  if (fork () == 0)
    _exit (close (ends[1]) != 0 || check_blocks (ends[0], is_socket));

  for (size_t i = 0; i < sizeof block; i++)
    block[i] = i % 251;
  for (int i = 0; i < number; i++)
    n_short += (i % 2 ? write (ends[1], block, sizeof block) : writev (ends[1], parts, 4)) != sizeof block;
  close (ends[1]);
  wait (&status);
  printf ("{\"short\": %d, \"wrong\": %d}\n", n_short, status != 0);
}

static void
run_pipe (void)
{
  transfer (0);
}

static void
run_socket (void)
{
  transfer (1);
}

/* Answers NUMBER empty requests of a child, and so goes to sleep and wakes that often. */
static void
run_echo (void)
{
  int ends[2];
  char byte = 0;

  if (socketpair (AF_UNIX, SOCK_STREAM, 0, ends) != 0)
    return;

  int own = ends[fork () == 0];

  for (int i = 0; i < number; i++)
    if ((own == ends[0] && write (own, &byte, 1) != 1) || read (own, &byte, 1) != 1 ||
        (own != ends[0] && write (own, &byte, 1) != 1))
      break;
  if (own != ends[0])
    _exit (0);
  wait (NULL);
  print_cpu ();
}

static volatile sig_atomic_t n_received;

static void
count_signal (int signal_number)
{
  n_received++;
}

/* Real-time signals are queued, so each that is sent must arrive. */
static void
run_signals (void)
{
  pid_t receiver = getpid ();

  signal (SIGRTMIN, count_signal);
  if (fork () == 0)
    {
      for (int i = 0; i < number; i++)
        {
          while (sigqueue (receiver, SIGRTMIN, (union sigval){ 0 }) != 0)
            usleep (100);
          spin (10000);
        }
      _exit (0);
    }
  while (waitpid (-1, NULL, WNOHANG) == 0)
    spin (100000);
  printf ("{\"received\": %d}\n", n_received);
}

/* Runs a command without one system call, as Docker's default profile runs it without perf_event_open. */
static int
run_without (unsigned call, char **command)
{
  struct sock_filter steps[] = { BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
                                 BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                 BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                 BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
  struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };

  if (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
    execvp (command[0], command);
  perror (command[0]);
  return 2;
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *name;
    void (*run) (void);
  } modes[] = { { "burn", run_burn },         { "work", run_work },         { "service", run_service },
                { "hoard", run_hoard },       { "stubborn", run_stubborn }, { "threads", run_threads },
                { "wide", run_wide },         { "children", run_children }, { "kernel", run_kernel },
                { "signals", run_signals },   { "calls", run_calls },       { "pipe", run_pipe },
                { "echo", run_echo },         { "socket", run_socket },     { "exec", run_exec },
                { "restarts", run_restarts }, { "clone", run_clone },       { "headless", run_headless } };

  if (argc > 2 && strncmp (argv[1], "deny-", 5) == 0)
    return run_without (strcmp (argv[1], "deny-perf") == 0 ? SYS_perf_event_open : SYS_ptrace, argv + 2);
  if (argc > 2)
    number = strtod (argv[2], NULL);
  for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
    if (strcmp (argv[1], modes[i].name) == 0)
      {
        modes[i].run ();
        return 0;
      }
  return 2;
}
