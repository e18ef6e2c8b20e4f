//! Hosts with only systemd and sshd become a cluster from an offline bundle.
