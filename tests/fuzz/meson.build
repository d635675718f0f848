foreach source : run_command('find', '.', '-name', 'fuzz-*.c', check: true).stdout().split()
  executable(fs.stem(source), source, dependencies: core_dep, link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
