# Loaded before a Julia program. Runs Profile, Profile.Allocs and a callback of the collector, and writes what they
# saw when the program exits. dh-runtime-log.h describes the log.
module Diaghost

import Profile

# This code runs once, so compiling it well would take longer than running it.
Base.Experimental.@compiler_options optimize = 0 compile = min infer = no

const TOOLS = split(ENV["DIAGHOST_TOOLS"], ", ")
const DELAY = 1 / min(parse(Int, ENV["DIAGHOST_FREQUENCY_HZ"]), 1000)
const ALLOCATION_RATE = parse(Float64, ENV["DIAGHOST_ALLOCATION_RATE"])
const BUFFER_WORDS = 100_000_000 # only what is used takes memory
const LOG = open(joinpath(@__DIR__, "log-$(getpid())"), "a")
const Place = Tuple{Symbol,Symbol,Int} # function, file, line

# What must be quick, and must not be interpreted inside the collector's callback.
module Hooks
struct Collection
    time::UInt64
    tid::Int
    is_automatic::Bool
    counters::Base.GC_Num
    live_bytes::Int
    trace::Vector{Ptr{Cvoid}}
end

const COLLECTIONS = Vector{Collection}(undef, 0)
const N_COLLECTIONS = Threads.Atomic{Int}(0)

gettid()::Int = ccall(:gettid, Cint, ())
cycles()::UInt64 = @static Sys.ARCH === :x86_64 ? ccall("llvm.readcyclecounter", llvmcall, UInt64, ()) : time_ns()

function observe(kind::Integer)::Collection
    time, counters, live_bytes = time_ns(), Base.gc_num(), Base.gc_live_bytes()
    trace, _ = ccall(:jl_backtrace_from_here, Any, (Cint, Cint), 0, 0)
    Collection(time, gettid(), kind == 0, counters, live_bytes, trace)
end

# Runs on the thread that triggered the collection, after the world has been let go.
function on_collection(kind::Cint)::Cvoid
    index = Threads.atomic_add!(N_COLLECTIONS, 1) + 1
    index <= length(COLLECTIONS) && (COLLECTIONS[index] = observe(kind))
    nothing
end

function follow_collections(enable::Bool)::Nothing
    ccall(:jl_gc_set_cb_post_gc, Cvoid, (Ptr{Cvoid}, Cint), @cfunction(on_collection, Cvoid, (Cint,)), enable)
end

set_no_caching(set_policy::Ptr{Cvoid}, space::Ptr{Cvoid})::Cint =
    ccall(set_policy, Cint, (Ptr{Cvoid}, Cint), unsafe_load(Ptr{Ptr{Cvoid}}(space)), 0)

function put(log::IOStream, fields::Vector{Any})::Nothing
    for field in fields
        print(log, field isa String ? replace(field, '\\' => "\\\\", '\t' => "\\t", '\n' => "\\n") : field, '\t')
    end
    print(log, '\n')
end

"The stack of each block of a profile, and its thread, clock and whether it slept."
function split_samples(data::Vector{UInt})::Vector{Tuple{Vector{UInt},Int,UInt64,Bool}}
    samples, first = Tuple{Vector{UInt},Int,UInt64,Bool}[], 1
    for i in 6:length(data)
        if i - 5 >= first && data[i] == 0 && data[i-1] == 0 && 1 <= data[i-2] <= 3
            push!(samples, (data[first:i-6], data[i-5] % Int, data[i-3], data[i-2] == 2))
            first = i + 1
        end
    end
    samples
end

function find_tids()::Dict{Int,Int}
    tids = zeros(Int, Threads.maxthreadid())
    Threads.@threads :static for _ in 1:Threads.nthreads()
        tids[Threads.threadid()] = gettid()
    end
    tids[1] = getpid()
    Dict(id => tid for (id, tid) in enumerate(tids) if tid != 0)
end
end

put(fields...) = Hooks.put(LOG, Any[fields...])

const STACKS = Dict{Tuple{Int,Place},Int}()
const KNOWN_TRACES = Dict{Any,Int}()
const FRAMES = Dict{UInt,Vector{Base.StackTraces.StackFrame}}()

function extend(stack::Int, place::Place)::Int
    get!(STACKS, (stack, place)) do
        name, file = String(place[1]), String(place[2])
        # Base's own files are relative to its folder.
        put("stack", stack, name, isempty(file) || isabspath(file) ? file : something(Base.find_source_file(file), file), place[3])
        length(STACKS) + 1
    end
end

"`frames` has the innermost first."
function add_stack(frames::Vector{Base.StackTraces.StackFrame})::Int
    frames = filter(frame -> !frame.from_c && String(frame.file) != @__FILE__, frames)
    # Even `+` is a function of Base. Where such a call is inlined, its cost is the calling line's.
    first = something(findfirst(frame -> !frame.inlined || isabspath(String(frame.file)), frames), 1)
    stack = 0
    for frame in reverse(frames[first:end])
        stack = extend(stack, (frame.func, frame.file, max(frame.line, 0)))
    end
    stack
end

function add_trace(addresses::Vector{UInt})::Int
    get!(KNOWN_TRACES, addresses) do
        frames = Base.StackTraces.StackFrame[]
        for address in addresses
            append!(frames, get!(() -> Base.StackTraces.lookup(Ptr{Cvoid}(address)), FRAMES, address))
        end
        add_stack(frames)
    end
end

function write_samples(tids::Dict{Int,Int}, to_time::Function)::Nothing
    if Profile.is_buffer_full()
        put("note", "lostSamples", "Julia's sample buffer filled up, so the end is missing; lower frequencyHz.")
    end
    previous = Dict{Int,Int}()
    for (addresses, thread, clock, is_asleep) in Hooks.split_samples(Profile.fetch(include_meta=true, limitwarn=false))
        haskey(tids, thread) || continue
        time, stack = to_time(clock), add_trace(addresses)
        weight = haskey(previous, thread) ? time - previous[thread] : round(Int, DELAY * 1e9)
        previous[thread] = time
        put("sample", "wall", time, tids[thread], stack, weight)
        is_asleep || put("sample", "cpu", time, tids[thread], stack, weight)
    end
    foreach(((id, tid),) -> put("thread", tid, "Julia thread $id"), tids)
end

function write_allocations(to_time::Function)::Nothing
    for allocation in Profile.Allocs.fetch().allocs
        time, type = to_time(allocation.timestamp), get!(() -> string(allocation.type), TYPE_NAMES, allocation.type)
        site = get!(() -> add_stack(allocation.stacktrace), KNOWN_TRACES, allocation.stacktrace)
        stack = extend(site, (Symbol(type), Symbol(""), 0))
        bytes, objects = allocation.size / ALLOCATION_RATE, 1 / ALLOCATION_RATE
        put("sample", "allocatedBytes", time, 0, stack, bytes)
        put("sample", "allocatedObjects", time, 0, stack, objects)
        put("row", "allocations", time, 0, stack, "type", type, "bytes", bytes, "objects", objects,
            "accuracy", ALLOCATION_RATE < 1 ? "sampled" : "exact")
    end
end
const TYPE_NAMES = IdDict{Any,String}()

function write_collection(number::Int, last::Hooks.Collection, this::Hooks.Collection)::Nothing
    change(name::Symbol) = Int(getfield(this.counters, name) - getfield(last.counters, name))
    allocated = Base.gc_total_bytes(this.counters) - Base.gc_total_bytes(last.counters)
    before, duration = last.live_bytes + allocated, change(:total_time)
    details = join(("$name=$(change(name))" for name in (:poolalloc, :bigalloc, :malloc, :realloc, :freecall, :pause, :full_sweep)), ", ")
    put("row", "gcs", this.time - duration, this.tid, add_trace(UInt.(this.trace)), "gc", number,
        "kind", change(:full_sweep) > 0 ? "full" : "incremental", "reason", this.is_automatic ? "automatic" : "forced",
        "recollect", change(:pause) > 1 ? "yes" : "no", "durationMs", duration / 1e6, "pauseMs", duration / 1e6,
        "beforeBytes", before, "afterBytes", this.live_bytes, "freedBytes", max(before - this.live_bytes, 0),
        "allocatedBytes", allocated, "markMs", change(:total_mark_time) / 1e6, "sweepMs", change(:total_sweep_time) / 1e6,
        "safepointMs", change(:total_time_to_safepoint) / 1e6, "details", "$details, interval=$(this.counters.collect)")
end

function write_collections(last::Hooks.Collection)::Nothing
    count = Hooks.N_COLLECTIONS[]
    for number in 1:min(count, length(Hooks.COLLECTIONS))
        isassigned(Hooks.COLLECTIONS, number) || continue
        write_collection(number, last, Hooks.COLLECTIONS[number])
        last = Hooks.COLLECTIONS[number]
    end
    count > length(Hooks.COLLECTIONS) && put("note", "lostEvents", "Only the first $(length(Hooks.COLLECTIONS)) of $count collections were kept.")
    nothing
end

"""
The sampler takes the loader's lock and then that of libunwind's cache. A thread that takes its own backtrace, as for
an exception or an allocation, takes them the other way round, and both wait for ever. Without the cache there is no lock.
"""
function disable_unwind_cache()::Nothing
    library = Libc.Libdl.dlopen("libunwind.so.8"; throw_error=false)
    library === nothing && return
    space, set_policy = (Libc.Libdl.dlsym(library, "_UL$(Sys.ARCH)_$name"; throw_error=false) for name in ("local_addr_space", "set_caching_policy"))
    (space === nothing || set_policy === nothing) || Hooks.set_no_caching(set_policy, space)
    nothing
end

function main()::Nothing
    is_sampled = "cpu" in TOOLS || "wall" in TOOLS
    tids = is_sampled ? Hooks.find_tids() : nothing
    start_time, start_cycles = time_ns(), Hooks.cycles()
    "gc" in TOOLS && resize!(Hooks.COLLECTIONS, 200_000)
    precompile(Hooks.on_collection, (Cint,))
    start = Ref(Hooks.observe(0))
    atexit() do
        is_sampled && Profile.stop_timer()
        "allocations" in TOOLS && Profile.Allocs.stop()
        "gc" in TOOLS && Hooks.follow_collections(false)
        isdir(@__DIR__) || return
        touch(joinpath(@__DIR__, "saving"))
        ns_per_cycle = (time_ns() - start_time) / (Hooks.cycles() - start_cycles)
        to_time(clock::UInt64)::Int = start_time + round(Int, clamp((clock - start_cycles) % Int * ns_per_cycle, 0, time_ns() - start_time))
        # The program may have been interrupted where a collection would wait for ever.
        GC.enable(false)
        is_sampled && write_samples(tids, to_time)
        "allocations" in TOOLS && write_allocations(to_time)
        "gc" in TOOLS && write_collections(start[])
        put("end")
        close(LOG)
    end
    if "gc" in TOOLS
        Hooks.follow_collections(true)
        start[], Hooks.N_COLLECTIONS[] = Hooks.observe(0), 0
    end
    "allocations" in TOOLS && Profile.Allocs.start(sample_rate=ALLOCATION_RATE)
    if is_sampled
        disable_unwind_cache()
        Profile.init(n=BUFFER_WORDS, delay=DELAY)
        Profile.start_timer()
    end
    nothing
end

main()
end
