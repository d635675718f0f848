#include "base/dh-error.h"

#include <errno.h>
#include <gio/gio.h>

G_DEFINE_QUARK (diaghost, dh_error)

static const char *const kinds[] = {
  [DH_ERROR_FAILED] = "failed",
  [DH_ERROR_INVALID_PARAMS] = "invalidParams",
  [DH_ERROR_UNTRUSTED] = "untrusted",
  [DH_ERROR_UNKNOWN_SESSION] = "unknownSession",
  [DH_ERROR_UNKNOWN_METRIC] = "unknownMetric",
  [DH_ERROR_UNKNOWN_TABLE] = "unknownTable",
  [DH_ERROR_UNKNOWN_ID] = "unknownId",
  [DH_ERROR_STALE_REVISION] = "staleRevision",
  [DH_ERROR_UNSUPPORTED_TOOL] = "unsupportedTool",
  [DH_ERROR_UNSUPPORTED] = "unsupported",
  [DH_ERROR_BAD_FILE] = "badFile",
  [DH_ERROR_TRUNCATED] = "badFile",
  [DH_ERROR_TOO_LARGE] = "tooLarge",
  [DH_ERROR_NOT_FOUND] = "notFound",
  [DH_ERROR_NOT_A_SESSION] = "notASession",
  [DH_ERROR_EXISTS] = "exists",
  [DH_ERROR_BUSY] = "busy",
  [DH_ERROR_PERMISSION] = "permission",
  [DH_ERROR_IO] = "io",
  [DH_ERROR_NO_SUCH_PROCESS] = "noSuchProcess",
  [DH_ERROR_LAUNCH_FAILED] = "launchFailed",
  [DH_ERROR_BUILD_FAILED] = "buildFailed",
  [DH_ERROR_NOT_RECORDING] = "notRecording",
  [DH_ERROR_NO_SOURCE] = "noSource",
};

static DhErrorCode
code_for_io_error (int io_code)
{
  switch (io_code)
    {
    case G_IO_ERROR_NOT_FOUND:
      return DH_ERROR_NOT_FOUND;
    case G_IO_ERROR_EXISTS:
      return DH_ERROR_EXISTS;
    case G_IO_ERROR_PERMISSION_DENIED:
      return DH_ERROR_PERMISSION;
    default:
      return DH_ERROR_IO;
    }
}

gboolean
dh_fail (GError **error, DhErrorCode code, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_propagate_error (error, g_error_new_valist (DH_ERROR, code, format, args));
  va_end (args);
  return FALSE;
}

gboolean
dh_fail_errno (GError **error, const char *what_format, ...)
{
  int cause = errno;
  g_autofree char *what = NULL;
  va_list args;

  va_start (args, what_format);
  what = g_strdup_vprintf (what_format, args);
  va_end (args);
  return dh_fail (error, code_for_io_error (g_io_error_from_errno (cause)), "Cannot %s: %s", what,
                  g_strerror (cause));
}

const char *
dh_error_kind (const GError *error)
{
  if (error->domain == DH_ERROR && (guint) error->code < G_N_ELEMENTS (kinds))
    return kinds[error->code];
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return "cancelled";
  if (error->domain == G_IO_ERROR)
    return kinds[code_for_io_error (error->code)];
  if (error->domain == G_FILE_ERROR)
    return kinds[code_for_io_error (g_io_error_from_file_error (error->code))];
  return kinds[DH_ERROR_FAILED];
}
