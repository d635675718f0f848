/* Go. The native sampler serves cpu and wall; the rest is read, again and again, from the program's own
 * net/http/pprof pages, whose address the user gives. Their values are totals, so each reading adds the
 * change. */

#include <fcntl.h>
#include <glib/gstdio.h>
#include <libsoup/soup.h>

#include "diaghost/collect/runtimes/dh-driver.h"

#define TOOLS (DH_TOOL_ALLOCATIONS | DH_TOOL_MEMORY | DH_TOOL_CONTENTION)
#define TIMEOUT_SECONDS 5
#define MIN_INTERVAL_NS 500000000
#define REST_PER_WORK 20
#define MAX_PAGE_MB 256

typedef struct
{
  const char *name;
  DhTools tools;
  const char *wait_metric; /* what the page's delay is called here */
  const char *remedy;      /* for a page that stays empty */
} Page;

static const Page pages[] = {
  { "heap", DH_TOOL_ALLOCATIONS | DH_TOOL_MEMORY },
  { "mutex", DH_TOOL_CONTENTION, "lockWait", "runtime.SetMutexProfileFraction" },
  { "block", DH_TOOL_CONTENTION, "blockWait", "runtime.SetBlockProfileRate" },
};

/* One metric of one stack. */
typedef struct
{
  const char *metric;
  guint32 stack;
  const Page *page;
  double before, now;
} Total;

typedef struct
{
  DhDriver driver;
  char *base_url;
  SoupSession *http;
  DhRecords keys; /* a metric's quark and a stack */
  DhArray totals; /* Total, by key */
  const Page *page;
  gint64 due_ns;
  gboolean has_data[G_N_ELEMENTS (pages)];
  gboolean was_read;
  GError *failure; /* of the last reading */
} Go;

/* The linker puts a note with the build id, of type 4 and named "Go", on the file's first page. */
static gboolean
recognize (const DhProgram *program)
{
  static const char note[] = "\4\0\0\0Go\0";
  char head[4096];
  int fd = g_open (program->executable, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0);
  gssize size = fd >= 0 ? read (fd, head, sizeof head) : -1;

  if (fd >= 0)
    close (fd);
  return size > 0 && memmem (head, size, note, sizeof note) != NULL;
}

/* Takes "host:port" too, and any page's own address. */
static char *
find_base_url (const char *given)
{
  g_autofree char *url = g_strconcat (strstr (given, "://") != NULL ? "" : "http://", given, NULL);
  const char *folder = strstr (url, "/debug/pprof");
  gsize length = folder != NULL ? (gsize) (folder - url) : strlen (url) - g_str_has_suffix (url, "/");

  if (!(g_str_has_prefix (url, "http://") || g_str_has_prefix (url, "https://")) ||
      !g_uri_is_valid (url, 0, NULL))
    return NULL;
  return g_strdup_printf ("%.*s/debug/pprof/", (int) length, url);
}

static gpointer
create (DhRecording *recording, GError **error)
{
  const char *url = dh_recording_get_option (recording, "pprofUrl");
  g_autoptr (GProxyResolver) direct = NULL;
  g_autofree Go *self = g_new0 (Go, 1);

  if ((url == NULL && !g_str_equal (dh_recording_get_runtime (recording), "go")) ||
      !dh_driver_init (&self->driver, recording, TOOLS))
    return NULL;
  if (url == NULL || (self->base_url = find_base_url (url)) == NULL)
    {
      g_autofree char *names = dh_tools_to_string (self->driver.tools);

      dh_fail (
          error, DH_ERROR_UNSUPPORTED_TOOL,
          "For %s, a Go program must serve net/http/pprof; give its address as the option pprofUrl, such as "
          "http://localhost:6060.",
          names);
      return NULL;
    }
  direct = g_simple_proxy_resolver_new (NULL, NULL);
  self->http = soup_session_new_with_options ("timeout", TIMEOUT_SECONDS, "proxy-resolver", direct, NULL);
  self->totals = DH_ARRAY_OF (Total);
  dh_records_init (&self->keys, 2 * sizeof (guint32));
  return g_steal_pointer (&self);
}

static void
take (const char *metric, const char *unit, const DhSample *sample, gpointer data)
{
  Go *self = data;
  const char *id =
      self->page->wait_metric != NULL && g_str_equal (metric, "lockWait") ? self->page->wait_metric : metric;
  Total *total;
  guint32 key;

  /* Both pages count "contentions"; only those of locks are kept. */
  if (g_str_equal (metric, "contentions") && !g_str_equal (self->page->name, "mutex"))
    return;
  key = dh_records_intern (&self->keys, (guint32[]){ g_quark_from_string (id), sample->stack });
  dh_array_fill_to (&self->totals, key + 1);
  total = &DH_ITEM (self->totals, Total, key);
  *total =
      (Total){ g_intern_string (id), sample->stack, self->page, total->before, total->now + sample->weight };
  self->has_data[self->page - pages] = TRUE;
}

static gboolean
save_body (GInputStream *body, const char *path, GError **error)
{
  g_autoptr (GByteArray) page = g_byte_array_new ();
  guint8 chunk[16384];
  gssize size;

  while ((size = g_input_stream_read (body, chunk, sizeof chunk, NULL, error)) > 0)
    if (g_byte_array_append (page, chunk, size)->len > MAX_PAGE_MB << 20)
      return dh_fail (error, DH_ERROR_TOO_LARGE, "a page is larger than %d MB", MAX_PAGE_MB);
  return size == 0 && g_file_set_contents_full (path, (char *) page->data, page->len,
                                                G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

/* Only the address that the user gave is asked: no proxy, and no redirect. */
static gboolean
download (Go *self, const char *page, const char *path, GError **error)
{
  g_autofree char *url = g_strconcat (self->base_url, page, NULL);
  g_autoptr (SoupMessage) message = soup_message_new ("GET", url);
  g_autoptr (GInputStream) body = NULL;

  if (message == NULL)
    return dh_fail (error, DH_ERROR_INVALID_PARAMS, "it is no address");
  soup_message_add_flags (message, SOUP_MESSAGE_NO_REDIRECT);
  if ((body = soup_session_send (self->http, message, NULL, error)) == NULL)
    return FALSE;
  if (soup_message_get_status (message) != SOUP_STATUS_OK)
    return dh_fail (error, DH_ERROR_NOT_FOUND, "status %u", soup_message_get_status (message));
  return save_body (body, path, error);
}

static gboolean
read_page (Go *self, const Page *page, gboolean is_baseline, gboolean collect_first, GError **error)
{
  DhRecording *recording = self->driver.recording;
  g_autofree char *path = dh_driver_build_path (&self->driver, "page.pprof");
  /* The heap profile is as of the last collection. */
  const char *name = collect_first && page->wait_metric == NULL ? "heap?gc=1" : page->name;
  DhHandover handover = { .take = take, .data = self };
  gboolean ok;

  self->page = page;
  ok = download (self, name, path, error) &&
       dh_hand_over_file (path, dh_pprof_load, dh_recording_get_builder (recording), &handover, error);
  for (gsize i = 1; i < self->totals.len; i++)
    {
      Total *total = &DH_ITEM (self->totals, Total, i);
      gboolean is_live = g_str_has_prefix (total->metric, "live");
      DhSample change = { dh_recording_get_elapsed_ns (recording), .stack = total->stack,
                          .weight = total->now - total->before };

      if (ok && total->page == page && (change.weight > 0 || (is_live && change.weight < 0)))
        {
          if (is_live || !is_baseline)
            dh_driver_add (&self->driver, total->metric, &change);
          total->before = total->now;
        }
      total->now = 0;
    }
  return ok;
}

static gboolean
read_pages (Go *self, gboolean is_baseline, gboolean collect_first)
{
  gint64 start_ns = dh_recording_get_elapsed_ns (self->driver.recording), end_ns;

  g_clear_error (&self->failure);
  for (guint i = 0; i < G_N_ELEMENTS (pages) && self->failure == NULL; i++)
    if (pages[i].tools & self->driver.tools)
      read_page (self, &pages[i], is_baseline, collect_first, &self->failure);
  end_ns = dh_recording_get_elapsed_ns (self->driver.recording);
  self->was_read |= self->failure == NULL;
  self->due_ns = end_ns + MAX ((end_ns - start_ns) * (self->failure == NULL ? REST_PER_WORK : 1),
                               self->was_read ? MIN_INTERVAL_NS : 0);
  return self->failure == NULL;
}

static gboolean
fail_reading (const Go *self, GError **error)
{
  return dh_fail (
      error, DH_ERROR_NOT_FOUND,
      "The pprof pages cannot be read (%s); check pprofUrl, and that the program imports net/http/pprof.",
      self->failure != NULL ? self->failure->message : "the program ended first");
}

static gboolean
start (gpointer data, GError **error)
{
  Go *self = data;

  dh_driver_start (self, error);
  return dh_recording_is_launch (self->driver.recording) || read_pages (self, TRUE, TRUE) ||
         fail_reading (self, error);
}

static void
tick (gpointer data)
{
  Go *self = data;

  if (self->driver.stop_ns == G_MAXINT64 &&
      dh_recording_get_elapsed_ns (self->driver.recording) >= self->due_ns)
    read_pages (self, FALSE, FALSE);
}

static void
stop (gpointer data)
{
  Go *self = data;
  DhBuilder *builder = dh_recording_get_builder (self->driver.recording);
  gboolean is_complete =
      dh_recording_is_program_alive (self->driver.recording) && read_pages (self, FALSE, TRUE);
  g_autoptr (GError) error = NULL;

  dh_driver_stop (self);
  if (!self->was_read && !fail_reading (self, &error))
    dh_builder_diagnose (builder, "lostProfile", NULL, "%s", error->message);
  else if (!is_complete)
    dh_builder_diagnose (
        builder, "truncated", "pprof",
        "The pprof pages were gone at the end, so what followed their last reading is missing.");
  for (guint i = 0; i < G_N_ELEMENTS (pages) && self->was_read; i++)
    if ((pages[i].tools & self->driver.tools) && pages[i].remedy != NULL && !self->has_data[i])
      dh_builder_diagnose (builder, "emptyProfile", pages[i].name,
                           "Go's %s profile is empty; the program must switch it on with %s.", pages[i].name,
                           pages[i].remedy);
}

static void
go_free (gpointer data)
{
  Go *self = data;

  g_clear_error (&self->failure);
  g_object_unref (self->http);
  dh_records_clear (&self->keys);
  dh_array_clear (&self->totals);
  dh_driver_clear (&self->driver);
  g_free (self->base_url);
  g_free (self);
}

const DhInstrument dh_instrument_go = {
  .name = "go",
  .runtime = "go",
  .recognize = recognize,
  .create = create,
  .start = start,
  .tick = tick,
  .stop = stop,
  .free = go_free,
};
