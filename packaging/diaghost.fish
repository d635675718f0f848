# Commands and options come from diaghost's own help, so they are never out of date.
complete -c diaghost -f -n __fish_use_subcommand -a "(diaghost --help | string replace -rf '^  ([a-z]+)  +' '\$1\t')"
complete -c diaghost -n 'not __fish_use_subcommand; and string match -q -- "-*" (commandline -ct)' \
    -a "(diaghost (commandline -opc)[2] --help 2>/dev/null | string replace -rf '^ +(?:-., )?(--[a-z-]+)\S* +' '\$1\t')"
