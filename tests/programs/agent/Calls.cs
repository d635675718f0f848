// Calls that the runtime would rather not make: inlined, tail, generic, replaced on the stack, and cut short.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop;

static class Program
{
    static int Tiny(int x) => x + 1;

    static T Same<T>(T value) => value;

    // Arguments and results in every kind of register must survive the hooks.
    static (double, long) Mix(long a, double b, long c, double d, long e, long f, long g, long h, float i) =>
        (b * d + i, a + c + e + f + g + h);

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static bool IsEven(int n) => n == 0 ? true : IsOdd(n - 1);

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static bool IsOdd(int n) => n == 0 ? false : IsEven(n - 1);

    static int Loop()
    {
        int sum = 0;
        for (int i = 0; i < 300_000; i++)
            sum = Tiny(sum);
        return sum;
    }

    static void Fail() => throw new InvalidOperationException();

    static void Recover() { }

    static void CleanUp()
    {
        try { Fail(); } catch (InvalidOperationException) { }
    }

    static void PassThrough()
    {
        try { new List<int> { 1 }.ForEach(_ => Fail()); } finally { CleanUp(); }
    }

    static void Rethrow()
    {
        try { PassThrough(); } catch (InvalidOperationException) { throw; }
    }

    static void Survive()
    {
        for (int i = 0; i < 20; i++)
        {
            try { Rethrow(); } catch (InvalidOperationException) { }
            Recover();
        }
    }

    static async Task Later()
    {
        await Task.Yield();
        Recover();
    }

    static int Main()
    {
        Survive();
        Later().Wait();
        bool isRight = Loop() == 300_000 && IsEven(1000) && Same(1) == 1 && Same("a") == "a"
            && Mix(1, 2, 3, 4, 5, 6, 7, 8, 9) == (17, 30) && int.Parse("12") == 12;
        return isRight ? 0 : 1;
    }
}
