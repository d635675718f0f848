/* How long work tells how far it is, and learns that it is no longer wanted. */
#pragma once

#include <gio/gio.h>

typedef struct
{
  GCancellable *cancellable;                                            /* may be NULL */
  void (*report) (gpointer data, const char *message, double fraction); /* may be NULL */
  gpointer data;
} DhProgress;

/* `fraction` runs from 0 to 1, or is negative when unknown. Cheap enough to call for every block read.
 * Returns FALSE, with G_IO_ERROR_CANCELLED, when the work should end. `self` may be NULL. */
static inline gboolean
dh_progress_step (const DhProgress *self, const char *message, double fraction, GError **error)
{
  if (self == NULL)
    return TRUE;
  if (self->report != NULL)
    self->report (self->data, message, fraction);
  return !g_cancellable_set_error_if_cancelled (self->cancellable, error);
}
