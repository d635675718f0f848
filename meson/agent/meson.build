# The agent is loaded into other people's programs, so it links libc alone, and is built the same way
# whatever the rest is built with. The recorder carries it as a resource.
if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

agent = shared_library('diaghost-agent',
  '../../diaghost/agent/dh-agent.c',
  '../../diaghost/agent/dh-agent-calls.c',
  '../../diaghost/agent/dh-agent-dotnet.c',
  '../../diaghost/agent/dh-agent-io.c',
  '../../diaghost/agent/dh-agent-locks.c',
  '../../diaghost/agent/dh-agent-malloc.c',
  '../../diaghost/agent/dh-agent-marks.c',
  '../../diaghost/agent/dh-agent-ring.c',
  '../../diaghost/agent/dh-agent-stack.c',
  '../../diaghost/agent/dh-agent-throws.c',
  include_directories: root_include,
  dependencies: [dependency('threads'), cc.find_library('dl', required: false)],
  gnu_symbol_visibility: 'hidden',
  c_args: ['-fno-omit-frame-pointer', '-fno-builtin-malloc', '-fno-builtin-calloc', '-fasynchronous-unwind-tables'],
  link_args: ['-Wl,-z,now', '-Wl,-z,nodelete'],
  override_options: ['optimization=2', 'b_sanitize=none', 'b_coverage=false', 'b_lto=false'],
)

# A resource cannot depend on a library itself.
agent_file = custom_target(input: agent, output: 'agent.bin', command: ['cp', '@INPUT@', '@OUTPUT@'])

sources += import('gnome').compile_resources('dh-agent-resource', 'dh-agent.gresource.xml',
  dependencies: agent_file,
  c_name: 'dh_agent',
)
