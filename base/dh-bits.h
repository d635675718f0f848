/* A set of nodes, a bit each: small enough to stay in the cache while a graph is read at random. */
#pragma once

#include <glib.h>

static inline gsize
dh_bits_count_words (guint32 n_bits)
{
  return n_bits / 64 + 1;
}

static inline guint64 *
dh_bits_new (guint32 n_bits)
{
  return g_new0 (guint64, dh_bits_count_words (n_bits));
}

static inline guint64
dh_bits_mask (guint32 bit)
{
  return (guint64) 1 << bit % 64;
}

static inline gboolean
dh_bits_has (const guint64 *bits, guint32 bit)
{
  return bits[bit / 64] >> bit % 64 & 1;
}

static inline void
dh_bits_add (guint64 *bits, guint32 bit)
{
  bits[bit / 64] |= dh_bits_mask (bit);
}

/* The first bit from `from` on that is set; n_bits or more if there is none. */
static inline guint32
dh_bits_next (const guint64 *bits, guint32 n_bits, guint32 from)
{
  for (; from < n_bits; from = (from | 63) + 1)
    if (bits[from / 64] >> from % 64 != 0)
      return from + __builtin_ctzll (bits[from / 64] >> from % 64);
  return from;
}

#define DH_BITS_FOR_EACH(bit, bits, n_bits)                                                                  \
  for (guint32 bit = 0; (bit = dh_bits_next (bits, n_bits, bit)) < (n_bits); bit++)

/* Where the compiler may not assume the instruction, its builtin is a call that takes twice as long. */
static inline guint32
dh_bits_count (guint64 word)
{
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* By word: how many bits are set before it. */
static inline guint32 *
dh_bits_new_ranks (const guint64 *bits, guint32 n_bits)
{
  guint32 *ranks = g_new0 (guint32, dh_bits_count_words (n_bits));

  for (gsize i = 1; i < dh_bits_count_words (n_bits); i++)
    ranks[i] = ranks[i - 1] + dh_bits_count (bits[i - 1]);
  return ranks;
}

/* How many bits are set before this one, which may be n_bits. */
static inline guint32
dh_bits_rank (const guint64 *bits, const guint32 *ranks, guint32 bit)
{
  return ranks[bit / 64] + dh_bits_count (bits[bit / 64] & (dh_bits_mask (bit) - 1));
}
