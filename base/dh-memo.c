#include "base/dh-memo.h"

typedef struct
{
  GMutex lock;
  gpointer value;
  GDestroyNotify destroy;
} Entry;

struct _DhMemo
{
  GMutex lock;
  GHashTable *entries;
};

static void
entry_free (gpointer data)
{
  Entry *entry = data;

  if (entry->value != NULL)
    entry->destroy (entry->value);
  g_mutex_clear (&entry->lock);
  g_free (entry);
}

DhMemo *
dh_memo_new (void)
{
  DhMemo *self = g_atomic_rc_box_new0 (DhMemo);

  self->entries = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, entry_free);
  return self;
}

DhMemo *
dh_memo_ref (DhMemo *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
memo_clear (gpointer data)
{
  DhMemo *self = data;

  g_hash_table_unref (self->entries);
  g_mutex_clear (&self->lock);
}

void
dh_memo_unref (DhMemo *self)
{
  g_atomic_rc_box_release_full (self, memo_clear);
}

gpointer
dh_memo_get (DhMemo *self, const char *key, DhMemoFunc create, gpointer data, GDestroyNotify destroy,
             GError **error)
{
  Entry *entry;
  gpointer value;

  g_mutex_lock (&self->lock);
  entry = g_hash_table_lookup (self->entries, key);
  if (entry == NULL)
    {
      entry = g_new0 (Entry, 1);
      entry->destroy = destroy;
      g_hash_table_insert (self->entries, g_strdup (key), entry);
    }
  g_mutex_unlock (&self->lock);

  g_mutex_lock (&entry->lock);
  if (entry->value == NULL)
    entry->value = create (data, error);
  value = entry->value;
  g_mutex_unlock (&entry->lock);
  return value;
}
