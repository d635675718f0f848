// C++ exceptions of several kinds, and calls into the standard library's templates.
#include <algorithm>
#include <stdexcept>
#include <vector>

#define FRAME __attribute__ ((noinline))

namespace shop
{
struct Sold : std::runtime_error
{
  using std::runtime_error::runtime_error;
};

struct Cart
{
  std::vector<int> prices{ 3, 1, 2 };

  FRAME void
  pay (int attempt)
  {
    if (attempt % 4 != 0)
      throw Sold ("sold out"); // THROWS Sold
    throw attempt;             // THROWS int
  }

  FRAME void
  check_out (int attempt)
  {
    pay (attempt);
    prices.clear ();
  }

  FRAME static bool
  cheaper (int a, int b)
  {
    return a < b;
  }

  FRAME void
  sort ()
  {
    std::sort (prices.begin (), prices.end (), cheaper);
  }
};
}

FRAME void
recover ()
{
  asm volatile("");
}

FRAME void
pass_on (shop::Cart &cart)
{
  try
    {
      (void) cart.prices.at (99);
    }
  catch (...)
    {
      throw; // THROWS again
    }
}

int
main ()
{
  shop::Cart cart;

  cart.sort ();
  for (int attempt = 0; attempt < 400; attempt++)
    try
      {
        cart.check_out (attempt);
      }
    catch (...)
      {
        recover ();
      }
  try
    {
      pass_on (cart);
    }
  catch (const std::out_of_range &)
    {
      return 0;
    }
  return 1;
}
