/* Amounts as people type them: "90s", "7d", "500MB". */
#pragma once

#include <glib.h>

/* With ms, s, m, h, d or w; a bare number is seconds. */
gboolean dh_parse_duration (const char *text, gint64 *out_ms, GError **error);

/* With K, M, G or T, each 1024 times the last, and an optional B or iB; a bare number is bytes. */
gboolean dh_parse_size (const char *text, gint64 *out_bytes, GError **error);

/* ISO 8601, in local time if it has no zone, as microseconds since 1970; -1 for any other text. */
gint64 dh_parse_iso_time (const char *text);

/* The same; or a duration, which means that long ago; or "now". */
gboolean dh_parse_moment (const char *text, gint64 *out_unix_us, GError **error);

/* ISO 8601, UTC. */
char *dh_format_moment (gint64 unix_us);
