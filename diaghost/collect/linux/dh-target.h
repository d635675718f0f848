/* The process that a recording is about: one that we launch and will end, or one that we attach to. */
#pragma once

#include "diaghost/collect/dh-instrument.h"

typedef struct _DhTarget DhTarget;

/* Forks a process that waits, before exec, to be released. output_fds are its stdout and stderr, or NULL
 * for our own. It gets SIGTERM if we die. */
DhTarget *dh_target_launch (const DhLaunch *launch, const int *output_fds, GError **error);

DhTarget *dh_target_attach (int pid, GError **error);

/* A launched program that is still there is killed. */
void dh_target_free (DhTarget *self);

/* Lets a launched program start, and says so if it cannot. */
gboolean dh_target_release (DhTarget *self, GError **error);

int dh_target_get_pid (DhTarget *self);

/* Readable once the process has ended. */
int dh_target_get_exit_fd (DhTarget *self);
gboolean dh_target_is_alive (DhTarget *self);

/* Signals a launched program and the descendants that it has, or had at an earlier call. */
void dh_target_signal (DhTarget *self, int signal_number);
gboolean dh_target_has_survivors (DhTarget *self);

/* As a shell has it, 128 plus the signal for a program that was killed; -1 if unknown. Until we are freed
 * the process stays a zombie, so its id is not reused and its clocks can be read. */
int dh_target_get_exit_code (DhTarget *self);

/* Lets this process open as many files as it may, without a launched program seeing the change. */
void dh_target_raise_file_limit (void);
