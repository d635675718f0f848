# shellcheck shell=bash
# What ./run, tests/run and .ci/run share. They source it with $root set to the checkout.
: "${root:?}"

say() {
  printf '%s\n' "$*" >&2
}

# Installs the Debian or Ubuntu packages that are missing, saying so first. PACKAGE:COMMAND counts as installed when
# the command is on PATH, wherever it came from. A package that this release lacks is named and left out.
install_packages() {
  local entry missing=() available=() sudo=()
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so install the equivalents of these yourself: ${*%%:*}"
    return
  fi
  local installed
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  for entry; do
    if [[ $entry == *:* ]] && command -v "${entry#*:}" >/dev/null; then continue; fi
    grep -qxF "${entry%%:*}" <<<"$installed" || missing+=("${entry%%:*}")
  done
  ((${#missing[@]})) || return 0

  ((EUID == 0)) || sudo=(sudo)
  say "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  for entry in "${missing[@]}"; do
    if [[ $(apt-cache policy "$entry") == *Candidate:\ [0-9]* ]]; then available+=("$entry"); else say "This system has no $entry"; fi
  done

  # The tests start their own servers on loopback. The system's must not begin to listen because of them.
  local services=()
  if [[ -d /run/systemd/system ]]; then
    [[ " ${available[*]} " != *" openssh-server "* ]] || services+=(ssh.service ssh.socket)
    [[ " ${available[*]} " != *" clickhouse-server "* ]] || services+=(clickhouse-server.service)
  fi
  ((${#services[@]} == 0)) || "${sudo[@]}" systemctl mask --quiet --runtime "${services[@]}"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${available[@]}" </dev/null >/dev/null
  if ((${#services[@]})); then
    say "Leaving these disabled: ${services[*]}"
    "${sudo[@]}" systemctl unmask --quiet --runtime "${services[@]}"
    "${sudo[@]}" systemctl disable --quiet "${services[@]}"
  fi
}

# The Debian package's Build-Depends are the one list of what a build needs.
install_build_packages() {
  local packages
  mapfile -t packages < <(sed -n '/^Build-Depends:/,/^[A-Z]/s/^ \([a-z0-9.+-]*\),$/\1/p' "$root/debian/control" |
    sed 's/^nodejs$/&:node/; s/^npm$/&:npm/')
  install_packages gcc libc6-dev "${packages[@]}" "$@"
}

# build FOLDER TARGET [MESON OPTION...]: quiet unless it fails. The options count when the folder is first made.
build() {
  local folder=$root/$1 target=$2 log
  shift 2
  if [[ ! -f $folder/build.ninja ]]; then
    say "Building diaghost in $folder, which takes a few minutes the first time"
    log=$(meson setup "$folder" "$root" "$@" 2>&1) || { say "$log"; return 1; }
  fi
  ninja --quiet -C "$folder" "$target" >&2
}

install_editor_packages() {
  if [[ ! $root/editors/node_modules/.package-lock.json -nt $root/editors/package-lock.json ]]; then
    say "Installing the editors' npm packages"
    npm ci --prefix "$root/editors" --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
  fi
}
