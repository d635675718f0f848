/* The one error domain. A message names the cause and the remedy in one sentence; the code becomes the
 * protocol's `data.kind`. */
#pragma once

#include <glib.h>

#define DH_ERROR (dh_error_quark ())

typedef enum
{
  DH_ERROR_FAILED,
  DH_ERROR_INVALID_PARAMS,
  DH_ERROR_UNTRUSTED,
  DH_ERROR_UNKNOWN_SESSION,
  DH_ERROR_UNKNOWN_METRIC,
  DH_ERROR_UNKNOWN_TABLE,
  DH_ERROR_UNKNOWN_ID,
  DH_ERROR_STALE_REVISION,
  DH_ERROR_UNSUPPORTED_TOOL,
  DH_ERROR_UNSUPPORTED,
  DH_ERROR_BAD_FILE,
  DH_ERROR_TRUNCATED, /* a bad file whose reader may keep what came before */
  DH_ERROR_TOO_LARGE,
  DH_ERROR_NOT_FOUND,
  DH_ERROR_NOT_A_SESSION,
  DH_ERROR_EXISTS,
  DH_ERROR_BUSY,
  DH_ERROR_PERMISSION,
  DH_ERROR_IO,
  DH_ERROR_NO_SUCH_PROCESS,
  DH_ERROR_LAUNCH_FAILED,
  DH_ERROR_BUILD_FAILED,
  DH_ERROR_NOT_RECORDING,
  DH_ERROR_NO_SOURCE,
} DhErrorCode;

GQuark dh_error_quark (void);

/* Sets the error and returns FALSE, so that a check reads `return dh_fail (error, ...)`. */
gboolean dh_fail (GError **error, DhErrorCode code, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* The same for a failed system call: "Cannot <what>: <strerror>". Reads errno. */
gboolean dh_fail_errno (GError **error, const char *what_format, ...) G_GNUC_PRINTF (2, 3);

/* The protocol's name for an error of any domain, such as "badFile". */
const char *dh_error_kind (const GError *error);
