// Prints a line of JSON for each trace: how many events TraceEvent finds in it and how many it misses.
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;

foreach (string path in args)
{
    using var source = new EventPipeEventSource(path);
    int events = 0;
    source.AllEvents += _ => events++;
    source.Process();
    Console.WriteLine(JsonSerializer.Serialize(new { events, lost = source.EventsLost }));
}
