// Uses Diaghost.cs.
using System;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;
using Diaghost;

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Write(string path) => System.IO.File.WriteAllBytes(path, new byte[100]);

    static void Fail(Exception exception)
    {
        try { throw exception; } catch (Exception) { }
    }

    static async Task Main()
    {
        using (Recording.Span("order"))
        {
            await Task.Delay(5);
            using (Recording.Span("zahlen €"))
                await Task.Run(() => Write("inside"));
        }
        Recording.Counter("items", 2.5);
        Recording.Pause();
        Write("paused");
        Fail(new TimeoutException());
        Recording.Resume();
        Write("outside");
        Fail(new FormatException());
        Console.WriteLine($"{{\"recording\": {(Recording.IsRecording ? 1 : 0)}}}");
    }
}
