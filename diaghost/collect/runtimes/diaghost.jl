# Loaded before a Julia program. Runs Profile, Profile.Allocs and a callback of the collector, and writes what they
# saw when the program exits. dh-runtime-log.h describes the log.
module Diaghost

import Profile

# This code runs once, so compiling it well would take longer than running it.
Base.Experimental.@optlevel 0

const TOOLS = split(ENV["DIAGHOST_TOOLS"], ", ")
const IS_SAMPLED = "cpu" in TOOLS || "wall" in TOOLS
const DELAY = 1 / min(parse(Int, ENV["DIAGHOST_FREQUENCY_HZ"]), 1000)
const ALLOCATION_RATE = parse(Float64, ENV["DIAGHOST_ALLOCATION_RATE"])
const BUFFER_WORDS = 100_000_000 # only what is used takes memory
const MAX_COLLECTIONS = 200_000
const THIS_FILE = Symbol(@__FILE__)
const LOG = open(joinpath(@__DIR__, "log-$(getpid())"), "a")

gettid()::Int = ccall(:gettid, Cint, ())

"The clock of Profile's timestamps."
cycles()::UInt64 = @static Sys.ARCH === :x86_64 ? ccall("llvm.readcyclecounter", llvmcall, UInt64, ()) : time_ns()

struct Clock
    start_ns::UInt64
    start_cycles::UInt64
    elapsed_ns::Float64
    ns_per_cycle::Float64
end

to_time(clock::Clock, stamp::UInt64)::Int =
    clock.start_ns + round(Int, clamp((stamp - clock.start_cycles) % Int * clock.ns_per_cycle, 0, clock.elapsed_ns))

function put(fields::Vector{Any})::Nothing
    for field in fields
        write(LOG, field isa String ? escape_string(field) : string(field)::String, '\t')
    end
    write(LOG, '\n')
    nothing
end

# Stacks

struct Place
    name::String
    file::String
    line::Int
    is_inlined_base::Bool
end

const PLACES = Dict{UInt,Vector{Place}}() # by address, the innermost first
const FILES = Dict{Symbol,String}()
const STACKS = Dict{Tuple{Int,UInt,Bool},Int}()
const N_STACKS = Ref(0)

function find_places(address::UInt)::Vector{Place}
    get!(PLACES, address) do
        places = Place[]
        for frame in Base.StackTraces.lookup(Ptr{Cvoid}(address))
            (frame.from_c || frame.file === THIS_FILE) && continue
            # Base's own files are relative to its folder.
            name = String(frame.file)
            file = get!(() -> isabspath(name) ? name : something(Base.find_source_file(name), name), FILES, frame.file)
            push!(places, Place(String(frame.func), file, max(frame.line, 0), frame.inlined && !isabspath(name)))
        end
        places
    end
end

function extend(stack::Int, place::Place)::Int
    put(Any["stack", stack, place.name, place.file, place.line])
    N_STACKS[] += 1
end

"`addresses` has the innermost first."
function add_trace(addresses::Vector{UInt})::Int
    leaf = findfirst(address -> !isempty(find_places(address)), addresses)
    stack = 0
    for index in length(addresses):-1:something(leaf, length(addresses) + 1)
        key = (stack, addresses[index], index == leaf)
        if !haskey(STACKS, key)
            places = find_places(addresses[index])
            # Even `+` is a function of Base. Where such a call is inlined, its cost is the calling line's.
            innermost = index == leaf ? something(findfirst(place -> !place.is_inlined_base, places), 1) : 1
            for depth in length(places):-1:innermost
                stack = extend(stack, places[depth])
            end
            STACKS[key] = stack
        end
        stack = STACKS[key]
    end
    stack
end

# Samples

include("unwinder.jl")

"The kernel's id for each of Julia's threads, or 0 for those of the collector."
function find_tids()::Vector{Int}
    tids = zeros(Int, Threads.maxthreadid())
    Threads.@threads :static for _ in 1:Threads.nthreads()
        tids[Threads.threadid()] = gettid()
    end
    tids[1] = getpid()
    tids
end

"A sample is its addresses, then thread, task, clock, 1 if awake or 2 if asleep, and two zeros."
function write_samples(tids::Vector{Int}, clock::Clock)::Nothing
    data::Vector{UInt} = Profile.fetch(include_meta=true, limitwarn=false)
    previous, first = zeros(Int, length(tids)), 1
    for last in 6:length(data)
        (last - 5 >= first && data[last] == 0 && data[last-1] == 0 && 1 <= data[last-2] <= 3) || continue
        thread, addresses, first = data[last-5], data[first:last-6], last + 1
        (1 <= thread <= length(tids) && tids[thread] != 0) || continue
        time, stack = to_time(clock, data[last-3]), add_trace(addresses)
        weight = previous[thread] != 0 ? time - previous[thread] : round(Int, DELAY * 1e9)
        previous[thread] = time
        put(Any["sample", "wall", time, tids[thread], stack, weight])
        data[last-2] == 2 || put(Any["sample", "cpu", time, tids[thread], stack, weight])
    end
    for (thread, tid) in enumerate(tids)
        tid == 0 || put(Any["thread", tid, "Julia thread $thread"])
    end
    Profile.is_buffer_full() && put(Any["note", "lostSamples", "Julia's buffer filled up, so the end is missing; lower frequencyHz."])
    nothing
end

# Allocations

function name_type(address::Ptr{Type})::String
    type = Profile.Allocs.load_type(address)
    type === Profile.Allocs.BufferType ? "(data of an array)" : replace(string(type), "Profile.Allocs." => "")
end

"Profile.Allocs.fetch would look up and copy every frame of every allocation, so this reads the records that it reads."
function write_allocations(clock::Clock)::Nothing
    results = ccall(:jl_fetch_alloc_profile, Profile.Allocs.RawResults, ())
    names, typed = Dict{UInt,String}(), Dict{Tuple{Int,UInt},Int}()
    for index in 1:results.num_allocs
        allocation = unsafe_load(results.allocs, index)
        site = add_trace(unsafe_wrap(Array, Ptr{UInt}(allocation.backtrace.data), Int(allocation.backtrace.size)))
        name = get!(() -> name_type(allocation.type), names, UInt(allocation.type))
        stack = get!(() -> extend(site, Place(name, "", 0, false)), typed, (site, UInt(allocation.type)))
        time, bytes, objects = to_time(clock, allocation.timestamp), allocation.size / ALLOCATION_RATE, 1 / ALLOCATION_RATE
        put(Any["sample", "allocatedBytes", time, 0, stack, bytes])
        put(Any["sample", "allocatedObjects", time, 0, stack, objects])
        put(Any["row", "allocations", time, 0, stack, "type", name, "bytes", bytes, "objects", objects,
                "accuracy", ALLOCATION_RATE < 1 ? "sampled" : "exact"])
    end
end

# Collections

struct Collection
    time::UInt64
    tid::Int
    request::Cint
    counters::Base.GC_Num
    live_bytes::Int
    trace::Vector{Ptr{Cvoid}}
end

const AUTOMATIC, FULL = 0, 1 # requests
const COLLECTIONS = Collection[]
const N_COLLECTIONS = Threads.Atomic{Int}(0)

function observe(kind::Cint)::Collection
    time, counters, live_bytes = time_ns(), Base.gc_num(), Base.gc_live_bytes()
    trace, _ = ccall(:jl_backtrace_from_here, Any, (Cint, Cint), 0, 0)::Core.SimpleVector
    Collection(time, gettid(), kind, counters, live_bytes, trace::Vector{Ptr{Cvoid}})
end

"Runs on the thread that triggered the collection, after the world has been let go."
function on_collection(kind::Cint)::Cvoid
    index = Threads.atomic_add!(N_COLLECTIONS, 1) + 1
    index <= MAX_COLLECTIONS && (COLLECTIONS[index] = observe(kind))
    nothing
end

follow_collections(enable::Bool)::Nothing =
    ccall(:jl_gc_set_cb_post_gc, Cvoid, (Ptr{Cvoid}, Cint), @cfunction(on_collection, Cvoid, (Cint,)), enable)

function write_collection(number::Int, last::Collection, this::Collection)::Nothing
    change(name::Symbol)::Int = getfield(this.counters, name) - getfield(last.counters, name)
    allocated = Base.gc_total_bytes(this.counters) - Base.gc_total_bytes(last.counters)
    before, duration = last.live_bytes + allocated, change(:total_time)
    # A full sweep clears the marks, so the pass after it marks everything. A recollect is that pass, run at once.
    recollect = change(:full_sweep) + (change(:last_incremental_sweep) > 0) > 1
    marks_all = recollect || last.counters.last_full_sweep > last.counters.last_incremental_sweep
    is_full = this.request == FULL || change(:full_sweep) > 0
    details = "full_mark=$(Int(marks_all)), interval=$(this.counters.collect)"
    for name in [:poolalloc, :bigalloc, :malloc, :realloc, :freecall, :full_sweep]
        details *= ", $name=$(change(name))"
    end
    put(Any["row", "gcs", this.time - duration, this.tid, add_trace(UInt[UInt(address) for address in this.trace]), "gc", number,
            "kind", is_full ? "full" : "incremental", "reason", this.request == AUTOMATIC ? "automatic" : "forced",
            "recollect", recollect ? "yes" : "no", "durationMs", duration / 1e6, "pauseMs", duration / 1e6,
            "beforeBytes", before, "afterBytes", this.live_bytes, "freedBytes", max(before - this.live_bytes, 0),
            "allocatedBytes", allocated, "markMs", change(:total_mark_time) / 1e6, "sweepMs", change(:total_sweep_time) / 1e6,
            "safepointMs", change(:total_time_to_safepoint) / 1e6, "details", details])
end

function write_collections(last::Collection)::Nothing
    count = N_COLLECTIONS[]
    for number in 1:min(count, MAX_COLLECTIONS)
        isassigned(COLLECTIONS, number) || continue
        write_collection(number, last, COLLECTIONS[number])
        last = COLLECTIONS[number]
    end
    count > MAX_COLLECTIONS && put(Any["note", "lostEvents", "Only the first $MAX_COLLECTIONS of $count collections were kept."])
    nothing
end

# The program's life. What is called through `invokelatest` is compiled only if it is needed, and after the sampling.

function save(tids::Vector{Int}, start::Collection)::Nothing
    elapsed_ns = time_ns() - START[1]
    clock = Clock(START[1], START[2], elapsed_ns, elapsed_ns / (cycles() - START[2]))
    IS_SAMPLED && invokelatest(write_samples, tids, clock)
    "allocations" in TOOLS && invokelatest(write_allocations, clock)
    "gc" in TOOLS && invokelatest(write_collections, start)
    put(Any["end"])
    close(LOG)
end

function finish(tids::Vector{Int}, start::Collection)::Nothing
    IS_SAMPLED && Profile.stop_timer()
    "allocations" in TOOLS && Profile.Allocs.stop()
    "gc" in TOOLS && follow_collections(false)
    # Without its folder, the recorder is gone.
    isdir(@__DIR__) || return
    close(open(joinpath(@__DIR__, "saving"), "w"))
    # The program may have been interrupted where a collection would wait for ever.
    GC.enable(false)
    invokelatest(save, tids, start)
    nothing
end

function main()::Nothing
    tids = IS_SAMPLED ? invokelatest(find_tids)::Vector{Int} : Int[]
    "gc" in TOOLS && resize!(COLLECTIONS, MAX_COLLECTIONS)
    "gc" in TOOLS && follow_collections(true)
    start = observe(Cint(0))
    N_COLLECTIONS[] = 0
    hook = () -> finish(tids, start)
    precompile(hook, ())
    atexit(hook)
    "allocations" in TOOLS && Profile.Allocs.start(sample_rate=ALLOCATION_RATE)
    if IS_SAMPLED
        prevent_unwinder_deadlock()
        Profile.init(n=BUFFER_WORDS, delay=DELAY)
        Profile.start_timer()
    end
    nothing
end

const START = (time_ns(), cycles())
main()
end
