# shellcheck shell=sh
# The rules of rules.sh, from standard input, in ufw. They come last, so that the owner's denials go first.

# ufw_has KIND PROTOCOL PORTS SOURCE DESTINATION: ufw would overwrite a rule for the same traffic, even a denial.
ufw_has() {
  grep -hs '^### tuple ### ' /etc/ufw/user.rules /etc/ufw/user6.rules | awk -v wanted="$*" '
    { kind = $4 ~ /^route:/ ? "forward" : "input" }
    $8 == "any" && $10 == "in" && kind " " $5 " " $6 " " $9 " " $7 == wanted { found = 1 }
    END { exit !found }'
}

# ufw_change add|remove: a deletion with the comment leaves the same rule of the owner's alone.
ufw_change() {
  change=$1
  while read -r kind protocol ports source destination; do
    # Before 0.36.2 ufw does not know VRRP, which has its multicast address to itself.
    case $protocol in tcp | udp) ports=$(echo "$ports" | tr - :) ;; *) protocol=any ports=any ;; esac
    [ "$kind" = input ] || kind=forward
    [ "$change" = remove ] || ! ufw_has "$kind" "$protocol" "$ports" "$source" "$destination" || continue
    set -- allow from "$source" to "$destination"
    [ "$ports" = any ] || set -- "$@" port "$ports" proto "$protocol"
    [ "$change" = add ] || set -- delete "$@"
    [ "$kind" = input ] || set -- route "$@"
    answer=$(ufw "$@" comment Rudderpost 2>&1 </dev/null) || fail "ufw $* fails: $answer"
  done
}

ufw_add() { ufw_change add; }

ufw_remove() { ufw_change remove; }
