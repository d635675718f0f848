# Julia's sampler holds the loader's lock while it stops a thread and unwinds it. A thread that takes its own backtrace,
# as for an allocation or an exception, waits for that lock with libunwind's in hand, and then both wait for ever.
# So libunwind is given a way to list the libraries that needs no lock.

"""
dl_iterate_phdr without the loader's lock: calls back with each library's address, name and program headers.
The sampler's thread must not enter Julia code, hence LLVM's language.
"""
const ITERATE_LIBRARIES = """
@_r_debug = external global [2 x i64]

define internal i32 @iterate(i32 (i64*, i64, i8*)* %callback, i8* %data) {
start:
  %info = alloca i64, i32 4
  %first = load i64, i64* getelementptr ([2 x i64], [2 x i64]* @_r_debug, i32 0, i32 1)
  br label %test
test:
  %link = phi i64 [ %first, %start ], [ %next, %advance ]
  %is_end = icmp eq i64 %link, 0
  br i1 %is_end, label %done, label %read
read:
  %map = inttoptr i64 %link to i64*
  %base = load i64, i64* %map
  %is_fixed = icmp eq i64 %base, 0
  br i1 %is_fixed, label %advance, label %visit
visit:
  %elf = inttoptr i64 %base to i64*
  %at_name = getelementptr i64, i64* %map, i32 1
  %at_offset = getelementptr i64, i64* %elf, i32 4
  %at_count = getelementptr i64, i64* %elf, i32 7
  %name = load i64, i64* %at_name
  %offset = load i64, i64* %at_offset
  %count = load i64, i64* %at_count
  %headers = add i64 %base, %offset
  %to_name = getelementptr i64, i64* %info, i32 1
  %to_headers = getelementptr i64, i64* %info, i32 2
  %to_count = getelementptr i64, i64* %info, i32 3
  store i64 %base, i64* %info
  store i64 %name, i64* %to_name
  store i64 %headers, i64* %to_headers
  store i64 %count, i64* %to_count
  %found = call i32 %callback(i64* %info, i64 32, i8* %data)
  %goes_on = icmp eq i32 %found, 0
  br i1 %goes_on, label %advance, label %done
advance:
  %at_next = getelementptr i64, i64* %map, i32 3
  %next = load i64, i64* %at_next
  br label %test
done:
  %result = phi i32 [ 0, %test ], [ %found, %visit ]
  ret i32 %result
}

define i64 @address() {
  ret i64 ptrtoint (i32 (i32 (i64*, i64, i8*)*, i8*)* @iterate to i64)
}
"""

const RTLD_DI_LINKMAP = 2
const DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_JMPREL = 2, 7, 8, 23
const PROT_READ_WRITE = 3

word(address::UInt, index::Int)::UInt = unsafe_load(Ptr{UInt}(address), index + 1)

"The value of a tag in a library's dynamic section, or 0."
function find_dynamic(link_map::UInt, tag::Int)::UInt
    entry = word(link_map, 2)
    while word(entry, 0) != 0 && word(entry, 0) != tag
        entry += 16
    end
    word(entry, 0) == tag ? word(entry, 1) : 0
end

"Call it after a first backtrace, which binds libunwind's reference to dl_iterate_phdr."
function prevent_unwinder_deadlock()::Nothing
    library = Sys.ARCH === :x86_64 ? Libc.Libdl.dlopen("libunwind.so.8"; throw_error=false) : nothing
    link_map = Ref{UInt}(0)
    (library === nothing || ccall(:dlinfo, Cint, (Ptr{Cvoid}, Cint, Ref{UInt}), library, RTLD_DI_LINKMAP, link_map) != 0) && return
    for (table, size) in [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)]
        for index in 0:Int(find_dynamic(link_map[], size)) ÷ 24-1
            slot = word(link_map[], 0) + word(find_dynamic(link_map[], table), 3 * index)
            if word(slot, 0) == UInt(cglobal(:dl_iterate_phdr)) &&
               ccall(:mprotect, Cint, (UInt, Csize_t, Cint), slot & ~UInt(4095), 4096, PROT_READ_WRITE) == 0
                unsafe_store!(Ptr{UInt}(slot), Base.llvmcall((ITERATE_LIBRARIES, "address"), UInt64, Tuple{}))
            end
        end
    end
end
