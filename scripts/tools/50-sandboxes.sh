#!/usr/bin/env bash
# The other walls that the tests run on: a small image for Podman, and bubblewrap 0.8.
set -euo pipefail

tools=$PWD/.tools/sandboxes
mkdir -p "$tools"

# Unpacks a package into the current folder, without installing it.
unpack() {
  apt-get download -qq "$1" 2>/dev/null || return
  dpkg-deb --extract ./*.deb .
  rm ./*.deb
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The oldest that fairtrial supports. Debian 12 has it; elsewhere it comes from Debian's archive.
if [ ! -x "$tools/bubblewrap-0.8/bwrap" ]; then
  mkdir -p "$scratch/bubblewrap" "$tools/bubblewrap-0.8"
  cd "$scratch/bubblewrap"
  version=0.8.0-2+deb12u1
  if ! unpack "bubblewrap=$version"; then
    package=bubblewrap_${version}_$(dpkg --print-architecture).deb
    curl -fsSLO "https://deb.debian.org/debian/pool/main/b/bubblewrap/$package"
    dpkg-deb --extract "$package" .
  fi
  mv usr/bin/bwrap "$tools/bubblewrap-0.8/"
fi

# BusyBox, with this machine's bash and C library, which the agents' own programs need.
if [ ! -f "$tools/image.tar" ]; then
  mkdir -p "$scratch/busybox" "$scratch"/root/{bin,etc,root,tmp,usr/bin,usr/local/bin}
  cd "$scratch/busybox"
  unpack busybox-static
  busybox=$(find "$PWD" -type f -path '*bin/busybox')
  cd "$scratch/root"
  cp "$busybox" /bin/bash bin/
  for applet in $(bin/busybox --list); do [ -e "bin/$applet" ] || ln -s busybox "bin/$applet"; done
  ln -s /bin/busybox usr/bin/env
  libraries=$(dirname "$(ldd /bin/bash | grep -o '/.*libc\.so\.6')")
  mapfile -t needed < <(ldd /bin/bash | grep -o '/[^ ]*')
  cp --parents "${needed[@]}" "$libraries"/lib{m.so.6,dl.so.2,pthread.so.0,rt.so.1,util.so.1} .
  printf '%s\n' root:x:0:0::/root:/bin/bash worker:x:1234:1234::/tmp:/bin/bash >etc/passwd
  printf '%s\n' root:x:0: worker:x:1234: >etc/group
  chmod -R go+rX .
  chmod 1777 tmp
  tar --owner=0 --group=0 -cf "$scratch/image.tar" .
  mv "$scratch/image.tar" "$tools/"
fi
