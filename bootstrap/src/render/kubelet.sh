# shellcheck shell=sh
# The steps of an update that change the kubelet's settings. They are read after update.sh.
#
# A unit that kubeadm's packages or Rudderpost have not written may read other files than kubeadm's, as Kubespray's does.

KUBEADM_CONFIG=/var/lib/kubelet/config.yaml

kubelet_unit() { systemctl show --property="$1" --value kubelet; }

kubelet_command_line() { tr '\0' '\n' <"/proc/$(kubelet_process)/cmdline"; }

# set_kubelet_arguments NAME: $WORK/NAME has a line "--name" for each argument to take out, and "--name=value" for
# each to put in. They go out of every file of variables that the unit reads, and into one.
set_kubelet_arguments() {
  variable=KUBELET_ARGS
  ! kubelet_unit ExecStart | grep -q KUBELET_KUBEADM_ARGS || variable=KUBELET_KUBEADM_ARGS
  for file in $(kubelet_unit EnvironmentFiles | cut -d' ' -f1); do
    [ -f "$file" ] || continue
    cp -p "$file" "$WORK/flags"
    awk -v start="$variable=\"" '
      FILENAME == ARGV[1] { if (/=/) added = added $0 " "; sub(/=.*/, ""); named[$0]; next }
      /^[ \t]*#/ { print; next }
      {
        rest = $0; line = ""
        while (match(rest, /--[a-z0-9-]+(=(\047[^\047]*\047|\\"[^"]*\\"|[^ \t"\047\\])*| +[^- \t"\047\\][^ \t"\047\\]*)? */)) {
          name = word = substr(rest, RSTART, RLENGTH); sub(/[= ].*/, "", name)
          line = line substr(rest, 1, RSTART - 1) (name in named ? "" : word)
          rest = substr(rest, RSTART + RLENGTH)
        }
        line = line rest
        if (index(line, start) == 1) line = start added substr(line, length(start) + 1)
        sub(/ +"$/, "\"", line)
        print line
      }' "$WORK/$1" "$file" >"$WORK/flags"
    [ "$(state_of "$file")" = "$(state_of "$WORK/flags")" ] || { keep "$file" && put "$WORK/flags" "$file"; }
  done
}

# check_kubelet_arguments NAME: the unit itself may name one too, and the last one counts.
check_kubelet_arguments() {
  lacking=$(kubelet_command_line | awk '
    { name = $0; sub(/=.*/, "", name) }
    FILENAME == ARGV[1] { if (/=/ && !/[ \t]/) wanted[name] = $0; next }
    { found[name] = $0 }
    END { for (name in wanted) if (found[name] != wanted[name]) printf " %s", name }' "$WORK/$1" -)
  [ -z "$lacking" ] || fail "the kubelet does not get$lacking from kubeletExtraArgs. Take that out of kubelet.service"
}

patch_kubelet_configuration() {
  keep "$KUBEADM_CONFIG"
  retry_while_unreachable kubeadm upgrade node phase kubelet-config --patches "$1"
}

# Gives what kubeadm has written to a kubelet that reads another file.
copy_kubelet_configuration() {
  path=$(kubelet_command_line 2>/dev/null | sed -n 's/^--config=//p; /^--config$/{n;p;}' | tail -n 1)
  [ -n "$path" ] && [ "$(readlink -m "$path")" != "$(readlink -m "$KUBEADM_CONFIG")" ] || return 0
  keep "$path"
  put "$KUBEADM_CONFIG" "$path"
}
