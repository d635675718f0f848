// Work that runs on other threads than its callers. The arguments name a scene, and how many rounds Spin makes.
using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

static class Awaits
{
    static long rounds, sink;

    static void Main(string[] args)
    {
        rounds = long.Parse(args[1]);
        if (args[0] == "shop")
            Task.WaitAll(Buy(), Refund());
        else if (args[0] == "gate")
            Gate();
        else if (args[0] == "descent")
            Descend(20).Wait();
        else if (args[0] == "loop")
            Loop();
        else
            Relay();
    }

    // Buy leads to three times the work of Refund, all of it after an await.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Buy()
    {
        for (int i = 0; i < 30; i++)
            await Pay(); // HOT buys
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Refund()
    {
        for (int i = 0; i < 10; i++)
            await Pay();
    }

    static async Task Pay()
    {
        await Task.Yield(); // HOT yields
        Work(); // HOT works
        await Task.Run(Work);
    }

    // Open resumes Wait on its own stack, and then goes on.
    static void Gate()
    {
        var gate = new TaskCompletionSource<bool>();
        Task.WaitAll(Wait(gate.Task), Open(gate));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Wait(Task gate)
    {
        await gate;
        Work();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Open(TaskCompletionSource<bool> gate)
    {
        await Task.Yield();
        gate.SetResult(true);
        Work();
        Work();
    }

    // Each level resumes its caller on its own stack, which grows past what the runtime reports of one.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Descend(int left)
    {
        await (left > 1 ? Descend(left - 1) : Task.Delay(200));
        Work();
    }

    // The runtime has no events for a loop of callbacks, and runs each on the stack of the task that completes.
    static void Loop()
    {
        var done = new ManualResetEventSlim();
        void Round(int left)
        {
            if (left == 0)
                done.Set();
            else
                Rest().GetAwaiter().UnsafeOnCompleted(() => Round(left - 1));
        }
        Round(40);
        done.Wait();
    }

    static async Task Rest()
    {
        await Task.Delay(2);
        Work();
    }

    // Each task starts the next.
    static void Relay()
    {
        var done = new ManualResetEventSlim();
        void Leg(int left)
        {
            Work();
            if (left > 1)
                Task.Run(() => Leg(left - 1));
            else
                done.Set();
        }
        Leg(1000);
        done.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work()
    {
        try { throw new FormatException(); }
        catch (FormatException) { }
        Spin();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin()
    {
        long x = 1;
        for (long i = rounds; i > 0; i--)
            x = x * x + i;
        sink = x;
    }
}
