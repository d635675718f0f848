// Objects whose fates are known, through a blocking collection and through a background one.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

sealed class Kept { public long Value; }
sealed class Brief { public long Value; }
sealed class Aged { public long Value; }

static class Program
{
    static readonly List<Kept> Keep = new();
    static Aged[] aged;
    static object escape;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeKept(int count)
    {
        while (count-- > 0)
            Keep.Add(new Kept { Value = count });
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeBrief(int count)
    {
        while (count-- > 0)
            escape = new Brief { Value = count };
        escape = null;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeAged(int count)
    {
        aged = new Aged[count];
        while (count-- > 0)
            aged[count] = new Aged { Value = count };
    }

    static void Main()
    {
        MakeKept(1000);
        MakeBrief(3000);
        MakeAged(200_000);
        GC.Collect();
        long blocking = GC.GetGCMemoryInfo(GCKind.FullBlocking).Index;
        GC.Collect();

        aged = null;
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        MakeKept(500);
        for (int i = 0; i < 3000 && GC.GetGCMemoryInfo(GCKind.Background).Index == 0; i++)
            Thread.Sleep(10);
        Console.WriteLine($"{{\"blocking\": {blocking}, \"background\": {GC.GetGCMemoryInfo(GCKind.Background).Index}}}");
    }
}
