// Makes as many calls as it is told to, for benchmarks.
using System.Runtime.CompilerServices;

static class Program
{
    static long remaining;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void Call(int depth)
    {
        remaining--;
        for (int i = 0; i < 4 && depth > 0; i++)
            Call(depth - 1);
    }

    static void Main(string[] args)
    {
        for (remaining = long.Parse(args[1]); remaining > 0;)
            Call(4);
    }
}
