# shellcheck shell=sh
# repack.sh WANTED PACKAGE...: makes, in /srv/packages, the .deb files of WANTED and of all that they need beyond the
# other packages, from what is installed here. The lab reaches no mirror.
set -eu
mkdir -p /srv/packages
needs() {
  case " $have " in *" $1 "*) return ;; esac
  dpkg-query --status "$1" >/dev/null 2>&1 || return 0
  have="$have $1" root=/srv/build/$1
  mkdir -p "$root/DEBIAN"
  dpkg-query --listfiles "$1" | while read -r file; do
    if [ -f "$file" ] || [ -L "$file" ]; then cp -a --parents "$file" "$root"; fi
  done
  dpkg-query --status "$1" | grep -E '^(Package|Version|Architecture|Maintainer|Description|Depends|Provides):' >"$root/DEBIAN/control"
  # It sets up its alternatives.
  [ "$1" != iptables ] || cp /var/lib/dpkg/info/iptables.postinst "$root/DEBIAN/postinst"
  dpkg-deb -Znone --build "$root" "/srv/packages/$1.deb" >/dev/null
  # shellcheck disable=SC2016
  for other in $(dpkg-query --show --showformat '${Depends}' "$1" | tr ',|' '\n' | awk '{ sub(/:.*/, "", $1); print $1 }'); do
    needs "$other"
  done
}
wanted=$1
shift
have="$*"
for package in $wanted; do needs "$package"; done
cd /srv/packages
for file in *.deb; do
  dpkg-deb --field "$file"
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$file" "$(stat -c %s "$file")" "$(sha256sum "$file" | cut -c1-64)"
done >Packages
tar -c . | base64
