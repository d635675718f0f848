#include "diaghost/import/dotnet/dh-span-tags.h"

#include <string.h>

#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-:/"

/* The length of the key if "key, " stands at `text`, else 0. */
static gsize
measure_key (const char *text)
{
  gsize length = strspn (text, KEY_CHARACTERS);

  return g_str_has_prefix (text + length, ", ") ? length : 0;
}

/* Values are not escaped, and SQL is full of brackets: so only "],[" before something like a key ends one. */
static const char *
find_value_end (const char *value)
{
  const char *end = value;

  while ((end = strstr (end, "],[")) != NULL && measure_key (end + 3) == 0)
    end++;
  return end != NULL ? end : value + strlen (value) - g_str_has_suffix (value, "]");
}

/* Keys and values in turn. */
static GPtrArray *
split_tags (const char *text)
{
  GPtrArray *pairs = g_ptr_array_new_with_free_func (g_free);
  const char *comma;

  while (*text == '[' && (comma = strstr (text, ", ")) != NULL)
    {
      const char *end = find_value_end (comma + 2);

      g_ptr_array_add (pairs, g_strndup (text + 1, comma - text - 1));
      g_ptr_array_add (pairs, g_strndup (comma + 2, end - comma - 2));
      text = end + strnlen (end, 2);
    }
  return pairs;
}

static const char *
find_tag (GPtrArray *pairs, const char *key, const char *older_key)
{
  for (guint i = 0; i < pairs->len; i += 2)
    if (g_str_equal (pairs->pdata[i], key) || g_str_equal (pairs->pdata[i], older_key))
      return pairs->pdata[i + 1];
  return NULL;
}

static void
apply_http (DhSpan *span, GPtrArray *pairs, const char *method)
{
  const char *url = find_tag (pairs, "url.full", "http.url");
  const char *status = find_tag (pairs, "http.response.status_code", "http.status_code");

  if (url == NULL)
    url = find_tag (pairs, "url.path", "http.target");
  if (url != NULL && g_strcmp0 (span->kind, "http") != 0)
    {
      g_free (span->name);
      span->name = g_strconcat (method, " ", url, NULL);
    }
  if (status != NULL)
    dh_span_set (&span->status, status);
  if (url != NULL)
    span->kind = "http";
}

void
dh_span_apply_tags (DhSpan *span, const char *tags)
{
  g_autoptr (GPtrArray) pairs = split_tags (tags);
  GString *text = g_string_new (NULL);
  const char *method = find_tag (pairs, "http.request.method", "http.method");
  const char *query = find_tag (pairs, "db.query.text", "db.statement");
  const char *error_type = find_tag (pairs, "error.type", "exception.type");

  for (guint i = 0; i < pairs->len; i += 2)
    {
      g_string_append_printf (text, "%s%s=%s", i > 0 ? "\n" : "", (char *) pairs->pdata[i],
                              (char *) pairs->pdata[i + 1]);
      if (g_str_has_prefix (pairs->pdata[i], "db."))
        span->kind = "db";
    }
  g_free (span->tags);
  span->tags = g_string_free (text, FALSE);

  if (error_type != NULL)
    dh_span_set (&span->status, error_type);
  if (query != NULL)
    dh_span_set (&span->name, query);
  else if (method != NULL)
    apply_http (span, pairs, method);
}
