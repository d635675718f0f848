// Makes large traces.
//   stacks SECONDS   many threads that sleep at the end of ever new call paths
//   events COUNT     that many events with distinct payloads
using System;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

[EventSource(Name = "Flood")]
sealed class Log : EventSource
{
    public void Ordered(string customer, int order) => WriteEvent(1, customer, order);
    public void Shipped(int order, int parcels) => WriteEvent(2, order, parcels);
}

static class Flood
{
    const MethodImplOptions Plain = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;
    static readonly Action<Random, int>[] Steps = { Parse, Check, Plan, Load, Merge, Store };

    static void Main(string[] args)
    {
        if (args[0] == "events")
            Write(int.Parse(args[1]));
        else
            Wander(TimeSpan.FromSeconds(double.Parse(args[1])));
    }

    static void Write(int count)
    {
        using var log = new Log();
        for (int i = 0; i < count; i += 2)
        {
            log.Ordered("customer-" + i % 9973, i);
            log.Shipped(i, i % 5);
        }
    }

    static void Wander(TimeSpan duration)
    {
        var watch = Stopwatch.StartNew();
        var threads = Enumerable.Range(0, 100).Select(seed => new Thread(() =>
        {
            for (var random = new Random(seed); watch.Elapsed < duration;)
                Parse(random, 0);
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    // As in a real program, paths share their roots and part towards their leaves.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static Action<Random, int> Next(Random random, int depth) =>
        depth >= 36 + random.Next(8) ? Rest : Steps[depth < 28 ? depth % Steps.Length : random.Next(Steps.Length)];

    [MethodImpl(Plain)] static void Rest(Random random, int depth) => Thread.Sleep(1 + random.Next(6));
    [MethodImpl(Plain)] static void Parse(Random random, int depth) => Next(random, depth)(random, depth + 1);
    [MethodImpl(Plain)] static void Check(Random random, int depth) => Next(random, depth)(random, depth + 1);
    [MethodImpl(Plain)] static void Plan(Random random, int depth) => Next(random, depth)(random, depth + 1);
    [MethodImpl(Plain)] static void Load(Random random, int depth) => Next(random, depth)(random, depth + 1);
    [MethodImpl(Plain)] static void Merge(Random random, int depth) => Next(random, depth)(random, depth + 1);
    [MethodImpl(Plain)] static void Store(Random random, int depth) => Next(random, depth)(random, depth + 1);
}
