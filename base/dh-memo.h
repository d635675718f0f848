/* Values that are costly to make and are made once, by whichever thread asks first. */
#pragma once

#include <glib.h>

typedef struct _DhMemo DhMemo;
typedef gpointer (*DhMemoFunc) (gpointer data, GError **error);

DhMemo *dh_memo_new (void);
DhMemo *dh_memo_ref (DhMemo *self);
void dh_memo_unref (DhMemo *self);

/* The value under `key`, which lives as long as the memo. Others who ask for the same key wait meanwhile.
 * A failure (NULL) is not remembered. */
gpointer dh_memo_get (DhMemo *self, const char *key, DhMemoFunc create, gpointer data, GDestroyNotify destroy,
                      GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DhMemo, dh_memo_unref)
