/* The Language Server Protocol's framing on a pair of descriptors. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* The next message's body. NULL with no error at the end of the input. After an error the next call finds the
 * next header, so one bad message costs no other. */
GBytes *dh_framing_read (FILE *input, GError **error);

/* Writes messages from a thread of its own. */
typedef struct _DhFrameWriter DhFrameWriter;

DhFrameWriter *dh_frame_writer_new (int fd);

/* Waits only when the client has left 64 MiB unread, so that memory stays bounded and nothing is lost. */
void dh_frame_writer_send (GBytes *message, gpointer data);

/* From now on nobody waits: a client that still does not read loses messages. */
void dh_frame_writer_stop_waiting (DhFrameWriter *self);

/* Gives the client a few seconds to read the rest. The writer is not freed: the process is about to end. */
void dh_frame_writer_flush (DhFrameWriter *self);
