foreach source : run_command('find', '.', '-name', 'test-*.c', check: true).stdout().split()
  name = fs.stem(source)
  test(name, executable(name, source, dependencies: core_dep), protocol: 'tap', timeout: 300)
endforeach

foreach name : ['make-session', 'write-session']
  executable(name, name + '.c', dependencies: core_dep)
endforeach
