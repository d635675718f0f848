// The shapes of .NET code that a profiler can get wrong. It compiles for .NET Core 3.1 and later.
// Usage: Shapes MODE [CPU_MILLISECONDS]. "// HOT name" marks the line that a function's time belongs to.

using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

namespace Shapes
{
    static class Program
    {
        const int Steps = 200_000;
        const int ThreadCpuClock = 3;
        static ulong sink;

        static void Main(string[] args)
        {
            int budget = args.Length > 1 && int.TryParse(args[1], out int given) ? given : 200;

            Console.WriteLine("ready");
            switch (args[0])
            {
                case "spin": Repeat(budget, () => sink = Spin(sink)); break;
                case "names": Repeat(budget, Names); break;
                case "osr": Recurse(3, budget); break;
                case "frameless": Repeat(budget, Outer); break;
                case "framework": Repeat(budget, Sort); break;
                case "reuse": Reuse(budget); break;
                case "child": StartChild($"spin {budget}").WaitForExit(); break;
                case "late-child": Console.ReadLine(); StartChild("spin 1").WaitForExit(); break;
                case "grandchild": StartChild("late-child").WaitForExit(); break;
                case "echo": Echo(args); break;
            }
            Console.WriteLine("done");
        }

        [DllImport("libc")]
        static extern int clock_gettime(int clock, long[] time);

        static long CpuMilliseconds()
        {
            var time = new long[2];
            clock_gettime(ThreadCpuClock, time);
            return time[0] * 1000 + time[1] / 1_000_000;
        }

        static void Repeat(int budget, Action work)
        {
            for (long end = CpuMilliseconds() + budget; CpuMilliseconds() < end;)
                work();
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static ulong Spin(ulong x)
        {
            for (int i = 0; i < Steps; i++)
            {
                x = ((x ^ (x >> 29)) * 0x2545F491 + 1) * (x | 1); // HOT Spin
            }
            return x;
        }

        static void Names()
        {
            Awaiting().Wait();
            foreach (ulong value in Yielding())
                sink += value;
            Closing(3);
            sink = Overloaded(1) + Overloaded("a");
        }

        static async Task Awaiting()
        {
            await Task.CompletedTask;
            sink = Spin(sink) + 1; // HOT Awaiting
        }

        static IEnumerable<ulong> Yielding()
        {
            yield return Spin(sink) + 1; // HOT Yielding
        }

        static void Closing(ulong captured)
        {
            [MethodImpl(MethodImplOptions.NoInlining)]
            ulong Local() => Spin(captured) + 1;

            Invoke(() => sink = Spin(captured) + 1); // HOT lambda
            sink += Local();
        }

        [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
        static void Invoke(Action action) => action();

        [MethodImpl(MethodImplOptions.NoInlining)]
        static ulong Overloaded(int a) => Spin(sink) + 1;

        [MethodImpl(MethodImplOptions.NoInlining)]
        static ulong Overloaded(string a) => Spin(sink) + 2;

        // Each call starts unoptimized, and its loop moves it to a second body.
        static void Recurse(int depth, int budget)
        {
            ulong x = sink;
            long end = depth > 1 ? 0 : CpuMilliseconds() + budget;

            if (depth == 2)
                Recurse(depth - 1, budget);
            for (long i = 0; i < Steps || (i & 0xFFFF) != 0 || CpuMilliseconds() < end; i++)
            {
                x = ((x ^ (x >> 29)) * 0x2545F491 + 1) * (x | 1); // HOT Recurse
            }
            if (depth == 3)
                Recurse(depth - 1, budget);
            sink = x;
        }

        // The JIT gives neither Middle nor Leaf a frame pointer.
        [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
        static void Outer()
        {
            for (int i = 0; i < Steps; i++)
                sink = Middle(sink);
        }

        [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
        static ulong Middle(ulong x) => Leaf(x) + x;

        [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
        static ulong Leaf(ulong x) => (x * x * x * x + 1) / (x | 1) * (x | 3) / (x | 5) + x + 1;

        static void Sort()
        {
            var random = new Random(1);
            var numbers = new int[20_000];

            for (int i = 0; i < numbers.Length; i++)
                numbers[i] = random.Next();
            Array.Sort(numbers);
        }

        // Dynamic methods are freed when collected, and the next takes the same address.
        static void Reuse(int budget)
        {
            Func<int, int> keepsTheHeap = Generate("Keeper");

            keepsTheHeap(1);
            for (int i = 0; i < 3; i++)
            {
                First(i, budget);
                Collect();
                Second(i, budget);
                Collect();
            }
            GC.KeepAlive(keepsTheHeap);
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void First(int round, int budget) => RunGenerated("First" + round, budget);

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Second(int round, int budget) => RunGenerated("Second" + round, budget);

        static void Collect()
        {
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void RunGenerated(string name, int budget)
        {
            Func<int, int> countDown = Generate(name);

            Repeat(budget, () => countDown(5 * Steps));
        }

        static Func<int, int> Generate(string name)
        {
            var method = new DynamicMethod(name, typeof(int), new[] { typeof(int) });
            ILGenerator il = method.GetILGenerator();
            Label loop = il.DefineLabel();

            il.MarkLabel(loop);
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ldc_I4_1);
            il.Emit(OpCodes.Sub);
            il.Emit(OpCodes.Dup);
            il.Emit(OpCodes.Starg_S, (byte)0);
            il.Emit(OpCodes.Brtrue_S, loop);
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ret);

            return (Func<int, int>)method.CreateDelegate(typeof(Func<int, int>));
        }

        static Process StartChild(string arguments)
        {
            string dotnet = Process.GetCurrentProcess().MainModule.FileName;

            return Process.Start(dotnet, $"\"{typeof(Program).Assembly.Location}\" {arguments}");
        }

        static void Echo(string[] args)
        {
            Console.WriteLine($"args={string.Join("|", args)}");
            Console.WriteLine($"cwd={Environment.CurrentDirectory}");
            foreach (string name in new[] { "SHAPE", "ASPNETCORE_URLS" })
                Console.WriteLine($"{name}={Environment.GetEnvironmentVariable(name)}");
        }
    }
}
