/* Append-only collections in which equal things get the same id: strings, records of 32-bit words, and paths.
 * They replace GHashTable where millions of entries would each cost an allocation.
 *
 * Items may also be appended straight to the array, as the store does; they are indexed on the next lookup.
 */
#pragma once

#include "diaghost/model/dh-array.h"

typedef struct
{
  struct _DhSlot *slots;
  guint32 mask;
  guint32 n_used;
  gsize indexed; /* how much of the array the slots cover */
} DhIndex;

void dh_index_clear (DhIndex *self);

/* NUL-terminated strings, end to end. A string's id is its offset, and 0 is "". */
typedef struct
{
  DhArray bytes;
  DhIndex index;
} DhTextPool;

void dh_text_pool_init (DhTextPool *self);
void dh_text_pool_clear (DhTextPool *self);
guint32 dh_text_pool_intern (DhTextPool *self, const char *text); /* NULL is "" */

/* Records of one size. Record 0 is all zeros. */
typedef struct
{
  DhArray items;
  DhIndex index;
} DhRecords;

void dh_records_init (DhRecords *self, gsize record_size);
void dh_records_clear (DhRecords *self);
guint32 dh_records_intern (DhRecords *self, gconstpointer record);
guint32 dh_records_append (DhRecords *self, gconstpointer record);

/* A tree whose node is a path of keys. Node 0 is the root, and parents precede their children. */
typedef struct
{
  guint32 parent;
  guint32 key;
} DhNode;

typedef struct
{
  DhRecords nodes;
} DhTrie;

void dh_trie_init (DhTrie *self);
void dh_trie_clear (DhTrie *self);
void dh_trie_drop_index (DhTrie *self);
guint32 dh_trie_child (DhTrie *self, guint32 parent, guint32 key);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhTextPool, dh_text_pool_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhRecords, dh_records_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DhTrie, dh_trie_clear)
