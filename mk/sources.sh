# shellcheck shell=bash
# Sorts the files and folders in "$@", or else all of the project's, into c_files, lua_files and shell_files.
PATH=$PATH:$PWD/build/tools/conda/bin
[ $# != 0 ] || set -- src lua spec examples bin mk .ci
c_files=() lua_files=() shell_files=()
list=$(find "${@#./}" -type f | sort)
while IFS= read -r file; do
  case $file in
  *.c | *.h | *.cu | *.cuh | *.cpp | *.hpp) c_files+=("$file") ;;
  *.lua) lua_files+=("$file") ;;
  *) case $(head -n 1 "$file" | tr -d '\0') in
    '#!'*lua*) lua_files+=("$file") ;;
    '#!'*sh | '# shellcheck'*) shell_files+=("$file") ;;
    esac ;;
  esac
done <<<"$list"
