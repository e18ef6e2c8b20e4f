# shellcheck shell=sh
# The rules of rules.sh, from standard input, in firewalld. They go into two policies of their own, which hold in
# every zone and come after the zone's own rules. firewalld forwards published traffic by itself.
#
# firewalld 2 applies no policy between two interfaces that are in no zone, as a CNI's are. So the Pod ranges get a zone.

POLICIES=/etc/firewalld/policies
POD_ZONE=/etc/firewalld/zones/rudderpost.xml

firewall_cmd() { answer=$(firewall-cmd "$@" 2>&1 </dev/null) || fail "firewall-cmd fails: $answer"; }

# Prints "ZONE OPTION=VALUE" for the settings of the running zones.
list_zone_settings() {
  firewall-cmd --list-all-zones | awk '
    /^[^ \t]/ { zone = $1 }
    $1 ~ /^(interfaces|sources|services|ports|protocols|source-ports):$/ {
      for (i = 2; i <= NF; i++) print zone, "--add-" substr($1, 1, length($1) - 2) "=" $i
    }
    $1 ~ /^(masquerade|forward):$/ && $2 == "yes" { print zone, "--add-" substr($1, 1, length($1) - 1) }
    $1 ~ /^port=/ { print zone, "--add-forward-port=" $1 }
    $1 == "rule" { sub(/^[ \t]*/, ""); print zone, "--add-rich-rule=" $0 }'
}

# write_policy NAME EGRESS_ZONE
write_policy() {
  cat >"$POLICIES/$1.xml" <<END
<?xml version="1.0" encoding="utf-8"?>
<policy priority="100" target="CONTINUE">
  <description>Kubernetes. Rudderpost removes this policy when it releases the host.</description>
  <ingress-zone name="ANY"/>
  <egress-zone name="$2"/>
</policy>
END
}

# The manager may be a Pod on this host, or have an address in a Pod range by mistake. It must not be locked out.
write_pod_zone() {
  {
    echo '<zone><description>Kubernetes Pods. Their other rules are in the policies of Rudderpost.</description>'
    { echo 22 && ss -Hltnp | awk '/"sshd"/ { sub(/.*:/, "", $4); print $4 }'; } | sort -u |
      sed 's|.*|<port port="&" protocol="tcp"/>|'
    echo '</zone>'
  } >"$POD_ZONE"
}

# A new policy takes a reload, which forgets what was never made permanent. That may be the rule for SSH, so it is put
# back, also after an interruption.
create_policies() {
  if [ ! -e "$POLICIES/rudderpost-pods.xml" ] || [ -e "$FIREWALL/zones" ]; then
    [ -e "$FIREWALL/zones" ] || list_zone_settings | record_rules zones
    mkdir -p "$POLICIES" "${POD_ZONE%/*}"
    write_pod_zone
    write_policy rudderpost-host HOST
    write_policy rudderpost-pods ANY
    firewall_cmd --reload
    list_zone_settings | grep -vxFf - "$FIREWALL/zones" | while read -r zone option; do
      firewall-cmd --quiet --zone="$zone" "$option" </dev/null || echo "warning: zone $zone has lost $option"
    done
    rm "$FIREWALL/zones"
  fi
}

# Prints "POLICY RICH_RULE" for each rule.
rich_rules() {
  awk 'NF && $1 != "published" {
    rule = "rule family=\"ipv" ($4 ~ /:/ ? 6 : 4) "\""
    if ($4 !~ /\/0$/) rule = rule " source address=\"" $4 "\""
    if ($5 !~ /\/0$/) rule = rule " destination address=\"" $5 "\""
    if ($2 == "vrrp") rule = rule " protocol value=\"112\""
    else if ($2 != "-") rule = rule " port port=\"" $3 "\" protocol=\"" $2 "\""
    print ($1 == "input" ? "rudderpost-host" : "rudderpost-pods"), rule, "accept"
  }'
}

# bind_pods add|remove RANGE: a range that the owner has given to a zone stays there.
bind_pods() {
  for store in '' --permanent; do
    zone=$(firewall-cmd $store --get-zone-of-source="$2" 2>/dev/null </dev/null) || zone=
    case $1:$zone in add: | remove:rudderpost) firewall_cmd $store --zone=rudderpost "--$1-source=$2" ;; esac
  done
}

# firewalld_change add|remove
firewalld_change() {
  change=$1 lines=$(cat)
  for range in $(echo "$lines" | awk '$1 == "published" { print $5 }'); do bind_pods "$change" "$range"; done
  all_rules=$(echo "$lines" | rich_rules)
  for policy in rudderpost-host rudderpost-pods; do
    set --
    while read -r name rule; do [ "$name" != "$policy" ] || set -- "$@" "--$change-rich-rule=$rule"; done <<END
$all_rules
END
    [ $# != 0 ] || continue
    # With several rules, firewall-cmd succeeds if any one does.
    for store in '' --permanent; do
      firewall_cmd $store --policy="$policy" "$@"
      case $answer in *Error:* | *INVALID_*) fail "firewall-cmd fails: $answer" ;; esac
    done
  done
}

firewalld_add() {
  create_policies
  firewalld_change add
}

firewalld_remove() { firewalld_change remove; }

# The emptied policies and zone stay in memory until the next reload.
firewalld_close() {
  if [ "$(active_firewall)" = firewalld ]; then
    stored=$(firewall-cmd --permanent --get-policies </dev/null)
    # After a reload that failed, the policies are stored but do not run.
    case $stored:$(firewall-cmd --get-policies </dev/null) in *rudderpost-pods*:*rudderpost-pods*) firewalld_remove ;; esac
    for policy in rudderpost-pods rudderpost-host; do
      case $stored in *"$policy"*) firewall_cmd --permanent --delete-policy="$policy" ;; esac
    done
    [ ! -e "$POD_ZONE" ] || firewall-cmd --quiet --permanent --delete-zone=rudderpost </dev/null || true
  fi
  rm -f "$POLICIES"/rudderpost-host.xml* "$POLICIES"/rudderpost-pods.xml* "$POD_ZONE"*
}
