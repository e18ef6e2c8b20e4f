# shellcheck shell=sh
# USER SSH_ADDRESS LISTEN_ADDRESS HOST_NUMBER: lets only USER log in, and only at LISTEN_ADDRESS.
set -e
ip address add "$2/24" dev eth0
# sshd takes the default password field, "!", for a locked account.
useradd --create-home --password '*' "$1"
install -D -m 644 /root/.ssh/authorized_keys "/home/$1/.ssh/authorized_keys"
[ "$1" = jump ] || echo "$1 ALL=(ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$1"
printf 'ListenAddress %s\nAllowUsers %s\n' "$3" "$1" >/etc/ssh/sshd_config.d/bastion.conf
systemctl restart ssh
# The lab's pod routes use the first NIC.
for peer in 1 2 3; do
  [ "$peer" = "$4" ] || ip route replace "10.244.$peer.0/24" via "10.78.0.1$peer"
done
