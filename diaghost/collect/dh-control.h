/* The private socket of a running recording, and the way to send it a command from any process. */
#pragma once

#include <gio/gio.h>

/* Runs the DhInstrumentCommand called name in the recording of the session folder, and waits for its result,
 * an a{sv}. What the command added to the builder is committed by then. params is an a{sv} (consumed if
 * floating) or NULL. It fails clearly if the folder is not being recorded, or if no instrument of the
 * recording has the command. Any thread may call it. */
GVariant *dh_control_call (const char *folder, const char *name, GVariant *params, GCancellable *cancellable,
                           GError **error);
