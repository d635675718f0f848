#include "diaghost/query/dh-stacks.h"

#include "diaghost/model/dh-builder.h"

static gpointer
find_user_functions (gpointer data, GError **error)
{
  const DhProfile *profile = data;
  const DhPlace *places = profile->parts[DH_PART_PLACES].data;
  g_autofree guint8 *user_modules = g_new0 (guint8, profile->n_modules);
  guint8 *is_user = g_new0 (guint8, profile->n_functions);

  for (guint32 f = 0; f < profile->n_functions; f++)
    is_user[f] = profile->locations[profile->functions[f].file].is_user;
  /* Some formats give a file for each line, and none for the function. */
  for (gsize i = 0; i < profile->parts[DH_PART_PLACES].len; i++)
    if (profile->functions[places[i].function].file == 0)
      is_user[places[i].function] |= profile->locations[places[i].file].is_user;

  for (guint32 f = 0; f < profile->n_functions; f++)
    user_modules[profile->functions[f].module] |= is_user[f];
  for (guint32 f = 0; f < profile->n_functions; f++)
    if (profile->functions[f].kind == DH_CODE_MANAGED && profile->functions[f].module != 0)
      is_user[f] = user_modules[profile->functions[f].module];
  return is_user;
}

const guint8 *
dh_user_functions (DhProfile *profile)
{
  return dh_memo_get (profile->memo, "user functions", find_user_functions, profile, g_free, NULL);
}

static gpointer
find_shown_functions (gpointer data, GError **error)
{
  DhProfile *profile = data;
  guint8 *shown = g_memdup2 (dh_user_functions (profile), profile->n_functions);

  for (guint32 f = 0; f < profile->n_functions; f++)
    shown[f] |= profile->functions[f].kind == DH_CODE_TYPE ||
                (profile->functions[f].kind == DH_CODE_MARKER &&
                 g_str_equal (dh_profile_function_name (profile, f), DH_CUT_STACK));
  shown[DH_FUNCTION_EXTERNAL] = TRUE;
  return shown;
}

const guint8 *
dh_shown_functions (DhProfile *profile)
{
  return dh_memo_get (profile->memo, "shown functions", find_shown_functions, profile, g_free, NULL);
}

void
dh_stack_expand (DhProfile *profile, guint32 stack, gboolean just_my_code, GArray *places)
{
  const guint8 *shown = just_my_code ? dh_shown_functions (profile) : NULL;
  guint32 replaced = G_MAXUINT32;

  g_array_set_size (places, 0);
  for (; stack != 0; stack = profile->stacks[stack].parent)
    {
      guint32 frame = profile->stacks[stack].key;
      guint n_places;
      const DhPlace *chain = dh_profile_places (profile, frame, &n_places);

      for (guint i = 0; i < n_places; i++)
        if ((shown == NULL || shown[chain[i].function]) && (i > 0 || chain[i].function != replaced))
          g_array_append_val (places, chain[i]);
      if (n_places > 0)
        replaced = dh_profile_replaced_function (profile, frame);
    }
}

static int
rank_as_site (const DhProfile *profile, const guint8 *is_user, const DhPlace *place)
{
  if (place->function == 0 || profile->functions[place->function].kind >= DH_CODE_MARKER)
    return 0;
  return 1 + (place->line != 0) + 2 * is_user[place->function];
}

/* For each stack, the index of its site among the places. */
static gpointer
find_sites (gpointer data, GError **error)
{
  DhProfile *profile = data;
  const DhPlace *all = profile->parts[DH_PART_PLACES].data;
  const guint8 *is_user = dh_user_functions (profile);
  guint32 *sites = g_new0 (guint32, profile->n_stacks);

  for (guint32 stack = 1; stack < profile->n_stacks; stack++)
    {
      guint n_places;
      const DhPlace *chain = dh_profile_places (profile, profile->stacks[stack].key, &n_places);
      const DhPlace *site = &all[sites[profile->stacks[stack].parent]];

      while (n_places-- > 0)
        if (rank_as_site (profile, is_user, &chain[n_places]) >=
            MAX (1, rank_as_site (profile, is_user, site)))
          site = &chain[n_places];
      sites[stack] = site - all;
    }
  return sites;
}

const guint32 *
dh_stack_sites (DhProfile *profile)
{
  return dh_memo_get (profile->memo, "sites", find_sites, profile, g_free, NULL);
}
