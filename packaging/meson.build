data = get_option('datadir')

install_man('diaghost.1')
install_data('diaghost.bash', install_dir: data / 'bash-completion/completions', rename: 'diaghost')
install_data('_diaghost', install_dir: data / 'zsh/vendor-completions')
install_data('diaghost.fish', install_dir: data / 'fish/vendor_completions.d')
install_data('../protocol/openrpc.json', install_dir: data / 'diaghost')
install_subdir('../editors/neovim', install_dir: data / 'diaghost', exclude_directories: 'tests',
  exclude_files: ['.luacheckrc', '.luarc.json'])
