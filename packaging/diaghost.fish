function __diaghost_choices
    set -l partial (commandline -ct)
    '@COMPLETE@' (commandline -opc) "$partial"
end
complete -c diaghost -a '(__diaghost_choices)'
complete -c diaghost -f -n 'count (__diaghost_choices) >/dev/null'
