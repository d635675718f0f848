#include "protocol/dh-framing.h"

#include <gio/gunixoutputstream.h>

#include "protocol/dh-dispatcher.h"

#define FLUSH_PATIENCE_US (5 * G_TIME_SPAN_SECOND)
#define LINE_TAIL 64

struct _DhFrameWriter
{
  GOutputStream *output;
  GMutex lock;
  GCond changed;
  GQueue messages;
  gsize backlog;
  gboolean waits;
};

/* Keeps only the end of a line, in lower case: after a wrong length, a header follows the rest of a body. */
static gboolean
read_line_tail (FILE *input, GString *tail)
{
  int c;

  g_string_truncate (tail, 0);
  while ((c = getc_unlocked (input)) != '\n')
    {
      if (c == EOF)
        return FALSE;
      if (tail->len == 64 * LINE_TAIL)
        g_string_erase (tail, 0, tail->len - LINE_TAIL);
      if (!g_ascii_isspace (c))
        g_string_append_c (tail, c != '\0' ? g_ascii_tolower (c) : '?');
    }
  return TRUE;
}

GBytes *
dh_framing_read (FILE *input, GError **error)
{
  static const char header[] = "content-length:";
  g_autoptr (GString) line = g_string_new (NULL);
  g_autofree char *length_text = NULL;
  g_autofree char *body = NULL;
  gboolean has_headers = FALSE;
  guint64 length;

  for (;;)
    {
      const char *found;

      if (!read_line_tail (input, line))
        return NULL;
      if (line->len == 0 && has_headers)
        break;
      has_headers |= line->len > 0;
      found = g_strrstr (line->str, header);
      if (found != NULL)
        {
          g_free (length_text);
          length_text = g_strdup (found + strlen (header));
        }
    }
  if (length_text == NULL || *length_text == '\0' || length_text[strspn (length_text, G_CSET_DIGITS)] != '\0')
    {
      dh_fail (error, DH_ERROR_BAD_FILE, "The message has no valid Content-Length header");
      return NULL;
    }
  length = g_ascii_strtoull (length_text, NULL, 10);
  if (!dh_check_message_size (length, error))
    return NULL;
  body = g_malloc (length + 1);
  return fread (body, 1, length, input) == length ? g_bytes_new_take (g_steal_pointer (&body), length) : NULL;
}

/* A client that has gone is noticed by the reader. */
static void
write_frame (GOutputStream *output, GBytes *message)
{
  g_autofree char *header = g_strdup_printf ("Content-Length: %zu\r\n\r\n", g_bytes_get_size (message));
  GOutputVector parts[] = { { header, strlen (header) },
                            { g_bytes_get_data (message, NULL), g_bytes_get_size (message) } };

  g_output_stream_writev_all (output, parts, G_N_ELEMENTS (parts), NULL, NULL, NULL);
}

static gpointer
write_messages (gpointer data)
{
  DhFrameWriter *self = data;

  for (;;)
    {
      g_autoptr (GBytes) message = NULL;

      g_mutex_lock (&self->lock);
      while ((message = g_queue_pop_head (&self->messages)) == NULL)
        g_cond_wait (&self->changed, &self->lock);
      g_mutex_unlock (&self->lock);

      write_frame (self->output, message);

      g_mutex_lock (&self->lock);
      self->backlog -= g_bytes_get_size (message);
      g_cond_broadcast (&self->changed);
      g_mutex_unlock (&self->lock);
    }
  return NULL;
}

DhFrameWriter *
dh_frame_writer_new (int fd)
{
  DhFrameWriter *self = g_new0 (DhFrameWriter, 1);

  self->output = g_unix_output_stream_new (fd, FALSE);
  self->waits = TRUE;
  g_thread_unref (g_thread_new ("writer", write_messages, self));
  return self;
}

void
dh_frame_writer_send (GBytes *message, gpointer data)
{
  DhFrameWriter *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  while (self->backlog > DH_MAX_BACKLOG && self->waits)
    g_cond_wait (&self->changed, &self->lock);
  if (self->backlog > DH_MAX_BACKLOG)
    return;
  self->backlog += g_bytes_get_size (message);
  g_queue_push_tail (&self->messages, g_bytes_ref (message));
  g_cond_broadcast (&self->changed);
}

void
dh_frame_writer_stop_waiting (DhFrameWriter *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->waits = FALSE;
  g_cond_broadcast (&self->changed);
}

void
dh_frame_writer_flush (DhFrameWriter *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  while (self->backlog > 0 &&
         g_cond_wait_until (&self->changed, &self->lock, g_get_monotonic_time () + FLUSH_PATIENCE_US))
    ;
}
