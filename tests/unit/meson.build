unit_tests = [
  'test-address-space',
  'test-async-stacks',
  'test-code-map',
  'test-dotnet-symbols',
  'test-heap-graph',
  'test-live-objects',
  'test-mapped-file',
  'test-memory-left',
  'test-tables',
  'test-unwind',
]
foreach name : unit_tests
  test(name, executable(name, name + '.c', dependencies: core_dep), protocol: 'tap', timeout: 300)
endforeach

foreach name : ['make-session', 'write-session']
  executable(name, name + '.c', dependencies: core_dep)
endforeach
