# shellcheck shell=sh
# main SSH_CONNECTION PATH...: copies these files, and those in these folders. Changes nothing.

main() {
  shift
  for path; do
    if [ -d "$path" ]; then
      find -L "$path" -maxdepth 3 \( -path /etc/kubernetes/tmp -o -path /etc/kubernetes/manifests \) -prune \
        -o -type f ! -name '*.log' ! -name '*~' -print 2>/dev/null | sort | head -n 100 | while IFS= read -r file; do
        say_file file "$file"
      done
    else
      say_file file "$path"
    fi
  done
}
