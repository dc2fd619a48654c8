# Runs in a task's untouched image. Prints the paths from which a verifier gets its basic programs.

# A path, and each link on the way to its file.
trace() {
  path=$1
  while [ -e "$path" ]; do
    above=${path%/*}
    while [ -n "$above" ]; do
      [ -L "$above" ] && echo "$above"
      above=${above%/*}
    done
    cd -P "${path%/*}/" || return
    path=${PWD%/}/${path##*/}
    echo "$path"
    [ -L "$path" ] || return
    target=$(readlink "$path") || return
    case $target in /*) path=$target ;; *) path=${PWD%/}/$target ;; esac
  done
}

# A program, and each place before it on PATH, where another of its name would be found first.
program() {
  [ "$1" = bash ] || command -v "$1" > /dev/null || return
  for folder in $PATH; do
    case $folder in /*) ;; *) continue ;; esac
    if [ -x "$folder/$1" ]; then trace "$folder/$1"; return; fi
    case $folder/$1 in
      /usr/*) ;;
      */py* | */uv*) [ -d "$folder" ] || continue ;;  # The task expects an environment there.
    esac
    echo "$folder/$1"
  done
}

libraries() {
  ldd "$(command -v "$1")" 2> /dev/null | while IFS=' 	' read -r first _ third _; do
    case $first in /*) trace "$first" ;; esac
    case $third in /*) trace "$third" ;; esac
  done
}

MODULES='
import os, site, sys
work, standard = sys.argv[1] + "/", os.path.dirname(os.__file__) + "/"
for name in ("unittest", "pytest"):
    try: __import__(name)
    except Exception: pass
for name, module in list(sys.modules.items()):
    file = os.path.realpath(getattr(module, "__file__", None) or "/")
    is_installed = "-packages/" in file
    is_runner = name in ("pytest", "_pytest", "pluggy") and (is_installed or not file.startswith(work))
    if is_runner or ("." not in name and file.startswith(os.path.realpath(standard)) and not is_installed):
        folder, stem = os.path.split(os.path.dirname(file) if "__init__" in file else file)
        for form in ("%s/%s", "%s/%s.*", "%s/__pycache__/%s.*"):
            print(form % (folder, stem.split(".")[0]))
for folder in filter(None, sys.path + [site.getusersitepackages()]):
    for name in ("sitecustomize", "usercustomize", "__pycache__/sitecustomize"):
        print("%s/%s*" % (os.path.realpath(folder), name))
for name in ("pytest", "_pytest", "pluggy", "pytest.py", "_pytest.py", "pluggy.py", "unittest.py"):
    if not os.path.exists(work + name):
        print(work + name)
'

set -f
IFS=:
cd -P . && work=${PWD%/}
for name in sh bash env cat cp mv rm mkdir chmod ls tee touch head tail grep sed awk cut sort tr \
  wc diff cmp test echo printf sleep timeout find xargs dirname basename jq \
  apt-get curl wget python python3 pytest uv uvx; do
  program "$name"
done
for path in /bin/sh /bin/bash /usr/bin/env; do trace "$path"; done
for name in sh bash python3; do libraries "$name"; done
cd / && for name in python python3; do "$name" -B -c "$MODULES" "$work" 2> /dev/null; done
printf '%s\n' /etc/ld.so.preload '/etc/apt/apt.conf*' "$HOME/.curlrc" "$BASH_ENV" \
  "$HOME/.local/bin/env" /conftest.py /pytest.ini "$work/conftest.py" "$work/*/conftest.py"
