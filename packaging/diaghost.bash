# shellcheck shell=bash
_diaghost() {
  local choices
  choices=$('@COMPLETE@' "${COMP_WORDS[@]:0:COMP_CWORD+1}")
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "${COMP_WORDS[COMP_CWORD]}")
}
complete -o default -F _diaghost diaghost
