// A C++ library for a C program, built several times with another -DWORK.
#include <cstdlib>

extern "C" __attribute__ ((noinline)) void
WORK ()
{
  void *block = std::malloc (5000);

  asm volatile("" : : "r"(block) : "memory");
  std::free (block);
  throw 1;
}

extern "C" void
plugin_main ()
{
  try
    {
      WORK ();
    }
  catch (int)
    {
    }
}
