// Lets a .NET program mark spans and counters in its recording, and pause and resume it.
// Add this file to the project; it needs no package. Unless diaghost launched the program, calls do nothing.
//
//   using (Diaghost.Recording.Span("checkout"))
//       Diaghost.Recording.Counter("items", cart.Count);
//
// SPDX-License-Identifier: MIT
#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Threading;

namespace Diaghost;

internal static class Recording
{
    // As in diaghost.h.
    enum Kind { Probe, Begin, End, Adopt, Counter, Pause }

    delegate ulong Entry(Kind kind, [MarshalAs(UnmanagedType.LPUTF8Str)] string? name, ulong number);

    static readonly Entry? Agent =
        Environment.GetEnvironmentVariable("DIAGHOST_AGENT_LIBRARY") is { } path
        && NativeLibrary.TryLoad(path, out IntPtr library)
        && NativeLibrary.TryGetExport(library, "diaghost_agent_mark", out IntPtr entry)
            ? Marshal.GetDelegateForFunctionPointer<Entry>(entry)
            : null;

    // The runtime calls back whenever a thread takes up other work, so a span follows its awaits.
    static readonly AsyncLocal<ulong> Current = new(change => Agent?.Invoke(Kind.Adopt, null, change.CurrentValue));

    /// <summary>Whether marks go anywhere, so that a program can skip the work of making a name.</summary>
    public static bool IsRecording => Agent?.Invoke(Kind.Probe, null, 0) > 0;

    /// <summary>Begins a span inside the current one. Disposing of the result ends it.</summary>
    public static Scope Span(string name)
    {
        if (Agent is null)
            return default;
        var scope = new Scope(Agent(Kind.Begin, name, 0), Current.Value);
        Current.Value = scope.Id;
        return scope;
    }

    /// <summary>Sets the value of a gauge.</summary>
    public static void Counter(string name, double value) =>
        Agent?.Invoke(Kind.Counter, name, (ulong)BitConverter.DoubleToInt64Bits(value));

    /// <summary>Pauses the whole recording. Pauses do not nest.</summary>
    public static void Pause() => Agent?.Invoke(Kind.Pause, null, 1);

    public static void Resume() => Agent?.Invoke(Kind.Pause, null, 0);

    public readonly struct Scope : IDisposable
    {
        internal readonly ulong Id;
        readonly ulong parent;

        internal Scope(ulong id, ulong parent) => (Id, this.parent) = (id, parent);

        public void Dispose()
        {
            if (Id == 0)
                return;
            Agent?.Invoke(Kind.End, null, Id);
            Current.Value = parent;
        }
    }
}
