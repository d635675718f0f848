foreach name : ['fuzz-assembly', 'fuzz-benchmarks', 'fuzz-dotnet-ipc', 'fuzz-dotnet-project', 'fuzz-fleet', 'fuzz-heap',
                'fuzz-import', 'fuzz-kallsyms', 'fuzz-nettrace', 'fuzz-protocol', 'fuzz-recorder', 'fuzz-session',
                'fuzz-symbols']
  executable(name, name + '.c', dependencies: core_dep, link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
