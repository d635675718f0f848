data = get_option('datadir')

install_man('diaghost.1')
install_data('complete', '../protocol/openrpc.json', install_dir: data / 'diaghost')
install_subdir('../editors/neovim', install_dir: data / 'diaghost', exclude_directories: 'tests',
  exclude_files: ['.luacheckrc', '.luarc.json'])

foreach script, path : {
  'diaghost.bash': 'bash-completion/completions/diaghost',
  '_diaghost': 'zsh/vendor-completions/_diaghost',
  'diaghost.fish': 'fish/vendor_completions.d/diaghost.fish',
}
  configure_file(input: script, output: import('fs').name(path), install_dir: data / import('fs').parent(path),
    configuration: {'COMPLETE': get_option('prefix') / data / 'diaghost/complete'})
endforeach
