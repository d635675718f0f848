// Scenes for the .NET tools. It reads the name of one from each line of its input or from its arguments, plays it,
// and prints "done NAME".
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

static class Scenes
{
    static readonly ActivitySource Source = new ActivitySource("Scenes");
    static readonly List<object> Kept = new List<object>();
    static object escape;

    sealed class Keeper { public long A, B, C, D, E, F; }
    sealed class Victim { public long A, B, C, D, E, F; }
    sealed class Litter { public long A, B, C, D, E, F; }

    static void Main(string[] args)
    {
        foreach (string name in args.Length > 0 ? args : Lines())
        {
            typeof(Scenes).GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic).Invoke(null, null);
            Console.WriteLine("done " + name);
        }
    }

    static IEnumerable<string> Lines()
    {
        for (string line; (line = Console.ReadLine()) != null;)
            yield return line;
    }

    static void Nothing() { }

    static void Port() => Console.WriteLine(Environment.GetEnvironmentVariable("DOTNET_DiagnosticPorts"));

    // Every Keeper lives to the end. Victims grow old and are then freed by a background collection,
    // while young collections move more Keepers about.
    static void Background()
    {
        for (int round = 0; round < 3; round++)
        {
            var victims = new List<object>();
            Breed(victims);
            GC.Collect(1);
            GC.Collect(1);
            victims.Clear();

            long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            for (int i = 0; i < 2000 && GC.GetGCMemoryInfo(GCKind.Background).Index == before; i++)
            {
                Keep(200);
                Waste();
                GC.Collect(i % 2, GCCollectionMode.Forced, blocking: true, compacting: true);
                Thread.Sleep(1);
            }
        }
        GC.Collect(); // for the Victims that were still too young for a background collection
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Breed(List<object> victims)
    {
        for (int i = 0; i < 300; i++)
        {
            Keep(500);
            for (int j = 0; j < 500; j++)
                victims.Add(new Victim());
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep(int count)
    {
        for (int i = 0; i < count; i++)
            Kept.Add(new Keeper()); // HOT keep
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Waste()
    {
        for (int i = 0; i < 20000; i++)
            escape = new Litter();
    }

    static void Hoard() => Keep(50000);

    static void Unwind()
    {
        try { Outer(); }
        catch (ArgumentException) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Outer()
    {
        try { Inner(); }
        finally { Tidy(); }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Inner() => throw new ArgumentException("<b>far</b>, \"away\""); // HOT throw

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tidy()
    {
        try { throw new TimeoutException("on the way"); }
        catch (TimeoutException) { }
    }

    static void Rethrow()
    {
        try { PassOn(); }
        catch (ArgumentException) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void PassOn()
    {
        try { Inner(); }
        catch (ArgumentException)
        {
            Tidy();
            throw;
        }
    }

    // Blocks every worker, until the pool has added two.
    static void Starve()
    {
        ThreadPool.GetMinThreads(out int workers, out _);
        var arrived = new CountdownEvent(workers + 2);
        for (int i = 0; i < workers + 2; i++)
            ThreadPool.QueueUserWorkItem(_ => { arrived.Signal(); arrived.Wait(); });
        arrived.Wait();
    }

    static Counter<long> counted;

    static void Count() => (counted ??= new Meter("Scenes").CreateCounter<long>("counted")).Add(7);

    // Prints the least and the most milliseconds that a call of Gated can be said to have waited.
    static void Await()
    {
        var gate = new TaskCompletionSource<bool>();
        var outer = Stopwatch.StartNew();
        Task call = Gated(gate.Task);
        var inner = Stopwatch.StartNew();
        Thread.Sleep(100);
        inner.Stop();
        gate.SetResult(true);
        call.Wait();
        outer.Stop();
        Console.WriteLine(inner.Elapsed.TotalMilliseconds + " " + outer.Elapsed.TotalMilliseconds);
    }

    static async Task Gated(Task gate) => await gate;

    // Two spans at once, each of which works before and after awaits, on whatever threads are free.
    static void Spans() => Task.WaitAll(Task.Run(() => Serve("left", Left)), Task.Run(() => Serve("right", Right)));

    static async Task Serve(string name, Action work)
    {
        using Activity span = Source.StartActivity(name);
        for (int i = 0; i < 10; i++)
        {
            work();
            await Task.Yield();
            using (Source.StartActivity("step")?.SetTag("db.statement", "SELECT [a],[b], c FROM [t]").SetTag("n", i))
                await Task.Run(work);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Left() => Fail(new FormatException());

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Right() => Fail(new OverflowException());

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail(Exception error)
    {
        try { throw error; }
        catch (Exception) { }
    }

    // Loads five types into a collectible assembly, runs them, and waits until it is gone.
    static void Unload()
    {
        for (WeakReference assembly = LoadPlugin(); assembly.IsAlive;)
            Collect();
        for (int i = 0; i < 5; i++)
            Collect();
    }

    static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference LoadPlugin()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect);
        ModuleBuilder module = assembly.DefineDynamicModule("Plugin");
        foreach (int i in Enumerable.Range(0, 5))
        {
            TypeBuilder type = module.DefineType("Part" + i, TypeAttributes.Public);
            type.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static).GetILGenerator().Emit(OpCodes.Ret);
            type.CreateType().GetMethod("Run").Invoke(null, null);
        }
        return new WeakReference(assembly, trackResurrection: true);
    }
}
