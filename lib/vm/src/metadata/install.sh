#!/bin/sh
# cloud-init runs this before any bootstrap command, and only logs a failure. So the kubelet's precondition comes first.
set -eu
mkdir -p /etc/systemd/system/kubelet.service.d /usr/local/sbin
cat >/etc/systemd/system/kubelet.service.d/30-guard-metadata.conf <<'END'
[Service]
ExecStartPre=/usr/local/sbin/guard-metadata @ADDRESSES@
END
systemctl daemon-reload
# At a later boot, the kubelet may be running the script at this moment.
cat >/usr/local/sbin/guard-metadata.new <<'END_OF_GUARD'
@GUARD@
END_OF_GUARD
chmod 755 /usr/local/sbin/guard-metadata.new
sync --data /usr/local/sbin/guard-metadata.new
mv /usr/local/sbin/guard-metadata.new /usr/local/sbin/guard-metadata
