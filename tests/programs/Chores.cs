// A fixed amount of mixed work, of which each diagnostics tool sees a part. It prints the CPU seconds that it took.
using System;
using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Linq;
using System.Text.Json;
using System.Threading.Tasks;

static class Chores
{
    const int Workers = 4, Requests = 5000;

    static readonly ActivitySource Source = new ActivitySource("Chores");
    static readonly Counter<long> Served = new Meter("Chores").CreateCounter<long>("served");
    static readonly object Gate = new object();
    static long total;

    static void Main()
    {
        TimeSpan before = Environment.CpuUsage.TotalTime;
        Task.WaitAll(Enumerable.Range(0, Workers).Select(_ => Task.Run(Work)).ToArray());
        Console.WriteLine((Environment.CpuUsage.TotalTime - before).TotalSeconds);
    }

    static async Task Work()
    {
        for (int i = 0; i < Requests; i++)
            await Serve(i);
    }

    // One span, two awaits, one lock and some 20 KB; one in a hundred throws.
    static async Task Serve(int number)
    {
        using Activity span = Source.StartActivity("request");
        await Task.Yield();
        string text = await Task.Run(() => JsonSerializer.Serialize(Enumerable.Range(number, 400).Select(n => n.ToString())));
        int count = JsonSerializer.Deserialize<string[]>(text).Length;
        lock (Gate)
            total += count;
        Served.Add(1);
        try
        {
            if (number % 100 == 0)
                throw new InvalidOperationException();
        }
        catch (InvalidOperationException) { }
    }
}
