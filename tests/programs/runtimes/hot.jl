# Does known work on marked lines. The argument is seconds of CPU time.
const KEPT = Vector{UInt8}[]

@noinline function spin(x::Int)
    for i in 1:2_000_000; x = (x * 1103515245 + i) % 1000003 end # HOT
    x
end

@noinline function allocate()
    for _ in 1:300
        push!(KEPT, Vector{UInt8}(undef, 1 << 20)) # ALLOCATES
        length(KEPT) > 8 && popfirst!(KEPT)
    end
end

used() = ccall(:clock, Clong, ()) * 1000

function main()
    allocate()
    GC.gc(false)
    GC.gc(true) # COLLECTS
    GC.gc(false)
    start, x = used(), 1
    println("ready")
    flush(stdout)
    while used() - start < parse(Float64, ARGS[1]) * 1e9
        x = spin(x)
    end
    println("spun ", used() - start, " ", x)
end

main()
