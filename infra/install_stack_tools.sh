#!/bin/sh
# Installs the programs that `make stack-test` needs into a folder of their own, and prints its bin folder.
set -eu
# PostgreSQL refuses to run as root, so root's copy must be where another user can read it.
if [ "$(id -u)" = 0 ]; then tools=/var/cache/xaigate/stack; else tools=${XDG_CACHE_HOME:-$HOME/.cache}/xaigate/stack; fi
packages="postgresql=18 seaweedfs=4.18 docker-compose=5 actionlint=1.7"
umask 022

if [ "$(cat "$tools/packages" 2>/dev/null)" != "$packages" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "The stack test needs micromamba on the PATH, to install $packages from conda-forge." >&2
    exit 1
  fi
  rm -rf "$tools"
  # shellcheck disable=SC2086
  micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge $packages >&2
  echo "$packages" >"$tools/packages"
fi

# conda-forge has no promtool. Debian's package is only unpacked, which needs no root and starts no service.
if [ ! -x "$tools/bin/promtool" ] && ! command -v promtool >/dev/null && command -v apt-get >/dev/null; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  chmod 755 .
  mkdir -p lists/partial
  apt() { apt-get -qq -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch" "$@" >&2; }
  apt update
  apt download promtool 2>/dev/null || apt download prometheus # up to Debian 12 they are one package
  dpkg-deb --extract ./*.deb unpacked
  mv unpacked/usr/bin/promtool "$tools/bin/"
fi
echo "$tools/bin"
