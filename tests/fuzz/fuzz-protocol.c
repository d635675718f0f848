/* Feeds a host what a client might write: seed it with framed messages. The session "s1" is the one that
 * SESSION names. Only methods that read are served, so that no input can launch, attach to, write or delete
 * anything. */
#include <stdint.h>

#include "diaghost/server/dh-host.h"
#include "diaghost/server/dh-methods.h"
#include "protocol/dh-framing.h"

int LLVMFuzzerTestOneInput (const uint8_t *data, size_t size);

static const DhMethod *
find_reading_method (const char *name)
{
  static const char *const prefixes[] = {
    "profile/", "timeline/",     "series/",         "table/rows",      "stack/",
    "source/",  "textDocument/", "session/compare", "session/summary", "workspace/showSession"
  };

  for (gsize i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (name, prefixes[i]))
      return dh_methods_find (name);
  return NULL;
}

static void
check_reply (GBytes *message, gpointer unused)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonNode) reply =
      dh_json_parse (g_bytes_get_data (message, NULL), g_bytes_get_size (message), &error);

  g_assert_true (reply != NULL || error->code == DH_ERROR_TOO_LARGE);
}

static gpointer
make_host (gpointer unused)
{
  DhHost *host = dh_host_new ();
  g_autoptr (GError) error = NULL;
  g_autoptr (DhSession) session =
      dh_session_open (g_getenv ("SESSION"), dh_host_get_sources (host), NULL, &error);

  g_assert_no_error (error);
  dh_host_add_session (host, session);
  return host;
}

int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  static GOnce host = G_ONCE_INIT;
  g_autoptr (DhDispatcher) dispatcher = dh_dispatcher_new (
      &(DhDispatcherSetup){ find_reading_method, g_once (&host, make_host, NULL), check_reply });
  FILE *input = fmemopen ((void *) data, size, "r");

  while (input != NULL && !feof (input))
    {
      g_autoptr (GError) error = NULL;
      g_autoptr (GBytes) body = dh_framing_read (input, &error);

      if (body != NULL)
        dh_dispatcher_receive (dispatcher, body);
      else if (error != NULL)
        dh_dispatcher_refuse (dispatcher, error);
    }
  dh_dispatcher_drain (dispatcher, 60000);
  if (input != NULL)
    fclose (input);
  return 0;
}
