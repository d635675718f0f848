#include "diaghost/collect/dh-control.h"

#include "diaghost/collect/dh-channel.h"

GVariant *
dh_control_call (const char *folder, const char *name, GVariant *params, GCancellable *cancellable,
                 GError **error)
{
  g_autoptr (GVariant) call = g_variant_ref_sink (g_variant_new_parsed (
      "{'name': <%s>, 'params': <%@a{sv}>}", name, params != NULL ? params : g_variant_new ("a{sv}", NULL)));
  g_autoptr (DhChannel) channel = dh_channel_connect (folder, error);
  g_autoptr (DhMessage) answer = NULL;

  if (channel == NULL || !dh_channel_send (channel, "call", call, error) ||
      (answer = dh_channel_receive (channel, cancellable, error)) == NULL ||
      dh_message_propagate_error (answer, error))
    return NULL;
  return g_variant_ref (answer->body);
}
